"""Trains a 2D pose network from a recipe, and writes its ONNX file."""

import hashlib
import json
import math
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from kinetrace.core.files import remembered_sha256, sha256_of
from kinetrace.core.options import Device, PathLike, Progress, no_progress
from kinetrace.media.threads import one_opencv_thread
from kinetrace.train.history import History
from kinetrace.train.onnx_export import require_output
from kinetrace.train.pose2d.crops import Crops
from kinetrace.train.pose2d.lesson import PoseLesson
from kinetrace.train.pose2d.material import Material, gathered
from kinetrace.train.pose2d.model import PoseModel
from kinetrace.train.pose2d.recipe import Recipe, Sources, named
from kinetrace.train.trainer import fit, require_device

_MOST_VALIDATED = 500


def train_pose2d(
    sources: Sources | Material | PathLike,
    output: PathLike,
    recipe: Recipe | None = None,
    device: Device = "cpu",
    progress: Progress = no_progress,
) -> History:
    """Trains on labels, a teacher's keypoints or both. Without a recipe, it is SimpleBaseline on ResNet-18.

    A checkpoint lies beside the output until the end, and the same call resumes from it.

    Raises:
        InputError: the labels, the device or a checkpoint cannot be used.
        ModelError: pretrained weights are out of reach.
    """
    recipe, output = recipe or named(device=device), Path(output)
    require_output(output)
    require_device(device)
    material = sources if isinstance(sources, Material) else gathered(sources, recipe, progress)
    crops, schedule = material.crops(recipe), recipe.schedule
    if schedule.steps is None and schedule.minutes is None:
        schedule = replace(schedule, steps=math.ceil((recipe.epochs or 1) * len(crops) / recipe.batch))
    torch.manual_seed(schedule.seed)
    model = PoseModel(material.skeleton, recipe)

    def write(history: History) -> None:
        model.recipe = replace(recipe, schedule=replace(schedule, steps=history.steps))
        model.write(output, {"validation": json.dumps(history.figures)})

    settings = asdict(recipe) | {"schedule": None, "labels": _digest(material)}
    if recipe.weights and (file := Path(recipe.weights).expanduser()).is_file():
        settings["weights"] = sha256_of(file)[:12]
    with one_opencv_thread():  # with CUDA, every core has a process that draws crops
        held_out = Crops(material.skeleton, [material.held_out], recipe).plain(_MOST_VALIDATED)
        return fit(PoseLesson(model, crops, held_out), schedule, output, settings, write, device, progress)


def _digest(material: Material) -> str:
    """A teacher's points may differ by a hair from one machine to the next, so what they were made from counts."""
    digest = hashlib.sha256(repr((material.skeleton, material.teaching)).encode())
    for scene in material.labelled:
        digest.update(remembered_sha256(scene.picture).encode() if isinstance(scene.picture, Path) else scene.picture)
        for array in (scene.points, scene.weights, scene.boxes, scene.ignored):
            digest.update(np.nan_to_num(array).tobytes())
    return digest.hexdigest()[:12]
