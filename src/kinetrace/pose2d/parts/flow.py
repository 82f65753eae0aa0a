"""Checks by optical flow whether a hand or face may be interpolated between two estimates, and follows its path."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.parts.networks import PartEstimate

_CROP_PX, _WINDOW_PX = 64, 11


@dataclass(frozen=True)
class PartFlowConfig:
    """Distances are in sizes of the part.

    Attributes:
        max_end_error: the mean distance of the flow from the second estimate.
        max_deviation: of any keypoint from steady movement relative to the others, as when a finger taps.
        max_patch_error: the mean change in grey levels around any keypoint from one frame to the next.
    """

    max_end_error: float = 0.06
    max_deviation: float = 0.06
    max_patch_error: float = 14.0


def interpolate_estimates(
    frames: Sequence[Frame], first: PartEstimate, last: PartEstimate, size_px: float, config: PartFlowConfig
) -> list[PartEstimate] | None:
    """Returns estimates for `frames[1:-1]`, given the network's for both ends, or None if it must run in between.

    Flow has no depth, so the part as a whole may take any path, but its shape must change steadily.
    """
    roi = first.roi.interpolate(last.roi, 0.5)
    to_image = roi._replace(side=roi.side + first.roi.distance(last.roi)).to_image(_CROP_PX)
    linear, origin = to_image[:, :2], to_image @ [0.5, 0.5, 1]  # OpenCV counts from a pixel's centre
    path = [((first.points - origin) @ np.linalg.inv(linear).T).astype(np.float32)]
    before = frames[0].grey_crop(to_image, (_CROP_PX,) * 2)
    for frame in frames[1:]:
        after = frame.grey_crop(to_image, (_CROP_PX,) * 2)
        moved, found, patch_error = cv2.calcOpticalFlowPyrLK(
            before, after, path[-1], path[-1].copy(), winSize=(_WINDOW_PX,) * 2, maxLevel=2
        )
        if not found.all() or patch_error.max() > config.max_patch_error:
            return None
        path.append(moved)
        before = after

    flow = (np.stack(path) - path[0]) @ linear.T
    if np.linalg.norm(first.points + flow[-1] - last.points, axis=1).mean() > config.max_end_error * size_px:
        return None
    times = np.array([frame.time for frame in frames])
    fractions = (times - times[0]) / (times[-1] - times[0])
    deviations = flow - fractions[:, None, None] * flow[-1]
    shifts = deviations.mean(axis=1)
    if np.linalg.norm(deviations - shifts[:, None], axis=2).max() > config.max_deviation * size_px:
        return None
    return [
        first.interpolate(last, fraction).shift(shift)
        for fraction, shift in zip(fractions[1:-1].tolist(), shifts[1:-1], strict=True)
    ]
