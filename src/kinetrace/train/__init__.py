"""Trains lifters and 2D pose networks.

The entry points are `train_lifter`, `adapt_lifter`, `export_lifter` and `train_pose2d`, which all use the loop in
`trainer`. They need torch, so each is imported on first use.

Checkpoints and ONNX files store the field names of recipes, the attribute names of torch modules and the names of
losses. Renaming any of those breaks users' files.
"""

import importlib
from typing import TYPE_CHECKING

from kinetrace.core import extras
from kinetrace.train.lifters.recipe import named as lifter_recipe
from kinetrace.train.schedule import Schedule

if TYPE_CHECKING:
    from kinetrace.train.lifters.adaptation import adapt_lifter
    from kinetrace.train.lifters.networks.custom import export_lifter
    from kinetrace.train.lifters.training import train_lifter
    from kinetrace.train.pose2d.training import train_pose2d


__all__ = ["Schedule", "adapt_lifter", "export_lifter", "lifter_recipe", "train_lifter", "train_pose2d"]

_LAZY_MODULES = {
    "adapt_lifter": "lifters.adaptation",
    "train_lifter": "lifters.training",
    "train_pose2d": "pose2d.training",
    "export_lifter": "lifters.networks.custom",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'kinetrace.train' has no attribute {name!r}")
    extras.require("train", "Training")
    return getattr(importlib.import_module(f"kinetrace.train.{_LAZY_MODULES[name]}"), name)
