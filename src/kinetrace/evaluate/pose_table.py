"""A table of the labelled or predicted people in the images of a 2D dataset."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from kinetrace.core import geometry
from kinetrace.core.geometry import xyxy_to_xywh
from kinetrace.evaluate.joints import select_joints
from kinetrace.formats.keypoints.detections import group_rows_by_id

NO_ID = -1


@dataclass(frozen=True, eq=False)
class PoseTable:
    """One row for each person in each image, in the dataset's pixel coordinates.

    Attributes:
        image_indices: (N,) indices into the dataset's list of images.
        points: (N, J, 2) pixels. A results file may give a position for a joint whose confidence is 0.
        confidence: (N, J), 0 for a joint that is not labelled or not predicted.
        boxes: (N, 4) left, top, width and height; NaN where no bounding box is given.
        scores: (N,) detection scores, for ranking.
        track_ids: (N,) identities within a clip, or `NO_ID`.
        label_rows: (N,) the row of the labels that a prediction was made for, or `NO_ID`.
    """

    joints: tuple[str, ...]
    image_indices: np.ndarray
    points: np.ndarray
    confidence: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    track_ids: np.ndarray
    label_rows: np.ndarray

    @classmethod
    def create(
        cls,
        joints: tuple[str, ...],
        image_indices: Any,
        points: Any = (),
        *,
        confidence: Any = None,
        boxes: Any = None,
        scores: Any = None,
        track_ids: Any = None,
        label_rows: Any = None,
    ) -> "PoseTable":
        """Builds a table from lists or arrays, with NaN for missing joints. Omitted columns get defaults."""
        count = len(image_indices)
        points = np.array(points, float).reshape(count, len(joints), 2)
        finite = np.isfinite(points).all(axis=-1)

        def column(values: Any, default: np.ndarray) -> np.ndarray:
            return default if values is None else np.array(values, default.dtype).reshape(default.shape)

        return cls(
            joints,
            image_indices=np.array(image_indices, int),
            points=np.where(finite[..., None], points, np.nan),
            confidence=np.where(finite, column(confidence, np.ones(finite.shape)), 0),
            boxes=column(boxes, np.full((count, 4), np.nan)),
            scores=column(scores, np.ones(count)),
            track_ids=column(track_ids, np.full(count, NO_ID)),
            label_rows=column(label_rows, np.full(count, NO_ID)),
        )

    @classmethod
    def concatenate(cls, parts: list["PoseTable"]) -> "PoseTable":
        """Stacks tables. The result has every joint that any of them has."""
        joints = tuple(dict.fromkeys(joint for part in parts for joint in part.joints))
        parts = [part.with_joints(joints) for part in parts] or [cls.create((), [])]
        return cls(joints, *(np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS))

    def __len__(self) -> int:
        return len(self.image_indices)

    def take(self, rows: np.ndarray) -> "PoseTable":
        """Returns the rows that an index array or a mask selects."""
        return PoseTable(self.joints, *(getattr(self, name)[rows] for name in _COLUMNS))

    def with_joints(self, joints: tuple[str, ...]) -> "PoseTable":
        """Returns the table with these joints, in this order. Added joints are missing in every row."""
        confidence = np.nan_to_num(select_joints(self.confidence, self.joints, joints))
        return replace(
            self, joints=joints, points=select_joints(self.points, self.joints, joints), confidence=confidence
        )

    def translate(self, pixels: float) -> "PoseTable":
        """Shifts keypoints and boxes by the same number of pixels along both axes."""
        return replace(self, points=self.points + pixels, boxes=self.boxes + np.array([pixels, pixels, 0, 0]))

    @property
    def visible_points(self) -> np.ndarray:
        """The (N, J, 2) keypoints, with NaN where the confidence is 0."""
        return np.where(self.confidence[..., None] > 0, self.points, np.nan)

    @property
    def extents(self) -> np.ndarray:
        """The (N, 4) tight bounding boxes of the keypoints; zeros for a pose that has none."""
        visible = self.visible_points
        low, high = np.fmin.reduce(visible, axis=1, initial=np.nan), np.fmax.reduce(visible, axis=1, initial=np.nan)
        return np.nan_to_num(xyxy_to_xywh(np.hstack([low, high])))

    @property
    def boxes_or_extents(self) -> np.ndarray:
        """The (N, 4) given bounding boxes, or `extents` where none is given."""
        return np.where(np.isnan(self.boxes), self.extents, self.boxes)

    def fill_boxes(self) -> "PoseTable":
        """Gives each pose that has no bounding box one with a margin, like a detector's."""
        filled, visible = self.boxes_or_extents, self.visible_points
        for row in np.flatnonzero(np.isnan(self.boxes[:, 0]) & self.confidence.any(axis=1)):
            filled[row] = xyxy_to_xywh(geometry.box_around_keypoints(visible[row]))
        return replace(self, boxes=filled)

    def rows_by_image(self) -> dict[int, np.ndarray]:
        """Maps the index of each image that has rows to those rows."""
        return group_rows_by_id(self.image_indices, np.arange(len(self)))


_COLUMNS = [column.name for column in fields(PoseTable)][1:]
