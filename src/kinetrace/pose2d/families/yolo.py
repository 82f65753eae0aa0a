"""Ultralytics' exports: YOLOv5, YOLOv8 or 11 with or without keypoints, and those that need no NMS."""

import re

import numpy as np

from kinetrace.core.geometry import boxes_from_centres
from kinetrace.core.skeleton import COCO_JOINTS
from kinetrace.models.runtimes.interface import InputPreprocessing
from kinetrace.pose2d.families.classes import find_person_classes, read_class_names
from kinetrace.pose2d.families.full_image import FullImageModel, grid_strides
from kinetrace.pose2d.families.model_file import ModelFile

_PREPROCESSING = InputPreprocessing(None, std=(255.0,) * 3)
_BOX_COLUMNS, _END_TO_END_COLUMNS = 4, 6  # the latter are a box, its score and its class
_DEFAULT_MAX_DETECTIONS = 300


class YoloModel(FullImageModel):
    """What the exports share.

    Args:
        class_count: how many classes the outputs have room for, if their shape shows that.
        keypoint_shape: the number of joints, and of values for each; (0, 0) for a detector.
    """

    centred = True

    def __init__(self, file: ModelFile, class_count: int | None, keypoint_shape: tuple[int, int] = (0, 0)) -> None:
        # Its outputs are pixels, which bf16 would round to multiples of four.
        self.size, self.network = file.size, file.load_network([0], _PREPROCESSING, exact=True)
        self._keypoint_shape = keypoint_shape
        self.skeleton = file.read_skeleton(keypoint_shape[0]) if keypoint_shape[0] else None
        # The only class of a pose model is what its joints belong to, whatever its name.
        has_one_subject = self.skeleton and len(read_class_names(file)) == 1
        self._classes = np.array([0] if has_one_subject else find_person_classes(file, class_count))

    def _keypoints(self, rows: np.ndarray) -> np.ndarray:
        """Returns (N, 3 J) x, y and confidence from the last columns. A model with no confidence is given 1."""
        joints, values = self._keypoint_shape
        keypoints = np.ones((len(rows), joints, 3))
        keypoints[..., :values] = rows[:, rows.shape[1] - joints * values :].reshape(len(rows), joints, values)
        return keypoints.reshape(len(rows), 3 * joints)


class Yolo5(YoloModel):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        match file.shapes:
            case [(row_count, int(columns)), *_] if columns > 5:
                return bool(grid_strides(file.size, row_count, anchors=3))
        return False

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file, (file.shapes[0][1] or 0) - 5)

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        rows = outputs[0]
        scores = rows[:, 4] * rows[:, 5 + self._classes].max(axis=1)
        selected = scores >= min_score
        return boxes_from_centres(rows[selected, :2], rows[selected, 2:4], scores[selected])


class Yolo8(YoloModel):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        match file.shapes:
            case [(int(channels), row_count), *_] if channels > _BOX_COLUMNS:
                return bool(grid_strides(file.size, row_count))
        return False

    def __init__(self, file: ModelFile, keypoint_shape: tuple[int, int] = (0, 0)) -> None:
        joints, values = keypoint_shape
        super().__init__(file, (file.shapes[0][0] or 0) - _BOX_COLUMNS - joints * values, keypoint_shape)

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        scores = outputs[0][_BOX_COLUMNS + self._classes].max(axis=0)
        rows, scores = outputs[0][:, scores >= min_score].T, scores[scores >= min_score]
        return np.hstack([boxes_from_centres(rows[:, :2], rows[:, 2:4], scores), self._keypoints(rows)])


class YoloPose(Yolo8):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        return Yolo8.matches(file) and YoloPose._find_keypoints(file) is not None

    @staticmethod
    def _find_keypoints(file: ModelFile) -> tuple[int, int] | None:
        class_count = len(read_class_names(file)) or 1
        return _keypoint_shape(file, (file.shapes[0][0] or 0) - _BOX_COLUMNS - class_count)

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file, self._find_keypoints(file) or (0, 0))


class YoloEndToEnd(YoloModel):
    """YOLOv10, YOLO26, and any version exported with NMS. A row is a box's corners, score, class and keypoints."""

    needs_nms = False

    @staticmethod
    def matches(file: ModelFile) -> bool:
        metadata = file.signature.metadata
        # RT-DETR's exports can have the same shape, but their boxes are centres and sizes in fractions of the image.
        if re.search("rt-?detr", metadata.get("description", ""), re.IGNORECASE):
            return False
        match file.shapes:
            case [(row_count, int(columns))] if row_count == _DEFAULT_MAX_DETECTIONS or "task" in metadata:
                extra = columns - _END_TO_END_COLUMNS
                return extra == 0 or _keypoint_shape(file, extra) is not None
        return False

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file, None, _keypoint_shape(file, (file.shapes[0][1] or 0) - _END_TO_END_COLUMNS) or (0, 0))

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        rows = outputs[0][(outputs[0][:, 4] >= min_score) & np.isin(outputs[0][:, 5].round(), self._classes)]
        return np.hstack([rows[:, :5], self._keypoints(rows)])


def _keypoint_shape(file: ModelFile, columns: int) -> tuple[int, int] | None:
    """Returns the joints, and the values for each, that so many columns hold; None if they are not keypoints.

    A detector of many classes can have as many columns, so joints other than COCO's need metadata.
    """
    metadata = file.signature.metadata
    if stated := re.fullmatch(r"\W*(\d{1,4})\W+([23])\W*", metadata.get("kpt_shape", "")):
        joints, values = int(stated[1]), int(stated[2])
    elif file.has_metadata("joints"):
        joints, values = columns // 3, 3
    else:
        joints, values = len(COCO_JOINTS) * (metadata.get("task", "pose") == "pose"), 3
    return (joints, values) if 0 < columns == joints * values else None
