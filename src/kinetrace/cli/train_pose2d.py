"""`kinetrace train pose2d`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli import options as shared
from kinetrace.cli import training
from kinetrace.cli.progress import progress_bar
from kinetrace.core import extras
from kinetrace.core.errors import InputError
from kinetrace.train.pose2d.recipe import ARCHITECTURES, AUGMENTATIONS, DEFAULT_ARCH, Sources, Target, named

_AUGMENT = f"none, or with commas some of: {', '.join(AUGMENTATIONS)}. All by default."
_WEIGHTS = "The backbone's: a timm name on Hugging Face, a safetensors file, or none."
_SHEET = "Write a picture of augmented samples. Without -o, nothing is trained."


def pose2d(
    labels: Annotated[Path | None, typer.Argument(help="Labels in COCO's format, or a 2D set's folder.")] = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="The labels' pictures.")] = None,
    output: training.Output = None,
    arch: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(ARCHITECTURES)}.")] = DEFAULT_ARCH,
    supervision: Annotated[Target, typer.Option(case_sensitive=False, help="paf and tags are bottom-up.")] = "gaussian",
    published: Annotated[bool, typer.Option("--published", help="The paper's network, loss and epochs.")] = False,
    squared_error: Annotated[bool, typer.Option("--squared-error", help="The papers' loss for heatmaps.")] = False,
    steps: training.Steps = None,
    minutes: training.Minutes = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="The input's width and height.")] = None,
    weights: Annotated[str | None, typer.Option(metavar="NAME", help=_WEIGHTS)] = None,
    batch: training.Batch = None,
    learning_rate: training.LearningRate = None,
    augment: Annotated[str | None, typer.Option(metavar="LIST", help=_AUGMENT)] = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE", help=_SHEET)] = None,
    holdout: Annotated[float | None, typer.Option(metavar="SHARE", help="Of the labels, to validate on.")] = None,
    validation: Annotated[Path | None, typer.Option(metavar="FILE", help="Other labels to validate on.")] = None,
    validation_images: Annotated[Path | None, typer.Option(metavar="DIR", help="Their pictures.")] = None,
    distill: Annotated[list[Path] | None, typer.Option(metavar="VIDEO", help="Learn from a teacher here.")] = None,
    teacher: Annotated[str | None, typer.Option(metavar="NAME", help="Any --model of `run`; or BlazePose.")] = None,
    detector: Annotated[str | None, typer.Option(metavar="NAME", help="The teacher's detector.")] = None,
    seed: training.Seed = None,
    device: shared.Device = "cpu",
) -> None:
    """Train a 2D pose network for `run --model`. After an interruption, the same command goes on."""
    sources = Sources(labels, images, validation, validation_images, distill or (), teacher, detector)
    recipe = named(arch, supervision, published, device)
    schedule = training.scheduled(recipe.schedule, steps, minutes, learning_rate, seed)
    recipe = training.overridden(recipe, schedule=schedule, size=_sides(size), batch=batch, holdout=holdout)
    if squared_error:
        if supervision not in ("gaussian", "laplace", "paf", "tags"):
            raise InputError(
                f"--squared-error is for heatmaps, and --supervision {supervision} has none. Leave it out."
            )
        recipe = replace(recipe, squared_error=True)
    if weights is not None:
        recipe = replace(recipe, weights=None if weights.lower() == "none" else weights)
    if augment is not None:
        kept = set(re.findall(r"\w+", augment.lower().replace("-", "_"))) - {"none"}
        recipe = replace(recipe, augmentation=recipe.augmentation.only(kept))
    output = output or (None if sheet else training.unused(Path("pose2d.onnx")))
    extras.require("train", "Training")
    from kinetrace.train.pose2d.contact_sheet import write_contact_sheet
    from kinetrace.train.pose2d.dataset import load_dataset

    with progress_bar(output.name if output else "pose2d") as progress:
        material = load_dataset(sources, recipe, progress)
        if sheet:
            write_contact_sheet(material, recipe, sheet)
    print(material)
    if sheet:
        print(f"Wrote {sheet}.")
    if output:
        from kinetrace.train.pose2d.training import train_pose2d

        with progress_bar(output.name) as progress:
            history = train_pose2d(material, output, recipe, device, progress)
        training.report(output, history)


def _sides(size: str | None) -> tuple[int, int] | None:
    if size is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,9})x(\d{1,9})", size.lower())):
        raise InputError(f"--size is WIDTHxHEIGHT, such as 192x256; got {size!r}.")
    return int(match[1]), int(match[2])
