"""DETR (Carion et al. 2020), trained on COCO's classes."""

import threading

import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d import boxes
from kinetrace.pose2d.families.card import IMAGENET, Card
from kinetrace.pose2d.families.whole import WholePicture

_PERSON = 1
_MODESTY = 5  # its 0.8 is as sure as a YOLO's 0.3, and one set of thresholds serves all
_SHORT_SIDES, _LONG_SIDE = (480, 800), 1333  # pixels: what it was trained on


class Detr(WholePicture):
    @staticmethod
    def fits(card: Card) -> bool:
        match card.shapes:
            case [(queries, 92), (boxed, 4), *_]:
                return queries == boxed
        return False

    def __init__(self, card: Card) -> None:
        self.size, self.network = card.size, card.network([0, 1], IMAGENET, slow=True)
        self._any_size = card.any_size
        self._running = threading.Lock()  # one call has every core

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        """In shares of the picture."""
        logits, found = outputs
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        scores = (odds[:, _PERSON] / odds.sum(axis=1)) ** _MODESTY
        return boxes.from_centres(found[:, :2], found[:, 2:], scores)[scores >= least]

    def find(self, frame: Frame, least: float) -> np.ndarray:
        """The picture is not padded, and each person comes once."""
        size = self.size
        if self._any_size:
            scale = min(float(np.clip(min(frame.size), *_SHORT_SIDES)) / min(frame.size), _LONG_SIDE / max(frame.size))
            size = max(int(frame.size[0] * scale + 1e-6), 32), max(int(frame.size[1] * scale + 1e-6), 32)
        picture = frame.rgb(size)
        with self._running:
            rows = self._rows_of(picture, least)
        return rows[np.argsort(-rows[:, 4], kind="stable")] * [*frame.size, *frame.size, 1]
