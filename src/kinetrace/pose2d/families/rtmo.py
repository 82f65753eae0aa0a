"""RTMO (Lu et al. 2024), which gives boxes and joints in one pass."""

import numpy as np

from kinetrace.pose2d.families import yolox
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.families.model_file import ModelFile


class Rtmo(FullImageModel):
    @staticmethod
    def fits(card: ModelFile) -> bool:
        match card.shapes:
            case [(_, 5), (_, int(), 3)]:
                return True
        return False

    def __init__(self, card: ModelFile) -> None:
        self.size, self.network = card.size, card.network([0, 1], yolox.PIXELS, exact=True)
        self.skeleton = card.skeleton(card.shapes[1][1] or 0)

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        found, joints = outputs
        return np.hstack([found, joints.reshape(len(joints), 3 * joints.shape[1])])[found[:, 4] >= least]
