"""Everything that one run learns from."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.train.pose2d.crops import CropSampler
from kinetrace.train.pose2d.labels import read_labels
from kinetrace.train.pose2d.recipe import Recipe, Sources
from kinetrace.train.pose2d.samples import AnnotatedImage, has_left_right_pairs

_MAX_HOLDOUT_IMAGES = 500


@dataclass(frozen=True)
class PoseDataset:
    """The keypoints of `taught` are a teacher's, and `teaching` are the hashes of it and of its videos."""

    skeleton: Skeleton
    labelled: list[AnnotatedImage]
    pseudo_labelled: list[AnnotatedImage]
    validation: list[AnnotatedImage]
    teacher_hashes: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = {"labelled": self.labelled, "from the teacher": self.pseudo_labelled, "for validation": self.validation}
        people = (f"{sum(len(own.points) for own in scenes)} {name}" for name, scenes in parts.items() if scenes)
        unsided = (
            "" if has_left_right_pairs(self.skeleton) else " No joints are named left and right, so nothing is flipped."
        )
        return f"{len(self.skeleton)} joints. People: {', '.join(people)}.{unsided}"

    def sampler(self, recipe: Recipe) -> CropSampler:
        return CropSampler(self.skeleton, [self.labelled, self.pseudo_labelled], recipe)


def load_dataset(sources: Sources | PathLike, recipe: Recipe, progress: Progress = no_progress) -> PoseDataset:
    """Labels are checked before a teacher is run. Raises InputError."""
    sources = sources if isinstance(sources, Sources) else Sources(sources)
    skeleton, labelled, taught, held_out = None, list[AnnotatedImage](), list[AnnotatedImage](), list[AnnotatedImage]()
    if sources.labels:
        skeleton, labelled = read_labels(Path(sources.labels), _optional_path(sources.images), "train", progress)
    if sources.validation:
        images = _optional_path(sources.validation_images or sources.images)
        theirs, held_out = read_labels(Path(sources.validation), images, "val", progress)
        skeleton = skeleton or theirs
        if theirs.joints != skeleton.joints:
            raise InputError(f"{sources.validation}: its joints are not those of {sources.labels}. Give the same.")
    teaching: tuple[str, ...] = ()
    if sources.videos:
        from kinetrace.train.pose2d.distillation import (
            hash_teacher_inputs,
            pseudo_label,  # labels alone need no inference library
        )

        skeleton, taught = pseudo_label(sources, skeleton, recipe, progress)
        teaching = hash_teacher_inputs(sources)
    assert skeleton is not None
    material = PoseDataset(skeleton, labelled, taught, held_out, teaching)
    return material if held_out else _split_holdout(material, recipe.holdout)


def _split_holdout(material: PoseDataset, share: float) -> PoseDataset:
    """The same whatever the seed. A teacher's frames are too alike to pick at random, so the last are taken."""
    scenes = material.labelled or material.pseudo_labelled
    count = min(int(share * len(scenes)), _MAX_HOLDOUT_IMAGES)
    if not material.labelled:
        return replace(
            material, pseudo_labelled=scenes[: len(scenes) - count], validation=scenes[len(scenes) - count :]
        )
    places = np.split(np.random.default_rng(0).permutation(len(scenes)), [count])
    held_out, labelled = ([scenes[n] for n in sorted(part)] for part in places)
    return replace(material, labelled=labelled, validation=held_out)


def _optional_path(name: PathLike | None) -> Path | None:
    return None if name is None else Path(name)
