"""DETR (Carion et al. 2020), trained on COCO's classes."""

import threading

import numpy as np

from kinetrace.core import geometry
from kinetrace.media.frame import Frame
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.families.model_file import IMAGENET, ModelFile

_PERSON = 1
_MODESTY = 5  # its 0.8 is as sure as a YOLO's 0.3, and one set of thresholds serves all
_SHORT_SIDES, _LONG_SIDE = (480, 800), 1333  # pixels: what it was trained on


class Detr(FullImageModel):
    @staticmethod
    def fits(card: ModelFile) -> bool:
        match card.shapes:
            case [(queries, 92), (boxed, 4), *_]:
                return queries == boxed
        return False

    def __init__(self, card: ModelFile) -> None:
        self.size, self.network = card.size, card.network([0, 1], IMAGENET, slow=True)
        self._any_size = card.any_size
        self._running = threading.Lock()  # one call has every core

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        """In shares of the picture."""
        logits, found = outputs
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        scores = (odds[:, _PERSON] / odds.sum(axis=1)) ** _MODESTY
        return geometry.boxes_from_centres(found[:, :2], found[:, 2:], scores)[scores >= least]

    def detect(self, frame: Frame, least: float) -> np.ndarray:
        """The picture is not padded, and each person comes once."""
        size = self.size
        if self._any_size:
            scale = min(float(np.clip(min(frame.size), *_SHORT_SIDES)) / min(frame.size), _LONG_SIDE / max(frame.size))
            size = max(int(frame.size[0] * scale + 1e-6), 32), max(int(frame.size[1] * scale + 1e-6), 32)
        picture = frame.rgb(size)
        with self._running:
            rows = self._rows_of(picture, least)
        return rows[np.argsort(-rows[:, 4], kind="stable")] * [*frame.size, *frame.size, 1]
