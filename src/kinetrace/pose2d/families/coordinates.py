"""Networks that regress each joint's place, in shares of the crop's width and height, perhaps with a confidence."""

import numpy as np

from kinetrace.pose2d.families.model_file import METADATA_PREFIX, ModelFile
from kinetrace.pose2d.families.top_down import TopDownModel


class CoordinateModel(TopDownModel):
    @staticmethod
    def fits(card: ModelFile) -> bool:
        """Many a network has such an output, in other units, so the file must name its joints."""
        match card.shapes:
            case [(int(), 2 | 3)]:
                return METADATA_PREFIX + "joints" in card.layout.metadata
        return False

    def __init__(self, card: ModelFile) -> None:
        super().__init__(card, card.shapes[0][0], [0], exact=True)

    def decoded(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        (joints,) = outputs
        return joints[..., :2] * self.size, joints[..., 2] if joints.shape[2] == 3 else np.ones(joints.shape[:2])

    def unmirrored(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        joints = outputs[0][:, self._mirror]
        joints[..., 0] = 1 - 1 / self.size[0] - joints[..., 0]
        return [joints]
