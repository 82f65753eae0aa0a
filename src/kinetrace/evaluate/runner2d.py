"""`kinetrace eval 2d`: a model, or saved results, against a set's 2D labels."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.core import geometry
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import xywh_to_xyxy, xyxy_to_xywh
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.evaluate.metrics.scoring2d import score_2d
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.result import Evaluation
from kinetrace.evaluate.runner_options import (
    SAVED_RESULTS_NOTE,
    EvaluatedNetworkOptions,
    changed_network_options,
    describe_configuration,
    reject_options,
)
from kinetrace.evaluate.saved_results2d import group_by_source, read_results, to_pose_table
from kinetrace.evaluate.sets2d import Dataset2D, read_set
from kinetrace.evaluate.sets2d.dataset import LabelRole
from kinetrace.media.frame import Frame
from kinetrace.media.images import list_images, read_image
from kinetrace.pipeline.inputs import read_view
from kinetrace.pipeline.networks import load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pose2d.estimation import boxes_in, keypoints_in
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.loader import PoseBackend

_TRUE_BOXES_NOTE = "The model is given each person's labelled box, or where the set has none, one around their joints."


def evaluate_2d(
    dataset: PathLike,
    results: PathLike | None = None,
    *,
    name: str | None = None,
    split: str | None = None,
    images: PathLike | None = None,
    true_boxes: bool = False,
    progress: Progress = no_progress,
    **networks: Unpack[EvaluatedNetworkOptions],
) -> Evaluation:
    """Measures saved `results`, or else the networks that `quality`, `model` and the like choose in a capture.

    Args:
        dataset: the folder, or the file of labels, of a set in `kinetrace.evaluate.sets2d.SETS`.
        results: a file of results for the whole set, or a folder with some for each photo or clip.
        name: which set it is, if its files do not tell.
        split: if not the one that figures are published on.
        images: the folder of pictures, if it is not where the set has it.
        true_boxes: read a pose in each labelled box, in place of finding people.

    Raises:
        InputError: the set, the results or an option cannot be used.
    """
    options = CaptureOptions.from_keywords(**networks)
    if results is not None:
        reject_options(
            "saved results", {"images": images, "true-boxes": true_boxes, **changed_network_options(options)}
        )
    if true_boxes:
        reject_options("--true-boxes", {"detector": options.detector})
    labelled, split = read_set(Path(dataset), split, name)
    if results is not None:
        found, notes = read_results(Path(results), labelled)
        evaluation = score_2d(labelled, found, None, split, str(results))
        return replace(evaluation, notes=(*evaluation.notes, *notes, SAVED_RESULTS_NOTE))

    labelled = labelled if images is None else replace(labelled, folder=Path(images))
    if true_boxes and not labelled.labels.joints:
        raise InputError(f"{labelled.title} has only boxes, so --true-boxes leaves nothing to measure. Leave it out.")
    _require_images(labelled)
    loaded = load_pose_backend(options, progress)
    if true_boxes:
        evaluation = score_2d(
            labelled, _predict_in_true_boxes(labelled, loaded, progress), None, split, describe_configuration(options)
        )
        return replace(evaluation, ground_truth=(_TRUE_BOXES_NOTE,))
    detects = labelled.boxes_complete and isinstance(loaded.finder, FullImageModel)
    detected = _detect_boxes(labelled, loaded, progress) if detects else None
    return score_2d(
        labelled, _predict_poses(labelled, options, progress), detected, split, describe_configuration(options)
    )


def _require_images(labelled: Dataset2D) -> None:
    """Before the work, and all of them: a figure on some would pass for one on the set."""
    absent = [picture.file for picture in labelled.images if not (labelled.folder / picture.file).is_file()]
    if absent:
        example = f", such as {labelled.folder / absent[0]}" if absent[0] else ", as the labels do not name them"
        raise InputError(
            f"{len(absent)} of {labelled.title}'s {len(labelled.images)} pictures are not found{example}. "
            "Give their folder with --images, or measure saved results."
        )


def _predict_poses(labelled: Dataset2D, options: CaptureOptions, progress: Progress) -> PoseTable:
    """Photos one by one, and clips through the tracker."""
    sources, parts = group_by_source(labelled), []
    for done, places in enumerate(sources.values()):
        progress("Finding poses", done, len(sources))
        first = labelled.images[next(iter(places.values()))]
        path, fps = labelled.folder / first.file, None
        if first.clip and len(photos := list_images(path.parent)) > 1:
            path, fps = path.parent, labelled.rate
            frames = {photo.name: frame for frame, photo in enumerate(photos)}
            places = {frames[Path(labelled.images[place].file).name]: place for place in places.values()}
        else:
            places = {0: next(iter(places.values()))}
        people = read_view(path, replace(options, fps=fps), no_progress).recording.keypoints
        parts.append(to_pose_table(list(people), places, labelled.pixel_offset))
    return PoseTable.concatenate(parts)


def _detect_boxes(labelled: Dataset2D, networks: PoseBackend, progress: Progress) -> PoseTable:
    """The detector's own boxes, down to scores at which no pose is read."""
    parts = []
    for place in range(len(labelled.images)):
        progress("Finding boxes", place, len(labelled.images))
        rows = boxes_in(_read_frame(labelled, place), networks)
        parts.append(PoseTable.create((), [place] * len(rows), boxes=xyxy_to_xywh(rows), scores=rows[:, 4]))
    return PoseTable.concatenate(parts).translate(labelled.pixel_offset)


def _predict_in_true_boxes(labelled: Dataset2D, networks: PoseBackend, progress: Progress) -> PoseTable:
    labels, parts = labelled.labels, []
    wanted = labelled.has_role(LabelRole.PERSON) & labels.confidence.any(axis=1)
    corners = xywh_to_xyxy(labels.boxes)
    for row in np.flatnonzero(wanted & np.isnan(corners[:, 0])):
        corners[row] = geometry.box_around_keypoints(labels.points[row])
    for place, rows in labels.rows_by_image().items():
        progress("Reading poses", place, len(labelled.images))
        rows = rows[wanted[rows]]
        people = (
            keypoints_in(_read_frame(labelled, place), networks, corners[rows] - labelled.pixel_offset)
            if len(rows)
            else []
        )
        for row, person in zip(rows, people, strict=True):
            if person is not None:
                pose = to_pose_table([person], {0: place}, labelled.pixel_offset)
                parts.append(replace(pose, label_rows=np.array([row]), track_ids=np.array([NO_ID])))
    return PoseTable.concatenate(parts)


def _read_frame(labelled: Dataset2D, place: int) -> Frame:
    return Frame.from_rgb(read_image(labelled.folder / labelled.images[place].file), 0, 0.0)
