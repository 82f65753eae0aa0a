"""SimpleBaseline (Xiao et al. 2018): a ResNet, then three transposed convolutions."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import max_pool2d, relu

from kinetrace.train.pose2d.networks.blocks import (
    BasicBlock,
    Bottleneck,
    conv_bn,
    convolution,
    output_head,
    residual_layer,
)
from kinetrace.train.pose2d.recipe import Recipe


class ResNet(nn.Module):
    """Returns the features of all four layers, whose channel counts are `widths`."""

    def __init__(self, block: type[BasicBlock | Bottleneck], counts: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(3, width, 7, 2), nn.BatchNorm2d(width)
        self.widths = [width * block.expansion << n for n in range(4)]
        for n, (inputs, count) in enumerate(zip((width, *self.widths), counts, strict=False)):
            self.add_module(f"layer{n + 1}", residual_layer(block, inputs, width << n, count, stride=2 if n else 1))

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        features = [max_pool2d(relu(self.bn1(self.conv1(images)), inplace=True), 3, 2, 1)]
        for n in range(4):
            features.append(self.get_submodule(f"layer{n + 1}")(features[-1]))
        return features[1:]


class SimpleBaseline(nn.Module):
    def __init__(self, recipe: Recipe, maps: int) -> None:
        super().__init__()
        self.backbone = ResNet(Bottleneck if recipe.bottleneck else BasicBlock, recipe.depth, recipe.width)
        *finer, coarsest = self.backbone.widths
        self.ups = nn.ModuleList(_deconvolution(*widths) for widths in pairwise((coarsest, *recipe.decoder)))
        joined = zip(reversed(finer), recipe.decoder, strict=True) if recipe.skips else ()
        self.skips = nn.ModuleList(conv_bn(*widths, 1, active=False) for widths in joined)
        self.head = output_head(recipe.decoder[-1], maps)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        *finer, x = self.backbone(images)
        for n, up in enumerate(self.ups):
            x = relu(up(x) + self.skips[n](finer.pop()) if self.skips else up(x), inplace=True)
        return [self.head(x)]


def _deconvolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False), nn.BatchNorm2d(outputs))
