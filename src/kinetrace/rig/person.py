"""Triangulates one tracked person, using neighbouring frames to reject outliers and correct left/right swaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrace.core.arrays import require_shape
from kinetrace.core.capture import Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import LIMB_JOINTS, Skeleton
from kinetrace.core.time_series import JointSeries, frame_period, nearest_rows, true_runs
from kinetrace.lift.swaps import detect_front_back_flips, detect_swapped_frames
from kinetrace.rig.association.detections import BONES, COMMON_SKELETON, RayDetections, row_medians
from kinetrace.rig.triangulation import (
    INLIER_THRESHOLD_STATURES,
    Triangulation,
    mirror_indices,
    swap_groups,
    triangulate_rays,
)
from kinetrace.rig.view import CameraView

_MEDIAN_RADIUS_S, _MAX_MEDIAN_RADIUS_FRAMES = 0.12, 6  # of the temporal median that guides the choice of inliers
_MAX_JUMP_STATURES = 0.15  # farther than this from that median, two views agree only by chance
_MIN_TWO_VIEW_FRACTION = 0.25  # with this fraction of frames in only two views, swaps are also detected over time
_MIN_SWAP_DETECTION_FRAMES = 5
_BATCH_FRAMES = 2048


@dataclass(frozen=True, eq=False)
class TriangulatedPerson(JointSeries):
    """One person, with a row for each frame of the reference view at which any view shows them.

    Left/right swaps are corrected in all fields.

    Attributes:
        points: (T, J, 3) in the cameras' world frame; NaN where fewer than two views agree.
        rays: (T, J, C, 3) unit vectors, each in its camera's frame.
        weights: (T, J, C) from 0 to 1; 0 for a missing keypoint, an outlier, or a camera that was left out.
        views: the person's 2D keypoints in each view, on that view's own frames and clock.
        repairs: the corrected swaps, by the reference view's frame numbers.
        raw_weights: (T, J, C) the weights before outliers were rejected.
    """

    points: np.ndarray
    rays: np.ndarray
    weights: np.ndarray
    views: tuple[Keypoints, ...]
    repairs: tuple[Repair, ...] = ()
    raw_weights: np.ndarray | None = None

    PER_FRAME = ("points", "rays", "weights", "raw_weights")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("points", self.points, len(self.frames), len(self.skeleton), 3)
        require_shape("weights", self.weights, len(self.frames), len(self.skeleton), len(self.views))
        require_shape("rays", self.rays, *self.weights.shape, 3)

    def transformed(self, scale: float, rotation: np.ndarray, translation: np.ndarray) -> "TriangulatedPerson":
        """The same person in the world frame X' = scale * rotation @ X + translation."""
        return replace(self, points=scale * self.points @ rotation.T + translation)


def triangulate_person(
    views: Sequence[CameraView],
    detections: RayDetections,
    frames: np.ndarray,
    members: np.ndarray,
    stature: float,
    usable: np.ndarray,
    correct_swaps: bool = True,
) -> TriangulatedPerson:
    """Triangulates (T, C) detections at (T,) indices into `detections.times`, from the (C,) usable views.

    A first pass gives a temporal median for each joint, which the second pass uses as a prior in choosing inliers.
    """
    skeleton, origins, times = detections.skeleton, detections.origins, detections.times[frames]
    threshold, max_jump = INLIER_THRESHOLD_STATURES * stature, _MAX_JUMP_STATURES * stature
    rays, weights = detections.gather(members)
    weights = weights * usable
    temporal_swaps = np.zeros(weights.shape, bool)
    if correct_swaps:
        temporal_swaps = _detect_swaps_over_time(detections, members, rays, weights, times)
    rays, weights = _swap_sides(rays, temporal_swaps, skeleton), _swap_sides(weights, temporal_swaps, skeleton)

    def triangulate(priors: np.ndarray | None = None) -> Triangulation:
        if correct_swaps:
            return _triangulate_with_checked_swaps(detections, rays, weights, threshold, priors)
        return triangulate_rays(origins, rays, weights, threshold, None, priors)

    priors = _temporal_medians(triangulate().points, times)
    result = triangulate(priors)
    rays, weights = _swap_sides(rays, result.swapped, skeleton), _swap_sides(weights, result.swapped, skeleton)
    swapped = (result.swapped ^ temporal_swaps) & (members >= 0)[:, None]

    jumped = (result.agreed.sum(axis=-1) == 2) & (np.linalg.norm(result.nearest - priors, axis=-1) > max_jump)
    points = np.where(jumped[..., None], np.nan, result.points)
    # Where there is no point, a ray is kept unless it is far from the temporal median.
    inliers, missing = result.agreed.copy(), np.isnan(points[..., 0])
    distances = np.linalg.norm(np.cross(priors[missing][:, None] - origins, rays[missing]), axis=-1)
    inliers[missing] = ~(distances > max_jump)
    camera_rays = np.stack(
        [rays[:, :, n] @ view.camera.rotation.T.astype(rays.dtype) for n, view in enumerate(views)], axis=2
    )

    track_indices = np.where(members >= 0, detections.track_ids[members], -1)
    track_indices -= np.cumsum([0, *(len(view.tracks) for view in views[:-1])]) * (members >= 0)
    keypoints = tuple(
        _keypoints_in_view(view, detections, frames, track_indices[:, n], swapped[..., n])
        for n, view in enumerate(views)
    )
    numbers = views[0].frames[frames]
    repairs = _list_repairs(views, skeleton, numbers, swapped)
    return TriangulatedPerson(
        skeleton, numbers, times, points, camera_rays, weights * inliers, keypoints, repairs, weights
    )


def _swap_sides(values: np.ndarray, swapped: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Replaces (T, J, ...) values with those of the mirror joint wherever (T, J, ...) `swapped` is True."""
    mask = swapped.reshape(swapped.shape + (1,) * (values.ndim - swapped.ndim))
    return np.where(mask, values[:, mirror_indices(skeleton)], values)


def _detect_swaps_over_time(
    detections: RayDetections, members: np.ndarray, rays: np.ndarray, weights: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """(T, J, C) swaps, from each view's smoothness. Two views cannot outvote each other, and may agree when swapped."""
    swapped, present = np.zeros(weights.shape, bool), np.count_nonzero(weights, axis=1) > 0
    if np.mean(present.sum(axis=1) == 2) < _MIN_TWO_VIEW_FRACTION:
        return swapped
    mirror, torso = mirror_indices(detections.skeleton), detections.skeleton.indices(("left_shoulder", "left_hip"))
    for view in np.flatnonzero(present.sum(axis=0) >= _MIN_SWAP_DETECTION_FRAMES):
        rows = np.flatnonzero(present[:, view])
        view_rays = np.where(weights[rows, :, view, None] > 0, rays[rows, :, view], np.nan)
        separations = (view_rays - view_rays[:, mirror]) / np.median(detections.angular_heights[members[rows, view]])
        flipped = detect_front_back_flips(separations[:, torso], times[rows])
        separations[flipped] *= -1
        for group in swap_groups(detections.skeleton):
            limbs = [joint for joint in group if joint < mirror[joint] < len(LIMB_JOINTS)]
            in_group = flipped ^ detect_swapped_frames(separations[:, limbs], times[rows])
            swapped[rows[:, None], group, view] = in_group[:, None]
    return swapped


def _triangulate_with_checked_swaps(
    detections: RayDetections, rays: np.ndarray, weights: np.ndarray, threshold: float, priors: np.ndarray | None = None
) -> Triangulation:
    """Like `triangulate_rays`, but in a frame that only two views show, a swap must also improve the bones' lengths.

    Limbs at the same height lie near one epipolar plane, so the rays of the wrong pairs can meet best.
    """
    origins, skeleton = detections.origins, detections.skeleton
    result = triangulate_rays(origins, rays, weights, threshold, skeleton, priors)
    rows = np.flatnonzero((weights.any(axis=1).sum(axis=1) == 2) & result.swapped.any(axis=(1, 2)))
    if not len(rows):
        return result
    plain = triangulate_rays(
        origins, rays[rows], weights[rows], threshold, None, priors if priors is None else priors[rows]
    )
    lengths = row_medians(_bone_lengths(result.points).T)
    with_swap, without = (
        np.fmin(np.abs(_bone_lengths(points) - lengths), 2 * threshold)
        for points in (result.nearest[rows], plain.nearest)
    )
    for group in swap_groups(skeleton):
        rejected = (without - with_swap)[:, np.isin(BONES, group).any(axis=1)].sum(axis=1) < threshold
        for name, array in vars(result).items():
            array[np.ix_(rows[rejected], group)] = getattr(plain, name)[np.ix_(rejected, group)]
    return result


def _bone_lengths(points: np.ndarray) -> np.ndarray:
    """(T, B) the lengths of `BONES`, from (T, J, 3) points."""
    return np.linalg.norm(points[:, BONES[:, 0]] - points[:, BONES[:, 1]], axis=-1)


def _temporal_medians(points: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, J, 3) medians over the frames around each frame; NaN where too few are known to outvote an outlier."""
    period, medians = frame_period(times), np.full(points.shape, np.nan)
    radius = min(int(_MEDIAN_RADIUS_S / period + 0.5), _MAX_MEDIAN_RADIUS_FRAMES)
    if radius < 1:
        return medians
    window_times = sliding_window_view(np.pad(times, radius, constant_values=np.inf), 2 * radius + 1)
    near = np.abs(window_times - times[:, None]) < (radius + 0.5) * period
    near &= near[:, ::-1]  # an asymmetric window would lag behind a fast limb
    windows = sliding_window_view(np.pad(points, ((radius, radius), (0, 0), (0, 0))), 2 * radius + 1, axis=0)
    for rows in (slice(start, start + _BATCH_FRAMES) for start in range(0, len(times), _BATCH_FRAMES)):
        values = np.where(near[rows, None, None], windows[rows], np.nan)
        medians[rows] = np.where((values == values).sum(axis=-1) >= 3, row_medians(values), np.nan)
    return medians


def _keypoints_in_view(
    view: CameraView, detections: RayDetections, frames: np.ndarray, track_indices: np.ndarray, swapped: np.ndarray
) -> Keypoints:
    """The person's 2D keypoints on the view's own frames.

    Each of those takes its 2D track and its swaps from the nearest row of (T,) `track_indices` and (T, J) `swapped`.
    """
    skeleton, parts = view.tracks[0].skeleton if view.tracks else COMMON_SKELETON, []
    visible = np.flatnonzero(track_indices >= 0)
    times = detections.times[frames[visible]] - view.offset
    max_gap = 0.75 * max(frame_period(detections.times), frame_period(view.times))
    for index in np.unique(track_indices[visible]).tolist():
        track = view.tracks[index]
        nearest = nearest_rows(track.times, times)
        rows = (np.abs(times[nearest] - track.times) <= max_gap) & (track_indices[visible[nearest]] == index)
        swaps = swapped[visible[nearest[rows]]][:, detections.skeleton.indices(track.skeleton.joints)]
        points, confidence = (_swap_sides(a[rows], swaps, track.skeleton) for a in (track.points, track.confidence))
        parts.append(replace(track.take(rows), points=points, confidence=confidence))
    parts = [part for part in parts if part.skeleton == parts[0].skeleton]
    if parts:
        return Keypoints.join(parts)
    empty = np.empty((0, len(skeleton)))
    return Keypoints(skeleton, view.frames[:0], view.times[:0], np.empty((*empty.shape, 2)), empty, np.empty(0))


def _list_repairs(
    views: Sequence[CameraView], skeleton: Skeleton, frames: np.ndarray, swapped: np.ndarray
) -> tuple[Repair, ...]:
    repairs = [
        Repair(f"left and right swapped in {view.name}", int(frames[run.start]), int(frames[run.stop - 1]), joints)
        for group in swap_groups(skeleton)
        for joints in [tuple(skeleton.joints[joint] for joint in group)]
        for n, view in enumerate(views)
        for run in true_runs(swapped[:, group[0], n])
    ]
    return tuple(sorted(repairs, key=lambda repair: repair.first_frame))
