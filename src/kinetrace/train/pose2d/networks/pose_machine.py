"""Convolutional pose machines (Wei et al. 2016). Each stage sees the picture, and a wide field of the last's maps.

Unlike the paper's, these have batch norm, and each cell holds two by two of the maps', to be as fine as the others.
"""

import torch
from torch import nn
from torch.nn.functional import pixel_shuffle

from kinetrace.train.pose2d.networks.blocks import conv_bn, output_head
from kinetrace.train.pose2d.recipe import Recipe


class PoseMachine(nn.Module):
    def __init__(self, recipe: Recipe, maps: int) -> None:
        super().__init__()
        (stages, kernel), width, narrow = recipe.depth, recipe.width, recipe.width // 4
        first = nn.Sequential(
            _feature_extractor(width, kernel), conv_bn(narrow, 4 * width, kernel), conv_bn(4 * width, 4 * width, 1)
        )
        self.shared = _feature_extractor(width, kernel)
        self.stages = nn.ModuleList(
            [first, *(_refinement_stage(narrow + 4 * maps, width, kernel + 2) for _ in range(stages - 1))]
        )
        self.heads = nn.ModuleList(output_head(width if n else 4 * width, 4 * maps) for n in range(stages))

    def forward(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        shared, beliefs = self.shared(pictures), [self.heads[0](self.stages[0](pictures))]
        for stage, last in zip(self.stages[1:], self.heads[1:], strict=True):
            beliefs.append(last(stage(torch.cat([shared, beliefs[-1]], dim=1))))
        return [pixel_shuffle(belief, 2) for belief in beliefs]


def _feature_extractor(width: int, kernel: int) -> nn.Sequential:
    """At an eighth of the picture's size."""
    halvings = (nn.Sequential(conv_bn(inputs, width, kernel), nn.MaxPool2d(3, 2, 1)) for inputs in (3, width, width))
    return nn.Sequential(*halvings, conv_bn(width, width // 4, 5))


def _refinement_stage(inputs: int, width: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(*(conv_bn(n, width, kernel) for n in (inputs, width, width)), conv_bn(width, width, 1))
