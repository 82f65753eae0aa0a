"""Top-down representations with one heatmap for each joint."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, huber_loss, kl_div, normalize

from kinetrace.core.skeleton import Skeleton
from kinetrace.pose2d import decoders
from kinetrace.train.pose2d.recipe import STRIDE, Recipe
from kinetrace.train.pose2d.supervision.base import PRIOR_LOGIT, Supervision, weighted_mean
from kinetrace.train.trainer import Batch

_DISC_RADIUS_SIGMAS = 1.5
# Uncertainty flattens a Laplace peak by this much more than a Gaussian one, and the peak's height is the confidence.
_LAPLACE_GAIN = 1.45


class HeatmapSupervision(Supervision):
    """Gaussian or Laplace heatmaps. A joint outside the crop has an empty heatmap, and so a low confidence."""

    outputs = ("heatmaps",)

    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__(skeleton, recipe)
        self.metadata = {"decoder": "dark", "udp": "false"}

    def forward(self, maps: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return (self.to_heatmaps(maps) * (_LAPLACE_GAIN if self.recipe.target == "laplace" else 1),)

    def losses(self, maps: torch.Tensor, batch: Batch) -> dict[str, torch.Tensor]:
        targets = self.target_heatmaps(batch["points"][:, 0])
        heatmap_loss = weighted_mean(self.heatmap_error(maps, targets).sum(dim=(2, 3)), batch["weights"][:, 0])
        if self.recipe.squared_error:
            return {"heatmaps": heatmap_loss}
        # Per-cell cross-entropy learns positions slowly, so a spatial softmax loss is added.
        distribution = normalize(targets.flatten(2), p=1, dim=-1)
        divergence = kl_div(maps.flatten(2).log_softmax(dim=-1), distribution, reduction="none").sum(dim=-1)
        return {"places": weighted_mean(divergence, self.in_crop_weights(batch)[:, 0]), "heatmaps": 0.1 * heatmap_loss}

    def decode(self, *outputs: np.ndarray) -> np.ndarray:
        return STRIDE * decoders.dark(outputs[0])[:, None]


class OffsetSupervision(Supervision):
    """A disc around each joint, and within it the offset to the joint (Papandreou et al. 2017)."""

    outputs = ("heatmaps", "offsets")

    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__(skeleton, recipe)
        self.maps, self.metadata = 3 * self.joints, {"udp": "false"}

    def forward(self, maps: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return torch.sigmoid(maps[:, : self.joints] + PRIOR_LOGIT), maps[:, self.joints :]

    def losses(self, maps: torch.Tensor, batch: Batch) -> dict[str, torch.Tensor]:
        offsets = self.offsets_to(batch["points"][:, 0])
        weights = batch["weights"][:, 0]
        radius = _DISC_RADIUS_SIGMAS * self.recipe.sigma
        discs = (offsets.square().sum(dim=2) <= radius**2).float()
        cross_entropy = binary_cross_entropy_with_logits(maps[:, : self.joints] + PRIOR_LOGIT, discs, reduction="none")
        errors = huber_loss(maps[:, self.joints :].unflatten(1, (-1, 2)), offsets, reduction="none").sum(dim=2)
        return {
            "discs": weighted_mean(cross_entropy.sum(dim=(2, 3)), weights) / (np.pi * radius**2),
            "offsets": weighted_mean(errors, discs * weights[..., None, None]),
        }

    def decode(self, *outputs: np.ndarray) -> np.ndarray:
        maps, offsets = outputs
        return STRIDE * decoders.with_offsets(maps, offsets.reshape(len(maps), -1, 2, *maps.shape[2:]))[:, None]


class IntegralSupervision(Supervision):
    """Integral regression (Sun et al. 2018): an L1 loss on the soft-argmax."""

    outputs = ("logits",)

    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__(skeleton, recipe)
        self.metadata = {"decoder": "integral", "udp": "false"}

    def forward(self, maps: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return (maps,)

    def losses(self, maps: torch.Tensor, batch: Batch) -> dict[str, torch.Tensor]:
        means = maps.flatten(2).softmax(dim=-1) @ self.cells.flatten(1).T
        errors = (means - batch["points"][:, 0] / STRIDE).abs().sum(dim=-1)
        return {"integral": weighted_mean(errors, self.in_crop_weights(batch)[:, 0]) / self.recipe.sigma}

    def decode(self, *outputs: np.ndarray) -> np.ndarray:
        return STRIDE * decoders.integral(outputs[0])[:, None]
