"""RTMO (Lu et al. 2024), a one-stage model that outputs boxes and keypoints."""

import numpy as np

from kinetrace.pose2d.families import yolox
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.families.model_file import ModelFile


class Rtmo(FullImageModel):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        match file.shapes:
            case [(_, 5), (_, int(), 3)]:
                return True
        return False

    def __init__(self, file: ModelFile) -> None:
        self.size, self.network = file.size, file.load_network([0, 1], yolox.PREPROCESSING, exact=True)
        self.skeleton = file.read_skeleton(file.shapes[1][1] or 0)

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        boxes, keypoints = outputs
        return np.hstack([boxes, keypoints.reshape(len(keypoints), 3 * keypoints.shape[1])])[boxes[:, 4] >= min_score]
