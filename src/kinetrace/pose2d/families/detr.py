"""DETR (Carion et al. 2020), trained on COCO's classes."""

import threading

import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d import boxes
from kinetrace.pose2d.families.card import IMAGENET, Card
from kinetrace.pose2d.families.whole import WholePicture

_PERSON = 1
# The short side and the most for the long one: as its makers test it, and the least that they trained it on.
_FINE, _COARSE = (800, 1333), (480, 800)


class Detr(WholePicture):
    @staticmethod
    def fits(card: Card) -> bool:
        match card.shapes:
            case [(queries, 92), (boxed, 4), *_]:
                return queries == boxed
        return False

    def __init__(self, card: Card) -> None:
        self.size, self.network = card.size, card.network([0, 1], IMAGENET, slow=True)
        self._sides = (_FINE if card.thorough else _COARSE) if card.any_size else None
        self._running = threading.Lock()  # one call has every core

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        """In shares of the picture."""
        logits, found = outputs
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        scores = odds[:, _PERSON] / odds.sum(axis=1)
        return boxes.from_centres(found[:, :2], found[:, 2:], scores)[scores >= least]

    def find(self, frame: Frame, least: float) -> np.ndarray:
        """The picture is not padded, and each person comes once."""
        size = self.size
        if self._sides:
            scale = min(self._sides[0] / min(frame.size), self._sides[1] / max(frame.size))
            size = max(int(frame.size[0] * scale + 1e-6), 32), max(int(frame.size[1] * scale + 1e-6), 32)
        picture = frame.rgb(size)
        with self._running:
            rows = self._rows_of(picture, least)
        return rows[np.argsort(-rows[:, 4], kind="stable")] * [*frame.size, *frame.size, 1]
