"""What the training commands share."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from kinetrace.core.errors import InputError
from kinetrace.train.schedule import Schedule

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from kinetrace.train.history import TrainingHistory


Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")]
Steps = Annotated[int | None, typer.Option(help="Train for this many steps.")]
Minutes = Annotated[float | None, typer.Option(help="Train for this long.")]
Batch = Annotated[int | None, typer.Option(help="Samples in a step.")]
LearningRate = Annotated[float | None, typer.Option(metavar="RATE")]
Seed = Annotated[int | None, typer.Option(help="On one CPU, the same seed and steps give the same network.")]
_Settings = TypeVar("_Settings", bound="DataclassInstance")


def unused(default: Path) -> Path:
    """Without -o, an earlier training's file is never written over."""
    if default.exists():
        raise InputError(f"{default} is there already. Name the new network with -o.")
    return default


def overridden(settings: _Settings, **given: object) -> _Settings:
    """With those of the options that were given."""
    return replace(settings, **{name: value for name, value in given.items() if value is not None})


def scheduled(
    schedule: Schedule, steps: int | None, minutes: float | None, learning_rate: float | None, seed: int | None
) -> Schedule:
    """Minutes alone replace the recipe's steps, so that the whole budget is used."""
    if minutes is not None:
        schedule = replace(schedule, steps=None)
    return overridden(schedule, steps=steps, minutes=minutes, learning_rate=learning_rate, seed=seed)


def report(output: Path, history: "TrainingHistory") -> None:
    print(f"Wrote {output} after {history.steps} steps in {history.seconds / 60:.1f} minutes.")
    for name, value in history.figures.items():
        print(f"Validation {name}: {value:.1f}")
    print(f"Loss curves: {output}.losses.png")
