"""The multi-branch transformer lifter of Li et al. (2024), written from the paper."""

import torch
from torch import nn

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import Skeleton, both_sides
from kinetrace.train.lifters.networks.base import ConvBlock, LifterNetwork, apply_in_float32, masked_mean
from kinetrace.train.lifters.recipe import LifterRecipe
from kinetrace.train.trainer import Batch

_CHEST, _LIMB_ENDS = "thorax", ("right_ankle", "left_ankle", *both_sides("wrist"))
_DEPTH_WEIGHT, _LENGTH_WEIGHT = 0.3, 0.7
_HEAD_CHANNELS = 32  # per attention head


class BoneTransformer(LifterNetwork):
    """A single-frame lifter in which each bone is a token, and the output is each bone's 3D vector.

    `sample` is a batch of features, from which the mean bone length is taken.
    """

    ends: torch.Tensor
    paths: torch.Tensor

    def __init__(self, skeleton: Skeleton, recipe: LifterRecipe, sample: torch.Tensor) -> None:
        super().__init__()
        if missing := [joint for joint in (_CHEST, *_LIMB_ENDS) if joint not in skeleton.joints]:
            raise InputError(f"the transformer's bones need {', '.join(missing)}, which this dataset lacks.")
        real = _bones_from_chest(skeleton)
        bones = real + [(_CHEST, end) for end in _LIMB_ENDS if recipe.virtual_bones]
        self.register_buffer("ends", _incidence_matrix(skeleton, bones))
        self.register_buffer("paths", _path_matrix(skeleton, real, len(bones)))
        self._length_loss, width = recipe.length_loss, recipe.channels
        self._mean_length = float(self._bones_2d(sample).norm(dim=-1).mean())

        self.embedding = nn.Linear(3, width)
        self.places = nn.Parameter(torch.randn(len(bones), width) * 0.3)  # the positional embedding
        branches = {"attention": _attention_branch, "convolution": _ConvolutionBranch}
        self.branches = nn.ModuleList(branches[name](width, recipe.blocks, recipe.dropout) for name in recipe.branches)
        self.fusion = ConvBlock(len(self.branches) * len(bones) * width, recipe.hidden, 1, recipe.dropout)
        self.head = nn.Linear(recipe.hidden, 3 * len(bones))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.paths @ self._predict_bones(features)

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        """The paper's depth and length terms, and a third for the bones' x and y, which the paper omits."""
        bones = self._predict_bones(batch["features"])
        with torch.autocast(bones.device.type, enabled=False):
            true = self.ends @ batch["truth"]
        squares = (bones - true) ** 2
        losses = {"depth": _DEPTH_WEIGHT * squares[..., 2], "across": squares[..., :2]}
        if self._length_loss:
            # The paper gives the input's 2D lengths no unit. One factor for each frame converts them to metres.
            input_length = self._bones_2d(batch["features"]).norm(dim=-1).reshape(true.shape[:-1])
            scale = true[..., :2].norm(dim=-1).sum(-1, keepdim=True) / input_length.sum(-1, keepdim=True).clamp(
                min=1e-6
            )
            length = ((scale * input_length) ** 2 + bones[..., 2] ** 2 + 1e-8).sqrt()
            losses["length"] = _LENGTH_WEIGHT * (length - true.norm(dim=-1)) ** 2
        return {name: masked_mean(values, batch) for name, values in losses.items()}

    def _bones_2d(self, features: torch.Tensor) -> torch.Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self.ends @ features.flatten(0, 1).unflatten(1, (-1, 2))

    def _predict_bones(self, features: torch.Tensor) -> torch.Tensor:
        """Returns (N, T, B, 3) bone vectors in metres."""
        bones_2d = self._bones_2d(features)
        length = bones_2d.norm(dim=-1, keepdim=True)
        tokens = torch.cat([length / self._mean_length, bones_2d / length.clamp(min=1e-9)], dim=-1)
        tokens = self.embedding(tokens) + self.places
        fused = self.fusion(torch.cat([branch(tokens) for branch in self.branches], dim=-1).flatten(1)[:, None])
        return 0.1 * apply_in_float32(self.head, fused[:, 0]).reshape(features.shape[0], features.shape[1], -1, 3)


def _attention_branch(width: int, layers: int, dropout: float) -> nn.Module:
    heads = width // _HEAD_CHANNELS if width % _HEAD_CHANNELS == 0 else 1
    return nn.Sequential(
        *(nn.TransformerEncoderLayer(width, heads, 4 * width, dropout, batch_first=True) for _ in range(layers))
    )


class _ConvolutionBranch(nn.Module):
    """Residual blocks of two convolutions along the bones."""

    def __init__(self, width: int, blocks: int, dropout: float) -> None:
        super().__init__()
        self.units = nn.ModuleList(ConvBlock(width, width, 3, dropout) for _ in range(2 * blocks))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for first, second in zip(self.units[::2], self.units[1::2], strict=True):
            x = x + second(_pad_bones(first(_pad_bones(x))))
        return x


def _pad_bones(x: torch.Tensor) -> torch.Tensor:
    return nn.functional.pad(x, (0, 0, 1, 1))


def _bones_from_chest(skeleton: Skeleton) -> list[tuple[str, str]]:
    """Returns the bones directed away from the chest, by reversing those between the root and the chest."""
    parent_of, below, joint = {child: parent for parent, child in skeleton.bones}, set(), _CHEST
    while joint in parent_of:
        below.add(joint)
        joint = parent_of[joint]
    return [(child, parent) if child in below else (parent, child) for parent, child in skeleton.bones]


def _incidence_matrix(skeleton: Skeleton, bones: list[tuple[str, str]]) -> torch.Tensor:
    """Returns the (B, J) matrix that maps joint positions to bone vectors."""
    starts, ends = (torch.eye(len(skeleton))[skeleton.indices(names)] for names in zip(*bones, strict=True))
    return ends - starts


def _path_matrix(skeleton: Skeleton, real: list[tuple[str, str]], bones: int) -> torch.Tensor:
    """Returns the (J, B) matrix that sums the real bones on the path from the root to each joint."""
    paths = torch.zeros(len(skeleton), bones)
    paths[1:, : len(real)] = torch.linalg.inv(_incidence_matrix(skeleton, real)[:, 1:]).round()
    return paths


def network_for(skeleton: Skeleton, recipe: LifterRecipe, sample: Batch) -> LifterNetwork:
    return BoneTransformer(skeleton, recipe, sample["features"])
