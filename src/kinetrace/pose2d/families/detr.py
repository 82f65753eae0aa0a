"""DETR (Carion et al. 2020), trained on COCO's classes."""

import threading

import numpy as np

from kinetrace.core.geometry import boxes_from_centres
from kinetrace.media.frame import Frame
from kinetrace.pose2d.families.full_image import FullImageModel, sort_by_score
from kinetrace.pose2d.families.model_file import IMAGENET, ModelFile

_PERSON_CLASS = 1
_SCORE_POWER = 5  # DETR's 0.8 is as reliable as YOLO's 0.3, and one set of thresholds serves all detectors
_SHORT_SIDE_RANGE_PX, _MAX_LONG_SIDE_PX = (480, 800), 1333  # the sizes that it was trained on
_MIN_SIDE_PX = 32


class Detr(FullImageModel):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        match file.shapes:
            case [(queries, 92), (boxes, 4), *_]:
                return queries == boxes
        return False

    def __init__(self, file: ModelFile) -> None:
        self.size, self.network = file.size, file.load_network([0, 1], IMAGENET, slow=True)
        self._dynamic_size = file.dynamic_size
        self._lock = threading.Lock()  # one call uses every core

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        """The boxes are in fractions of the image."""
        logits, boxes = outputs
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        scores = (odds[:, _PERSON_CLASS] / odds.sum(axis=1)) ** _SCORE_POWER
        return boxes_from_centres(boxes[:, :2], boxes[:, 2:], scores)[scores >= min_score]

    def detect(self, frame: Frame, min_score: float) -> np.ndarray:
        """The image is not letterboxed, and there is no need for NMS."""
        size = self.size
        if self._dynamic_size:
            short_side = float(np.clip(min(frame.size), *_SHORT_SIDE_RANGE_PX))
            scale = min(short_side / min(frame.size), _MAX_LONG_SIDE_PX / max(frame.size))
            width, height = (max(int(length * scale + 1e-6), _MIN_SIDE_PX) for length in frame.size)
            size = width, height
        image = frame.rgb(size)
        with self._lock:
            rows = self._infer(image, min_score)
        return sort_by_score(rows) * [*frame.size, *frame.size, 1]
