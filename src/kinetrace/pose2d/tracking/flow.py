"""Propagates keypoints by optical flow through the frames between two estimates, at a tenth of the network's cost."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.skeleton import SWAP_GROUPS, Skeleton, both_sides
from kinetrace.core.time_series import interpolate
from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import FlowConfig
from kinetrace.pose2d.pose import Pose, main_joints
from kinetrace.pose2d.roi import Roi

_ROI_SIDE_PX = 128  # the scale at which flow is computed
_MARGIN_PX, _WINDOW_PX, _PYRAMID_LEVELS = 12, 9, 2
_STOP_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
_UNSEEN_VISIBILITY = 0.8 * CONFIDENCE_THRESHOLD


def propagate_poses(
    frames: Sequence[Frame], first: Pose, last: Pose, config: FlowConfig, strict: bool = False
) -> list[Pose] | None:
    """Returns poses for `frames[1:-1]`, given the network's for both ends.

    The flow starts at the first pose and must end near the last. If it does not, something happened that flow cannot
    follow, and the result is None. Where only a few keypoints end far from it, those are marked as not seen.
    If `strict`, the limit is that for someone who is clearly seen.
    """
    if any(frame.changes_suddenly for frame in frames):
        return None  # a jump cut is recognised by a jump of the keypoints between two frames
    roi = first.roi.interpolate(last.roi, 0.5).snap()
    path, lost = _track_points(frames, first.points, last.points, roi, config)
    # The network may exchange left and right between two estimates, which is no reason to run it again.
    sides = _match_sides(path[-1], last.points, first.skeleton)
    offsets = last.points[sides] - path[-1]
    errors = np.maximum(np.hypot(*offsets.T) / roi.side, config.lost_error * lost)
    visibility, peaks = np.minimum(first.visibility, last.visibility[sides]), np.minimum(first.peaks, last.peaks[sides])
    checked, duration = _checked_joints(first.skeleton), frames[-1].time - frames[0].time
    weights = np.minimum(visibility, peaks)[checked]
    limits = [np.interp(abs(duration), config.interval_breakpoints_s, by_interval) for by_interval in config.max_errors]
    max_error = limits[-1] if strict else np.interp((first.score + last.score) / 2, config.score_breakpoints, limits)
    if weights @ errors[checked] ** 2 >= max_error**2 * weights.sum():
        return None
    if weights @ lost[checked] > config.max_lost_fraction * weights.sum():
        return None  # something passed in front, or the light changed

    fractions = np.array([(frame.time - frames[0].time) / duration for frame in frames[1:-1]])[:, None, None]
    straight = first.points + fractions * (last.points[sides] - first.points)
    flow_weight = np.exp(-((errors[:, None] / config.blend_error) ** 2))
    points = (straight + flow_weight * (path[1:-1] + fractions * offsets - straight)).astype(np.float32)
    visibility = np.where(errors > config.max_seen_error, np.minimum(visibility, _UNSEEN_VISIBILITY), visibility)
    peaks = (first.peaks + last.peaks[sides]) / 2
    # Each pose has the sides of the nearer estimate, so that both count equally when swaps are corrected.
    labels = [sides if fraction > 0.5 else slice(None) for fraction in fractions.ravel().tolist()]
    residual = np.sign(duration) * flow_weight * offsets * (sides == np.arange(len(sides)))[:, None]
    changes = {"roi": roi, "points_3d": None, "flow_residual": residual}
    return [
        replace(first, points=row[joints], visibility=visibility[joints], peaks=peaks[joints], **changes)
        for row, joints in zip(points, labels, strict=True)
    ]


def track_pose(before: Frame, after: Frame, pose: Pose, config: FlowConfig) -> Pose | None:
    """Returns a pose in `before` moved to `after`, or None unless it has hardly moved.

    No estimate confirms the result, so it only serves to keep track of a person, and is marked as interpolated.
    """
    path, lost = _track_points([before, after], pose.points, pose.points, pose.roi.snap(), config)
    checked = _checked_joints(pose.skeleton)
    steps = (path[1] - path[0])[checked]
    if lost[checked].mean() > config.max_step_lost:
        return None
    if np.hypot(*steps.T).mean() > config.max_step_travel * pose.roi.side:
        return None
    x, y = (pose.roi[:2] + steps.mean(axis=0)).tolist()
    roi = pose.roi._replace(x=x, y=y)
    return replace(pose, points=path[1].astype(np.float32), roi=roi, points_3d=None, interpolated=True)


def average_along_flow(poses: Sequence[Pose]) -> np.ndarray:
    """Returns the (T, J, 2) points of consecutive poses, with less of the network's noise.

    Flow moves the estimates before and after each estimate to its frame, and the three are averaged with weights of
    1, 2 and 1. Unlike a filter, that leaves real movement as it is. The poses between move with those at their ends.
    """
    points = np.stack([pose.points for pose in poses])
    estimated = np.flatnonzero([pose.flow_residual is None for pose in poses])
    if len(estimated) in (0, len(poses)):
        return points
    zero = np.zeros_like(points[0])
    residuals = np.array([zero, *(zero if pose.flow_residual is None else pose.flow_residual for pose in poses), zero])
    corrections = (residuals[estimated + 2] - residuals[estimated]) / 4
    return (points + interpolate(np.arange(len(poses)), estimated, corrections)).astype(points.dtype)


def _track_points(
    frames: Sequence[Frame], start: np.ndarray, end: np.ndarray, roi: Roi, config: FlowConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the (T, J, 2) path of the (J, 2) `start` pixels, and (J,) whether each was lost on the way.

    Only the bounding box of `start` and `end` is cropped.
    """
    scale, centre = roi.side / _ROI_SIDE_PX, np.array(roi[:2])
    both = ((np.concatenate([start, end]) - centre) / scale).clip(-_ROI_SIDE_PX, _ROI_SIDE_PX)
    low, high = np.floor(both.min(axis=0)) - _MARGIN_PX, np.ceil(both.max(axis=0)) + _MARGIN_PX
    (x, y), (width, height) = (centre + low * scale).tolist(), (high - low).astype(int).tolist()
    to_image = np.array([[scale, 0, x], [0, scale, y]])
    origin = (x + scale / 2, y + scale / 2)  # OpenCV counts from a pixel's centre
    path, lost = [((start - origin) / scale).astype(np.float32)], np.zeros(len(start), bool)
    before, *crops = (frame.grey_crop(to_image, (width, height), smooth=False) for frame in frames)
    for after in crops:
        moved, found, patch_error = cv2.calcOpticalFlowPyrLK(
            before,
            after,
            path[-1],
            path[-1].copy(),
            winSize=(_WINDOW_PX,) * 2,
            maxLevel=_PYRAMID_LEVELS,
            criteria=_STOP_CRITERIA,
        )
        # A patch without texture is not found. It stays in place, and the next estimate shows whether that is right.
        # If hardly any is found, the image is blank.
        changed = np.where(found > 0, patch_error > config.max_patch_error, found.mean() < config.min_found_fraction)
        path.append(np.where(changed | (found == 0), path[-1], moved))
        before, lost = after, lost | changed[:, 0]
    return np.array(path) * scale + origin, lost


def _match_sides(points: np.ndarray, others: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Returns the (J,) joint of `others` for each of (J, 2) `points`: the mirror joint where that fits better."""
    mirror, groups = _swap_groups(skeleton)
    gains = np.hypot(*(points - others).T) - np.hypot(*(points - others[mirror]).T)
    return np.where((groups @ gains > 0) @ groups, mirror, np.arange(len(points)))


@functools.cache
def _swap_groups(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """Returns the (J,) mirror joints, and (groups, J) whether each joint is in each of `SWAP_GROUPS`."""
    groups = [np.isin(skeleton.joints, both_sides(*leaders, *followers)) for leaders, followers in SWAP_GROUPS]
    return np.array(skeleton.mirror), np.array(groups)


@functools.cache
def _checked_joints(skeleton: Skeleton) -> np.ndarray:
    return np.array([*main_joints(skeleton)[0].tolist(), *skeleton.present_indices(both_sides("heel", "toe"))])
