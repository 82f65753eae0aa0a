"""Assembles a run's training and validation data, from labels and from a teacher's pseudo-labels."""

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
    """The samples of one run. `teacher_hashes` identify the teacher's networks and the videos that it labelled."""

    skeleton: Skeleton
    labelled: list[AnnotatedImage]
    pseudo_labelled: list[AnnotatedImage]
    validation: list[AnnotatedImage]
    teacher_hashes: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = {"labelled": self.labelled, "from the teacher": self.pseudo_labelled, "for validation": self.validation}
        people = (
            f"{sum(len(sample.points) for sample in samples)} {name}" for name, samples in parts.items() if samples
        )
        flip_note = (
            "" if has_left_right_pairs(self.skeleton) else " No joints are named left and right, so nothing is flipped."
        )
        return f"{len(self.skeleton)} joints. People: {', '.join(people)}.{flip_note}"

    def sampler(self, recipe: Recipe) -> CropSampler:
        return CropSampler(self.skeleton, [self.labelled, self.pseudo_labelled], recipe)


def load_dataset(sources: Sources | PathLike, recipe: Recipe, progress: Progress = no_progress) -> PoseDataset:
    """Reads the labels before running a teacher, so that errors in them are found early. Raises InputError."""
    sources = sources if isinstance(sources, Sources) else Sources(sources)
    skeleton = None
    labelled: list[AnnotatedImage] = []
    pseudo_labelled: list[AnnotatedImage] = []
    validation: list[AnnotatedImage] = []
    if sources.labels:
        images = _optional_path(sources.images)
        skeleton, labelled = read_labels(Path(sources.labels), images, "train", progress, recipe, sources.frames)
    if sources.validation:
        images = _optional_path(sources.validation_images or sources.images)
        validation_skeleton, validation = read_labels(
            Path(sources.validation), images, "val", progress, recipe, _MAX_HOLDOUT_IMAGES
        )
        skeleton = skeleton or validation_skeleton
        if validation_skeleton.joints != skeleton.joints:
            raise InputError(
                f"{sources.validation}: its joints differ from those of {sources.labels}. Use the same joints."
            )
    teacher_hashes: tuple[str, ...] = ()
    if sources.videos:
        # This imports the inference stack, which training on labels alone does not need.
        from kinetrace.train.pose2d.distillation import hash_teacher_inputs, pseudo_label

        skeleton, pseudo_labelled = pseudo_label(sources, skeleton, recipe, progress)
        teacher_hashes = hash_teacher_inputs(sources)
    assert skeleton is not None
    dataset = PoseDataset(skeleton, labelled, pseudo_labelled, validation, teacher_hashes)
    return dataset if validation else _split_holdout(dataset, recipe.holdout)


def _split_holdout(dataset: PoseDataset, fraction: float) -> PoseDataset:
    """Holds out the same samples whatever the seed.

    Neighbouring video frames are too similar for a random split, so samples of video give up their last frames.
    """
    samples = dataset.labelled or dataset.pseudo_labelled
    count = min(int(fraction * len(samples)), _MAX_HOLDOUT_IMAGES)
    if not dataset.labelled:
        return replace(
            dataset, pseudo_labelled=samples[: len(samples) - count], validation=samples[len(samples) - count :]
        )
    if isinstance(samples[0].image, bytes):
        return replace(dataset, labelled=samples[: len(samples) - count], validation=samples[len(samples) - count :])
    indices = np.split(np.random.default_rng(0).permutation(len(samples)), [count])
    validation, labelled = ([samples[n] for n in sorted(part)] for part in indices)
    return replace(dataset, labelled=labelled, validation=validation)


def _optional_path(name: PathLike | None) -> Path | None:
    return None if name is None else Path(name)
