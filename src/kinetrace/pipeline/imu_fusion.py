"""Worn sensors and heatmap methods, between the cameras' own fit and the people of a capture.

A second pass over the videos, for the 2D model's own heatmaps of one person.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import JointHeatmaps, Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.sensors import ImuCalibration, Sensor
from kinetrace.core.time_series import frame_period, nearest_rows
from kinetrace.formats.imu import read_sensors
from kinetrace.media.decode.video import Video
from kinetrace.pipeline.networks import load_pose_backend
from kinetrace.pipeline.options import CaptureOptions, locate_beside_source
from kinetrace.pose2d.maps import maps_of
from kinetrace.rig.imu.association import MIN_DURATION_S, find_wearers
from kinetrace.rig.imu.fusion import notes_on_unused, notes_on_wearer
from kinetrace.rig.maps.methods import HeatmapMethod, HeatmapSource

# One person in one view: the video unless it was a keypoint file, their keypoints, and the view's clock offset.
PersonInView = tuple[Video | None, Keypoints, float]


def model_heatmaps(footage: Sequence[PersonInView], times: np.ndarray, options: CaptureOptions) -> HeatmapSource:
    """At these times of the capture, from each view's nearest frame; None where it did not find the person."""
    return lambda views: zip(*(_of_view(footage[view], times, options) for view in views), strict=True)


def _of_view(footage: PersonInView, times: np.ndarray, options: CaptureOptions) -> Iterator[JointHeatmaps | None]:
    video, keypoints, offset = footage
    clock = times - offset
    if video is None or len(keypoints.times) < 2:
        yield from repeat(None, len(times))
        return
    rows = nearest_rows(clock, keypoints.times)
    near = np.abs(keypoints.times[rows] - clock) < 0.6 * frame_period(keypoints.times)
    networks, last, maps = load_pose_backend(options, no_progress), -1, None
    with closing(video.read_indices(keypoints.frames[np.unique(rows[near])].tolist())) as frames:
        for row, wanted in zip(rows.tolist(), near.tolist(), strict=True):
            if wanted and row != last:
                frame, last = next(frames, None), row
                maps = maps_of(networks, frame, keypoints, row) if frame else None
            yield maps if wanted else None


@dataclass(frozen=True, eq=False)
class ImuFusionResult:
    """By ID, for those whom sensors or a heatmap method changed: their new motion, and what they wear."""

    motions: dict[int, Motion]
    calibrations: dict[int, tuple[ImuCalibration, ...]]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class ImuFusion:
    """What `--imu` and `--fusion` ask for. `path` is None if there are no sensors."""

    options: CaptureOptions
    path: Path | None
    sensors: list[Sensor]
    notes: list[str]

    @classmethod
    def from_options(cls, options: CaptureOptions, sources: Sequence[Path]) -> "ImuFusion":
        """Reads the sensors, and refuses what can be refused, before any video is worked on."""
        method = HeatmapMethod.from_name(options.fusion)
        if method.pictorial and len(sources) < 2:
            raise InputError(
                f"--fusion {options.fusion} needs two or more views. Use `kinetrace fuse`, or leave it out."
            )
        if options.imu is None:
            if method.needs_sensors:
                raise InputError(f"--fusion {options.fusion} needs sensors. Give their readings with --imu.")
            return cls(options, None, [], [])
        path = locate_beside_source(options.imu, sources[0])
        sensors, notes = read_sensors(path)
        if all(one.times[-1] - one.times[0] < MIN_DURATION_S * (1 if one.rate_known else 40) for one in sensors):
            raise InputError(f"{path}: its readings last under {MIN_DURATION_S:g} s. Give those of the whole take.")
        return cls(options, path, sensors, notes)

    def apply(
        self, people: Mapping[int, BodyFit], footage: Mapping[int, Sequence[PersonInView]], progress: Progress
    ) -> ImuFusionResult:
        """Raises InputError if the sensors match nobody."""
        progress("Matching sensors", 0, None)
        ids, method = list(people), HeatmapMethod.from_name(self.options.fusion)
        wearers = {ids[n]: one for n, one in find_wearers(list(people.values()), self.sensors).items()}
        if self.sensors and not wearers:
            raise InputError(
                f"{self.path}: these sensors do not match the movement of anyone in view, at any clock offset. They "
                "are of another take, or their wearer moves too little, is hardly seen, or is left out by --people. "
                "Give this take's readings, or leave out --imu."
            )
        sensed = ImuFusionResult({}, {}, list(self.notes))
        for id_, seen in people.items():
            maps, turned = model_heatmaps(footage[id_], seen.motion.times, self.options), []
            if id_ in wearers:
                progress("Fitting to sensors", len(sensed.motions), len(wearers))
                fit, wearings = wearers[id_].fit()
                turned, sensed.calibrations[id_] = (
                    [one.orientation for one in wearings],
                    tuple(one.calibration for one in wearings),
                )
                sensed.notes.extend(notes_on_wearer(id_, wearings, wearers[id_].ambiguous_offsets))
            if id_ in wearers and method == HeatmapMethod():
                sensed.motions[id_] = seen.to_output(fit.finish(turned))
            elif id_ in wearers or method.pictorial:
                own = method if turned else replace(method, orn=None)
                sensed.motions[id_] = seen.to_output(own.fit(seen, turned, maps, progress))
        sensed.notes.extend(notes_on_unused(self.sensors, [one for own in sensed.calibrations.values() for one in own]))
        return sensed
