"""Propagates keypoints by optical flow through the frames between two estimates, at a tenth of the network's cost."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.skeleton import Skeleton, both_sides
from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import FlowConfig
from kinetrace.pose2d.pose import Pose, main_joints

_CROP_PX = 160


def propagate_poses(frames: Sequence[Frame], first: Pose, last: Pose, config: FlowConfig) -> list[Pose] | None:
    """Returns poses for `frames[1:-1]`, given the network's for both ends.

    The flow starts at the first pose and must arrive at the last, keypoint by keypoint. If it does not, something
    happened that flow cannot follow, and the result is None.
    """
    roi = first.roi.interpolate(last.roi, 0.5).snap()
    visibility = np.minimum(first.visibility, last.visibility)
    visible, checked = visibility >= CONFIDENCE_THRESHOLD, _checked_joints(first.skeleton)
    travel = np.linalg.norm(last.points - first.points, axis=1) / roi.side
    max_travel = np.where(visible, config.max_travel_per_frame * (len(frames) - 1), config.max_hidden_travel)
    if ((travel > max_travel) & (visibility > 0))[checked].any():
        return None

    to_image = roi.to_image(_CROP_PX)
    linear, origin = to_image[:, :2], to_image @ [0.5, 0.5, 1]  # OpenCV counts from a pixel's centre
    path = [((first.points - origin) @ np.linalg.inv(linear).T).astype(np.float32)]
    before = frames[0].grey_crop(to_image, (_CROP_PX, _CROP_PX), smooth=False)
    for frame in frames[1:]:
        after = frame.grey_crop(to_image, (_CROP_PX, _CROP_PX), smooth=False)
        moved, found, patch_error = cv2.calcOpticalFlowPyrLK(
            before, after, path[-1], path[-1].copy(), winSize=(11, 11), maxLevel=2
        )
        tracked = (found[:, 0] > 0) & (patch_error[:, 0] < config.max_patch_error) & visible
        if tracked[checked].sum() <= config.min_tracked_fraction * visible[checked].sum():
            return None  # something passed in front, or the light changed
        path.append(np.where(tracked[:, None], moved, path[-1]))
        before = after
    points = np.stack(path) @ linear.T + origin
    end_error = last.points - points[-1]
    drifted = np.linalg.norm(end_error, axis=1) > config.max_end_error * roi.side
    if (drifted & visible)[checked].any():
        return None
    points[:, drifted], end_error[drifted] = first.points[drifted], (last.points - first.points)[drifted]

    template = replace(first, visibility=visibility, peaks=(first.peaks + last.peaks) / 2, roi=roi, points_3d=None)
    fractions = [(frame.time - frames[0].time) / (frames[-1].time - frames[0].time) for frame in frames]
    return [
        replace(template, points=(flowed + fraction * end_error).astype(np.float32))
        for flowed, fraction in zip(points[1:-1], fractions[1:-1], strict=True)
    ]


@functools.cache
def _checked_joints(skeleton: Skeleton) -> list[int]:
    return [*main_joints(skeleton)[0].tolist(), *skeleton.present_indices(both_sides("heel", "toe"))]
