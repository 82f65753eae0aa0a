"""C3D, the binary marker file of motion laboratories. Ours are in millimetres, with Z up."""

import errno
from pathlib import Path

import ezc3d
import numpy as np

from kinetrace.core.capture import Capture
from kinetrace.core.options import Progress
from kinetrace.core.recording import Recording
from kinetrace.formats.c3d_points import LAST_SHORT_FRAME, read_points
from kinetrace.formats.fixed_rate import Sampled
from kinetrace.formats.marker_files import as_recording
from kinetrace.formats.markers import MARKERS, marker_positions, sampled_people, travel_notes


def write(capture: Capture, folder: Path, progress: Progress) -> list[str]:
    notes = []
    for person, sampled in sampled_people(capture, "Writing C3D", progress):
        path = folder / f"person{person.id}.c3d"
        # The number of the first frame is all that keeps people on one clock, and the header has 16 bits for it.
        skipped = round(sampled.times[0] * sampled.rate)
        if skipped and not 0 < skipped < LAST_SHORT_FRAME - len(sampled.times):
            notes.append(f"{path.name}: its frame 1 is at {sampled.times[0]:.3f} s of the recording.")
            skipped = 0
        if len(sampled.times) > LAST_SHORT_FRAME:
            notes.append(f"{path.name}: some programs read only the first {LAST_SHORT_FRAME:,} frames of a C3D file.")
        _write_file(path, sampled, skipped)
        notes += travel_notes(person, path.name)
    return notes


def _write_file(path: Path, sampled: Sampled, skipped: int) -> None:
    file, count, points = ezc3d.c3d(), len(sampled.times), 1000 * marker_positions(sampled).T
    point = {"RATE": [sampled.rate], "LABELS": list(MARKERS), "UNITS": ["mm"], "X_SCREEN": ["+X"], "Y_SCREEN": ["+Z"]}
    for name, value in point.items():
        file.add_parameter("POINT", name, value)
    if count >= LAST_SHORT_FRAME:
        file.add_parameter("POINT", "LONG_FRAMES", [float(count)])
        for name, frame in (("ACTUAL_START_FIELD", 1), ("ACTUAL_END_FIELD", count)):
            file.add_parameter("TRIAL", name, [0])
            words = np.array([frame], "<u4").view("<i2").tolist()
            file["parameters"]["TRIAL"][name].update(type=ezc3d.ezc3d.INT, value=words)
    file["header"]["points"]["first_frame"] = skipped
    file["data"]["points"] = points
    file["data"]["meta_points"]["residuals"] = np.where(np.isnan(points[:1]), -1.0, 0.0)
    file.write(str(path))
    # ezc3d says nothing when the disk is full or the file cannot be made.
    if not path.is_file() or path.stat().st_size < 16 * count * len(MARKERS):
        raise OSError(errno.EIO, f"{path.name} was not written whole")


def read(path: Path, fps: float | None) -> Recording:
    """`fps` replaces the file's own rate."""
    return as_recording(read_points(path, fps))
