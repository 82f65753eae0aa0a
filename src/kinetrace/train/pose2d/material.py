"""Everything that one run learns from."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.train.pose2d.crops import Crops
from kinetrace.train.pose2d.labels import read_labels
from kinetrace.train.pose2d.recipe import Recipe, Sources
from kinetrace.train.pose2d.scenes import Scene
from kinetrace.train.pose2d.skeletons import is_sided

_MOST_HELD_OUT = 500


@dataclass(frozen=True)
class Material:
    """The keypoints of `taught` are a teacher's, and `teaching` are the hashes of it and of its videos."""

    skeleton: Skeleton
    labelled: list[Scene]
    taught: list[Scene]
    held_out: list[Scene]
    teaching: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = {"labelled": self.labelled, "from the teacher": self.taught, "for validation": self.held_out}
        people = (f"{sum(len(own.points) for own in scenes)} {name}" for name, scenes in parts.items() if scenes)
        unsided = "" if is_sided(self.skeleton) else " No joints are named left and right, so nothing is flipped."
        return f"{len(self.skeleton)} joints. People: {', '.join(people)}.{unsided}"

    def crops(self, recipe: Recipe) -> Crops:
        return Crops(self.skeleton, [self.labelled, self.taught], recipe)


def gathered(sources: Sources | PathLike, recipe: Recipe, progress: Progress = no_progress) -> Material:
    """Labels are checked before a teacher is run. Raises InputError."""
    sources = sources if isinstance(sources, Sources) else Sources(sources)
    skeleton, labelled, taught, held_out = None, list[Scene](), list[Scene](), list[Scene]()
    if sources.labels:
        skeleton, labelled = read_labels(Path(sources.labels), _path(sources.images), "train", progress)
    if sources.validation:
        images = _path(sources.validation_images or sources.images)
        theirs, held_out = read_labels(Path(sources.validation), images, "val", progress)
        skeleton = skeleton or theirs
        if theirs.joints != skeleton.joints:
            raise InputError(f"{sources.validation}: its joints are not those of {sources.labels}. Give the same.")
    teaching: tuple[str, ...] = ()
    if sources.videos:
        from kinetrace.train.pose2d.teacher import taught_by, teaching_of  # labels alone need no inference library

        skeleton, taught = taught_by(sources, skeleton, recipe, progress)
        teaching = teaching_of(sources)
    assert skeleton is not None
    material = Material(skeleton, labelled, taught, held_out, teaching)
    return material if held_out else _with_holdout(material, recipe.holdout)


def _with_holdout(material: Material, share: float) -> Material:
    """The same whatever the seed. A teacher's frames are too alike to pick at random, so the last are taken."""
    scenes = material.labelled or material.taught
    count = min(int(share * len(scenes)), _MOST_HELD_OUT)
    if not material.labelled:
        return replace(material, taught=scenes[: len(scenes) - count], held_out=scenes[len(scenes) - count :])
    places = np.split(np.random.default_rng(0).permutation(len(scenes)), [count])
    held_out, labelled = ([scenes[n] for n in sorted(part)] for part in places)
    return replace(material, labelled=labelled, held_out=held_out)


def _path(name: PathLike | None) -> Path | None:
    return None if name is None else Path(name)
