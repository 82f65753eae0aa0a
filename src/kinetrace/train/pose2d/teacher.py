"""Distillation: any model that we can run labels the frames of unlabelled video."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from kinetrace.core.boxes import sides_of
from kinetrace.core.errors import InputError
from kinetrace.core.files import remembered_sha256
from kinetrace.core.keypoints import CONFIDENT, Keypoints
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.evaluate.joints import picked
from kinetrace.formats import imports
from kinetrace.media.frame import Frame
from kinetrace.media.source import open_source, require_present
from kinetrace.pipeline.batch import plan
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.reading import networks_for, read
from kinetrace.pose2d import boxes
from kinetrace.train.pose2d.pictures import DETAIL
from kinetrace.train.pose2d.recipe import Recipe, Sources
from kinetrace.train.pose2d.scenes import Scene
from kinetrace.train.pose2d.skeletons import connected

_MOST_FRAMES = 4000  # of all the videos; they are kept in memory, as JPEG
_LEAST_SURE = 0.25  # share of a person's joints


def taught_by(
    sources: Sources, skeleton: Skeleton | None, recipe: Recipe, progress: Progress
) -> tuple[Skeleton, list[Scene]]:
    """Joints are matched by name, and count as much as the teacher is sure. With no skeleton, it is the teacher's."""
    files, scenes = _files(sources), list[Scene]()
    options, name = Options.of(model=sources.teacher, detector=sources.detector), sources.teacher or "BlazePose"
    for file in files:
        if not (people := read(file, options, progress).recording.keypoints):
            continue
        theirs = people[0].skeleton
        skeleton = skeleton or connected(theirs.joints, theirs.bones, people[0].points)
        lacking = [joint for joint in skeleton.joints if joint not in theirs.joints]
        # A bottom-up network would learn that those joints are not there.
        if lacking and (len(lacking) == len(skeleton) or recipe.bottom_up or not sources.labels):
            raise InputError(f"{name} has no {', '.join(lacking)}, which the labels name. Give a --teacher that has.")
        scenes += _scenes(file, people, skeleton, recipe, max(_MOST_FRAMES // len(files), 1))
    if skeleton is None or not scenes:
        videos = ", ".join(map(str, sources.videos))
        raise InputError(f"{videos}: {name} finds nobody there to learn from. Give other video, or another --teacher.")
    return skeleton, scenes


def teaching_of(sources: Sources) -> tuple[str, ...]:
    """The hashes of the teacher's networks and of its videos."""
    networks = networks_for(Options.of(model=sources.teacher, detector=sources.detector), no_progress)
    return (*networks.hashes.values(), *map(remembered_sha256, _files(sources)))


def _files(sources: Sources) -> list[Path]:
    files = [job.source for job in plan([Path(video) for video in sources.videos], Path())]
    for file in files:
        require_present(file)
    return [file for file in files if not imports.is_recording(file)]


def _scenes(
    file: Path, people: tuple[Keypoints, ...], skeleton: Skeleton, recipe: Recipe, most: int
) -> Iterator[Scene]:
    seen = defaultdict(list)
    for person in people:
        points, weights = (
            picked(a, person.skeleton.joints, skeleton.joints) for a in (person.points, person.confidence)
        )
        for row in np.flatnonzero(np.isfinite(points).any(axis=(1, 2))):
            sure = (person.confidence[row] >= CONFIDENT).mean() >= _LEAST_SURE
            whole = boxes.around(person.points[row])
            seen[int(person.frames[row])].append((sure, points[row], np.nan_to_num(weights[row]), whole))
    useful = sorted(index for index, found in seen.items() if any(sure for sure, *_ in found))
    chosen = {useful[n] for n in np.linspace(0, len(useful) - 1, min(most, len(useful))).astype(int)}
    with closing(open_source(file).frames()) as frames:
        for frame in frames:
            if frame.index in chosen:
                sure, points, weights, boxed = map(np.array, zip(*seen[frame.index], strict=True))
                whole = np.array([0.0, 0.0, *frame.size])
                framed = whole[None] if recipe.bottom_up else boxed[sure]
                shrink = min(DETAIL / (sides_of(framed) / recipe.size).max(axis=1).min(), 1)
                jpeg, scale = _shrunk(frame, shrink)
                boxed *= np.tile(scale, 2)
                whole *= np.tile(scale, 2)
                yield Scene(jpeg, whole, points[sure] * scale - 0.5, weights[sure], boxed[sure], boxed[~sure])


def _shrunk(frame: Frame, share: float) -> tuple[bytes, np.ndarray]:
    """As JPEG, and the (2,) scale that whole pixels allow."""
    size, file = (max(round(share * frame.size[0]), 1), max(round(share * frame.size[1]), 1)), io.BytesIO()
    Image.fromarray(frame.rgb(size)).save(file, "JPEG", quality=92)
    return file.getvalue(), np.divide(size, frame.size)
