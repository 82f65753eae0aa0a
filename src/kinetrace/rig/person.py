"""One person's keypoints in 3D, and in each view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrace.core.arrays import require_shape
from kinetrace.core.capture import Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import LIMB_JOINTS, Skeleton
from kinetrace.core.time_series import JointSeries, frame_period, nearest_rows, true_runs
from kinetrace.lift.swaps import detect_swapped_frames
from kinetrace.rig.association.detections import MAIN, RayDetections, row_medians
from kinetrace.rig.triangulation import INLIER_THRESHOLD_STATURES, mirror_indices, swap_groups, triangulate_rays
from kinetrace.rig.view import CameraView

_NEIGHBOURS_S = 0.12  # the reach of the median that settles which views to believe
_MOST_NEIGHBOURS = 6
_JUMP = 0.15  # statures from that median, beyond which two views agree only by chance
_OFTEN = 0.25  # of the frames
_CHUNK = 2048  # frames


@dataclass(frozen=True, eq=False)
class TriangulatedPerson(JointSeries):
    """A row for each frame of the first view in which any view saw the person, on the shared clock.

    Attributes:
        points: (T, J, 3) in the cameras' world; NaN where fewer than two views agree.
        sightlines: (T, J, C, 3) unit vectors in each camera's own axes, with left and right put right.
        weights: (T, J, C) 0 to 1; 0 for what is missing, an outlier, or from a camera that was left out.
        views: the person's keypoints on each view's own frames and clock, with left and right put right.
        repairs: numbered by the first view's frames.
        offered: (T, J, C) the weights before outliers lost theirs.
    """

    points: np.ndarray
    sightlines: np.ndarray
    weights: np.ndarray
    views: tuple[Keypoints, ...]
    repairs: tuple[Repair, ...] = ()
    offered: np.ndarray | None = None

    PER_FRAME = ("points", "sightlines", "weights", "offered")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("points", self.points, len(self.frames), len(self.skeleton), 3)
        require_shape("weights", self.weights, len(self.frames), len(self.skeleton), len(self.views))
        require_shape("sightlines", self.sightlines, *self.weights.shape, 3)

    def transformed(self, scale: float, rotation: np.ndarray, translation: np.ndarray) -> "TriangulatedPerson":
        """In the world X' = scale * rotation @ X + translation."""
        return replace(self, points=scale * self.points @ rotation.T + translation)


def triangulate_person(
    sights: Sequence[CameraView],
    detections: RayDetections,
    instants: np.ndarray,
    members: np.ndarray,
    stature: float,
    usable: np.ndarray,
) -> TriangulatedPerson:
    """From one person's (T, C) detections at (T,) instants. Only the (C,) usable views count in 3D."""
    skeleton, times, tolerance = detections.skeleton, detections.times[instants], INLIER_THRESHOLD_STATURES * stature
    rays, weights = detections.of(members)
    weights = weights * usable
    early = _swapped_in_time(detections, members, rays, weights, times)
    rays, weights = _crossed(rays, early, skeleton), _crossed(weights, early, skeleton)
    guesses = _local_medians(triangulate_rays(detections.origins, rays, weights, tolerance, skeleton).points, times)
    found = triangulate_rays(detections.origins, rays, weights, tolerance, skeleton, guesses)
    rays, weights = _crossed(rays, found.swapped, skeleton), _crossed(weights, found.swapped, skeleton)
    swapped = (found.swapped ^ early) & (members >= 0)[:, None]

    jumped = (found.agreed.sum(axis=-1) == 2) & (np.linalg.norm(found.nearest - guesses, axis=-1) > _JUMP * stature)
    points = np.where(jumped[..., None], np.nan, found.points)
    # With no point to judge it by, a ray is kept unless the frames around speak against it.
    kept, unplaced = found.agreed.copy(), np.isnan(points[..., 0])
    misses = np.linalg.norm(np.cross(guesses[unplaced][:, None] - detections.origins, rays[unplaced]), axis=-1)
    kept[unplaced] = ~(misses > _JUMP * stature)
    sightlines = np.stack(
        [rays[:, :, n] @ sight.camera.rotation.T.astype(rays.dtype) for n, sight in enumerate(sights)], axis=2
    )

    tracks = np.where(members >= 0, detections.tracks[members], -1)
    tracks -= np.cumsum([0, *(len(sight.tracks) for sight in sights[:-1])]) * (members >= 0)
    views = tuple(
        _own_keypoints(sight, detections, instants, tracks[:, n], swapped[..., n]) for n, sight in enumerate(sights)
    )
    frames = sights[0].frames[instants]
    repairs = _repairs(sights, skeleton, frames, swapped)
    return TriangulatedPerson(skeleton, frames, times, points, sightlines, weights * kept, views, repairs, weights)


def _crossed(values: np.ndarray, swapped: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(T, J, ...) values with each joint's twin's in its place, where (T, J, ...) says so."""
    return np.where(
        swapped.reshape(swapped.shape + (1,) * (values.ndim - swapped.ndim)),
        values[:, mirror_indices(skeleton)],
        values,
    )


def _swapped_in_time(
    detections: RayDetections, members: np.ndarray, rays: np.ndarray, weights: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """(T, J, C) by each view's smoothness alone. Two views cannot outvote each other, and may agree when swapped."""
    swapped, present = np.zeros(weights.shape, bool), np.count_nonzero(weights, axis=1) > 0
    if np.mean(present.sum(axis=1) == 2) < _OFTEN:
        return swapped
    mirror = mirror_indices(detections.skeleton)
    for view in np.flatnonzero(present.sum(axis=0) >= 5):
        rows = np.flatnonzero(present[:, view])
        lines = np.where(weights[rows, :, view, None] > 0, rays[rows, :, view], np.nan)
        apart = (lines - lines[:, mirror]) / np.median(detections.spans[members[rows, view]])
        for part in swap_groups(detections.skeleton):
            telling = [joint for joint in part if joint < mirror[joint] < len(LIMB_JOINTS)]
            swapped[rows[:, None], part, view] = detect_swapped_frames(apart[:, telling], times[rows])[:, None]
    return swapped


def _local_medians(points: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, J, 3) of the frames around each; NaN where too few of them are known to outvote one."""
    period = frame_period(times)
    reach, medians = min(int(_NEIGHBOURS_S / period + 0.5), _MOST_NEIGHBOURS), np.full(points.shape, np.nan)
    if reach < 1:
        return medians
    clocks = sliding_window_view(np.pad(times, reach, constant_values=np.inf), 2 * reach + 1)
    near = np.abs(clocks - times[:, None]) < (reach + 0.5) * period
    near &= near[:, ::-1]  # a lopsided window would lag behind a fast limb
    windows = sliding_window_view(np.pad(points, ((reach, reach), (0, 0), (0, 0))), 2 * reach + 1, axis=0)
    for rows in (slice(start, start + _CHUNK) for start in range(0, len(times), _CHUNK)):
        values = np.where(near[rows, None, None], windows[rows], np.nan)
        medians[rows] = np.where((values == values).sum(axis=-1) >= 3, row_medians(values), np.nan)
    return medians


def _own_keypoints(
    sight: CameraView, detections: RayDetections, instants: np.ndarray, tracks: np.ndarray, swapped: np.ndarray
) -> Keypoints:
    """Each of the view's frames takes the (T,) track and the (T, J) sides of the person's nearest instant."""
    skeleton, parts = sight.tracks[0].skeleton if sight.tracks else MAIN, []
    seen = np.flatnonzero(tracks >= 0)
    times = detections.times[instants[seen]] - sight.offset
    reach = 0.75 * max(frame_period(detections.times), frame_period(sight.times))
    for number in np.unique(tracks[seen]).tolist():
        track = sight.tracks[number]
        nearest = nearest_rows(track.times, times)
        own = (np.abs(times[nearest] - track.times) <= reach) & (tracks[seen[nearest]] == number)
        flips = swapped[seen[nearest[own]]][:, detections.skeleton.indices(track.skeleton.joints)]
        points, confidence = (
            _crossed(values[own], flips, track.skeleton) for values in (track.points, track.confidence)
        )
        parts.append(replace(track.take(own), points=points, confidence=confidence))
    parts = [part for part in parts if part.skeleton == parts[0].skeleton]
    if parts:
        return Keypoints.join(parts)
    empty = np.empty((0, len(skeleton)))
    return Keypoints(skeleton, sight.frames[:0], sight.times[:0], np.empty((*empty.shape, 2)), empty, np.empty(0))


def _repairs(
    sights: Sequence[CameraView], skeleton: Skeleton, frames: np.ndarray, swapped: np.ndarray
) -> tuple[Repair, ...]:
    repairs = [
        Repair(f"left and right swapped in {sight.name}", int(frames[run.start]), int(frames[run.stop - 1]), joints)
        for part in swap_groups(skeleton)
        for joints in [tuple(skeleton.joints[joint] for joint in part)]
        for view, sight in enumerate(sights)
        for run in true_runs(swapped[:, part[0], view])
    ]
    return tuple(sorted(repairs, key=lambda repair: repair.first_frame))
