"""YOLOX (Ge et al. 2021): as Megvii exports it, decoded or not, or with suppression inside as MMDeploy does."""

import numpy as np

from kinetrace.core import geometry
from kinetrace.models.runtimes.interface import InputPreprocessing
from kinetrace.pose2d.families.full_image import FullImageModel, strides_of
from kinetrace.pose2d.families.model_file import ModelFile

PIXELS = InputPreprocessing(None, bgr=True)


class Yolox(FullImageModel):
    @staticmethod
    def fits(card: ModelFile) -> bool:
        match card.shapes:
            case [(count, int(columns))] if columns > 5:
                return bool(strides_of(card.size, count))
            case [(_, 5)] | [(_, 5), (_,)] | [(_,), (_, 5)]:
                return True
        return False

    def __init__(self, card: ModelFile) -> None:
        outputs = sorted(range(len(card.shapes)), key=lambda n: -len(card.shapes[n]))
        self.size, self.network = card.size, card.network(outputs, PIXELS)
        cells = [np.zeros((0, 3))]  # column, row and stride
        for stride in strides_of(card.size, card.shapes[0][0]):
            rows, columns = np.indices([-(-n // stride) for n in card.size[::-1]]).reshape(2, -1)
            cells.append(np.column_stack([columns, rows, np.full(len(rows), stride)]))
        self._cells = np.concatenate(cells, dtype=np.float32)

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        raw, *labels = outputs
        if raw.shape[1] == 5:
            return raw[(raw[:, 4] >= least) & (labels[0] == 0 if labels else True)]
        scores = raw[:, 4] * raw[:, 5]
        kept = scores >= least
        centres, sizes, cells = raw[kept, :2], raw[kept, 2:4], self._cells[kept]
        if np.median(raw[:, 0]) < self.size[0] / 4:  # offsets from a cell, not yet pixels
            centres, sizes = (centres + cells[:, :2]) * cells[:, 2:], np.exp(sizes) * cells[:, 2:]
        return geometry.boxes_from_centres(centres, sizes, scores[kept])
