"""Networks and training loops. Their modules import torch, so each is loaded when its name is first used."""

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

_HOMES = {
    "adapt_lifter": "lifters.adaptation",
    "train_lifter": "lifters.training",
    "train_pose2d": "pose2d.training",
    "export_lifter": "lifters.networks.custom",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kinetrace.train' has no attribute {name!r}")
    extras.require("train", "Training")
    return getattr(importlib.import_module(f"kinetrace.train.{_HOMES[name]}"), name)
