"""Trains a 2D pose network from a recipe, and writes its ONNX file.

What a 2D network learns from, and is validated on.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from kinetrace.core.files import cached_sha256, file_sha256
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


def train_pose2d(
    sources: Sources | PoseDataset | PathLike,
    output: PathLike,
    recipe: Recipe | None = None,
    device: Device = "cpu",
    progress: Progress = no_progress,
) -> TrainingHistory:
    """Trains on labels, a teacher's keypoints or both. Without a recipe, it is SimpleBaseline on ResNet-18.

    A checkpoint lies beside the output until the end, and the same call resumes from it.

    Raises:
        InputError: the labels, the device or a checkpoint cannot be used.
        ModelError: pretrained weights are out of reach.
    """
    recipe, output = recipe or named(device=device), Path(output)
    require_output(output)
    require_device(device)
    material = sources if isinstance(sources, PoseDataset) else load_dataset(sources, recipe, progress)
    crops, schedule = material.sampler(recipe), recipe.schedule
    if schedule.steps is None and schedule.minutes is None:
        schedule = replace(schedule, steps=math.ceil((recipe.epochs or 1) * len(crops) / recipe.batch))
    torch.manual_seed(schedule.seed)
    model = PoseNetwork(material.skeleton, recipe)

    def write(history: TrainingHistory) -> None:
        model.recipe = replace(recipe, schedule=replace(schedule, steps=history.steps))
        model.write(output, {"validation": json.dumps(history.figures)})

    settings = asdict(recipe) | {"schedule": None, "labels": _dataset_digest(material)}
    if recipe.weights and (file := Path(recipe.weights).expanduser()).is_file():
        settings["weights"] = file_sha256(file)[:12]
    with single_threaded_opencv():  # with CUDA, every core has a process that draws crops
        held_out = CropSampler(material.skeleton, [material.validation], recipe).validation_batches(
            _MAX_VALIDATION_CROPS
        )
        return fit(PoseTask(model, crops, held_out), schedule, output, settings, write, device, progress)


def _dataset_digest(material: PoseDataset) -> str:
    """A teacher's points may differ by a hair from one machine to the next, so what they were made from counts."""
    digest = hashlib.sha256(repr((material.skeleton, material.teacher_hashes)).encode())
    for scene in material.labelled:
        digest.update(cached_sha256(scene.image).encode() if isinstance(scene.image, Path) else scene.image)
        for array in (scene.points, scene.weights, scene.boxes, scene.ignored):
            digest.update(np.nan_to_num(array).tobytes())
    return digest.hexdigest()[:12]


_PCK_THRESHOLD = 0.05  # of the longer side of a person's box


@dataclass(frozen=True)
class PoseTask:
    network: PoseNetwork
    sampler: CropSampler
    validation_batches: list[Arrays]

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        """Every stage is supervised."""
        stages = self.network.stages(normalise_images(batch["pictures"]))
        with torch.autocast(stages[0].device.type, enabled=False):  # half precision cannot count pixels
            each = [self.network.supervision.losses(maps.float(), batch) for maps in stages]
        return {name: torch.stack([losses[name] for losses in each]).mean() for name in each[0]}

    def validate(self) -> dict[str, float]:
        """Percentages of joints that lie near. Each labelled person takes the one found who is most like them."""
        pairs = [pair for batch in self.validation_batches for pair in self._match_predictions(batch)]
        if not pairs:
            return {}
        answers, truth, sizes = map(np.array, zip(*pairs, strict=True))
        figures, skeleton = (
            {f"pck_box@{_PCK_THRESHOLD}": 100 * pck(answers, truth, sizes, _PCK_THRESHOLD)},
            self.network.skeleton,
        )
        torsos = torso_diameters(truth, skeleton) if set(TORSO_JOINTS) <= set(skeleton.joints) else 0 * sizes
        if (sized := torsos > 0).any():
            figures["pck_torso@0.2"] = 100 * pck(answers[sized], truth[sized], torsos[sized])
        return figures

    def _match_predictions(self, batch: Arrays) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Each labelled person's (J, 2) answer and truth, and their size."""
        outputs = self.network(normalise_images(to_tensors(batch, self.network)["pictures"]))
        found = self.network.supervision.decode(*(output.cpu().numpy() for output in outputs))
        for crop, person in np.argwhere(batch["weights"].any(axis=-1)):
            truth = np.where(batch["weights"][crop, person, :, None] > 0, batch["points"][crop, person], np.nan)
            size, people = batch["sizes"][crop, person], np.concatenate([found[crop], [truth * np.nan]])
            yield people[(keypoint_distances(people, truth) <= _PCK_THRESHOLD * size).sum(axis=1).argmax()], truth, size
