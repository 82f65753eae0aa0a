"""People in a set's pictures, labelled or predicted, as one table."""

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
    """A row for each person in each picture, in the set's own pixels.

    Attributes:
        image_indices: (N,) places in the set's list of pictures.
        points: (N, J, 2). A file of results may put a joint somewhere and yet say that it is not there.
        confidence: (N, J), 0 for a joint that is not labelled or not predicted.
        boxes: (N, 4) left, top, width and height; NaN where none is given.
        scores: (N,) for ranking.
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
    def create(cls, joints: tuple[str, ...], pictures: Any, points: Any = (), **given: Any) -> "PoseTable":
        """From lists or arrays, with NaN for missing joints. What is not given is not known."""
        count = len(pictures)
        points = np.array(points, float).reshape(count, len(joints), 2)
        there = np.isfinite(points).all(axis=-1)
        columns: dict[str, Any] = {"confidence": there * 1.0, "boxes": np.full((count, 4), np.nan)}
        columns |= {"scores": np.ones(count), "tracks": np.full(count, NO_ID), "answers": np.full(count, NO_ID)}
        for name, values in given.items():
            columns[name] = np.array(values, columns[name].dtype).reshape(columns[name].shape)
        columns["confidence"] = np.where(there, columns["confidence"], 0)
        return cls(joints, np.array(pictures, int), np.where(there[..., None], points, np.nan), **columns)

    @classmethod
    def concatenate(cls, parts: list["PoseTable"]) -> "PoseTable":
        """With every joint that any has."""
        joints = tuple(dict.fromkeys(joint for part in parts for joint in part.joints))
        parts = [part.with_joints(joints) for part in parts] or [cls.create((), [])]
        return cls(joints, *(np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS))

    def __len__(self) -> int:
        return len(self.image_indices)

    def take(self, rows: np.ndarray) -> "PoseTable":
        return PoseTable(self.joints, *(getattr(self, name)[rows] for name in _COLUMNS))

    def with_joints(self, joints: tuple[str, ...]) -> "PoseTable":
        confidence = np.nan_to_num(select_joints(self.confidence, self.joints, joints))
        return replace(
            self, joints=joints, points=select_joints(self.points, self.joints, joints), confidence=confidence
        )

    def translate(self, pixels: float) -> "PoseTable":
        return replace(self, points=self.points + pixels, boxes=self.boxes + np.array([pixels, pixels, 0, 0]))

    @property
    def visible_points(self) -> np.ndarray:
        """(N, J, 2) the points, with NaN for joints that are not there."""
        return np.where(self.confidence[..., None] > 0, self.points, np.nan)

    @property
    def extents(self) -> np.ndarray:
        """(N, 4) boxes around the joints; empty for a pose with none."""
        seen = self.visible_points
        low, high = np.fmin.reduce(seen, axis=1, initial=np.nan), np.fmax.reduce(seen, axis=1, initial=np.nan)
        return np.nan_to_num(np.hstack([low, high - low]))

    @property
    def boxes_or_extents(self) -> np.ndarray:
        """(N, 4) those given, and `extents` for the rest."""
        return np.where(np.isnan(self.boxes), self.extents, self.boxes)

    def fill_boxes(self) -> "PoseTable":
        """With a box drawn as a detector would draw it, for each pose that has none."""
        drawn, seen = self.boxes_or_extents, self.visible_points
        for row in np.flatnonzero(np.isnan(self.boxes[:, 0]) & self.confidence.any(axis=1)):
            drawn[row] = xyxy_to_xywh(geometry.box_around_keypoints(seen[row]))
        return replace(self, boxes=drawn)

    def rows_by_image(self) -> dict[int, np.ndarray]:
        """The rows in each picture that has any."""
        return group_rows_by_id(self.image_indices, np.arange(len(self)))


_COLUMNS = [column.name for column in fields(PoseTable)][1:]
