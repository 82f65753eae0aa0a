"""The `imu` and `fusion` options: reads the sensors and the 2D model's heatmaps, and runs `rig.imu.fusion`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import JointHeatmaps, Keypoints
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.sensors import Sensor
from kinetrace.core.time_series import frame_period, nearest_rows
from kinetrace.formats.imu import read_sensors
from kinetrace.media.decode.video import Video
from kinetrace.pipeline.networks import load_pose_backend
from kinetrace.pipeline.options import CaptureOptions, locate_beside_source
from kinetrace.pose2d.presets import METHODS
from kinetrace.rig.imu.association import MIN_DURATION_S
from kinetrace.rig.imu.fusion import ImuFusionResult, Timeline, fuse_sensors
from kinetrace.rig.maps.methods import HeatmapMethod, HeatmapSource

_SLOWEST_RATE_HZ = 40  # assumed for a file whose times are only packet numbers
# One person in one view: the video (None for a keypoint file), their keypoints, and the view's clock offset.
PersonInView = tuple[Video | None, Keypoints, float]


@dataclass(frozen=True, eq=False)
class ImuFusion:
    """The sensors and the method that the options ask for. `path` is None if there are no sensors."""

    options: CaptureOptions
    path: Path | None
    sensors: list[Sensor]
    notes: list[str]

    @classmethod
    def from_options(cls, options: CaptureOptions, sources: Sequence[Path]) -> "ImuFusion":
        """Reads the sensors and checks the options, so that errors are raised before any video is processed."""
        method = HeatmapMethod.from_name(options.fusion)
        if method.pictorial and len(sources) < 2:
            name = "method" if options.method and METHODS[options.method].fusion != "auto" else "fusion"
            raise InputError(
                f'`{name}="{getattr(options, name)}"` needs two or more views. '
                f"Use `kinetrace fuse`, or leave out `{name}`."
            )
        if options.imu is None:
            if method.needs_sensors:
                raise InputError(f'`fusion="{options.fusion}"` needs sensors. Give their readings with `imu`.')
            return cls(options, None, [], [])
        path = locate_beside_source(options.imu, sources[0])
        sensors, notes = read_sensors(path)
        if all(
            np.ptp(sensor.times) < MIN_DURATION_S * (1 if sensor.rate_known else _SLOWEST_RATE_HZ) for sensor in sensors
        ):
            raise InputError(
                f"{path}: the readings last under {MIN_DURATION_S:g} s. Give the readings of the whole recording."
            )
        return cls(options, path, sensors, notes)

    def apply(
        self,
        people: Mapping[int, BodyFit],
        views: Mapping[int, Sequence[PersonInView]],
        timeline: Timeline,
        progress: Progress,
    ) -> ImuFusionResult:
        """Refits the people, who are given by ID. Raises InputError if the sensors match nobody."""
        heatmaps = {id_: model_heatmaps(views[id_], fit.motion.times, self.options) for id_, fit in people.items()}
        method = HeatmapMethod.from_name(self.options.fusion, self.options.plain_search)
        result = fuse_sensors(people, self.sensors, method, heatmaps, timeline, progress)
        if result is None:
            raise InputError(
                f"{self.path}: these sensors do not match the movement of anyone in view, at any clock offset. They "
                "may be from another recording, or their wearer may move too little, be hardly visible, or be excluded "
                "by `people`. Give the readings of this recording, or leave out `imu`."
            )
        return replace(result, notes=[*self.notes, *result.notes])


def model_heatmaps(views: Sequence[PersonInView], times: np.ndarray, options: CaptureOptions) -> HeatmapSource:
    """The 2D model's heatmaps of one person at these capture times, from a second pass over the videos.

    Each comes from the view's nearest frame, and is None where the person was not found.
    """
    return lambda indices: zip(*(_view_heatmaps(views[index], times, options) for index in indices), strict=True)


def _view_heatmaps(view: PersonInView, times: np.ndarray, options: CaptureOptions) -> Iterator[JointHeatmaps | None]:
    video, keypoints, offset = view
    view_times = times - offset
    if video is None or len(keypoints.times) < 2:
        yield from repeat(None, len(times))
        return
    rows = nearest_rows(view_times, keypoints.times)
    found = np.abs(keypoints.times[rows] - view_times) < 0.6 * frame_period(keypoints.times)
    backend, previous_row, maps = load_pose_backend(options, no_progress), -1, None
    with closing(video.read_indices(keypoints.frames[np.unique(rows[found])].tolist())) as frames:
        for row, is_found in zip(rows.tolist(), found.tolist(), strict=True):
            if is_found and row != previous_row:
                frame, previous_row = next(frames, None), row
                maps = backend.compute_heatmaps(frame, keypoints, row) if frame else None
            yield maps if is_found else None
