"""RTMPose (Jiang et al. 2023) and other SimCC models, which score fine bins along each axis for each joint."""

import numpy as np

from kinetrace.core.keypoints import full_scale
from kinetrace.pose2d import decoders
from kinetrace.pose2d.families.model_file import ModelFile
from kinetrace.pose2d.families.top_down import TopDownModel

_HEATMAP_STRIDE_PX = 4  # of the heatmaps that are made from the two axes


class SimccModel(TopDownModel):
    @staticmethod
    def matches(file: ModelFile) -> bool:
        match file.shapes:
            case [(int(x_joints), int(x_bins)), (y_joints, int(y_bins))]:
                return (
                    x_joints == y_joints and x_bins >= file.size[0] and x_bins * file.size[1] == y_bins * file.size[0]
                )
        return False

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file, file.shapes[0][0], [0, 1])
        self._bins_per_px = (file.shapes[0][1] or 0) / file.size[0]
        self._full_scale = file.read_numbers("max_score", (1,), 1e-6)[0] if file.has_metadata("max_score") else None

    def decode(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        bins, scores = decoders.simcc(*outputs)
        # Each crop is judged alone, so that a result never depends on which crops came before it.
        highest = np.maximum(*(axis.max(axis=(1, 2)) for axis in outputs))
        return bins / self._bins_per_px, scores / (self._full_scale or full_scale(highest)[:, None])

    def unflip(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        x_scores, y_scores = outputs
        return [decoders.unflip(x_scores, self._mirror, shift=1 - round(self._bins_per_px)), y_scores[:, self._mirror]]

    def decode_heatmaps(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each heatmap is the outer product of the two axes, scaled so that its peak is the confidence."""
        step = round(_HEATMAP_STRIDE_PX * self._bins_per_px)
        x_scores, y_scores = (scores[0].clip(0) / scores[0].max(axis=1, keepdims=True).clip(1e-9) for scores in outputs)
        peaks = self.decode(outputs)[1][0, :, None, None]
        return peaks * y_scores[:, ::step, None] * x_scores[:, None, ::step], np.full(2, step / self._bins_per_px)
