"""Models that regress each keypoint as fractions of the crop's width and height, perhaps with a confidence."""

import numpy as np

from kinetrace.pose2d.families.model_file import ModelFile
from kinetrace.pose2d.families.top_down import TopDownModel


class CoordinateModel(TopDownModel):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        """Many networks have such an output in other units, so the file must name its joints."""
        match file.shapes:
            case [(int(), 2 | 3)]:
                return file.has_metadata("joints")
        return False

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file, file.shapes[0][0], [0], exact=True)

    def decode(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        (keypoints,) = outputs
        confidence = keypoints[..., 2] if keypoints.shape[2] == 3 else np.ones(keypoints.shape[:2])
        return keypoints[..., :2] * self.size, confidence

    def unflip(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        keypoints = outputs[0][:, self._mirror]
        keypoints[..., 0] = 1 - 1 / self.size[0] - keypoints[..., 0]
        return [keypoints]
