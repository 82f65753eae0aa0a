"""What the supervisions share."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from kinetrace.core.skeleton import Skeleton
from kinetrace.train.pose2d.recipe import STRIDE, Recipe
from kinetrace.train.trainer import Batch

PRIOR_LOGIT = -4.0  # added to logits, so that a new network says that a cell most likely has no joint


class Supervision(nn.Module, ABC):
    """Called with a stage's (B, maps, H, W), it gives the outputs of the ONNX file.

    Attributes:
        outputs: their names.
        maps: how many the network is to make.
        metadata: what `run --model` must know to read them.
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
        """Of one stage, for a batch of `Crops`."""

    @abstractmethod
    def decode(self, *outputs: np.ndarray) -> list[np.ndarray] | np.ndarray:
        """For each crop, the (N, J, 2) pixels of those found in it."""

    def offsets_to(self, points: torch.Tensor) -> torch.Tensor:
        """(..., 2, H, W) cells from each cell to (..., 2) pixels."""
        return points[..., None, None] / STRIDE - self.cells

    def target_heatmaps(self, points: torch.Tensor) -> torch.Tensor:
        """(..., H, W) targets that are 1 at (..., 2) pixels, which are not rounded to cells."""
        squared = self.offsets_to(points).square().sum(dim=-3) / self.recipe.sigma**2
        return torch.exp(-squared.sqrt() if self.recipe.target == "laplace" else -squared / 2)

    def in_crop_weights(self, batch: Batch) -> torch.Tensor:
        """(B, P, J) the weights, with 0 for joints that are out of the crop."""
        points = batch["points"]
        return batch["weights"] * ((points >= 0) & (points < points.new_tensor(self.recipe.size))).all(dim=-1)

    def to_heatmaps(self, maps: torch.Tensor) -> torch.Tensor:
        """Heatmaps, from 0 to about 1."""
        return maps if self.recipe.squared_error else torch.sigmoid(maps + PRIOR_LOGIT)

    def heatmap_error(self, maps: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Of `levels` in each cell, scaled so that a map's sum does not grow with the size of its bump."""
        if self.recipe.squared_error:
            return (maps - targets).square() / (np.pi * self.recipe.sigma**2)
        least = -torch.xlogy(targets, targets) - torch.xlogy(1 - targets, 1 - targets)
        entropy = binary_cross_entropy_with_logits(maps + PRIOR_LOGIT, targets, reduction="none")
        return (entropy - least) / (2 * np.pi * self.recipe.sigma**2)


def weighted_mean(values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
