"""The trajectory model of Pavllo et al. (CVPR 2019)."""

import torch
from torch import nn

from kinetrace.core.skeleton import Skeleton
from kinetrace.train.lifters.base import AboutRoot, Scales, weighted
from kinetrace.train.lifters.recipe import Recipe
from kinetrace.train.lifters.temporal import TemporalLifter
from kinetrace.train.trainer import Batch


class Trajectory(TemporalLifter):
    """The temporal network, for where the root is: (N, T, 1, 3) metres from the camera. `roots` is a sample."""

    def __init__(self, features: int, recipe: Recipe, front: nn.Module, roots: torch.Tensor) -> None:
        super().__init__(features, 1, recipe, front)
        self.scales = Scales(roots)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        return {"trajectory": root_loss(self.predict(batch), batch)}

    def _metres(self, values: torch.Tensor) -> torch.Tensor:
        return self.scales.undone(0.3 * values)


def root_loss(roots: torch.Tensor, batch: Batch) -> torch.Tensor:
    """The error over the depth, since a far person's place cannot be told as well."""
    return weighted((roots - batch["roots"]).norm(dim=-1) / batch["roots"][..., 2].clamp(min=0.1), batch)


def network_for(skeleton: Skeleton, recipe: Recipe, sample: Batch) -> Trajectory:
    return Trajectory(sample["features"].shape[2], recipe, AboutRoot(sample["features"]), sample["roots"])
