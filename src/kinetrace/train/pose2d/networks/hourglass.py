"""Stacked hourglass networks (Newell et al. 2016). Each stack's heatmaps are supervised, and fed to the next."""

import torch
from torch import nn
from torch.nn.functional import interpolate, max_pool2d

from kinetrace.train.pose2d.networks.blocks import conv_bn, output_head
from kinetrace.train.pose2d.recipe import Recipe


class PreActivationBlock(nn.Module):
    """A residual bottleneck with batch norm and ReLU before each convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.steps = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.ReLU(),
            conv_bn(inputs, half, 1),
            conv_bn(half, half, 3),
            nn.Conv2d(half, outputs, 1),
        )
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.steps(x) + self.skip(x)


class Hourglass(nn.Module):
    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.fine = PreActivationBlock(width, width)
        inner = Hourglass(width, levels - 1) if levels > 1 else PreActivationBlock(width, width)
        self.coarse = nn.Sequential(PreActivationBlock(width, width), inner, PreActivationBlock(width, width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.fine(x) + interpolate(self.coarse(max_pool2d(x, 2)), scale_factor=2)


class StackedHourglass(nn.Module):
    def __init__(self, recipe: Recipe, maps: int) -> None:
        super().__init__()
        (stacks, levels), width, half = recipe.depth, recipe.width, recipe.width // 2
        self.stem = nn.Sequential(
            conv_bn(3, half // 2, 7, 2),
            PreActivationBlock(half // 2, half),
            nn.MaxPool2d(2),
            PreActivationBlock(half, half),
            PreActivationBlock(half, width),
        )
        self.stacks = nn.ModuleList(
            nn.Sequential(Hourglass(width, levels), PreActivationBlock(width, width), conv_bn(width, width, 1))
            for _ in range(stacks)
        )
        self.heads = nn.ModuleList(output_head(width, maps) for _ in range(stacks))
        self.returns = nn.ModuleList(nn.Conv2d(width + maps, width, 1) for _ in range(stacks - 1))

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        x, stages = self.stem(images), []
        for n, stack in enumerate(self.stacks):
            features = stack(x)
            stages.append(self.heads[n](features))
            if n < len(self.returns):
                x = x + self.returns[n](torch.cat([features, stages[-1]], dim=1))
        return stages
