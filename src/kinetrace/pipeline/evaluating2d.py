"""`kinetrace eval 2d`: a model, or saved results, against a set's 2D labels."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.evaluate.poses2d import Poses
from kinetrace.evaluate.result import Evaluation
from kinetrace.evaluate.saved2d import poses_of, read_results, sources_of
from kinetrace.evaluate.scoring2d import scored
from kinetrace.evaluate.sets2d import LabelledSet, read_set
from kinetrace.media.photos import photos_in
from kinetrace.pipeline.evaluating_options import UNKNOWN_HELP, Networks, described, named, refuse_with
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.reading import read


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
    """Measures saved `results`, or else the `quality`, `model`, `detector` and `device` of `kinetrace.capture`.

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
    _require_pictures(labelled)
    found, detected = _found(labelled, options, progress), None
    return scored(labelled, found, detected, split, described(options))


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
        progress("measuring", done, len(sources))
        first = labelled.pictures[next(iter(places.values()))]
        path, fps = labelled.folder / first.file, None
        if first.clip:
            path, fps = path.parent, labelled.rate
            frames = {photo.name: frame for frame, photo in enumerate(photos_in(path))}
            places = {frames[Path(labelled.pictures[place].file).name]: place for place in places.values()}
        people = read(path, replace(options, fps=fps), no_progress).recording.keypoints
        parts.append(poses_of(list(people), places, labelled.shift))
    return Poses.join(parts)
