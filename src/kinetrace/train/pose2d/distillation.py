"""Distillation: any supported 2D model acts as a teacher, and pseudo-labels the frames of unlabelled video."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from kinetrace.batch.discovery import find_inputs
from kinetrace.core.errors import InputError
from kinetrace.core.files import cached_sha256
from kinetrace.core.geometry import box_around_keypoints
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.evaluate.joints import select_joints
from kinetrace.formats import readers
from kinetrace.media.source import open_source, require_exists
from kinetrace.pipeline.networks import load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import read_view
from kinetrace.train.pose2d.recipe import Recipe, Sources
from kinetrace.train.pose2d.samples import AnnotatedImage, annotate_frame, connected_skeleton

_MAX_FRAMES = 4000  # over all videos; they are held in memory as JPEG
_MIN_CONFIDENT_FRACTION = 0.25  # of a person's joints, for the person to be used


def pseudo_label(
    sources: Sources, skeleton: Skeleton | None, recipe: Recipe, progress: Progress
) -> tuple[Skeleton, list[AnnotatedImage]]:
    """Runs the teacher on the videos. Joints are matched by name, and weighted by the teacher's confidence.

    If `skeleton` is None, the teacher's is used.
    """
    files, samples = _video_files(sources), list[AnnotatedImage]()
    options, name = _teacher_options(sources), sources.teacher or "BlazePose"
    for file in files:
        if not (people := read_view(file, options, progress).recording.keypoints):
            continue
        teacher_skeleton = people[0].skeleton
        skeleton = skeleton or connected_skeleton(teacher_skeleton.joints, teacher_skeleton.bones, people[0].points)
        missing = [joint for joint in skeleton.joints if joint not in teacher_skeleton.joints]
        # A bottom-up network would learn that the missing joints are absent.
        if missing and (len(missing) == len(skeleton) or recipe.bottom_up or not sources.labels):
            raise InputError(
                f"{name} has no {', '.join(missing)}, which the labels name. Use a `teacher` with those joints."
            )
        samples += _annotate_frames(file, people, skeleton, recipe, max(_MAX_FRAMES // len(files), 1))
    if skeleton is None or not samples:
        videos = ", ".join(map(str, sources.videos))
        raise InputError(f"{videos}: {name} finds nobody there to learn from. Give other video, or another `teacher`.")
    return skeleton, samples


def hash_teacher_inputs(sources: Sources) -> tuple[str, ...]:
    """Returns the hashes of the teacher's networks and of the videos."""
    backend = load_pose_backend(_teacher_options(sources), no_progress)
    return (*backend.hashes.values(), *map(cached_sha256, _video_files(sources)))


def _teacher_options(sources: Sources) -> CaptureOptions:
    return CaptureOptions.from_keywords(model=sources.teacher, detector=sources.detector)


def _video_files(sources: Sources) -> list[Path]:
    files = [job.source for job in find_inputs([Path(video) for video in sources.videos], Path())]
    for file in files:
        require_exists(file)
    return [file for file in files if not readers.is_recording(file)]


def _annotate_frames(
    file: Path, people: tuple[Keypoints, ...], skeleton: Skeleton, recipe: Recipe, max_frames: int
) -> Iterator[AnnotatedImage]:
    people_by_frame = defaultdict(list)
    for person in people:
        points, weights = (
            select_joints(values, person.skeleton.joints, skeleton.joints)
            for values in (person.points, person.confidence)
        )
        for row in np.flatnonzero(np.isfinite(points).any(axis=(1, 2))):
            confident = (person.confidence[row] >= CONFIDENCE_THRESHOLD).mean() >= _MIN_CONFIDENT_FRACTION
            box = box_around_keypoints(person.points[row])
            people_by_frame[int(person.frames[row])].append((confident, points[row], np.nan_to_num(weights[row]), box))
    usable = sorted(index for index, found in people_by_frame.items() if any(confident for confident, *_ in found))
    chosen = {usable[n] for n in np.linspace(0, len(usable) - 1, min(max_frames, len(usable))).astype(int)}
    with closing(open_source(file).frames()) as frames:
        for frame in frames:
            if frame.index in chosen:
                confident, points, weights, person_boxes = map(
                    np.array, zip(*people_by_frame[frame.index], strict=True)
                )
                yield annotate_frame(frame, points, weights, person_boxes, confident, recipe)
