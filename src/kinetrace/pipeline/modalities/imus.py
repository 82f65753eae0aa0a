"""IMU data as the only input."""

import math
from dataclasses import replace
from pathlib import Path

from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.formats.imu import read_sensors
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.rig.imu.standalone import reconstruct_from_sensors


def read_imu_recording(path: Path, options: CaptureOptions) -> Recording:
    """The wearer's motion. `options.fps` is the sample rate of files that only count their packets."""
    sensors, notes = read_sensors(path)
    if fps := options.fps:
        sensors = [s if s.rate_known else replace(s, times=s.times / fps, rate_known=True) for s in sensors]
    try:
        recording = reconstruct_from_sensors(sensors, options.start or 0.0, options.end or math.inf)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return replace(recording, notes=(*notes, *recording.notes))
