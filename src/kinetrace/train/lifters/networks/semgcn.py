"""The single-frame SemGCN lifter of Zhao et al. (CVPR 2019)."""

import torch
from torch import nn

from kinetrace.core.skeleton import Skeleton
from kinetrace.train.lifters.networks.base import LifterNetwork, RootRelativeInput, apply_in_float32, masked_mean
from kinetrace.train.lifters.recipe import LifterRecipe
from kinetrace.train.trainer import Batch


class SemGCN(LifterNetwork):
    """Graph convolutions along the skeleton, without the non-local blocks."""

    def __init__(self, skeleton: Skeleton, recipe: LifterRecipe, sample: Batch) -> None:
        super().__init__()
        linked = torch.eye(len(skeleton), dtype=torch.bool)
        linked[range(len(skeleton)), skeleton.parents] = True
        linked, channels = linked | linked.T, recipe.channels

        def layer(inputs: int) -> nn.Module:
            norm = nn.Sequential(nn.Flatten(0, 1), nn.BatchNorm1d(channels), nn.Unflatten(0, (-1, len(skeleton))))
            return nn.Sequential(_GraphConvolution(linked, inputs, channels), norm, nn.ReLU())

        self.front, self.stem = RootRelativeInput(sample["features"]), layer(2)
        self.blocks = nn.ModuleList(nn.Sequential(layer(channels), layer(channels)) for _ in range(recipe.blocks))
        self.head = _GraphConvolution(linked, channels, 3)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        x = self.stem(self.front(features).flatten(0, 1).unflatten(1, (-1, 2)))
        for block in self.blocks:
            x = x + block(x)
        return 0.1 * apply_in_float32(self.head, x).reshape(features.shape[0], features.shape[1], -1, 3)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        return {"mse": masked_mean((self.predict(batch) - batch["truth"]) ** 2, batch)}


class _GraphConvolution(nn.Module):
    """Works on (N, J, C). Each joint weights itself and its neighbours by a learned softmax."""

    linked: torch.Tensor

    def __init__(self, linked: torch.Tensor, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("linked", linked)
        self.logits = nn.Parameter(torch.zeros(linked.shape))
        # Separate weights for a joint itself and for its neighbours. Checkpoints store these attribute names.
        self.own, self.others = nn.Linear(inputs, outputs, bias=False), nn.Linear(inputs, outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        adjacency = self.logits.masked_fill(~self.linked, -1e4).softmax(dim=1)
        diagonal = adjacency * torch.eye(len(adjacency), device=x.device)
        return diagonal.sum(dim=1, keepdim=True) * self.own(x) + self.others((adjacency - diagonal) @ x)


def network_for(skeleton: Skeleton, recipe: LifterRecipe, sample: Batch) -> LifterNetwork:
    return SemGCN(skeleton, recipe, sample)
