"""The trajectory model of Pavllo et al. (CVPR 2019)."""

import torch
from torch import nn

from kinetrace.core.skeleton import Skeleton
from kinetrace.train.lifters.networks.base import RootRelativeInput, Standardiser, masked_mean
from kinetrace.train.lifters.networks.temporal import TemporalLifter
from kinetrace.train.lifters.recipe import LifterRecipe
from kinetrace.train.trainer import Batch


class TrajectoryNetwork(TemporalLifter):
    """A temporal network that predicts the root's position, as (N, T, 1, 3) metres in camera coordinates.

    `roots` is a sample of those positions, for standardisation.
    """

    def __init__(self, features: int, recipe: LifterRecipe, front: nn.Module, roots: torch.Tensor) -> None:
        super().__init__(features, 1, recipe, front)
        self.scales = Standardiser(roots)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        return {"trajectory": root_loss(self.predict(batch), batch)}

    def _to_metres(self, values: torch.Tensor) -> torch.Tensor:
        return self.scales.inverse(0.3 * values)


def root_loss(roots: torch.Tensor, batch: Batch) -> torch.Tensor:
    """The root's position error divided by its depth, because a distant person is harder to locate."""
    return masked_mean((roots - batch["roots"]).norm(dim=-1) / batch["roots"][..., 2].clamp(min=0.1), batch)


def network_for(skeleton: Skeleton, recipe: LifterRecipe, sample: Batch) -> TrajectoryNetwork:
    return TrajectoryNetwork(
        sample["features"].shape[2], recipe, RootRelativeInput(sample["features"]), sample["roots"]
    )
