"""Combines an architecture with its supervision, and exports the result to ONNX."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from torch import nn

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import Skeleton
from kinetrace.train.onnx_export import write_onnx
from kinetrace.train.pose2d import pretrained
from kinetrace.train.pose2d.networks.hourglass import StackedHourglass
from kinetrace.train.pose2d.networks.hrnet import HRNet
from kinetrace.train.pose2d.networks.pose_machine import PoseMachine
from kinetrace.train.pose2d.networks.simple_baseline import SimpleBaseline
from kinetrace.train.pose2d.recipe import Family, Recipe, Target
from kinetrace.train.pose2d.supervision.base import Supervision
from kinetrace.train.pose2d.supervision.bottom_up import PafSupervision, TagSupervision
from kinetrace.train.pose2d.supervision.heatmaps import HeatmapSupervision, IntegralSupervision, OffsetSupervision
from kinetrace.train.pose2d.supervision.linear import RegressionSupervision, SimccSupervision

NETWORKS: dict[Family, type[nn.Module]] = {
    "simplebaseline": SimpleBaseline,
    "hrnet": HRNet,
    "hourglass": StackedHourglass,
    "cpm": PoseMachine,
}
SUPERVISIONS: dict[Target, type[Supervision]] = {
    "gaussian": HeatmapSupervision,
    "laplace": HeatmapSupervision,
    "offsets": OffsetSupervision,
    "coordinates": RegressionSupervision,
    "integral": IntegralSupervision,
    "simcc": SimccSupervision,
    "paf": PafSupervision,
    "tags": TagSupervision,
}
_MEAN, _STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, as in pretraining


class PoseNetwork(nn.Module):
    """Maps the result of `normalise_images` to the outputs of the last stage."""

    def __init__(self, skeleton: Skeleton, recipe: Recipe) -> None:
        super().__init__()
        self.skeleton, self.recipe = skeleton, recipe
        self.supervision = SUPERVISIONS[recipe.target](skeleton, recipe)
        self.stages = NETWORKS[recipe.family](recipe, self.supervision.maps)
        if recipe.weights:
            if not isinstance(backbone := getattr(self.stages, "backbone", None), nn.Module):
                raise InputError(f"the {recipe.family} architecture has no pretrained backbone. Leave out `weights`.")
            pretrained.load_backbone_weights(backbone, recipe.weights)
            for name in recipe.frozen:
                backbone.get_submodule(name).requires_grad_(False)
        self.stages.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.supervision(self.stages(images)[-1])

    def write(self, path: Path, extra_metadata: dict[str, str] | None = None) -> None:
        """Exports to ONNX, with the metadata that inference needs."""
        recipe = asdict(self.recipe)
        if self.recipe.weights and Path(self.recipe.weights).expanduser().is_file():
            recipe["weights"] = Path(self.recipe.weights).name  # keeps local paths out of the file
        values = {"joints": self.skeleton.joints, "bones": self.skeleton.bones, "mean": _MEAN, "std": _STD}
        values |= {"box_margin": self.recipe.margin, "recipe": recipe}  # type: ignore[dict-item]
        metadata = {name: json.dumps(value) for name, value in values.items()} | {"colour_order": "rgb"}
        metadata |= self.supervision.metadata | (extra_metadata or {})
        example, outputs = torch.zeros(2, 3, *self.recipe.size[::-1]), list(self.supervision.outputs)
        self.stages.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        write_onnx(self, ("pictures", example), outputs, 1, path, {f"kinetrace.{k}": v for k, v in metadata.items()})


def normalise_images(images: torch.Tensor) -> torch.Tensor:
    """Converts (B, H, W, 3) uint8 RGB to standardised (B, 3, H, W), in the channels-last layout, which is fastest."""
    pixels = images.float()
    return ((pixels - pixels.new_tensor(_MEAN)) / pixels.new_tensor(_STD)).permute(0, 3, 1, 2)
