"""The base class of the output representations."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from kinetrace.core.skeleton import Skeleton
from kinetrace.train.pose2d.recipe import STRIDE, Recipe
from kinetrace.train.trainer import Batch

PRIOR_LOGIT = -4.0  # added to logits, so that an untrained network predicts a low probability everywhere


class Supervision(nn.Module, ABC):
    """An output representation. Its `forward` maps a stage's (B, maps, H, W) to the outputs of the ONNX file.

    Attributes:
        outputs: the names of those outputs.
        maps: the number of channels that the network must produce.
        metadata: what inference needs to know to decode the outputs.
    """

    outputs: tuple[str, ...]
    cells: torch.Tensor  # (2, H, W) each cell's column and row

    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__()
        self.recipe, self.joints, self.maps = recipe, len(skeleton), len(skeleton)
        self.metadata: dict[str, str] = {}
        steps = (torch.arange(float(side // STRIDE)) for side in recipe.size)
        self.register_buffer("cells", torch.stack(torch.meshgrid(*steps, indexing="xy")), persistent=False)

    @abstractmethod
    def losses(self, maps: torch.Tensor, batch: Batch) -> dict[str, torch.Tensor]:
        """Returns the losses of one stage, for a batch from `CropSampler`."""

    @abstractmethod
    def decode(self, *outputs: np.ndarray) -> list[np.ndarray] | np.ndarray:
        """Returns the (N, J, 2) keypoints of the people in each crop, in pixels."""

    def offsets_to(self, points: torch.Tensor) -> torch.Tensor:
        """Returns the (..., 2, H, W) offsets from every cell to (..., 2) pixel positions, in cells."""
        return points[..., None, None] / STRIDE - self.cells

    def target_heatmaps(self, points: torch.Tensor) -> torch.Tensor:
        """Returns (..., H, W) heatmaps that peak at 1 at (..., 2) pixel positions, without rounding to cells."""
        squared = self.offsets_to(points).square().sum(dim=-3) / self.recipe.sigma**2
        return torch.exp(-squared.sqrt() if self.recipe.target == "laplace" else -squared / 2)

    def in_crop_weights(self, batch: Batch) -> torch.Tensor:
        """Returns the (B, P, J) weights, with 0 for joints outside the crop."""
        points = batch["points"]
        return batch["weights"] * ((points >= 0) & (points < points.new_tensor(self.recipe.size))).all(dim=-1)

    def to_heatmaps(self, maps: torch.Tensor) -> torch.Tensor:
        """Converts raw maps to heatmaps, from 0 to about 1."""
        return maps if self.recipe.squared_error else torch.sigmoid(maps + PRIOR_LOGIT)

    def heatmap_error(self, maps: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Returns the loss in each cell, scaled so that a heatmap's total does not depend on sigma."""
        if self.recipe.squared_error:
            return (maps - targets).square() / (np.pi * self.recipe.sigma**2)
        target_entropy = -torch.xlogy(targets, targets) - torch.xlogy(1 - targets, 1 - targets)
        cross_entropy = binary_cross_entropy_with_logits(maps + PRIOR_LOGIT, targets, reduction="none")
        return (cross_entropy - target_entropy) / (2 * np.pi * self.recipe.sigma**2)


def weighted_mean(values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
