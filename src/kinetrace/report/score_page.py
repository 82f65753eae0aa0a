"""Writes `score.html`, which shows an attempt beside its reference, and where the two differ."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from kinetrace.analysis.scoring.bones import BONE_JOINTS, BONE_NAMES, PART_NAMES
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.analysis.scoring.results import FrameDeviations, ScoreMetrics
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.report.footage import ViewFootage, prepare_footage
from kinetrace.report.formatting import format_label
from kinetrace.report.page_data import MICROSECOND, Json, lanes_data, motion_data, pack_array
from kinetrace.report.render import write_page

NAME = "score.html"
_DEVIATION_STEP_DEG, _HEADING_STEP_RAD = 1 / 5, 0.002
_MARKS_STEP = 0.01


def write(
    score: ScoreMetrics, attempt: Performer, reference: Performer | None, folder: Path, progress: Progress
) -> list[str]:
    """Writes the page and its videos into `folder`, and returns notes about them.

    `reference` is None for a score against target angles.
    """
    performers = {"attempt": attempt} | ({"reference": reference} if reference else {})
    captures = [performer.capture for performer in performers.values() if performer.capture]
    sources = [view.source for capture in captures for view in capture.views]
    footage = {
        role: view
        for role, performer in performers.items()
        if (view := _performer_footage(performer, folder / f"score-{role}", progress, sources))
    }
    notes = [note for view in footage.values() for note in view.notes]
    repetitions = (
        (repetition.start_s, repetition.end_s, str(repetition.number), "bad" if repetition.spoiled else "accent")
        for repetition in score.repetitions
    )
    # With a choice of body parts, the frames still have a column for every bone.
    labels = [
        format_label(name)
        for name in (BONE_NAMES if score.frames.joints == BONE_JOINTS else (bone.name for bone in score.bones))
    ]
    data: Json = {
        "times": pack_array(_timeline_times(score, attempt), MICROSECOND),
        "motions": {role: motion_data(performer.person.motion) for role, performer in performers.items()},
        "views": {role: view.data for role, view in footage.items()},
        "mirrored": score.mirrored,
        "compared": _comparison_data(score.frames, labels, attempt.person.motion.skeleton),
        "moments": [[moment.start_s, moment.end_s] for moment in score.moments],
        "lanes": lanes_data(repetitions=repetitions),
    }
    write_page(
        folder / NAME,
        data,
        title=attempt.name,
        score=score,
        performers=performers,
        footage=footage,
        notes=[*(note for note in score.notes if note not in score.advice), *notes],
        chosen_parts=[part.name for part in score.parts] if 0 < len(score.parts) < len(PART_NAMES) else [],
        frames=len(score.frames.times),
    )
    return notes


def _performer_footage(
    performer: Performer, video_stem: Path, progress: Progress, sources: list[str]
) -> ViewFootage | None:
    """Prepares the view in which the performer is most visible."""
    capture, person = performer.capture, performer.person
    if capture is None or not capture.views:
        return None
    best = max(range(len(capture.views)), key=lambda index: float(person.views[index].confidence.sum()))
    thumbnail_people = capture.people if performer.auto_selected else ()
    return prepare_footage(
        capture, best, [person], video_stem, progress, sources, thumbnail_people, performer.video_cache
    )


def _timeline_times(score: ScoreMetrics, attempt: Performer) -> np.ndarray:
    """The times of all frames from the first compared one to the last, including those without the performer."""
    compared = score.frames.times
    if attempt.capture is None or not attempt.capture.views:
        return compared
    times = attempt.capture.views[0].times + attempt.capture.views[0].clock_offset
    within = times[(times >= compared[0] - MICROSECOND) & (times <= compared[-1] + MICROSECOND)]
    return within if len(within) >= len(compared) else compared


def _comparison_data(frames: FrameDeviations, labels: list[str], skeleton: Skeleton) -> Json:
    """The fields of `Comparison` in `scripts/comparison.js`."""
    return {
        "times": pack_array(frames.times, MICROSECOND),
        "deviations": pack_array(frames.deviations, _DEVIATION_STEP_DEG),
        "marks": None if frames.graded is None else pack_array(frames.graded.marks[1], _MARKS_STEP),
        "referenceTimes": None if frames.reference_times is None else pack_array(frames.reference_times, MICROSECOND),
        "headings": None if frames.headings is None else pack_array(frames.headings, _HEADING_STEP_RAD),
        "labels": labels,
        "bones": [_bones_between(joints, skeleton) for joints in frames.joints],
    }


def _bones_between(joints: tuple[str, ...], skeleton: Skeleton) -> list[int]:
    """The bones on the path from each of these joints to the next. A bone is identified by its distal joint."""
    parents, indices = skeleton.parents, skeleton.indices(joints)
    if len(indices) == 1:
        return [joint for joint, parent in enumerate(parents) if indices[0] in (joint, parent)]

    def path_to_root(joint: int) -> set[int]:
        return set() if parents[joint] == joint else {joint} | path_to_root(parents[joint])

    return sorted({bone for start, end in pairwise(indices) for bone in path_to_root(start) ^ path_to_root(end)})
