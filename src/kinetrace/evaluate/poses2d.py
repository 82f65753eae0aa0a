"""People in a set's pictures, labelled or predicted, as one table."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from kinetrace.core.boxes import sized_from
from kinetrace.evaluate.joints import picked
from kinetrace.formats.detections import rows_of_each
from kinetrace.pose2d import boxes

NOBODY = -1


@dataclass(frozen=True, eq=False)
class Poses:
    """A row for each person in each picture, in the set's own pixels.

    Attributes:
        pictures: (N,) places in the set's list of pictures.
        points: (N, J, 2). A file of results may put a joint somewhere and yet say that it is not there.
        confidence: (N, J), 0 for a joint that is not labelled or not predicted.
        boxes: (N, 4) left, top, width and height; NaN where none is given.
        scores: (N,) for ranking.
        tracks: (N,) identities within a clip, or `NOBODY`.
        answers: (N,) the row of the labels that a prediction was made for, or `NOBODY`.
    """

    joints: tuple[str, ...]
    pictures: np.ndarray
    points: np.ndarray
    confidence: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    tracks: np.ndarray
    answers: np.ndarray

    @classmethod
    def of(cls, joints: tuple[str, ...], pictures: Any, points: Any = (), **given: Any) -> "Poses":
        """From lists or arrays, with NaN for missing joints. What is not given is not known."""
        count = len(pictures)
        points = np.array(points, float).reshape(count, len(joints), 2)
        there = np.isfinite(points).all(axis=-1)
        columns: dict[str, Any] = {"confidence": there * 1.0, "boxes": np.full((count, 4), np.nan)}
        columns |= {"scores": np.ones(count), "tracks": np.full(count, NOBODY), "answers": np.full(count, NOBODY)}
        for name, values in given.items():
            columns[name] = np.array(values, columns[name].dtype).reshape(columns[name].shape)
        columns["confidence"] = np.where(there, columns["confidence"], 0)
        return cls(joints, np.array(pictures, int), np.where(there[..., None], points, np.nan), **columns)

    @classmethod
    def join(cls, parts: list["Poses"]) -> "Poses":
        """With every joint that any has."""
        joints = tuple(dict.fromkeys(joint for part in parts for joint in part.joints))
        parts = [part.on(joints) for part in parts] or [cls.of((), [])]
        return cls(joints, *(np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS))

    def __len__(self) -> int:
        return len(self.pictures)

    def take(self, rows: np.ndarray) -> "Poses":
        return Poses(self.joints, *(getattr(self, name)[rows] for name in _COLUMNS))

    def on(self, joints: tuple[str, ...]) -> "Poses":
        confidence = np.nan_to_num(picked(self.confidence, self.joints, joints))
        return replace(self, joints=joints, points=picked(self.points, self.joints, joints), confidence=confidence)

    def shifted(self, pixels: float) -> "Poses":
        return replace(self, points=self.points + pixels, boxes=self.boxes + np.array([pixels, pixels, 0, 0]))

    @property
    def seen(self) -> np.ndarray:
        """(N, J, 2) the points, with NaN for joints that are not there."""
        return np.where(self.confidence[..., None] > 0, self.points, np.nan)

    @property
    def extents(self) -> np.ndarray:
        """(N, 4) boxes around the joints; empty for a pose with none."""
        seen = self.seen
        low, high = np.fmin.reduce(seen, axis=1, initial=np.nan), np.fmax.reduce(seen, axis=1, initial=np.nan)
        return np.nan_to_num(np.hstack([low, high - low]))

    @property
    def any_boxes(self) -> np.ndarray:
        """(N, 4) those given, and `extents` for the rest."""
        return np.where(np.isnan(self.boxes), self.extents, self.boxes)

    def boxed(self) -> "Poses":
        """With a box drawn as a detector would draw it, for each pose that has none."""
        drawn, seen = self.any_boxes, self.seen
        for row in np.flatnonzero(np.isnan(self.boxes[:, 0]) & self.confidence.any(axis=1)):
            drawn[row] = sized_from(boxes.around(seen[row]))
        return replace(self, boxes=drawn)

    def by_picture(self) -> dict[int, np.ndarray]:
        """The rows in each picture that has any."""
        return rows_of_each(self.pictures, np.arange(len(self)))


_COLUMNS = [column.name for column in fields(Poses)][1:]
