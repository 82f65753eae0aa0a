"""Trains a lifter from a recipe, and writes its ONNX file."""

import importlib
import json
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from kinetrace.core.errors import InputError
from kinetrace.core.options import Device, PathLike, Progress, no_progress
from kinetrace.core.skeleton import BODY, Skeleton
from kinetrace.evaluate import cmu
from kinetrace.evaluate.saved3d import SavedArrays
from kinetrace.evaluate.sets3d import cmu_room, protocol_of, read_set
from kinetrace.lift.card import Card
from kinetrace.lift.features import FEATURES, INPUTS, RATE
from kinetrace.lift.published import rises_of
from kinetrace.pipeline.receipts import digest
from kinetrace.train.fingerprint import Fingerprint, fingerprint
from kinetrace.train.history import History
from kinetrace.train.lifters import trajectory
from kinetrace.train.lifters.base import LifterNetwork, folded
from kinetrace.train.lifters.lessons import SemiSupervised, Supervised
from kinetrace.train.lifters.motions import MotionSampler
from kinetrace.train.lifters.observations import Observer
from kinetrace.train.lifters.own import Adopted
from kinetrace.train.lifters.recipe import Recipe, named
from kinetrace.train.lifters.simulated import Simulated
from kinetrace.train.lifters.temporal import TemporalLifter
from kinetrace.train.lifters.windows import Windows, labelled_part
from kinetrace.train.onnx_export import require_output, write_onnx
from kinetrace.train.trainer import Batch, Draw, Lesson, fit, require_device

_HELD_OUT_BATCHES, _SAMPLE = 4, 512
_Maker = Callable[[], torch.nn.Module]


class _Course(NamedTuple):
    lesson: Lesson
    network: LifterNetwork
    card: Card
    frames: int
    data: Fingerprint


def train_lifter(
    data: PathLike,
    output: PathLike,
    recipe: Recipe | None = None,
    *,
    detections: PathLike | None = None,
    network: _Maker | None = None,
    device: Device = "cpu",
    progress: Progress = no_progress,
) -> History:
    """Trains on a set's `train` split, and validates on its `val` split. Without a recipe, it is the shipped one's.

    A checkpoint lies beside the output until the end, and the same call resumes from it.
    `detections` is an .npz of a 2D model's keypoints for the set, to learn from in place of its true 2D.
    `network` makes a module of your own, for the recipe's window: see `kinetrace.OwnLifter` for its shapes.

    Raises:
        InputError: the set, the output, the device or a checkpoint cannot be used.
    """
    recipe, data, output = recipe or named(), Path(data), Path(output)
    if detections and (recipe.simulated or recipe.semi_supervised):
        raise InputError("--detections needs a paper's --arch, and does not go with --semi-supervised.")
    if network and (recipe.simulated or recipe.semi_supervised or recipe.family == "trajectory"):
        raise InputError('a `network` needs a supervised recipe with its window, such as lifter_recipe("temporal27").')
    recipe = replace(recipe, augment=recipe.augment and not detections, family="own" if network else recipe.family)
    require_output(output)
    require_device(device)
    progress("Reading", 0, None)
    torch.manual_seed(recipe.schedule.seed)
    course = _on_simulation(data, recipe) if recipe.simulated else _on_set(data, recipe, detections, network)
    schedule = recipe.schedule
    if schedule.steps is None and schedule.minutes is None and recipe.epochs:
        schedule = replace(schedule, steps=math.ceil(recipe.epochs * course.frames / (recipe.batch * recipe.targets)))
    settings = asdict(recipe) | {"schedule": None, "data": course.data, "network": digest(repr(course.network))[:12]}
    credit = {"credit": cmu.CREDIT} if (data / "cmu").is_dir() else {}

    def write(history: History) -> None:
        done = replace(recipe, schedule=replace(schedule, steps=history.steps))
        write_lifter(course.network, course.card, done, output, credit | {"validation": json.dumps(history.figures)})

    return fit(course.lesson, schedule, output, settings, write, device, progress)


def write_lifter(network: LifterNetwork, card: Card, recipe: Recipe, path: Path, metadata: dict[str, str]) -> None:
    """Input `features` and output `joints`, for any batch and length."""
    example = torch.rand(2, recipe.window + 2, FEATURES if card.encoding == "body" else 2 * len(card.inputs))
    metadata = card.as_metadata() | {"recipe": json.dumps(asdict(recipe))} | metadata
    write_onnx(folded(network), ("features", example), ["joints"], 2, path, metadata)


def network_for(skeleton: Skeleton, recipe: Recipe, sample: Batch) -> LifterNetwork:
    """A published network. `sample` is a batch, from which it takes the scale of its inputs."""
    return importlib.import_module(f"{__package__}.{recipe.family}").network_for(skeleton, recipe, sample)


def _on_simulation(data: Path, recipe: Recipe) -> _Course:
    if (protocol := protocol_of(data)) is not cmu_room.PROTOCOL:
        raise InputError(
            f"{data}: the shipped lifter learns from a set laid out as CMU's. For {protocol.title}, give an --arch."
        )
    observer = Observer()
    training, validation = (
        Simulated(MotionSampler(cmu.read_clips(data, split)), observer, recipe) for split in ("train", "val")
    )
    network = TemporalLifter(FEATURES, len(BODY), recipe)
    card = Card("body", INPUTS, BODY, RATE, recipe.behind, recipe.ahead)
    lesson = Supervised(network, training, _held_out(validation))
    return _Course(lesson, network, card, len(training.motions), fingerprint(training.motions.arrays))


def _on_set(data: Path, recipe: Recipe, detections: PathLike | None, own: _Maker | None) -> _Course:
    labelled, unlabelled = labelled_part(read_set(data, "train"), recipe.labels, recipe.schedule.seed)
    protocol = protocol_of(data)
    saved = SavedArrays(Path(detections), protocol, labelled) if detections else None
    windows = Windows(labelled, recipe, saved)
    if recipe.window == 1 and windows.inputs.joints != windows.skeleton.joints:
        raise InputError(f"{detections}: this --arch needs detections of the set's own joints, in its order.")
    sample = {name: torch.from_numpy(values) for name, values in windows(np.random.default_rng(0), _SAMPLE).items()}
    card = _card(windows, recipe, sample["features"])
    network = Adopted(own(), card, recipe.strides) if own else network_for(windows.skeleton, recipe, sample)
    # Most sets have no val split, and their test split is never looked at.
    validation = read_set(data, "val") if "val" in protocol.splits else []
    plain = replace(recipe, augment=False)
    supervised = Supervised(network, windows, _held_out(Windows(validation, plain, saved)) if validation else [])
    lesson: Lesson = supervised
    arrays = windows.arrays
    if recipe.semi_supervised:
        if not unlabelled:
            raise InputError(f"{data}: --labels {recipe.labels:g} leaves no sequence unlabelled. Give less.")
        rest, roots = Windows(unlabelled, plain), trajectory.network_for(windows.skeleton, recipe, sample)
        lesson, arrays = SemiSupervised(supervised, roots, rest, windows.skeleton), arrays + rest.arrays
    return _Course(lesson, network, card, len(windows), fingerprint(arrays))


def _held_out(draw: Draw) -> list[dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    return [draw(rng) for _ in range(_HELD_OUT_BATCHES)]


def _card(windows: Windows, recipe: Recipe, features: torch.Tensor) -> Card:
    skeleton, points = windows.skeleton, features[:, recipe.behind].contiguous().numpy().view(np.complex64)
    middle, size = complex(points.mean()), float(np.median(points.std(axis=1)))
    outputs = Skeleton(skeleton.joints[:1]) if recipe.family == "trajectory" else skeleton
    place = (middle.real, middle.imag), size, rises_of(windows.inputs, points)
    return Card("picture", windows.inputs, outputs, windows.rate, recipe.behind, recipe.ahead, *place)
