"""Distillation: any model that we can run labels the frames of unlabelled video."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from kinetrace.batch.discovery import find_inputs
from kinetrace.core import geometry
from kinetrace.core.errors import InputError
from kinetrace.core.files import cached_sha256
from kinetrace.core.geometry import box_width_height
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.evaluate.joints import select_joints
from kinetrace.formats import readers
from kinetrace.media.frame import Frame
from kinetrace.media.source import open_source, require_exists
from kinetrace.pipeline.inputs import read_view
from kinetrace.pipeline.networks import load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.train.pose2d.recipe import Recipe, Sources
from kinetrace.train.pose2d.samples import OVERSAMPLING, AnnotatedImage, connected_skeleton

_MAX_FRAMES = 4000  # of all the videos; they are kept in memory, as JPEG
_MIN_CONFIDENT_FRACTION = 0.25  # share of a person's joints


def pseudo_label(
    sources: Sources, skeleton: Skeleton | None, recipe: Recipe, progress: Progress
) -> tuple[Skeleton, list[AnnotatedImage]]:
    """Joints are matched by name, and count as much as the teacher is sure. With no skeleton, it is the teacher's."""
    files, scenes = _video_files(sources), list[AnnotatedImage]()
    options, name = (
        CaptureOptions.from_keywords(model=sources.teacher, detector=sources.detector),
        sources.teacher or "BlazePose",
    )
    for file in files:
        if not (people := read_view(file, options, progress).recording.keypoints):
            continue
        theirs = people[0].skeleton
        skeleton = skeleton or connected_skeleton(theirs.joints, theirs.bones, people[0].points)
        lacking = [joint for joint in skeleton.joints if joint not in theirs.joints]
        # A bottom-up network would learn that those joints are not there.
        if lacking and (len(lacking) == len(skeleton) or recipe.bottom_up or not sources.labels):
            raise InputError(f"{name} has no {', '.join(lacking)}, which the labels name. Give a --teacher that has.")
        scenes += _annotate_frames(file, people, skeleton, recipe, max(_MAX_FRAMES // len(files), 1))
    if skeleton is None or not scenes:
        videos = ", ".join(map(str, sources.videos))
        raise InputError(f"{videos}: {name} finds nobody there to learn from. Give other video, or another --teacher.")
    return skeleton, scenes


def hash_teacher_inputs(sources: Sources) -> tuple[str, ...]:
    """The hashes of the teacher's networks and of its videos."""
    networks = load_pose_backend(
        CaptureOptions.from_keywords(model=sources.teacher, detector=sources.detector), no_progress
    )
    return (*networks.hashes.values(), *map(cached_sha256, _video_files(sources)))


def _video_files(sources: Sources) -> list[Path]:
    files = [job.source for job in find_inputs([Path(video) for video in sources.videos], Path())]
    for file in files:
        require_exists(file)
    return [file for file in files if not readers.is_recording(file)]


def _annotate_frames(
    file: Path, people: tuple[Keypoints, ...], skeleton: Skeleton, recipe: Recipe, most: int
) -> Iterator[AnnotatedImage]:
    seen = defaultdict(list)
    for person in people:
        points, weights = (
            select_joints(a, person.skeleton.joints, skeleton.joints) for a in (person.points, person.confidence)
        )
        for row in np.flatnonzero(np.isfinite(points).any(axis=(1, 2))):
            sure = (person.confidence[row] >= CONFIDENCE_THRESHOLD).mean() >= _MIN_CONFIDENT_FRACTION
            whole = geometry.box_around_keypoints(person.points[row])
            seen[int(person.frames[row])].append((sure, points[row], np.nan_to_num(weights[row]), whole))
    useful = sorted(index for index, found in seen.items() if any(sure for sure, *_ in found))
    chosen = {useful[n] for n in np.linspace(0, len(useful) - 1, min(most, len(useful))).astype(int)}
    with closing(open_source(file).frames()) as frames:
        for frame in frames:
            if frame.index in chosen:
                sure, points, weights, boxed = map(np.array, zip(*seen[frame.index], strict=True))
                whole = np.array([0.0, 0.0, *frame.size])
                framed = whole[None] if recipe.bottom_up else boxed[sure]
                shrink = min(OVERSAMPLING / (box_width_height(framed) / recipe.size).max(axis=1).min(), 1)
                jpeg, scale = _encode_jpeg(frame, shrink)
                boxed *= np.tile(scale, 2)
                whole *= np.tile(scale, 2)
                yield AnnotatedImage(jpeg, whole, points[sure] * scale - 0.5, weights[sure], boxed[sure], boxed[~sure])


def _encode_jpeg(frame: Frame, share: float) -> tuple[bytes, np.ndarray]:
    """As JPEG, and the (2,) scale that whole pixels allow."""
    size, file = (max(round(share * frame.size[0]), 1), max(round(share * frame.size[1]), 1)), io.BytesIO()
    Image.fromarray(frame.rgb(size)).save(file, "JPEG", quality=92)
    return file.getvalue(), np.divide(size, frame.size)
