"""Trains a 2D pose network from a recipe, and writes its ONNX file."""

import functools
import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from kinetrace.core.files import file_sha256
from kinetrace.core.options import Device, PathLike, Progress, no_progress
from kinetrace.core.skeleton import TORSO_JOINTS
from kinetrace.evaluate.metrics.errors2d import keypoint_distances, pck, torso_diameters
from kinetrace.media.frame import single_threaded_opencv
from kinetrace.train.history import TrainingHistory
from kinetrace.train.onnx_export import require_output
from kinetrace.train.pose2d.crops import Arrays, CropSampler
from kinetrace.train.pose2d.dataset import PoseDataset, load_dataset
from kinetrace.train.pose2d.model import PoseNetwork, normalise_images
from kinetrace.train.pose2d.recipe import Recipe, Sources, named
from kinetrace.train.trainer import Batch, fit, require_device, to_tensors

_MAX_VALIDATION_CROPS = 500
_PCK_THRESHOLD = 0.05  # fraction of the longer side of a person's bounding box


def train_pose2d(
    sources: Sources | PoseDataset | PathLike,
    output: PathLike,
    recipe: Recipe | None = None,
    device: Device = "cpu",
    progress: Progress = no_progress,
) -> TrainingHistory:
    """Trains on labels, a teacher's pseudo-labels or both. The default recipe is SimpleBaseline on ResNet-18.

    A checkpoint is kept next to the output until training ends, and the same call resumes from it.

    Raises:
        InputError: the labels, the device or a checkpoint cannot be used.
        ModelError: pretrained weights cannot be downloaded.
    """
    recipe, output = recipe or named(device=device), Path(output)
    require_output(output)
    require_device(device)
    dataset = sources if isinstance(sources, PoseDataset) else load_dataset(sources, recipe, progress)
    crops, schedule = dataset.sampler(recipe), recipe.schedule
    if schedule.steps is None and schedule.minutes is None:
        schedule = replace(schedule, steps=math.ceil((recipe.epochs or 1) * len(crops) / recipe.batch))
    torch.manual_seed(schedule.seed)
    model = PoseNetwork(dataset.skeleton, recipe)

    def write(history: TrainingHistory) -> None:
        model.recipe = replace(recipe, schedule=replace(schedule, steps=history.steps))
        model.write(output, {"validation": json.dumps(history.figures)})

    settings = asdict(recipe) | {"schedule": None, "labels": _dataset_digest(dataset)}
    if recipe.weights and (file := Path(recipe.weights).expanduser()).is_file():
        settings["weights"] = file_sha256(file)[:12]
    with single_threaded_opencv():  # with CUDA, a data loader process already runs on every core
        validation = CropSampler(dataset.skeleton, [dataset.validation], recipe)
        task = PoseTask(model, crops, validation.validation_batches(_MAX_VALIDATION_CROPS))
        return fit(task, schedule, output, settings, write, device, progress)


def _dataset_digest(dataset: PoseDataset) -> str:
    """Identifies the training data for a checkpoint.

    Pseudo-labels may differ slightly between machines, so the teacher and its videos are hashed instead.
    """
    digest = hashlib.sha256(repr((dataset.skeleton, dataset.teacher_hashes)).encode())
    hash_image = functools.cache(file_sha256)  # hashes each file once, however many images there are
    for sample in dataset.labelled:
        digest.update(hash_image(sample.image).encode() if isinstance(sample.image, Path) else sample.image)
        for array in (sample.points, sample.weights, sample.boxes, sample.ignored):
            digest.update(np.nan_to_num(array).tobytes())
    return digest.hexdigest()[:12]


@dataclass(frozen=True)
class PoseTask:
    """The losses and the validation of a 2D network."""

    network: PoseNetwork
    sampler: CropSampler
    validation_batches: list[Arrays]

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        """Averages the losses over all stages (intermediate supervision)."""
        stages = self.network.stages(normalise_images(batch["images"]))
        with torch.autocast(stages[0].device.type, enabled=False):  # half precision is too coarse for pixel coordinates
            stage_losses = [self.network.supervision.losses(maps.float(), batch) for maps in stages]
        return {name: torch.stack([losses[name] for losses in stage_losses]).mean() for name in stage_losses[0]}

    def validate(self) -> dict[str, float]:
        """Returns PCK in per cent. Each labelled person is matched to the prediction with the most correct joints."""
        pairs = [pair for batch in self.validation_batches for pair in self._match_predictions(batch)]
        if not pairs:
            return {}
        predictions, truth, sizes = map(np.array, zip(*pairs, strict=True))
        metrics = {f"pck_box@{_PCK_THRESHOLD}": 100 * pck(predictions, truth, sizes, _PCK_THRESHOLD)}
        skeleton = self.network.skeleton
        torsos = torso_diameters(truth, skeleton) if set(TORSO_JOINTS) <= set(skeleton.joints) else 0 * sizes
        if (has_torso := torsos > 0).any():
            metrics["pck_torso@0.2"] = 100 * pck(predictions[has_torso], truth[has_torso], torsos[has_torso])
        return metrics

    def _match_predictions(self, batch: Arrays) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Yields each labelled person's (J, 2) prediction and ground truth, and the size of their box."""
        outputs = self.network(normalise_images(to_tensors(batch, self.network)["images"]))
        decoded = self.network.supervision.decode(*(output.cpu().numpy() for output in outputs))
        for crop, person in np.argwhere(batch["weights"].any(axis=-1)):
            truth = np.where(batch["weights"][crop, person, :, None] > 0, batch["points"][crop, person], np.nan)
            size, people = batch["sizes"][crop, person], np.concatenate([decoded[crop], [truth * np.nan]])
            yield people[(keypoint_distances(people, truth) <= _PCK_THRESHOLD * size).sum(axis=1).argmax()], truth, size
