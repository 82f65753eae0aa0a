"""A detector or a pose model that is a Python object, with all that a file of its kind gets."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.own import OwnDetector, OwnModel
from kinetrace.media.frame import Frame
from kinetrace.models.interface import Layout, Pixels, Runner
from kinetrace.pose2d.choices import Choices
from kinetrace.pose2d.families.card import PREFIX, Card
from kinetrace.pose2d.families.top_down import TopDown
from kinetrace.pose2d.families.whole import WholePicture


def adopted(own: OwnDetector | OwnModel, choices: Choices) -> TopDown | WholePicture:
    return _Finder(own) if isinstance(own, OwnDetector) else _Reader(own, choices)


class _Runner:
    sha256, batch, precision = "", 16, "f32"  # an object has no file to hash

    def __init__(self, own: OwnDetector | OwnModel) -> None:
        self._own, self.name = own, str(own)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        if isinstance(self._own, OwnModel):
            return [self._own.answer(batch, len(batch), len(self._own.joints), 3)]
        return [self._own.answer(batch[0], -1, 5)[None]]


class _Finder(WholePicture):
    def __init__(self, own: OwnDetector) -> None:
        self.network = _Runner(own)

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        return outputs[0][outputs[0][:, 4] >= least]

    def find(self, frame: Frame, least: float) -> np.ndarray:
        """It gets the whole picture, and gives each person once."""
        rows = self._rows_of(frame.rgb(frame.size), least)
        return rows[np.argsort(-rows[:, 4], kind="stable")]


@dataclass(frozen=True, eq=False)
class _Card(Card):
    own: OwnModel

    def network(self, outputs: list[int], usual: Pixels, exact: bool = False, slow: bool = False) -> Runner:
        return _Runner(self.own)


class _Reader(TopDown):
    def __init__(self, own: OwnModel, choices: Choices) -> None:
        layout = Layout({}, {}, {f"{PREFIX}joints": json.dumps(list(own.joints))})
        super().__init__(_Card(Path(str(own)), layout, own.size, False, choices, own), len(own.joints), [0])

    def decoded(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        (joints,) = outputs
        return joints[..., :2], np.where(np.isfinite(joints).all(axis=-1), joints[..., 2], 0)

    def unmirrored(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        joints = outputs[0][:, self._mirror]
        joints[..., 0] = self.size[0] - 1 - joints[..., 0]
        return [joints]
