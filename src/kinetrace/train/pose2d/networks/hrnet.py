"""HRNet (Sun et al. 2019): four parallel resolutions, with repeated multi-scale fusion."""

import torch
from torch import nn
from torch.nn.functional import relu

from kinetrace.train.pose2d.networks.blocks import (
    BasicBlock,
    Bottleneck,
    conv_bn,
    convolution,
    output_head,
    residual_layer,
)
from kinetrace.train.pose2d.recipe import Recipe


class HRModule(nn.Module):
    """Residual blocks on each branch, and then fusion of all branches into each of the first `outputs`."""

    def __init__(self, widths: list[int], blocks: int, outputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(residual_layer(BasicBlock, width, width, blocks) for width in widths)
        self.fuse_layers = nn.ModuleList(
            nn.ModuleList(_fuse_layer(widths, source, target) for source in range(len(widths)))
            for target in range(outputs)
        )

    def forward(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        features = [branch(x) for branch, x in zip(self.branches, inputs, strict=True)]
        contributions = (
            [path(x) for path, x in zip(row.children(), features, strict=True)] for row in self.fuse_layers
        )
        return [relu(sum(rest, first)) for first, *rest in contributions]


class HRNetBackbone(nn.Module):
    """Returns the features of the highest-resolution branch."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        (blocks, *module_counts), (stem,) = recipe.depth, recipe.decoder
        self.conv1, self.bn1 = convolution(3, stem, 3, 2), nn.BatchNorm2d(stem)
        self.conv2, self.bn2 = convolution(stem, stem, 3, 2), nn.BatchNorm2d(stem)
        self.layer1 = residual_layer(Bottleneck, stem, stem, blocks)
        previous_widths = [stem * Bottleneck.expansion]
        for n, count in enumerate(module_counts, start=1):
            widths = [recipe.width << branch for branch in range(n + 1)]
            existing = [
                nn.Identity() if a == b else conv_bn(a, b, 3) for a, b in zip(previous_widths, widths, strict=False)
            ]
            self.add_module(
                f"transition{n}",
                nn.ModuleList([*existing, nn.Sequential(conv_bn(previous_widths[-1], widths[-1], 3, 2))]),
            )
            outputs = [len(widths)] * (count - 1) + [1 if n == len(module_counts) else len(widths)]
            self.add_module(f"stage{n + 1}", nn.Sequential(*(HRModule(widths, blocks, k) for k in outputs)))
            previous_widths = widths

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = relu(self.bn1(self.conv1(images)), inplace=True)
        features = [self.layer1(relu(self.bn2(self.conv2(x)), inplace=True))]
        for n in (1, 2, 3):
            steps = zip(self.get_submodule(f"transition{n}").children(), [*features, features[-1]], strict=True)
            features = self.get_submodule(f"stage{n + 1}")([step(x) for step, x in steps])
        return features[0]


class HRNet(nn.Module):
    def __init__(self, recipe: Recipe, maps: int) -> None:
        super().__init__()
        self.backbone, self.head = HRNetBackbone(recipe), output_head(recipe.width, maps)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        return [self.head(self.backbone(images))]


def _fuse_layer(widths: list[int], source: int, target: int) -> nn.Module:
    if source == target:
        return nn.Identity()
    if source > target:
        projection = conv_bn(widths[source], widths[target], 1, active=False)
        return projection.append(nn.Upsample(scale_factor=2 ** (source - target)))
    downsampling = [conv_bn(widths[source], widths[source], 3, 2) for _ in range(target - source - 1)]
    return nn.Sequential(*downsampling, conv_bn(widths[source], widths[target], 3, 2, active=False))
