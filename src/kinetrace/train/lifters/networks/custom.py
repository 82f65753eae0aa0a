"""Wraps a user's torch module as a lifter network. Its input and output are those of an `OwnLifter`'s function."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike
from kinetrace.lift.backends import PythonLifterBackend
from kinetrace.lift.spec import LifterSpec
from kinetrace.train.lifters.networks.base import LifterNetwork
from kinetrace.train.onnx_export import require_output, write_onnx
from kinetrace.train.trainer import Batch


class CustomLifterModule(LifterNetwork):
    """Raises InputError if the module's output does not have the shape that the spec describes."""

    def __init__(self, module: nn.Module, spec: LifterSpec, strides: int = 0) -> None:
        super().__init__()
        self.module, self.behind, self.ahead, self.strides = module, spec.behind, spec.ahead, strides
        self.example = torch.zeros(2, spec.behind + 3 + spec.ahead, 2 * len(spec.inputs))
        with torch.no_grad():
            shape, expected = tuple(self.eval()(self.example).shape), (2, 3, len(spec.outputs), 3)
        if shape != expected:
            raise InputError(
                f"{type(module).__name__}: given {(*self.example.shape[:2], len(spec.inputs), 2)}, it returned "
                f"{shape}. With a window of {spec.behind + 1 + spec.ahead} frames, it must return {expected}."
            )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.module(features.unflatten(2, (-1, 2)))

    def predict(self, batch: Batch) -> torch.Tensor:
        return self(batch["features"])[:, :: 3**self.strides].float()


def export_lifter(module: nn.Module, output: PathLike, **layout: Any) -> None:
    """Exports an already trained module as a lifter's ONNX file. `layout` is the keywords of `OwnLifter`."""
    require_output(Path(output))
    spec = PythonLifterBackend(OwnLifter(module, **layout)).spec
    network = CustomLifterModule(module.cpu(), spec)
    write_onnx(network, ("features", network.example), ["joints"], 2, Path(output), spec.as_metadata())
