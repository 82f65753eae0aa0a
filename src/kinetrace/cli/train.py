"""`kinetrace train lifter`, `kinetrace train dataset` and `kinetrace train pose2d`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from kinetrace.cli.options import output_folder_option, with_capture_options
from kinetrace.cli.progress import progress_bar
from kinetrace.core import extras
from kinetrace.core.errors import InputError
from kinetrace.core.text import plural
from kinetrace.train.lifters import recipe as lifter_recipes
from kinetrace.train.pose2d import recipe as pose2d_recipes
from kinetrace.train.schedule import Schedule

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from kinetrace.train.history import TrainingHistory


app = typer.Typer(help="Train a network.", no_args_is_help=True)

_OutputOption = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")]
_StepsOption = Annotated[int | None, typer.Option(help="Train for this many steps.")]
_MinutesOption = Annotated[float | None, typer.Option(help="Train for this many minutes.")]
_BatchOption = Annotated[int | None, typer.Option(help="The batch size.")]
_LearningRateOption = Annotated[float | None, typer.Option(metavar="RATE", help="The learning rate.")]
_SeedOption = Annotated[
    int | None, typer.Option(help="The random seed. On one CPU, the same seed and steps give the same network.")
]
_LIFTER_ARCH_HELP = f"The architecture: {', '.join(lifter_recipes.LIFTER_NAMES)}."
_POSE2D_ARCH_HELP = f"The architecture: {', '.join(pose2d_recipes.ARCHITECTURES)}."
_AUGMENT_HELP = (
    f"The augmentations, separated by commas: {', '.join(pose2d_recipes.AUGMENTATIONS)}; or none. All by default."
)
_WEIGHTS_HELP = "The backbone's initial weights: a timm name on Hugging Face, a safetensors file, or none."
_SHEET_HELP = "Write a contact sheet of augmented samples. Without -o, nothing is trained."
_Settings = TypeVar("_Settings", bound="DataclassInstance")


@app.command()
@with_capture_options(("fps", "device"))
def lifter(
    data: Annotated[list[Path], typer.Argument(help="A 3D dataset; or with --adapt, your own videos.")],
    output: _OutputOption = None,
    arch: Annotated[str, typer.Option(metavar="NAME", help=_LIFTER_ARCH_HELP)] = "shipped",
    published: Annotated[bool, typer.Option("--published", help="Use the paper's size, optimiser and epochs.")] = False,
    steps: _StepsOption = None,
    minutes: _MinutesOption = None,
    channels: Annotated[int | None, typer.Option(help="The network's width.")] = None,
    batch: _BatchOption = None,
    learning_rate: _LearningRateOption = None,
    noise: Annotated[float | None, typer.Option(metavar="PX", help="Noise to add to the 2D keypoints.")] = None,
    labels: Annotated[float | None, typer.Option(metavar="SHARE", help="Use only this share of the 3D labels.")] = None,
    semi_supervised: Annotated[
        bool, typer.Option("--semi-supervised", help="Train on the unlabelled rest with a reprojection loss.")
    ] = False,
    augment: Annotated[
        bool | None, typer.Option(help="Vary the body proportions and headings. Off with --published.")
    ] = None,
    detections: Annotated[
        Path | None, typer.Option(metavar="FILE", help="2D keypoints to train on, instead of the ground-truth ones.")
    ] = None,
    adapt: Annotated[bool, typer.Option("--adapt", help="Fine-tune a lifter on unlabelled videos.")] = False,
    base_lifter: Annotated[
        Path | None, typer.Option("--lifter", metavar="FILE", help="The lifter to start from, or to adapt.")
    ] = None,
    *,
    seed: _SeedOption = None,
    **options: Any,
) -> None:
    """Train a 2D-to-3D network for `run --lifter`. After an interruption, the same command resumes."""
    output, recipe = output or _require_new(Path("lifter.onnx")), lifter_recipes.named(arch, published)
    schedule = lifter_recipes.ADAPTATION_SCHEDULE if adapt else recipe.schedule
    schedule = _override_schedule(schedule, steps, minutes, learning_rate, seed)
    changes = {"channels": channels, "batch": batch, "noise_px": noise, "labels": labels, "augment": augment}
    recipe = _override(recipe, semi_supervised=semi_supervised, **changes)
    if adapt and (recipe != lifter_recipes.named() or detections):
        raise InputError(
            "--adapt keeps the network and its recipe as they are. Give it only --steps or --minutes, --learning-rate, "
            "--seed, --fps, --device and --lifter."
        )
    if not adapt and (len(data) > 1 or options["fps"]):
        raise InputError("Give one 3D dataset to train on. Videos and --fps go with --adapt.")
    from kinetrace.evaluate.sets3d.cmu_room import recognises
    from kinetrace.train import adapt_lifter, train_lifter

    with progress_bar(output.name) as progress:
        if adapt:
            motion = next(filter(recognises, data), None)
            videos = [path for path in data if path != motion]
            history = adapt_lifter(videos, output, motion, schedule, lifter=base_lifter, progress=progress, **options)
        else:
            recipe, device = replace(recipe, schedule=schedule), options["device"]
            history = train_lifter(
                data[0], output, recipe, detections=detections, lifter=base_lifter, device=device, progress=progress
            )
    _print_history(output, history)


@app.command()
def dataset(
    source: Annotated[Path, typer.Argument(help="A folder with the CMU database's ASF and AMC files.")],
    output: Annotated[Path, output_folder_option("The folder for the dataset.")] = Path("mocap"),
) -> None:
    """Build the motion dataset for `train lifter` from CMU's own files."""
    from kinetrace.train.lifters.cmu_dataset import build_cmu_dataset

    with progress_bar(source.name) as progress:
        notes = build_cmu_dataset(source, output, progress)
    print(*notes, sep="\n")


@app.command()
@with_capture_options(("device",))
def pose2d(
    labels: Annotated[Path | None, typer.Argument(help="Labels in COCO's format, or a dataset's folder.")] = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of the labelled images.")] = None,
    output: _OutputOption = None,
    arch: Annotated[str, typer.Option(metavar="NAME", help=_POSE2D_ARCH_HELP)] = pose2d_recipes.DEFAULT_ARCH,
    supervision: Annotated[
        pose2d_recipes.Target,
        typer.Option(case_sensitive=False, help="What the network learns to output. paf and tags are bottom-up."),
    ] = "gaussian",
    published: Annotated[bool, typer.Option("--published", help="Use the paper's network, loss and epochs.")] = False,
    squared_error: Annotated[
        bool, typer.Option("--squared-error", help="Use the papers' squared-error loss for heatmaps.")
    ] = False,
    steps: _StepsOption = None,
    minutes: _MinutesOption = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="The width and height of the input.")] = None,
    weights: Annotated[str | None, typer.Option(metavar="NAME", help=_WEIGHTS_HELP)] = None,
    batch: _BatchOption = None,
    learning_rate: _LearningRateOption = None,
    augment: Annotated[str | None, typer.Option(metavar="LIST", help=_AUGMENT_HELP)] = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE", help=_SHEET_HELP)] = None,
    holdout: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of the labels to hold out for validation.")
    ] = None,
    validation: Annotated[Path | None, typer.Option(metavar="FILE", help="Other labels to validate on.")] = None,
    validation_images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of the validation images.")
    ] = None,
    distill: Annotated[
        list[Path] | None, typer.Option(metavar="VIDEO", help="Train on a teacher model's keypoints in this video.")
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="NAME", help="The teacher: any --model of `run`. BlazePose by default.")
    ] = None,
    detector: Annotated[str | None, typer.Option(metavar="NAME", help="The teacher's detector.")] = None,
    frames: Annotated[
        int, typer.Option(metavar="N", help="The most frames to take from a 3D dataset's videos.")
    ] = pose2d_recipes.DEFAULT_MAX_FRAMES,
    seed: _SeedOption = None,
    **options: Any,
) -> None:
    """Train a 2D pose network for `run --model`. After an interruption, the same command resumes."""
    sources = pose2d_recipes.Sources(
        labels, images, validation, validation_images, distill or (), teacher, detector, frames
    )
    recipe = pose2d_recipes.named(arch, supervision, published, options["device"])
    schedule = _override_schedule(recipe.schedule, steps, minutes, learning_rate, seed)
    recipe = _override(recipe, schedule=schedule, size=_parse_size(size), batch=batch, holdout=holdout)
    if squared_error:
        if supervision not in ("gaussian", "laplace", "paf", "tags"):
            raise InputError(
                f"--squared-error is for heatmaps, and --supervision {supervision} has none. Leave it out."
            )
        recipe = replace(recipe, squared_error=True)
    if weights is not None:
        recipe = replace(recipe, weights=None if weights.lower() == "none" else weights)
    if augment is not None:
        names = set(re.findall(r"\w+", augment.lower().replace("-", "_"))) - {"none"}
        recipe = replace(recipe, augmentation=recipe.augmentation.only(names))
    output = output or (None if sheet else _require_new(Path("pose2d.onnx")))
    extras.require("train", "Training")
    from kinetrace.train.pose2d.contact_sheet import write_contact_sheet
    from kinetrace.train.pose2d.dataset import load_dataset

    with progress_bar(output.name if output else "pose2d") as progress:
        dataset = load_dataset(sources, recipe, progress)
        if sheet:
            write_contact_sheet(dataset, recipe, sheet)
    print(dataset)
    if sheet:
        print(f"Wrote {sheet}.")
    if output:
        from kinetrace.train.pose2d.training import train_pose2d

        with progress_bar(output.name) as progress:
            history = train_pose2d(dataset, output, recipe, options["device"], progress)
        _print_history(output, history)


def _require_new(default_output: Path) -> Path:
    """Without -o, the result of an earlier training is never overwritten."""
    if default_output.exists():
        raise InputError(f"{default_output} already exists. Name the new network with -o.")
    return default_output


def _override(settings: _Settings, **values: object) -> _Settings:
    """Replaces the fields for which a value other than None is given."""
    return replace(settings, **{name: value for name, value in values.items() if value is not None})


def _override_schedule(
    schedule: Schedule, steps: int | None, minutes: float | None, learning_rate: float | None, seed: int | None
) -> Schedule:
    """Minutes without steps remove the recipe's step limit, so that the whole time is used."""
    if minutes is not None:
        schedule = replace(schedule, steps=None)
    return _override(schedule, steps=steps, minutes=minutes, learning_rate=learning_rate, seed=seed)


def _parse_size(size: str | None) -> tuple[int, int] | None:
    if size is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,9})x(\d{1,9})", size.lower())):
        raise InputError(f"--size is WIDTHxHEIGHT, such as 192x256; got {size!r}.")
    return int(match[1]), int(match[2])


def _print_history(output: Path, history: "TrainingHistory") -> None:
    print(f"Wrote {output} after {plural(history.steps, 'step')} in {history.seconds / 60:.1f} minutes.")
    for name, value in history.figures.items():
        print(f"Validation {name}: {value:.1f}")
    print(f"Loss curves: {output}.losses.png")
