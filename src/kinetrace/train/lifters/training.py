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

from kinetrace.batch.manifests import hash_values
from kinetrace.core.errors import InputError
from kinetrace.core.options import Device, PathLike, Progress, no_progress
from kinetrace.core.skeleton import BODY, Skeleton
from kinetrace.evaluate.saved_results3d import SavedArrays
from kinetrace.evaluate.sets3d import cmu, find_protocol, read_set
from kinetrace.lift.features import FEATURE_COUNT, INPUT_SKELETON, LIFTER_FPS
from kinetrace.lift.h36m_adapter import midline_fractions
from kinetrace.lift.spec import LifterSpec
from kinetrace.train.checkpoint import DataFingerprint, fingerprint_arrays
from kinetrace.train.history import TrainingHistory
from kinetrace.train.lifters.keypoint_simulator import KeypointSimulator, SimulatedBatchSampler
from kinetrace.train.lifters.motion_sampler import MotionSampler
from kinetrace.train.lifters.networks import trajectory
from kinetrace.train.lifters.networks.base import LifterNetwork, fold_batch_norm
from kinetrace.train.lifters.networks.custom import CustomLifterModule
from kinetrace.train.lifters.networks.temporal import TemporalLifter
from kinetrace.train.lifters.recipe import LifterRecipe, named
from kinetrace.train.lifters.tasks import SemiSupervisedTask, SupervisedTask
from kinetrace.train.lifters.windows import WindowSampler, split_labelled
from kinetrace.train.onnx_export import require_output, write_onnx
from kinetrace.train.trainer import Batch, BatchSampler, TrainingTask, fit, require_device

_VALIDATION_BATCHES, _STATISTICS_BATCH_SIZE = 4, 512
_ModuleFactory = Callable[[], torch.nn.Module]


class _TrainingSetup(NamedTuple):
    task: TrainingTask
    network: LifterNetwork
    card: LifterSpec
    frames: int
    data: DataFingerprint


def train_lifter(
    data: PathLike,
    output: PathLike,
    recipe: LifterRecipe | None = None,
    *,
    detections: PathLike | None = None,
    network: _ModuleFactory | None = None,
    device: Device = "cpu",
    progress: Progress = no_progress,
) -> TrainingHistory:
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
    course = (
        _setup_simulated(data, recipe) if recipe.simulated else _setup_from_dataset(data, recipe, detections, network)
    )
    schedule = recipe.schedule
    if schedule.steps is None and schedule.minutes is None and recipe.epochs:
        schedule = replace(schedule, steps=math.ceil(recipe.epochs * course.frames / (recipe.batch * recipe.targets)))
    settings = asdict(recipe) | {
        "schedule": None,
        "data": course.data,
        "network": hash_values(repr(course.network))[:12],
    }
    credit = {"credit": cmu.CREDIT} if (data / "cmu").is_dir() else {}

    def write(history: TrainingHistory) -> None:
        done = replace(recipe, schedule=replace(schedule, steps=history.steps))
        write_lifter(course.network, course.card, done, output, credit | {"validation": json.dumps(history.figures)})

    return fit(course.task, schedule, output, settings, write, device, progress)


def write_lifter(
    network: LifterNetwork, card: LifterSpec, recipe: LifterRecipe, path: Path, metadata: dict[str, str]
) -> None:
    """Input `features` and output `joints`, for any batch and length."""
    example = torch.rand(2, recipe.window + 2, FEATURE_COUNT if card.encoding == "body" else 2 * len(card.inputs))
    metadata = card.as_metadata() | {"recipe": json.dumps(asdict(recipe))} | metadata
    write_onnx(fold_batch_norm(network), ("features", example), ["joints"], 2, path, metadata)


def network_for(skeleton: Skeleton, recipe: LifterRecipe, sample: Batch) -> LifterNetwork:
    """A published network. `sample` is a batch, from which it takes the scale of its inputs."""
    return importlib.import_module(f"{__package__}.networks.{recipe.family}").network_for(skeleton, recipe, sample)


def _setup_simulated(data: Path, recipe: LifterRecipe) -> _TrainingSetup:
    if (protocol := find_protocol(data)) is not cmu.PROTOCOL:
        raise InputError(
            f"{data}: the shipped lifter learns from a set laid out as CMU's. For {protocol.title}, give an --arch."
        )
    observer = KeypointSimulator()
    training, validation = (
        SimulatedBatchSampler(MotionSampler(cmu.read_clips(data, split)), observer, recipe)
        for split in ("train", "val")
    )
    network = TemporalLifter(FEATURE_COUNT, len(BODY), recipe)
    card = LifterSpec("body", INPUT_SKELETON, BODY, LIFTER_FPS, recipe.behind, recipe.ahead)
    lesson = SupervisedTask(network, training, _validation_batches(validation))
    return _TrainingSetup(lesson, network, card, len(training.motions), fingerprint_arrays(training.motions.arrays))


def _setup_from_dataset(
    data: Path, recipe: LifterRecipe, detections: PathLike | None, own: _ModuleFactory | None
) -> _TrainingSetup:
    labelled, unlabelled = split_labelled(read_set(data, "train"), recipe.labels, recipe.schedule.seed)
    protocol = find_protocol(data)
    saved = SavedArrays(Path(detections), protocol, labelled) if detections else None
    windows = WindowSampler(labelled, recipe, saved)
    if recipe.window == 1 and windows.inputs.joints != windows.skeleton.joints:
        raise InputError(f"{detections}: this --arch needs detections of the set's own joints, in its order.")
    sample = {
        name: torch.from_numpy(values)
        for name, values in windows(np.random.default_rng(0), _STATISTICS_BATCH_SIZE).items()
    }
    card = _build_card(windows, recipe, sample["features"])
    network = CustomLifterModule(own(), card, recipe.strides) if own else network_for(windows.skeleton, recipe, sample)
    # Most sets have no val split, and their test split is never looked at.
    validation = read_set(data, "val") if "val" in protocol.splits else []
    plain = replace(recipe, augment=False)
    supervised = SupervisedTask(
        network, windows, _validation_batches(WindowSampler(validation, plain, saved)) if validation else []
    )
    lesson: TrainingTask = supervised
    arrays = windows.arrays
    if recipe.semi_supervised:
        if not unlabelled:
            raise InputError(f"{data}: --labels {recipe.labels:g} leaves no sequence unlabelled. Give less.")
        rest, roots = WindowSampler(unlabelled, plain), trajectory.network_for(windows.skeleton, recipe, sample)
        lesson, arrays = SemiSupervisedTask(supervised, roots, rest, windows.skeleton), arrays + rest.arrays
    return _TrainingSetup(lesson, network, card, len(windows), fingerprint_arrays(arrays))


def _validation_batches(draw: BatchSampler) -> list[dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    return [draw(rng) for _ in range(_VALIDATION_BATCHES)]


def _build_card(windows: WindowSampler, recipe: LifterRecipe, features: torch.Tensor) -> LifterSpec:
    skeleton, points = windows.skeleton, features[:, recipe.behind].contiguous().numpy().view(np.complex64)
    middle, size = complex(points.mean()), float(np.median(points.std(axis=1)))
    outputs = Skeleton(skeleton.joints[:1]) if recipe.family == "trajectory" else skeleton
    place = (middle.real, middle.imag), size, midline_fractions(windows.inputs, points)
    return LifterSpec("picture", windows.inputs, outputs, windows.rate, recipe.behind, recipe.ahead, *place)
