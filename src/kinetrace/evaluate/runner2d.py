"""`kinetrace eval 2d`: evaluates a model or saved results against a dataset's 2D labels."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.core import geometry
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import xywh_to_xyxy, xyxy_to_xywh
from kinetrace.core.options import Method, NetworkKeywords, PathLike, Progress, no_progress
from kinetrace.evaluate.costs import with_costs
from kinetrace.evaluate.metrics.scoring2d import score_2d
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.result import Evaluation
from kinetrace.evaluate.runner_options import (
    SAVED_RESULTS_NOTE,
    changed_network_options,
    describe_configuration,
    reject_options,
)
from kinetrace.evaluate.saved_results2d import group_by_source, read_results, to_pose_table
from kinetrace.evaluate.sets2d import Dataset2D, read_set
from kinetrace.evaluate.sets2d.dataset import LabelRole
from kinetrace.evaluate.sets2d.projected import read_video_frames, require_videos
from kinetrace.media.frame import Frame
from kinetrace.media.images import list_images, read_image
from kinetrace.pipeline.networks import describe_method, load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import read_view
from kinetrace.pose2d.backend import PoseBackend

_TRUE_BOXES_NOTE = "The model is given each person's labelled box or, if there is none, a box around their keypoints."


def evaluate_2d(
    dataset: PathLike,
    results: PathLike | None = None,
    *,
    name: str | None = None,
    split: str | None = None,
    images: PathLike | None = None,
    true_boxes: bool = False,
    method: Method | None = None,
    progress: Progress = no_progress,
    **networks: Unpack[NetworkKeywords],
) -> Evaluation:
    """Evaluates saved `results`, or else the networks that `quality`, `model` and similar options select.

    Args:
        dataset: the folder or annotation file of a dataset in `kinetrace.evaluate.sets2d.SETS`, or a 3D dataset,
            whose joints are projected into its videos.
        results: one result file for the whole dataset, or a folder with one for each photo or clip.
        name: the dataset's name, if it cannot be recognised from its files.
        split: the split to use. The default is the one on which results are usually published.
        images: the image folder, if it is not in the usual place.
        true_boxes: estimate a pose in each labelled bounding box, instead of detecting people.
        method: a published system, whose detector and pose model are evaluated.

    Raises:
        InputError: the dataset, the results or an option cannot be used.
    """
    options = replace(CaptureOptions.from_keywords(method=method, **networks), lifter=None)
    if results is not None:
        given = changed_network_options(CaptureOptions.from_keywords(**networks))
        reject_options("saved results", {"images": images, "true_boxes": true_boxes, "method": method, **given})
    if true_boxes:
        reject_options("`true_boxes`", {"detector": networks.get("detector")})
        options = replace(options, detector=None)
    data, split = read_set(Path(dataset), split, name)
    if results is not None:
        predictions, notes = read_results(Path(results), data)
        evaluation = score_2d(data, predictions, None, split, str(results))
        return replace(evaluation, notes=(*evaluation.notes, *notes, SAVED_RESULTS_NOTE))

    if data.videos:
        reject_options("a 3D dataset's videos", {"images": images})
    data = data if images is None else replace(data, folder=Path(images))
    if true_boxes and not data.labels.joints:
        raise InputError(f"{data.title} has only boxes, so there is nothing to score with `true_boxes`. Omit it.")
    _require_images(data)
    backend = load_pose_backend(options, progress)
    detects = data.boxes_complete and backend.box_detector is not None and not true_boxes
    detections = _detect_boxes(data, backend, progress) if detects else None
    started = time.perf_counter()
    if true_boxes:
        predictions, frames = _predict_in_true_boxes(data, backend, progress), len(data.images)
    else:
        predictions, frames = _predict_poses(data, options, progress)
    seconds = time.perf_counter() - started
    evaluation = score_2d(data, predictions, detections, split, describe_configuration(options))
    evaluation = replace(
        evaluation,
        ground_truth=(_TRUE_BOXES_NOTE,) if true_boxes else evaluation.ground_truth,
        notes=(*describe_method(options, tracks=True), *evaluation.notes),
    )
    return with_costs(evaluation, backend.networks, frames, seconds)


def _require_images(dataset: Dataset2D) -> None:
    """Checks for every image in advance, since a result on some could be mistaken for one on all."""
    if dataset.videos:
        require_videos(dataset)
        return
    missing = [image.file for image in dataset.images if not (dataset.folder / image.file).is_file()]
    if missing:
        example = f", such as {dataset.folder / missing[0]}" if missing[0] else ", as the labels do not name them"
        raise InputError(
            f"{len(missing)} of {dataset.title}'s {len(dataset.images)} images were not found{example}. "
            "Give their folder with `images`, or evaluate saved results."
        )


def _predict_poses(dataset: Dataset2D, options: CaptureOptions, progress: Progress) -> tuple[PoseTable, int]:
    """Runs the 2D stage on each photo separately, and on each clip with tracking. Also returns the number of frames."""
    sources, parts, frame_count = group_by_source(dataset), [], 0
    for done, image_indices in enumerate(sources.values()):
        progress("Estimating poses", done, len(sources))
        first = dataset.images[next(iter(image_indices.values()))]
        path, fps = dataset.folder / first.file, None
        if video := dataset.videos.get(first.clip):
            path, fps = video.path or path, video.rate
        elif first.clip and len(photos := list_images(path.parent)) > 1:
            path, fps = path.parent, dataset.rate
            frames = {photo.name: frame for frame, photo in enumerate(photos)}
            image_indices = {frames[Path(dataset.images[index].file).name]: index for index in image_indices.values()}
        else:
            image_indices = {0: next(iter(image_indices.values()))}
        recording = read_view(path, replace(options, fps=fps), no_progress).recording
        parts.append(to_pose_table(list(recording.keypoints), image_indices, dataset.pixel_offset))
        frame_count += len(recording.frames)
    return PoseTable.concatenate(parts), frame_count


def _detect_boxes(dataset: Dataset2D, backend: PoseBackend, progress: Progress) -> PoseTable:
    """Returns the detector's boxes, including those that score too low for pose estimation."""
    parts = []
    for index, frame in _read_frames(dataset, range(len(dataset.images))):
        progress("Detecting people", index, len(dataset.images))
        rows = backend.detect_boxes(frame)
        parts.append(PoseTable.create((), [index] * len(rows), boxes=xyxy_to_xywh(rows), scores=rows[:, 4]))
    return PoseTable.concatenate(parts).translate(dataset.pixel_offset)


def _predict_in_true_boxes(dataset: Dataset2D, backend: PoseBackend, progress: Progress) -> PoseTable:
    """Runs the pose model in each labelled person's bounding box."""
    labels, parts = dataset.labels, []
    wanted = dataset.has_role(LabelRole.PERSON) & labels.confidence.any(axis=1)
    corners = xywh_to_xyxy(labels.boxes)
    for row in np.flatnonzero(wanted & np.isnan(corners[:, 0])):
        corners[row] = geometry.box_around_keypoints(labels.points[row])
    by_image = {index: rows[wanted[rows]] for index, rows in labels.rows_by_image().items() if wanted[rows].any()}
    for index, frame in _read_frames(dataset, sorted(by_image)):
        progress("Estimating poses", index, len(dataset.images))
        rows = by_image[index]
        people = backend.estimate_keypoints(frame, corners[rows] - dataset.pixel_offset)
        for row, person in zip(rows, people, strict=True):
            if person is not None:
                pose = to_pose_table([person], {frame.index: index}, dataset.pixel_offset)
                parts.append(replace(pose, label_rows=np.array([row]), track_ids=np.array([NO_ID])))
    return PoseTable.concatenate(parts)


def _read_frames(dataset: Dataset2D, indices: Iterable[int]) -> Iterator[tuple[int, Frame]]:
    if dataset.videos:
        return read_video_frames(dataset, indices)
    return ((n, Frame.from_rgb(read_image(dataset.folder / dataset.images[n].file), 0, 0.0)) for n in indices)
