"""A torch module of the user's own, as a lifter's network. It takes and gives what an `OwnLifter`'s function does."""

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
    """Raises InputError unless the module's answer has the shape that the card promises."""

    def __init__(self, module: nn.Module, card: LifterSpec, strides: int = 0) -> None:
        super().__init__()
        self.module, self.behind, self.ahead, self.strides = module, card.behind, card.ahead, strides
        self.example = torch.zeros(2, card.behind + 3 + card.ahead, 2 * len(card.inputs))
        with torch.no_grad():
            answer, wanted = tuple(self.eval()(self.example).shape), (2, 3, len(card.outputs), 3)
        if answer != wanted:
            raise InputError(
                f"{type(module).__name__}: given {(*self.example.shape[:2], len(card.inputs), 2)}, it answered "
                f"{answer}. With a window of {card.behind + 1 + card.ahead} frames, it must give {wanted}."
            )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.module(features.unflatten(2, (-1, 2)))

    def predict(self, batch: Batch) -> torch.Tensor:
        return self(batch["features"])[:, :: 3**self.strides].float()


def export_lifter(module: nn.Module, output: PathLike, **layout: Any) -> None:
    """Writes a module that was trained elsewhere as a file for `--lifter`. `layout` is as for `OwnLifter`."""
    require_output(Path(output))
    card = PythonLifterBackend(OwnLifter(module, **layout)).spec
    network = CustomLifterModule(module.cpu(), card)
    write_onnx(network, ("features", network.example), ["joints"], 2, Path(output), card.as_metadata())
