"""Small grey copies of frames, for judging what moves."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.pose import Pose

_PIXELS = 240


class Thumbnailer:
    """`scale` is thumbnail pixels for each of the picture's."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.scale = _PIXELS / max(size)
        self._size = (max(1, round(size[0] * self.scale)), max(1, round(size[1] * self.scale)))

    def of(self, frame: Frame) -> np.ndarray:
        return frame.grey_crop(np.eye(2, 3) / self.scale, self._size)

    def covered_by(self, people: Sequence[Pose]) -> np.ndarray:
        """uint8, 1 on and near these people."""
        covered = np.zeros(self._size[::-1], np.uint8)
        for pose in people:
            outline = cv2.convexHull((pose.points * self.scale).astype(np.int32))
            cv2.fillConvexPoly(covered, outline, 1)
            cv2.polylines(covered, [outline], True, 1, max(1, min(round(0.2 * pose.roi.side * self.scale), 999)))
        return covered
