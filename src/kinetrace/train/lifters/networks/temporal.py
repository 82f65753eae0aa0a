"""The temporal convolution lifter of Pavllo et al. (CVPR 2019), written from the paper."""

import torch
from torch import nn

from kinetrace.core.skeleton import Skeleton
from kinetrace.train.lifters.networks.base import ConvBlock, LifterNetwork, RootRelativeInput, apply_in_float32
from kinetrace.train.lifters.recipe import LifterRecipe
from kinetrace.train.trainer import Batch


class TemporalLifter(LifterNetwork):
    """`front` preprocesses the features. The recipe's `depth` adds residual blocks of kernel size 1."""

    def __init__(self, features: int, joints: int, recipe: LifterRecipe, front: nn.Module | None = None) -> None:
        super().__init__()
        self.behind, self.ahead, self.strides = recipe.behind, recipe.ahead, recipe.strides
        channels, dropout = recipe.channels, recipe.dropout

        def blocks(count: int, width: int) -> nn.ModuleList:
            return nn.ModuleList(ConvBlock(channels, channels, width, dropout) for _ in range(count))

        self.front = front or nn.Identity()
        self.stem = ConvBlock(features, channels, 3, dropout)
        self.wide, self.narrow = blocks(recipe.blocks, 3), blocks(recipe.blocks, 1)
        self.deep = blocks(2 * recipe.depth, 1)
        self.head = nn.Linear(channels, 3 * joints)

    def forward(self, features: torch.Tensor, strides: int = 0) -> torch.Tensor:
        """The first `strides` wide layers are strided, and the rest dilated."""
        causal = not self.ahead
        x = self.stem(self.front(features), strided=strides > 0)
        for level, (wide, narrow) in enumerate(zip(self.wide, self.narrow, strict=True), start=1):
            if level < strides:
                x = x[:, 1 + causal :: 3] + narrow(wide(x, strided=True))
            else:
                dilation = 3 ** (level - strides)
                x = (x[:, 2 * dilation :] if causal else x[:, dilation:-dilation]) + narrow(wide(x, dilation))
        for first, second in zip(self.deep[::2], self.deep[1::2], strict=True):
            x = x + second(first(x))
        return self._to_metres(apply_in_float32(self.head, x.flatten(0, 1))).reshape(x.shape[0], x.shape[1], -1, 3)

    def predict(self, batch: Batch) -> torch.Tensor:
        return self(batch["features"], self.strides)

    def _to_metres(self, values: torch.Tensor) -> torch.Tensor:
        return 0.1 * values


def network_for(skeleton: Skeleton, recipe: LifterRecipe, sample: Batch) -> LifterNetwork:
    return TemporalLifter(sample["features"].shape[2], len(skeleton), recipe, RootRelativeInput(sample["features"]))
