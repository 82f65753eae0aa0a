"""HRNet (Sun et al. 2019): four resolutions side by side, which exchange features again and again."""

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
    """Residual blocks on each branch. Then each of the first `kept` branches becomes the sum of all."""

    def __init__(self, widths: list[int], blocks: int, kept: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(residual_layer(BasicBlock, width, width, blocks) for width in widths)
        self.fuse_layers = nn.ModuleList(
            nn.ModuleList(_fuse_layer(widths, source, target) for source in range(len(widths)))
            for target in range(kept)
        )

    def forward(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        features = [branch(x) for branch, x in zip(self.branches, inputs, strict=True)]
        arrivals = ([path(x) for path, x in zip(row.children(), features, strict=True)] for row in self.fuse_layers)
        return [relu(sum(rest, first)) for first, *rest in arrivals]


class HRNetBackbone(nn.Module):
    """The backbone. Gives the finest branch's features."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        (blocks, *exchanges), (stem,) = recipe.depth, recipe.decoder
        self.conv1, self.bn1 = convolution(3, stem, 3, 2), nn.BatchNorm2d(stem)
        self.conv2, self.bn2 = convolution(stem, stem, 3, 2), nn.BatchNorm2d(stem)
        self.layer1 = residual_layer(Bottleneck, stem, stem, blocks)
        before = [stem * Bottleneck.expansion]
        for n, count in enumerate(exchanges, start=1):
            widths = [recipe.width << branch for branch in range(n + 1)]
            old = [nn.Identity() if a == b else conv_bn(a, b, 3) for a, b in zip(before, widths, strict=False)]
            self.add_module(
                f"transition{n}", nn.ModuleList([*old, nn.Sequential(conv_bn(before[-1], widths[-1], 3, 2))])
            )
            kept = [len(widths)] * (count - 1) + [1 if n == len(exchanges) else len(widths)]
            self.add_module(f"stage{n + 1}", nn.Sequential(*(HRModule(widths, blocks, k) for k in kept)))
            before = widths

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        x = relu(self.bn1(self.conv1(pictures)), inplace=True)
        features = [self.layer1(relu(self.bn2(self.conv2(x)), inplace=True))]
        for n in (1, 2, 3):
            steps = zip(self.get_submodule(f"transition{n}").children(), [*features, features[-1]], strict=True)
            features = self.get_submodule(f"stage{n + 1}")([step(x) for step, x in steps])
        return features[0]


class HRNet(nn.Module):
    def __init__(self, recipe: Recipe, maps: int) -> None:
        super().__init__()
        self.backbone, self.head = HRNetBackbone(recipe), output_head(recipe.width, maps)

    def forward(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        return [self.head(self.backbone(pictures))]


def _fuse_layer(widths: list[int], source: int, target: int) -> nn.Module:
    if source == target:
        return nn.Identity()
    if source > target:
        narrowing = conv_bn(widths[source], widths[target], 1, active=False)
        return narrowing.append(nn.Upsample(scale_factor=2 ** (source - target)))
    halvings = [conv_bn(widths[source], widths[source], 3, 2) for _ in range(target - source - 1)]
    return nn.Sequential(*halvings, conv_bn(widths[source], widths[target], 3, 2, active=False))
