"""What detectors and one-stage pose networks share: they see the whole picture, and give a row for each person."""

import math
from abc import ABC, abstractmethod

import cv2
import numpy as np

from kinetrace.core.geometry import box_width_height
from kinetrace.core.skeleton import Skeleton
from kinetrace.media.frame import Frame
from kinetrace.models.runtimes.interface import NetworkRunner
from kinetrace.pose2d import matching
from kinetrace.pose2d.pose import Pose

_PADDING = (114,) * 3
_MOST_PEOPLE = 300
_SWATCH = 96  # pixels a side of the crop in which clothing is sampled


class FullImageModel(ABC):
    """A row is a box, its score, and then x, y and confidence of each joint of `skeleton`, if there is one."""

    network: NetworkRunner
    size: tuple[int, int]
    skeleton: Skeleton | None = None
    centred = False  # or else the picture lies top left in the input
    distinct = False  # or else one person may have several rows

    @abstractmethod
    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        """From one picture's outputs, those that score at least so much, in the input's pixels."""

    def detect(self, frame: Frame, least: float) -> np.ndarray:
        """Rows in the picture's pixels, best first."""
        scale = min(self.size[0] / frame.size[0], self.size[1] / frame.size[1])
        width, height = (max(1, (round if self.centred else math.floor)(n * scale)) for n in frame.size)
        right, bottom = self.size[0] - width, self.size[1] - height
        left, top = (right // 2, bottom // 2) if self.centred else (0, 0)
        shrunk = frame.rgb((width, height), smooth=False)
        padded = cv2.copyMakeBorder(shrunk, top, bottom - top, left, right - left, cv2.BORDER_CONSTANT, value=_PADDING)
        rows = self._rows_of(padded, least)
        rows = rows[np.argsort(-rows[:, 4], kind="stable")] if self.distinct else matching.nms(rows)
        rows = rows[:_MOST_PEOPLE].astype(np.float32)  # as the makers round
        across = np.r_[0, 2, 5 : rows.shape[1] : 3]
        rows[:, across], rows[:, across + 1] = (rows[:, across] - left) / scale, (rows[:, across + 1] - top) / scale
        return rows.astype(float)

    def poses(self, frame: Frame, rows: np.ndarray) -> list[Pose]:
        """Of rows that have joints."""
        assert self.skeleton is not None
        poses = []
        for row in rows:
            to_picture, joints = (
                np.column_stack([np.diag(box_width_height(row)) / _SWATCH, row[:2]]),
                row[5:].reshape(-1, 3),
            )
            swatch = frame.crop(to_picture, (_SWATCH, _SWATCH), smooth=False)
            in_swatch = (joints[:, :2] - row[:2]) / np.diag(to_picture)
            poses.append(Pose.in_box(self.skeleton, joints[:, :2], joints[:, 2], row, frame.size, swatch, in_swatch))
        return poses

    def _rows_of(self, picture: np.ndarray, least: float) -> np.ndarray:
        rows = self.rows([output[0] for output in self.network(picture[None])], least).astype(float)
        return rows[np.isfinite(rows).all(axis=1) & (rows[:, 2:4] > rows[:, :2]).all(axis=1)]


def strides_of(size: tuple[int, int], count: int | None, anchors: int = 1) -> tuple[int, ...]:
    """The strides of the grids that have `count` rows in all, if any do; models for large inputs have a fourth."""
    for strides in ((8, 16, 32), (8, 16, 32, 64)):
        if count == anchors * sum(math.ceil(size[0] / n) * math.ceil(size[1] / n) for n in strides):
            return strides
    return ()
