"""RTMPose (Jiang et al. 2023) and other SimCC networks: for each joint, scores of fine bins along each axis."""

import numpy as np

from kinetrace.pose2d import decoders
from kinetrace.pose2d.families.model_file import ModelFile
from kinetrace.pose2d.families.top_down import TopDownModel

_STRIDE = 4  # crop pixels a cell, of the heatmaps that are made from the two axes


class SimccModel(TopDownModel):
    @staticmethod
    def fits(card: ModelFile) -> bool:
        match card.shapes:
            case [(int(joints), int(across)), (same, int(down))]:
                return joints == same and across >= card.size[0] and across * card.size[1] == down * card.size[0]
        return False

    def __init__(self, card: ModelFile) -> None:
        super().__init__(card, card.shapes[0][0], [0, 1])
        self._bins = (card.shapes[0][1] or 0) / card.size[0]  # a pixel

    def decoded(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        bins, confidence = decoders.simcc(*outputs)
        return bins / self._bins, confidence

    def unmirrored(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        across, down = outputs
        return [decoders.unflip(across, self._mirror, shift=1 - round(self._bins)), down[:, self._mirror]]

    def heatmaps(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The product of the axes, with the confidence for its peak."""
        every = round(_STRIDE * self._bins)
        across, down = (scores[0].clip(0) / scores[0].max(axis=1, keepdims=True).clip(1e-9) for scores in outputs)
        peaks = decoders.simcc(*outputs)[1][0, :, None, None]
        return peaks * down[:, ::every, None] * across[:, None, ::every], np.full(2, every / self._bins)
