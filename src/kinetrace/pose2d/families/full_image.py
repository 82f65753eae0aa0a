"""What detectors and one-stage pose models share: they take the whole image, and output a row for each person."""

import math
from abc import ABC, abstractmethod
from typing import Literal

import cv2
import numpy as np

from kinetrace.core.geometry import box_width_height, xyxy_to_xywh
from kinetrace.core.skeleton import Skeleton
from kinetrace.media.frame import Frame
from kinetrace.models.runtimes.interface import NetworkRunner
from kinetrace.pose2d.pose import ConfidenceScale, Pose

_LETTERBOX_COLOUR = (114,) * 3
_NMS_IOU = 0.45
_MAX_PEOPLE = 300
_APPEARANCE_CROP_PX = 96


class FullImageModel(ABC):
    """A `Detector`. A row is a box and its score, and then x, y and confidence of each joint of `skeleton`, if any.

    Attributes:
        centred: whether the letterboxed image lies in the centre of the input, rather than top left.
        needs_nms: whether one person may have several rows.
    """

    detects_people: Literal[True] = True
    has_decoder = False
    confidence_scale = ConfidenceScale()
    network: NetworkRunner
    size: tuple[int, int]
    skeleton: Skeleton | None = None
    centred = False
    needs_nms = True

    @abstractmethod
    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        """Returns the rows that reach `min_score`, in the input's pixels, from the outputs for one image."""

    def detect(self, frame: Frame, min_score: float) -> np.ndarray:
        """Returns rows in the image's pixels, best first."""
        scale = min(self.size[0] / frame.size[0], self.size[1] / frame.size[1])
        width, height = (max(1, (round if self.centred else math.floor)(length * scale)) for length in frame.size)
        pad_x, pad_y = self.size[0] - width, self.size[1] - height
        left, top = (pad_x // 2, pad_y // 2) if self.centred else (0, 0)
        resized = frame.rgb((width, height), smooth=False)
        borders = top, pad_y - top, left, pad_x - left
        rows = self._infer(
            cv2.copyMakeBorder(resized, *borders, cv2.BORDER_CONSTANT, value=_LETTERBOX_COLOUR), min_score
        )
        rows = nms(rows) if self.needs_nms else sort_by_score(rows)
        rows = rows[:_MAX_PEOPLE].astype(np.float32)  # the precision of the reference implementations
        x_columns = np.r_[0, 2, 5 : rows.shape[1] : 3]
        rows[:, x_columns] = (rows[:, x_columns] - left) / scale
        rows[:, x_columns + 1] = (rows[:, x_columns + 1] - top) / scale
        return rows.astype(float)

    def poses_from_rows(self, frame: Frame, rows: np.ndarray) -> list[Pose]:
        """Converts the rows of a model that has keypoints."""
        assert self.skeleton is not None
        poses = []
        for row in rows:
            to_image = np.column_stack([np.diag(box_width_height(row)) / _APPEARANCE_CROP_PX, row[:2]])
            crop = frame.crop(to_image, (_APPEARANCE_CROP_PX, _APPEARANCE_CROP_PX), smooth=False)
            keypoints = row[5:].reshape(-1, 3)
            points, confidence = keypoints[:, :2], keypoints[:, 2]
            crop_points = (points - row[:2]) / np.diag(to_image)
            poses.append(
                Pose.from_box(
                    self.skeleton, self.confidence_scale, points, confidence, row, frame.size, crop, crop_points
                )
            )
        return poses

    def _infer(self, image: np.ndarray, min_score: float) -> np.ndarray:
        """Returns the rows that are finite and have an area."""
        rows = self.decode([output[0] for output in self.network(image[None])], min_score).astype(float)
        return rows[np.isfinite(rows).all(axis=1) & (rows[:, 2:4] > rows[:, :2]).all(axis=1)]


def nms(rows: np.ndarray) -> np.ndarray:
    """Non-maximum suppression: returns the best of each group of overlapping scored boxes, best first."""
    return rows[np.array(cv2.dnn.NMSBoxes(xyxy_to_xywh(rows).tolist(), rows[:, 4].tolist(), 0, _NMS_IOU), int)]


def sort_by_score(rows: np.ndarray) -> np.ndarray:
    return rows[np.argsort(-rows[:, 4], kind="stable")]


def grid_strides(size: tuple[int, int], row_count: int | None, anchors: int = 1) -> tuple[int, ...]:
    """Returns the strides of the grids that have so many rows in all, if any do. Large models have a fourth grid."""
    for strides in ((8, 16, 32), (8, 16, 32, 64)):
        if row_count == anchors * sum(math.ceil(size[0] / stride) * math.ceil(size[1] / stride) for stride in strides):
            return strides
    return ()
