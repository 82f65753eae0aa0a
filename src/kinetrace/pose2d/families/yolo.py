"""Ultralytics' exports: YOLOv5, and YOLOv8 or 11 with or without keypoints."""

import numpy as np

from kinetrace.core.geometry import boxes_from_centres
from kinetrace.models.runtimes.interface import InputPreprocessing
from kinetrace.pose2d.families.full_image import FullImageModel, grid_strides
from kinetrace.pose2d.families.model_file import ModelFile

_PREPROCESSING = InputPreprocessing(None, std=(255.0,) * 3)
_COCO_POSE_CHANNELS = 5 + 3 * 17


class Yolo5(FullImageModel):
    centred = True

    @staticmethod
    def matches(file: ModelFile) -> bool:
        match file.shapes:
            case [(row_count, int(columns)), *_] if columns > 5:
                return bool(grid_strides(file.size, row_count, anchors=3))
        return False

    def __init__(self, file: ModelFile) -> None:
        # Its outputs are pixels, which bf16 would round to multiples of four.
        self.size, self.network = file.size, file.load_network([0], _PREPROCESSING, exact=True)

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        rows = outputs[0][outputs[0][:, 4] * outputs[0][:, 5] >= min_score]
        return boxes_from_centres(rows[:, :2], rows[:, 2:4], rows[:, 4] * rows[:, 5])


class Yolo8(Yolo5):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        match file.shapes:
            case [(int(channels), row_count), *_] if channels >= 5:
                return bool(grid_strides(file.size, row_count))
        return False

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        rows = outputs[0][:, outputs[0][4] >= min_score].T
        return boxes_from_centres(rows[:, :2], rows[:, 2:4], rows[:, 4 : None if self.skeleton else 5])


class YoloPose(Yolo8):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        """A detector of many classes can have as many channels, so joints other than COCO's need metadata."""
        if not Yolo8.matches(file):
            return False
        channels, metadata = file.shapes[0][0] or 0, file.signature.metadata
        states_keypoints = metadata.get("kpt_shape", "").endswith("3]") or file.has_metadata("joints")
        is_coco = channels == _COCO_POSE_CHANNELS and metadata.get("task", "pose") == "pose"
        return is_coco or (states_keypoints and channels % 3 == 2)

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        self.skeleton = file.read_skeleton(((file.shapes[0][0] or 0) - 5) // 3)
