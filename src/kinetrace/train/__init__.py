"""Networks and training loops. Their modules import torch, so each is loaded when its name is first used."""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from kinetrace.core.errors import KinetraceError
from kinetrace.train.lifters.recipe import named as lifter_recipe
from kinetrace.train.schedule import Schedule

if TYPE_CHECKING:
    from kinetrace.train.lifters.adapting import adapt_lifter
    from kinetrace.train.lifters.training import train_lifter
    from kinetrace.train.pose2d.training import train_pose2d

__all__ = ["Schedule", "adapt_lifter", "lifter_recipe", "require_extra", "train_lifter", "train_pose2d"]

_HOMES = {"adapt_lifter": "lifters.adapting", "train_lifter": "lifters.training", "train_pose2d": "pose2d.training"}


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "onnx", "onnxscript", "matplotlib"))):
        raise KinetraceError('training needs the `train` extra. In the checkout, run: pip install ".[train]"')


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kinetrace.train' has no attribute {name!r}")
    require_extra()
    return getattr(importlib.import_module(f"kinetrace.train.{_HOMES[name]}"), name)
