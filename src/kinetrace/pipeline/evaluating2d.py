"""`kinetrace eval 2d`: a model, or saved results, against a set's 2D labels."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.core.boxes import corners_from, sized_from
from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.evaluate.poses2d import NOBODY, Poses
from kinetrace.evaluate.result import Evaluation
from kinetrace.evaluate.saved2d import poses_of, read_results, sources_of
from kinetrace.evaluate.scoring2d import scored
from kinetrace.evaluate.sets2d import LabelledSet, read_set
from kinetrace.evaluate.sets2d.labelled import Role
from kinetrace.media.frame import Frame
from kinetrace.media.photos import photos_in, read_photo
from kinetrace.pipeline.evaluating_options import UNKNOWN_HELP, Networks, described, named, refuse_with
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.reading import networks_for, read
from kinetrace.pose2d import boxes
from kinetrace.pose2d.brought import AnyNetworks
from kinetrace.pose2d.estimator import boxes_in, keypoints_in
from kinetrace.pose2d.families.whole import WholePicture

_TRUE_BOXES = "The model is given each person's labelled box, or where the set has none, one around their joints."


def evaluate_2d(
    dataset: PathLike,
    results: PathLike | None = None,
    *,
    name: str | None = None,
    split: str | None = None,
    images: PathLike | None = None,
    true_boxes: bool = False,
    progress: Progress = no_progress,
    **networks: Unpack[Networks],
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
    options = Options.of(**networks)
    if results is not None:
        refuse_with("saved results", {"images": images, "true-boxes": true_boxes, **named(options)})
    if true_boxes:
        refuse_with("--true-boxes", {"detector": options.detector})
    labelled, split = read_set(Path(dataset), split, name)
    if results is not None:
        found, notes = read_results(Path(results), labelled)
        evaluation = scored(labelled, found, None, split, str(results))
        return replace(evaluation, notes=(*evaluation.notes, *notes, UNKNOWN_HELP))

    labelled = labelled if images is None else replace(labelled, folder=Path(images))
    if true_boxes and not labelled.labels.joints:
        raise InputError(f"{labelled.title} has only boxes, so --true-boxes leaves nothing to measure. Leave it out.")
    _require_pictures(labelled)
    loaded = networks_for(options, progress)
    if true_boxes:
        evaluation = scored(labelled, _in_true_boxes(labelled, loaded, progress), None, split, described(options))
        return replace(evaluation, ground_truth=(_TRUE_BOXES,))
    detects = labelled.all_boxed and isinstance(loaded.finder, WholePicture)
    detected = _detected(labelled, loaded, progress) if detects else None
    return scored(labelled, _found(labelled, options, progress), detected, split, described(options))


def _require_pictures(labelled: LabelledSet) -> None:
    """Before the work, and all of them: a figure on some would pass for one on the set."""
    absent = [picture.file for picture in labelled.pictures if not (labelled.folder / picture.file).is_file()]
    if absent:
        example = f", such as {labelled.folder / absent[0]}" if absent[0] else ", as the labels do not name them"
        raise InputError(
            f"{len(absent)} of {labelled.title}'s {len(labelled.pictures)} pictures are not found{example}. "
            "Give their folder with --images, or measure saved results."
        )


def _found(labelled: LabelledSet, options: Options, progress: Progress) -> Poses:
    """Photos one by one, and clips through the tracker."""
    sources, parts = sources_of(labelled), []
    for done, places in enumerate(sources.values()):
        progress("Finding poses", done, len(sources))
        first = labelled.pictures[next(iter(places.values()))]
        path, fps = labelled.folder / first.file, None
        if first.clip and len(photos := photos_in(path.parent)) > 1:
            path, fps = path.parent, labelled.rate
            frames = {photo.name: frame for frame, photo in enumerate(photos)}
            places = {frames[Path(labelled.pictures[place].file).name]: place for place in places.values()}
        else:
            places = {0: next(iter(places.values()))}
        people = read(path, replace(options, fps=fps), no_progress).recording.keypoints
        parts.append(poses_of(list(people), places, labelled.shift))
    return Poses.join(parts)


def _detected(labelled: LabelledSet, networks: AnyNetworks, progress: Progress) -> Poses:
    """The detector's own boxes, down to scores at which no pose is read."""
    parts = []
    for place in range(len(labelled.pictures)):
        progress("Finding boxes", place, len(labelled.pictures))
        rows = boxes_in(_frame(labelled, place), networks)
        parts.append(Poses.of((), [place] * len(rows), boxes=sized_from(rows), scores=rows[:, 4]))
    return Poses.join(parts).shifted(labelled.shift)


def _in_true_boxes(labelled: LabelledSet, networks: AnyNetworks, progress: Progress) -> Poses:
    labels, parts = labelled.labels, []
    wanted = labelled.having(Role.PERSON) & labels.confidence.any(axis=1)
    corners = corners_from(labels.boxes)
    for row in np.flatnonzero(wanted & np.isnan(corners[:, 0])):
        corners[row] = boxes.around(labels.points[row])
    for place, rows in labels.by_picture().items():
        progress("Reading poses", place, len(labelled.pictures))
        rows = rows[wanted[rows]]
        people = keypoints_in(_frame(labelled, place), networks, corners[rows] - labelled.shift) if len(rows) else []
        for row, person in zip(rows, people, strict=True):
            if person is not None:
                pose = poses_of([person], {0: place}, labelled.shift)
                parts.append(replace(pose, answers=np.array([row]), tracks=np.array([NOBODY])))
    return Poses.join(parts)


def _frame(labelled: LabelledSet, place: int) -> Frame:
    return Frame.from_rgb(read_photo(labelled.folder / labelled.pictures[place].file), 0, 0.0)
