"""One person's keypoints in 3D, and in each view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrace.core.arrays import require_shape
from kinetrace.core.capture import Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.rows import Rows
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.timeline import frame_period, runs
from kinetrace.rig.detections import MAIN, Detections, row_medians
from kinetrace.rig.sight import Sight
from kinetrace.rig.triangulation import TOLERANCE, intersect, sided_parts, twins

_NEIGHBOURS_S = 0.12  # the reach of the median that settles which views to believe
_MOST_NEIGHBOURS = 6
_JUMP = 0.15  # statures from that median, beyond which two views agree only by chance
_CHUNK = 2048  # frames


@dataclass(frozen=True, eq=False)
class Triangulated(Rows):
    """A row for each frame of the first view in which any view saw the person, on the shared clock.

    Attributes:
        points: (T, J, 3) in the cameras' world; NaN where fewer than two views agree.
        sightlines: (T, J, C, 3) unit vectors in each camera's own axes, with left and right put right.
        weights: (T, J, C) 0 to 1; 0 for what is missing, an outlier, or from a camera that was left out.
        views: the person's keypoints on each view's own frames and clock, with left and right put right.
        repairs: numbered by the first view's frames.
    """

    points: np.ndarray
    sightlines: np.ndarray
    weights: np.ndarray
    views: tuple[Keypoints, ...]
    repairs: tuple[Repair, ...] = ()

    PER_FRAME = ("points", "sightlines", "weights")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("points", self.points, len(self.frames), len(self.skeleton), 3)
        require_shape("weights", self.weights, len(self.frames), len(self.skeleton), len(self.views))
        require_shape("sightlines", self.sightlines, *self.weights.shape, 3)

    def transformed(self, scale: float, rotation: np.ndarray, translation: np.ndarray) -> "Triangulated":
        """In the world X' = scale * rotation @ X + translation."""
        return replace(self, points=scale * self.points @ rotation.T + translation)


def triangulated(
    sights: Sequence[Sight],
    detections: Detections,
    instants: np.ndarray,
    members: np.ndarray,
    stature: float,
    usable: np.ndarray,
) -> Triangulated:
    """From one person's (T, C) detections at (T,) instants. Only the (C,) usable views count in 3D."""
    skeleton, times, tolerance = detections.skeleton, detections.times[instants], TOLERANCE * stature
    rays, weights = detections.of(members)
    weights = weights * usable
    guesses = _local_medians(intersect(detections.origins, rays, weights, tolerance, skeleton).points, times)
    found = intersect(detections.origins, rays, weights, tolerance, skeleton, guesses)
    mirror, swapped = twins(skeleton), found.swapped & (members >= 0)[:, None]
    rays, weights = np.where(swapped[..., None], rays[:, mirror], rays), np.where(swapped, weights[:, mirror], weights)

    jumped = (found.agreed.sum(axis=-1) == 2) & (np.linalg.norm(found.nearest - guesses, axis=-1) > _JUMP * stature)
    points = np.where(jumped[..., None], np.nan, found.points)
    # With no point to judge it by, a ray is kept unless the frames around speak against it.
    astray = np.linalg.norm(np.cross(guesses[:, :, None] - detections.origins, rays), axis=-1) > _JUMP * stature
    weights = weights * np.where(np.isnan(points[..., :1]), ~astray, found.agreed)
    sightlines = np.stack([rays[:, :, n] @ sight.camera.rotation.T for n, sight in enumerate(sights)], axis=2)

    tracks = np.where(members >= 0, detections.tracks[members], -1)
    tracks -= np.cumsum([0, *(len(sight.tracks) for sight in sights[:-1])]) * (members >= 0)
    views = tuple(
        _own_keypoints(sight, detections, instants, tracks[:, n], swapped[..., n]) for n, sight in enumerate(sights)
    )
    frames = sights[0].frames[instants]
    repairs = _repairs(sights, skeleton, frames, swapped)
    return Triangulated(skeleton, frames, times, points, sightlines, weights, views, repairs)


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
    sight: Sight, detections: Detections, instants: np.ndarray, tracks: np.ndarray, swapped: np.ndarray
) -> Keypoints:
    """Each of the view's frames takes the (T,) track and the (T, J) sides of the person's nearest instant."""
    skeleton, parts = sight.tracks[0].skeleton if sight.tracks else MAIN, []
    seen = np.flatnonzero(tracks >= 0)
    times = detections.times[instants[seen]] - sight.offset
    reach = 0.75 * max(frame_period(detections.times[:100]), frame_period(sight.times[:100]))
    for number in np.unique(tracks[seen]).tolist():
        track = sight.tracks[number]
        nearest = np.rint(np.interp(track.times, times, np.arange(len(times)))).astype(int)
        own = (np.abs(times[nearest] - track.times) <= reach) & (tracks[seen[nearest]] == number)
        flips = swapped[seen[nearest[own]]][:, detections.skeleton.indices(track.skeleton.joints)]
        parts.append(_exchanged(track.take(own), flips))
    parts = [part for part in parts if part.skeleton == parts[0].skeleton]
    if parts:
        return Keypoints.join(parts)
    empty = np.empty((0, len(skeleton)))
    return Keypoints(skeleton, sight.frames[:0], sight.times[:0], np.empty((*empty.shape, 2)), empty, np.empty(0))


def _exchanged(keypoints: Keypoints, flips: np.ndarray) -> Keypoints:
    mirror, points, confidence = twins(keypoints.skeleton), keypoints.points, keypoints.confidence
    return replace(
        keypoints,
        points=np.where(flips[..., None], points[:, mirror], points),
        confidence=np.where(flips, confidence[:, mirror], confidence),
    )


def _repairs(
    sights: Sequence[Sight], skeleton: Skeleton, frames: np.ndarray, swapped: np.ndarray
) -> tuple[Repair, ...]:
    repairs = [
        Repair(f"left and right swapped in {sight.name}", *frames[run][[0, -1]].tolist(), joints)
        for part in sided_parts(skeleton)
        for joints in [tuple(skeleton.joints[joint] for joint in part)]
        for view, sight in enumerate(sights)
        for run in runs(swapped[:, part[0], view])
    ]
    return tuple(sorted(repairs, key=lambda repair: repair.first_frame))
