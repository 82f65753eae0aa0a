"""Trains a lifter from a recipe, and writes its ONNX file."""

import importlib
import json
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch

from kinetrace.batch.manifests import hash_values
from kinetrace.core.errors import InputError
from kinetrace.core.files import file_sha256
from kinetrace.core.options import Device, PathLike, Progress, no_progress
from kinetrace.core.skeleton import BODY, Skeleton
from kinetrace.evaluate import cmu
from kinetrace.evaluate.saved_results3d import SavedArrays
from kinetrace.evaluate.sets3d import cmu_room, find_protocol, read_set
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.features import CONTEXT_COUNT, FEATURE_COUNT, INPUT_SKELETON, LIFTER_FPS
from kinetrace.lift.h36m_adapter import midline_fractions
from kinetrace.lift.lifter import find_weights
from kinetrace.lift.spec import LifterSpec
from kinetrace.train.checkpoint import DataFingerprint, fingerprint_arrays, saved_settings
from kinetrace.train.history import TrainingHistory
from kinetrace.train.lifters.keypoint_simulator import KeypointSimulator, SimulatedBatchSampler
from kinetrace.train.lifters.motion_sampler import MotionSampler
from kinetrace.train.lifters.networks import trajectory
from kinetrace.train.lifters.networks.base import ConvBlock, LifterNetwork, fold_batch_norm
from kinetrace.train.lifters.networks.custom import CustomLifterModule
from kinetrace.train.lifters.networks.temporal import TemporalLifter
from kinetrace.train.lifters.recipe import LifterRecipe, named
from kinetrace.train.lifters.single_frames import SINGLE_FRAME_SPEC, SingleFrameSampler
from kinetrace.train.lifters.static_calibration import calibrate_subjects
from kinetrace.train.lifters.tasks import BodyTask, SemiSupervisedTask, SupervisedTask
from kinetrace.train.lifters.windows import WindowSampler, split_labelled
from kinetrace.train.onnx_export import require_output, write_onnx
from kinetrace.train.schedule import Schedule
from kinetrace.train.trainer import Batch, BatchSampler, TrainingTask, fit, require_device

_VALIDATION_BATCHES, _STATISTICS_BATCH_SIZE = 4, 512
_ModuleFactory = Callable[[], torch.nn.Module]


class _TrainingSetup(NamedTuple):
    task: TrainingTask
    network: LifterNetwork
    spec: LifterSpec
    frames: int
    data: DataFingerprint


def train_lifter(
    data: PathLike,
    output: PathLike,
    recipe: LifterRecipe | None = None,
    *,
    detections: PathLike | None = None,
    network: _ModuleFactory | None = None,
    lifter: PathLike | None = None,
    device: Device = "cpu",
    progress: Progress = no_progress,
) -> TrainingHistory:
    """Trains on a dataset's `train` split, and validates on its `val` split. The default recipe is the shipped one.

    A checkpoint is kept next to the output until training ends, and the same call resumes from it.

    Args:
        detections: an .npz file of a 2D model's keypoints for the dataset, to use instead of its ground-truth 2D.
        network: makes your own torch module, with the recipe's receptive field. See `kinetrace.OwnLifter` for its
            shapes.
        lifter: an ONNX file of the shipped architecture, whose weights the training starts from.

    Raises:
        InputError: the dataset, the output, the device or a checkpoint cannot be used.
    """
    recipe, data, output = recipe or named(), Path(data), Path(output)
    lifter = find_weights(Path(lifter)) if lifter else None
    if detections and (recipe.simulated or recipe.semi_supervised):
        raise InputError("`detections` needs an `arch` from a paper, and cannot be used with `semi_supervised`.")
    if network and (recipe.simulated or recipe.semi_supervised or recipe.family == "trajectory"):
        raise InputError('`network` needs a supervised recipe of the same window, such as lifter_recipe("temporal27").')
    if lifter and (not recipe.simulated or recipe.single_frame):
        raise InputError("`lifter` gives the starting weights of the shipped architecture. Leave out `arch`.")
    if lifter and Path(lifter).resolve() == output.resolve():
        raise InputError(f"{output}: this is the lifter to start from, which would be lost. Choose another `output`.")
    recipe = replace(recipe, augment=recipe.augment and not detections, family="own" if network else recipe.family)
    require_output(output)
    require_device(device)
    progress("Reading", 0, None)
    torch.manual_seed(recipe.schedule.seed)
    # A run that an earlier release started goes on with the inputs and the uncalibrated clips that it had.
    earlier_release = bool(saved := saved_settings(output)) and "context" not in saved
    if recipe.simulated:
        recipe = replace(recipe, context=recipe.context and not earlier_release)
        setup = _setup_simulated(data, recipe, lifter, calibrate=not earlier_release)
    else:
        setup = _setup_from_dataset(data, recipe, detections, network)
    schedule = recipe.schedule
    if schedule.steps is None and schedule.minutes is None and recipe.epochs:
        schedule = replace(schedule, steps=math.ceil(recipe.epochs * setup.frames / (recipe.batch * recipe.targets)))
    settings = asdict(recipe) | {"schedule": None, "data": setup.data}
    if earlier_release:
        del settings["context"]
    if isinstance(setup.network, CustomLifterModule):  # the recipe does not determine a user's architecture
        settings["module"] = hash_values(repr(setup.network.module))[:12]
    provenance = {"credit": cmu.CREDIT} if (data / "cmu").is_dir() else {}
    if lifter:
        settings["lifter"] = provenance["started_from"] = file_sha256(Path(lifter))

    def write(history: TrainingHistory) -> None:
        final_recipe = replace(recipe, schedule=replace(schedule, steps=history.steps))
        metadata = provenance | {"validation": json.dumps(history.figures)}
        write_lifter(setup.network, setup.spec, final_recipe, output, metadata)

    return fit(setup.task, schedule, output, settings, write, device, progress)


def write_lifter(
    network: LifterNetwork, spec: LifterSpec, recipe: LifterRecipe, path: Path, metadata: dict[str, str]
) -> None:
    """Exports a lifter with the input `features` and the output `joints`, for any batch size and length."""
    columns = FEATURE_COUNT + CONTEXT_COUNT * spec.context if spec.encoding == "body" else 2 * len(spec.inputs)
    example = torch.rand(2, recipe.window + 2, columns)
    metadata = spec.as_metadata() | {"recipe": json.dumps(asdict(recipe))} | metadata
    write_onnx(fold_batch_norm(network), ("features", example), ["joints"], 2, path, metadata)


def load_body_lifter(path: Path, pretrained: OnnxLifterBackend) -> tuple[LifterRecipe, TemporalLifter]:
    """Rebuilds the torch module of an ONNX file that has the shipped architecture."""
    if pretrained.spec.encoding != "body":
        raise InputError(
            f"{path}: only the shipped architecture can be fine-tuned, and this lifter has a published one."
        )
    try:
        recipe = LifterRecipe(**json.loads(pretrained.metadata["recipe"]) | {"schedule": Schedule()})
        network = TemporalLifter(FEATURE_COUNT + CONTEXT_COUNT * recipe.context, len(BODY), recipe)
        stored = {
            tensor.name.removesuffix(".half"): tensor
            for tensor in onnx.load(path, load_external_data=False).graph.initializer
        }
        names = fold_batch_norm(network).state_dict()
        network.load_state_dict({name: torch.tensor(onnx.numpy_helper.to_array(stored[name])) for name in names})
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: its weights are not in the form that kinetrace's trainer writes.") from error
    return recipe, network


def _start_from(network: TemporalLifter, path: Path) -> None:
    """Copies a file's weights into the network. An input that only the network has starts with no effect.

    A network with one more dilated block, and no blocks of kernel size 1, makes that block from the file's first such.
    """
    recipe, source = load_body_lifter(path, OnnxLifterBackend(path))
    if len(network.wide) == recipe.blocks + 1 and recipe.depth and not (network.deep or recipe.causal):
        first, second, *_ = source.deep
        assert isinstance(first, ConvBlock)
        first.linear.weight.data = torch.nn.functional.pad(first.linear.weight, (recipe.channels, recipe.channels))
        source.wide.append(first)
        source.narrow.append(second)
        del source.deep[:]
    weights = source.state_dict()
    stem, wanted = weights["stem.linear.weight"], network.stem.linear.in_features
    taps = stem.unflatten(1, (network.stem.width, -1))
    weights["stem.linear.weight"] = torch.nn.functional.pad(
        taps, (0, (wanted - stem.shape[1]) // taps.shape[1])
    ).flatten(1)
    try:
        fold_batch_norm(network).load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"{path}: its network has another size than the one to train.") from error


def network_for(skeleton: Skeleton, recipe: LifterRecipe, sample: Batch) -> LifterNetwork:
    """Builds a published architecture. `sample` is a batch, from which the network takes its input statistics."""
    return importlib.import_module(f"{__package__}.networks.{recipe.family}").network_for(skeleton, recipe, sample)


def _setup_simulated(data: Path, recipe: LifterRecipe, lifter: PathLike | None, calibrate: bool) -> _TrainingSetup:
    if (protocol := find_protocol(data)) is not cmu_room.PROTOCOL:
        raise InputError(
            f"{data}: the shipped lifter needs a dataset in CMU's layout. "
            f"For {protocol.title}, choose a published lifter with `arch`."
        )
    simulator = KeypointSimulator()
    training, validation = (
        MotionSampler(calibrate_subjects(clips) if calibrate else clips)
        for clips in (cmu.read_clips(data, split) for split in ("train", "val"))
    )
    if recipe.single_frame:
        frames, held_out = (SingleFrameSampler(motions, simulator, recipe.batch) for motions in (training, validation))
        sample = {name: torch.from_numpy(values) for name, values in frames(np.random.default_rng(0)).items()}
        spec, network = SINGLE_FRAME_SPEC, network_for(SINGLE_FRAME_SPEC.outputs, recipe, sample)
        task = SupervisedTask(network, frames, _validation_batches(held_out))
    else:
        windows, unseen = (SimulatedBatchSampler(motions, simulator, recipe) for motions in (training, validation))
        network = TemporalLifter(FEATURE_COUNT + CONTEXT_COUNT * recipe.context, len(BODY), recipe)
        if lifter:
            _start_from(network, Path(lifter))
        spec = LifterSpec("body", INPUT_SKELETON, BODY, LIFTER_FPS, recipe.behind, recipe.ahead, context=recipe.context)
        task = BodyTask(network, windows, _validation_batches(unseen))
    return _TrainingSetup(task, network, spec, len(training), fingerprint_arrays(training.arrays))


def _setup_from_dataset(
    data: Path, recipe: LifterRecipe, detections: PathLike | None, make_module: _ModuleFactory | None
) -> _TrainingSetup:
    labelled, unlabelled = split_labelled(read_set(data, "train"), recipe.labels, recipe.schedule.seed)
    protocol = find_protocol(data)
    detected = SavedArrays(Path(detections), protocol, labelled) if detections else None
    windows = WindowSampler(labelled, recipe, detected)
    if recipe.window == 1 and windows.inputs.joints != windows.skeleton.joints:
        raise InputError(f"{detections}: this `arch` needs detections of the dataset's own joints, in its order.")
    sample_arrays = windows(np.random.default_rng(0), _STATISTICS_BATCH_SIZE)
    sample = {name: torch.from_numpy(values) for name, values in sample_arrays.items()}
    spec = _build_spec(windows, recipe, sample["features"])
    network = (
        CustomLifterModule(make_module(), spec, recipe.strides)
        if make_module
        else network_for(windows.skeleton, recipe, sample)
    )
    # Most datasets have no validation split. The test split is never used here.
    validation = read_set(data, "val") if "val" in protocol.splits else []
    unaugmented = replace(recipe, augment=False)
    validation_batches = _validation_batches(WindowSampler(validation, unaugmented, detected)) if validation else []
    supervised = SupervisedTask(network, windows, validation_batches)
    task: TrainingTask = supervised
    arrays = windows.arrays
    if recipe.semi_supervised:
        if not unlabelled:
            raise InputError(
                f"{data}: `labels={recipe.labels:g}` leaves no sequence unlabelled. Use a smaller fraction."
            )
        unlabelled_windows = WindowSampler(unlabelled, unaugmented)
        trajectory_network = trajectory.network_for(windows.skeleton, recipe, sample)
        task = SemiSupervisedTask(supervised, trajectory_network, unlabelled_windows, windows.skeleton)
        arrays = arrays + unlabelled_windows.arrays
    return _TrainingSetup(task, network, spec, len(windows), fingerprint_arrays(arrays))


def _validation_batches(sampler: BatchSampler) -> list[dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    return [sampler(rng) for _ in range(_VALIDATION_BATCHES)]


def _build_spec(windows: WindowSampler, recipe: LifterRecipe, features: torch.Tensor) -> LifterSpec:
    skeleton, points = windows.skeleton, features[:, recipe.behind].contiguous().numpy().view(np.complex64)
    centre, size = complex(points.mean()), float(np.median(points.std(axis=1)))
    outputs = Skeleton(skeleton.joints[:1]) if recipe.family == "trajectory" else skeleton
    statistics = (centre.real, centre.imag), size, midline_fractions(windows.inputs, points)
    return LifterSpec("picture", windows.inputs, outputs, windows.rate, recipe.behind, recipe.ahead, *statistics)
