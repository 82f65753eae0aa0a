"""YOLOX (Ge et al. 2021): as Megvii exports it, decoded or not, or with NMS inside as MMDeploy exports it."""

import numpy as np

from kinetrace.core.geometry import boxes_from_centres
from kinetrace.models.runtimes.interface import InputPreprocessing
from kinetrace.pose2d.families.classes import find_person_classes
from kinetrace.pose2d.families.full_image import FullImageModel, grid_strides
from kinetrace.pose2d.families.model_file import ModelFile

PREPROCESSING = InputPreprocessing(None, bgr=True)


class Yolox(FullImageModel):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        match file.shapes:
            case [(row_count, int(columns))] if columns > 5:
                return bool(grid_strides(file.size, row_count))
            case [(_, 5)] | [(_, 5), (_,)] | [(_,), (_, 5)]:
                return True
        return False

    def __init__(self, file: ModelFile) -> None:
        outputs = sorted(range(len(file.shapes)), key=lambda index: -len(file.shapes[index]))
        self.size, self.network = file.size, file.load_network(outputs, PREPROCESSING)
        columns = file.shapes[outputs[0]][1] or 0
        self._classes = np.array(find_person_classes(file, columns - 5 or None))
        cells = [np.zeros((0, 3))]  # column, row and stride
        for stride in grid_strides(file.size, file.shapes[0][0]):
            y, x = np.indices([-(-length // stride) for length in file.size[::-1]]).reshape(2, -1)
            cells.append(np.column_stack([x, y, np.full(len(x), stride)]))
        self._cells = np.concatenate(cells, dtype=np.float32)

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        raw, *labels = outputs
        if raw.shape[1] == 5:
            return raw[(raw[:, 4] >= min_score) & (np.isin(labels[0], self._classes) if labels else True)]
        scores = raw[:, 4] * raw[:, 5 + self._classes].max(axis=1)
        selected = scores >= min_score
        centres, sizes, cells = raw[selected, :2], raw[selected, 2:4], self._cells[selected]
        if np.median(raw[:, 0]) < self.size[0] / 4:  # offsets from a cell, not yet pixels
            centres, sizes = (centres + cells[:, :2]) * cells[:, 2:], np.exp(sizes) * cells[:, 2:]
        return boxes_from_centres(centres, sizes, scores[selected])
