"""The single-frame lifter of Martinez et al. (ICCV 2017)."""

import torch
from torch import nn

from kinetrace.core.skeleton import Skeleton
from kinetrace.train.lifters.networks.base import (
    ConvBlock,
    LifterNetwork,
    RootRelativeInput,
    Standardiser,
    apply_in_float32,
    masked_mean,
)
from kinetrace.train.lifters.recipe import LifterRecipe
from kinetrace.train.trainer import Batch


class MartinezLifter(LifterNetwork):
    """Residual blocks of two dense layers, with standardised inputs and targets."""

    def __init__(self, skeleton: Skeleton, recipe: LifterRecipe, sample: Batch) -> None:
        super().__init__()
        channels = recipe.channels
        self.front, self.scales = RootRelativeInput(sample["features"]), Standardiser(sample["truth"].flatten(2))
        self.stem = nn.Linear(2 * len(skeleton), channels)
        self.blocks = nn.ModuleList(
            nn.Sequential(*(ConvBlock(channels, channels, 1, recipe.dropout) for _ in range(2)))
            for _ in range(recipe.blocks)
        )
        self.head = nn.Linear(channels, 3 * len(skeleton))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        x = self.stem(self.front(features))
        for block in self.blocks:
            x = x + block(x)
        return self.scales.inverse(apply_in_float32(self.head, x)).unflatten(2, (-1, 3))

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        errors = (self.predict(batch) - batch["truth"]).flatten(2) / self.scales.spread
        return {"mse": masked_mean(errors**2, batch)}


def network_for(skeleton: Skeleton, recipe: LifterRecipe, sample: Batch) -> LifterNetwork:
    return MartinezLifter(skeleton, recipe, sample)
