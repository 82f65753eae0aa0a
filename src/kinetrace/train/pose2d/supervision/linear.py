"""Top-down representations that apply a linear layer to the flattened maps."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, kl_div

from kinetrace.core.skeleton import Skeleton
from kinetrace.pose2d import decoders
from kinetrace.train.pose2d.recipe import STRIDE, Recipe
from kinetrace.train.pose2d.supervision.base import Supervision, weighted_mean
from kinetrace.train.trainer import Batch

_BINS_PER_PX = 2
_CORRECT_RADIUS = 0.08  # fraction of the crop; a joint's confidence is the probability that its error is smaller


class RegressionSupervision(Supervision):
    """Direct regression (Toshev and Szegedy 2014): an L1 loss on normalised coordinates, and a confidence."""

    outputs = ("joints",)

    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__(skeleton, recipe)
        self.maps, self._pool_size = 32, max(min(recipe.size) // STRIDE // 6, 1)
        cells = math.prod(side // STRIDE // self._pool_size for side in recipe.size)
        self.head = nn.Linear(self.maps * cells, 3 * self.joints)

    def forward(self, maps: torch.Tensor) -> tuple[torch.Tensor, ...]:
        positions, confidence_logits = self._regress(maps)
        return (torch.cat([positions, confidence_logits.sigmoid()[..., None]], dim=-1),)

    def losses(self, maps: torch.Tensor, batch: Batch) -> dict[str, torch.Tensor]:
        (positions, confidence_logits), inside = self._regress(maps), self.in_crop_weights(batch)[:, 0]
        errors = positions - batch["points"][:, 0] / positions.new_tensor(self.recipe.size)
        correct = (errors.detach().norm(dim=-1) < _CORRECT_RADIUS) & (inside > 0)
        cross_entropy = binary_cross_entropy_with_logits(confidence_logits, correct.float(), reduction="none")
        return {
            "coordinates": weighted_mean(errors.abs().sum(dim=-1), inside) / _CORRECT_RADIUS,
            "confidence": 0.1 * weighted_mean(cross_entropy, batch["weights"][:, 0]),
        }

    def decode(self, *outputs: np.ndarray) -> np.ndarray:
        return outputs[0][:, None, :, :2] * self.recipe.size

    def _regress(self, maps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values = self.head(avg_pool2d(maps, self._pool_size).flatten(1)).unflatten(1, (-1, 3))
        return 0.5 + 0.1 * values[..., :2], values[..., 2]


class SimccSupervision(Supervision):
    """SimCC (Li et al. 2022): classifies each axis into sub-pixel bins, with a Gaussian target."""

    outputs = ("simcc_x", "simcc_y")

    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__(skeleton, recipe)
        self._bins = [_BINS_PER_PX * side for side in recipe.size]
        self._sigma = 0.5 * recipe.sigma * STRIDE * _BINS_PER_PX
        self.head = nn.Linear(self.cells[0].numel(), sum(self._bins), bias=False)
        # Each cell initially votes for the bins that it covers, which a small dataset could not teach.
        votes = [self._gaussians(STRIDE * cells.flatten(), axis) for axis, cells in enumerate(self.cells)]
        self.head.weight.data = torch.cat([v / v.sum(dim=0).mean() * 8 for v in votes], dim=1).T.contiguous()

    def forward(self, maps: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The output is scaled so that a distribution as sharp as the target peaks at 1."""
        return tuple(axis.softmax(dim=-1) * (self._sigma * math.sqrt(math.tau)) for axis in self._logits(maps))

    def losses(self, maps: torch.Tensor, batch: Batch) -> dict[str, torch.Tensor]:
        divergence = maps.new_zeros(())
        for axis, logits in enumerate(self._logits(maps)):
            targets = self._gaussians(batch["points"][:, 0, :, axis], axis) + 1e-12
            targets /= targets.sum(dim=-1, keepdim=True)
            divergence = divergence + kl_div(logits.log_softmax(dim=-1), targets, reduction="none").sum(dim=-1)
        return {"simcc": weighted_mean(divergence, self.in_crop_weights(batch)[:, 0])}

    def decode(self, *outputs: np.ndarray) -> np.ndarray:
        return decoders.simcc(*outputs)[0][:, None] / _BINS_PER_PX

    def _logits(self, maps: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.head(maps.flatten(2)).split(self._bins, dim=-1)

    def _gaussians(self, pixels: torch.Tensor, axis: int) -> torch.Tensor:
        """Returns (..., bins) Gaussians centred on (...) pixel positions along one axis."""
        offsets = torch.arange(self._bins[axis], device=pixels.device) - _BINS_PER_PX * pixels[..., None]
        return torch.exp(-offsets.square() / (2 * self._sigma**2))
