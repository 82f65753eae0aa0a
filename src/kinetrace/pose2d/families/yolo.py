"""Ultralytics' exports: YOLOv5, and YOLOv8 or 11 with or without joints."""

import numpy as np

from kinetrace.core import geometry
from kinetrace.models.runtimes.interface import InputPreprocessing
from kinetrace.pose2d.families.full_image import FullImageModel, strides_of
from kinetrace.pose2d.families.model_file import METADATA_PREFIX, ModelFile

_PIXELS = InputPreprocessing(None, std=(255.0,) * 3)
_COCO_POSE = 5 + 3 * 17


class Yolo5(FullImageModel):
    centred = True

    @staticmethod
    def fits(card: ModelFile) -> bool:
        match card.shapes:
            case [(count, int(columns)), *_] if columns > 5:
                return bool(strides_of(card.size, count, anchors=3))
        return False

    def __init__(self, card: ModelFile) -> None:
        # Its outputs are pixels, which bf16 would round to fours.
        self.size, self.network = card.size, card.network([0], _PIXELS, exact=True)

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        kept = outputs[0][outputs[0][:, 4] * outputs[0][:, 5] >= least]
        return geometry.boxes_from_centres(kept[:, :2], kept[:, 2:4], kept[:, 4] * kept[:, 5])


class Yolo8(Yolo5):
    @staticmethod
    def fits(card: ModelFile) -> bool:
        match card.shapes:
            case [(int(channels), count), *_] if channels >= 5:
                return bool(strides_of(card.size, count))
        return False

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        kept = outputs[0][:, outputs[0][4] >= least].T
        return geometry.boxes_from_centres(kept[:, :2], kept[:, 2:4], kept[:, 4 : None if self.skeleton else 5])


class YoloPose(Yolo8):
    @staticmethod
    def fits(card: ModelFile) -> bool:
        """A detector of many classes can have as many channels, so only the metadata tells other joints than COCO's."""
        if not Yolo8.fits(card):
            return False
        channels, noted = card.shapes[0][0] or 0, card.layout.metadata
        said = noted.get("kpt_shape", "").endswith("3]") or METADATA_PREFIX + "joints" in noted
        return (said and channels % 3 == 2) or (channels == _COCO_POSE and noted.get("task", "pose") == "pose")

    def __init__(self, card: ModelFile) -> None:
        super().__init__(card)
        self.skeleton = card.skeleton(((card.shapes[0][0] or 0) - 5) // 3)
