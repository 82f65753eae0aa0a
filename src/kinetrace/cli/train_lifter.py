"""`kinetrace train lifter`."""

from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli import options as shared
from kinetrace.cli import training
from kinetrace.cli.progress import progress_bar
from kinetrace.core.errors import InputError
from kinetrace.train.lifters.recipe import NAMES, named


def lifter(
    data: Annotated[Path | None, typer.Argument(help="A 3D set: see docs/lifter.md. Not needed with --adapt.")] = None,
    output: training.Output = Path("lifter.onnx"),
    arch: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(NAMES)}.")] = "shipped",
    published: Annotated[bool, typer.Option("--published", help="The paper's size, optimiser and epochs.")] = False,
    steps: training.Steps = None,
    minutes: training.Minutes = None,
    channels: Annotated[int | None, typer.Option(help="The network's width.")] = None,
    batch: training.Batch = None,
    learning_rate: training.LearningRate = None,
    noise: Annotated[float | None, typer.Option(metavar="PX", help="Add noise to the set's 2D.")] = None,
    labels: Annotated[float | None, typer.Option(metavar="SHARE", help="Use only this share of the 3D.")] = None,
    semi_supervised: Annotated[bool, typer.Option("--semi-supervised", help="Use the rest by reprojection.")] = False,
    seed: training.Seed = None,
    device: shared.Device = "cpu",
) -> None:
    """Train a 2D-to-3D network for `run --lifter`. After an interruption, the same command goes on."""
    recipe = named(arch, published)
    schedule = training.scheduled(recipe.schedule, steps, minutes, learning_rate, seed)
    changes = {"channels": channels, "batch": batch, "noise_px": noise, "labels": labels}
    recipe = training.overridden(recipe, schedule=schedule, semi_supervised=semi_supervised, **changes)
    if data is None:
        raise InputError("give a 3D set to train on, or --adapt and your own videos.")
    training.require_extra()
    from kinetrace.train.lifters.training import train_lifter

    with progress_bar(output.name) as progress:
        history = train_lifter(data, output, recipe, device, progress)
    training.report(output, history)
