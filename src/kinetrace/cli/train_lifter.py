"""`kinetrace train lifter`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli import options as shared
from kinetrace.cli import training
from kinetrace.cli.progress import progress_bar
from kinetrace.core.errors import InputError
from kinetrace.train.lifters.recipe import ADAPTATION_SCHEDULE, LIFTER_NAMES, named


def lifter(
    data: Annotated[list[Path], typer.Argument(help="A 3D set: see docs/lifter.md. With --adapt, your own videos.")],
    output: training.Output = None,
    arch: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(LIFTER_NAMES)}.")] = "shipped",
    published: Annotated[bool, typer.Option("--published", help="The paper's size, optimiser and epochs.")] = False,
    steps: training.Steps = None,
    minutes: training.Minutes = None,
    channels: Annotated[int | None, typer.Option(help="The network's width.")] = None,
    batch: training.Batch = None,
    learning_rate: training.LearningRate = None,
    noise: Annotated[float | None, typer.Option(metavar="PX", help="Add noise to the set's 2D.")] = None,
    labels: Annotated[float | None, typer.Option(metavar="SHARE", help="Use only this share of the 3D.")] = None,
    semi_supervised: Annotated[bool, typer.Option("--semi-supervised", help="Use the rest by reprojection.")] = False,
    augment: Annotated[
        bool | None, typer.Option(help="Vary the set's bodies and headings. Off if --published.")
    ] = None,
    detections: Annotated[Path | None, typer.Option(metavar="FILE", help="Learn from these, not the true 2D.")] = None,
    adapt: Annotated[bool, typer.Option("--adapt", help="Tune a lifter to videos that have no labels.")] = False,
    start: Annotated[Path | None, typer.Option("--lifter", metavar="FILE", help="The lifter to adapt.")] = None,
    fps: shared.Fps = None,
    seed: training.Seed = None,
    device: shared.Device = "cpu",
) -> None:
    """Train a 2D-to-3D network for `run --lifter`. After an interruption, the same command goes on."""
    output, recipe = output or training.unused(Path("lifter.onnx")), named(arch, published)
    schedule = training.scheduled(
        ADAPTATION_SCHEDULE if adapt else recipe.schedule, steps, minutes, learning_rate, seed
    )
    changes = {"channels": channels, "batch": batch, "noise_px": noise, "labels": labels, "augment": augment}
    recipe = training.overridden(recipe, semi_supervised=semi_supervised, **changes)
    if adapt and (recipe != named() or detections):
        raise InputError("--adapt keeps the network as it is: give it only a time, a rate, a seed and --lifter.")
    if not adapt and (len(data) > 1 or start or fps):
        raise InputError("give one 3D set to train on. Videos, --lifter and --fps go with --adapt.")
    from kinetrace.evaluate.sets3d.cmu import recognises
    from kinetrace.train import adapt_lifter, train_lifter

    with progress_bar(output.name) as progress:
        if adapt:
            motion = next(filter(recognises, data), None)
            videos = [path for path in data if path != motion]
            history = adapt_lifter(
                videos, output, motion, schedule, lifter=start, fps=fps, device=device, progress=progress
            )
        else:
            recipe = replace(recipe, schedule=schedule)
            history = train_lifter(data[0], output, recipe, detections=detections, device=device, progress=progress)
    training.report(output, history)
