"""Carries keypoints through the frames between two readings by optical flow, at a tenth of the network's cost."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.skeleton import Skeleton, both_sides
from kinetrace.media.frame import Frame
from kinetrace.pose2d.pose import Pose, main_joints

_PIXELS = 160
_SAME_PATCH = 20  # mean difference in grey levels
# In sides of the crop, which is about 2 m. Within these, flow is as close to the heavy network as the full one is.
_AGREEMENT, _HIDDEN_TRAVEL, _TRAVEL_A_FRAME = 0.055, 0.12, 0.04


@functools.cache
def _checked(skeleton: Skeleton) -> list[int]:
    return [*main_joints(skeleton)[0].tolist(), *skeleton.present_indices(both_sides("heel", "toe"))]


def propagate_poses(frames: Sequence[Frame], first: Pose, last: Pose) -> list[Pose] | None:
    """Poses for `frames[1:-1]`, given the network's for both ends.

    The flow starts at the first pose and must arrive at the last, joint by joint. If it does not, something
    happened that flow cannot follow, and the answer is None.
    """
    region = first.roi.interpolate(last.roi, 0.5).snap()
    visibility = np.minimum(first.visibility, last.visibility)
    seen, checked = visibility >= CONFIDENCE_THRESHOLD, _checked(first.skeleton)
    travel = np.linalg.norm(last.points - first.points, axis=1) / region.side
    limit = np.where(seen, _TRAVEL_A_FRAME * (len(frames) - 1), _HIDDEN_TRAVEL)
    if ((travel > limit) & (visibility > 0))[checked].any():
        return None

    to_picture = region.to_image(_PIXELS)
    turn, corner = to_picture[:, :2], to_picture @ [0.5, 0.5, 1]  # OpenCV counts from a pixel's centre
    path = [((first.points - corner) @ np.linalg.inv(turn).T).astype(np.float32)]
    before = frames[0].grey_crop(to_picture, (_PIXELS, _PIXELS), smooth=False)
    for frame in frames[1:]:
        after = frame.grey_crop(to_picture, (_PIXELS, _PIXELS), smooth=False)
        moved, found, change = cv2.calcOpticalFlowPyrLK(
            before, after, path[-1], path[-1].copy(), winSize=(11, 11), maxLevel=2
        )
        followed = (found[:, 0] > 0) & (change[:, 0] < _SAME_PATCH) & seen
        if followed[checked].sum() <= 0.7 * seen[checked].sum():
            return None  # something passed in front, or the light changed
        path.append(np.where(followed[:, None], moved, path[-1]))
        before = after
    points = np.stack(path) @ turn.T + corner
    miss = last.points - points[-1]
    strayed = np.linalg.norm(miss, axis=1) > _AGREEMENT * region.side
    if (strayed & seen)[checked].any():
        return None
    points[:, strayed], miss[strayed] = first.points[strayed], (last.points - first.points)[strayed]

    common = replace(first, visibility=visibility, peaks=(first.peaks + last.peaks) / 2, roi=region)
    shares = [(frame.time - frames[0].time) / (frames[-1].time - frames[0].time) for frame in frames]
    return [
        replace(common, points=(at + share * miss).astype(np.float32)) for at, share in zip(points, shares, strict=True)
    ][1:-1]
