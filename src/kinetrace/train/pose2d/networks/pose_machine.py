"""Convolutional pose machines (Wei et al. 2016). Each stage refines the previous stage's belief maps.

Unlike the paper's, these have batch norm, and a pixel shuffle doubles the maps' resolution to match the other
architectures.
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

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        shared, beliefs = self.shared(images), [self.heads[0](self.stages[0](images))]
        for stage, head in zip(self.stages[1:], self.heads[1:], strict=True):
            beliefs.append(head(stage(torch.cat([shared, beliefs[-1]], dim=1))))
        return [pixel_shuffle(belief, 2) for belief in beliefs]


def _feature_extractor(width: int, kernel: int) -> nn.Sequential:
    """Its output is an eighth of the image's size."""
    downsampling = (
        nn.Sequential(conv_bn(inputs, width, kernel), nn.MaxPool2d(3, 2, 1)) for inputs in (3, width, width)
    )
    return nn.Sequential(*downsampling, conv_bn(width, width // 4, 5))


def _refinement_stage(inputs: int, width: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(*(conv_bn(n, width, kernel) for n in (inputs, width, width)), conv_bn(width, width, 1))
