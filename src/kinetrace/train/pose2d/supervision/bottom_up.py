"""Bottom-up representations: heatmaps of everyone in an image, and further maps that group the joints into people."""

import numpy as np
import torch

from kinetrace.core.skeleton import Skeleton
from kinetrace.pose2d import grouping
from kinetrace.train.pose2d.recipe import STRIDE, Recipe
from kinetrace.train.pose2d.supervision.base import Supervision, weighted_mean
from kinetrace.train.trainer import Batch

_LIMB_RADIUS_CELLS = 1.0


class _BottomUpSupervision(Supervision):
    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__(skeleton, recipe)
        self.metadata = {"grouping": recipe.target}

    def forward(self, maps: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.to_heatmaps(maps[:, : self.joints]), maps[:, self.joints :]

    def heatmaps(self, batch: Batch) -> torch.Tensor:
        """Returns the (B, J, H, W) maximum of everyone's target heatmaps."""
        return (self.target_heatmaps(batch["points"]) * (batch["weights"] > 0)[..., None, None]).amax(dim=1)

    def _heatmap_loss(self, maps: torch.Tensor, batch: Batch) -> torch.Tensor:
        """The loss per visible joint. In regions with unlabelled people, only cells near labelled joints count."""
        targets = self.heatmaps(batch)
        mask = batch["loss_mask"][:, None].bool() | (targets > 0.01)
        errors = self.heatmap_error(maps[:, : self.joints], targets) * mask
        return errors.sum() / (self.in_crop_weights(batch) > 0).sum().clamp(min=1)


class PafSupervision(_BottomUpSupervision):
    """Part affinity fields (Cao et al. 2017)."""

    outputs = ("heatmaps", "fields")

    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__(skeleton, recipe)
        self._limbs = grouping.skeleton_limbs(skeleton)
        self.maps = self.joints + 2 * len(self._limbs)

    def fields(self, batch: Batch) -> torch.Tensor:
        """Returns (B, L, 2, H, W) unit vectors along each limb in the cells near it, averaged where people overlap."""
        starts, ends = ([limb[end] for limb in self._limbs] for end in (0, 1))
        total = batch["points"].new_zeros(len(batch["points"]), len(starts), *self.cells.shape)
        count = torch.zeros_like(total[:, :, :1])
        for points, weights in zip(batch["points"].unbind(1), batch["weights"].unbind(1), strict=True):
            limb_vector = (points[:, ends] - points[:, starts])[..., None, None] / STRIDE
            length, to_start = limb_vector.norm(dim=2, keepdim=True).clamp(min=1e-6), self.offsets_to(points[:, starts])
            along = (-(to_start * limb_vector).sum(dim=2, keepdim=True) / length**2).clamp(0, 1)
            near = (to_start + along * limb_vector).square().sum(dim=2, keepdim=True) <= _LIMB_RADIUS_CELLS**2
            near &= (weights[:, starts] * weights[:, ends] > 0)[..., None, None, None]
            total, count = total + near * (limb_vector / length), count + near
        return total / count.clamp(min=1)

    def losses(self, maps: torch.Tensor, batch: Batch) -> dict[str, torch.Tensor]:
        targets = self.fields(batch)
        on_limb = (targets != 0).any(dim=2)
        errors = (maps[:, self.joints :].unflatten(1, (-1, 2)) - targets).square().sum(dim=2)
        fields = (errors * (batch["loss_mask"][:, None].bool() | on_limb)).sum() / on_limb.sum().clamp(min=1)
        return {"heatmaps": self._heatmap_loss(maps, batch), "fields": fields}

    def decode(self, *outputs: np.ndarray) -> list[np.ndarray]:
        grouped = (
            grouping.decode_affinity_fields(maps, fields, self._limbs) for maps, fields in zip(*outputs, strict=True)
        )
        return [STRIDE * people[..., :2] for people in grouped]


class TagSupervision(_BottomUpSupervision):
    """Associative embedding (Newell et al. 2017): joints get similar tags only if they belong to the same person."""

    outputs = ("heatmaps", "tags")

    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__(skeleton, recipe)
        self.maps = 2 * self.joints

    def losses(self, maps: torch.Tensor, batch: Batch) -> dict[str, torch.Tensor]:
        (height, width), weights = maps.shape[2:], self.in_crop_weights(batch).mT  # (B, J, P)
        columns, rows = (batch["points"] / STRIDE).round().long().permute(3, 0, 2, 1)
        tags = (
            maps[:, self.joints :].flatten(2).gather(2, rows.clamp(0, height - 1) * width + columns.clamp(0, width - 1))
        )
        means, present = (tags * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1e-6), weights.sum(dim=1) > 0
        pairs = (present[:, None] & present[..., None]).triu(1)
        return {
            "heatmaps": self._heatmap_loss(maps, batch),
            "pull": weighted_mean((tags - means[:, None]).square(), weights),
            "push": weighted_mean(torch.exp(-(means[:, None] - means[..., None]).square() / 2), pairs.float()),
        }

    def decode(self, *outputs: np.ndarray) -> list[np.ndarray]:
        return [STRIDE * grouping.decode_tags(maps, tags)[..., :2] for maps, tags in zip(*outputs, strict=True)]
