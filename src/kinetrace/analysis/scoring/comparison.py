"""Scores an attempt against a reference performance."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.measures.repetitions import find_repetitions
from kinetrace.analysis.scoring.aggregation import (
    find_worst_moments,
    repetition_spans,
    score_frames,
    score_part,
    score_repetitions,
    score_timing,
)
from kinetrace.analysis.scoring.alignment import TimeWarp, linear_warp, mean_similarity, refine_warp
from kinetrace.analysis.scoring.bones import (
    BONE_JOINTS,
    BONE_NAMES,
    BONE_PARTS,
    MIN_BONES,
    MIRROR_ORDER,
    PART_NAMES,
    angular_deviation,
    hidden_bones,
    scorable_directions,
)
from kinetrace.analysis.scoring.coverage import covered_fraction
from kinetrace.analysis.scoring.feedback import describe_difference
from kinetrace.analysis.scoring.matching import match_routine
from kinetrace.analysis.scoring.movement.measurement import BoneMeasurement
from kinetrace.analysis.scoring.movement.rubric import FULL_COVERAGE, Attempt, Grade, grade_attempt
from kinetrace.analysis.scoring.notes import advice_notes, comparison_notes
from kinetrace.analysis.scoring.pairing import PairedFrames
from kinetrace.analysis.scoring.results import FULL_MARKS, FrameDeviations, ScoreMetrics, score_interval
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.similarity import MIN_MATCH_SIMILARITY
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.core.options import DEFAULT_RUBRIC, Rubric

_MIN_SEEN_FRACTION = 0.15


@dataclass(frozen=True)
class Criteria:
    """What a score asks of an attempt.

    Attributes:
        mirror: whether to swap the reference's left and right. If None, they are swapped if that clearly fits better.
        parts: the attempt's body parts that count. The whole body is aligned in any case.
    """

    rubric: Rubric = DEFAULT_RUBRIC
    mirror: bool | None = None
    parts: tuple[str, ...] = PART_NAMES


@dataclass(frozen=True, eq=False)
class _Alignment:
    """`grade` holds the marks under the movement rubric, which aligns and grades together."""

    warps: list[TimeWarp]
    paired: PairedFrames
    mirrored: bool
    matches: bool
    covered: float
    grade: Grade | None = None


def compare(
    measurement: BoneMeasurement, routine: Routine, criteria: Criteria, level: bool = True, excerpt: bool = False
) -> ScoreMetrics:
    """Aligns an attempt with a reference's routine, and scores the angles between their bones.

    Args:
        measurement: the attempt.
        level: whether the vertical is accurate in both motions. If not, as with a single camera, a small constant
            tilt between them is removed.
        excerpt: whether the attempt is only the latest seconds of a live session, and need not cover the reference.

    Raises:
        InputError: too little of the attempt, or of both performers at once, is visible.
    """
    attempt, rubric, scored = measurement.motion, criteria.rubric, np.isin(BONE_PARTS, criteria.parts)
    bones, repetitions = scorable_directions(attempt, "the attempt"), find_repetitions(attempt, ranges=False)
    prepared = Attempt(bones, measurement, repetitions, scored, level, excerpt)
    aligned = (_align_and_grade if rubric == "movement" else _align)(prepared, routine, criteria.mirror)
    warps, paired, grade, matches = aligned.warps, aligned.paired, aligned.grade, aligned.matches

    hidden = hidden_bones(routine.motion, paired.reference_times)[:, MIRROR_ORDER if aligned.mirrored else slice(None)]
    hidden |= hidden_bones(attempt, paired.times)
    deviations = np.where(scored, angular_deviation(paired.attempt, paired.reference), np.nan)
    if grade:
        deviations[~grade.marks.weights.any(axis=1)] = np.nan  # A performer whom the tracker has lost is unseen.
    seen = _require_enough_seen(deviations[:, scored], warps, attempt)
    frames = FrameDeviations(
        paired.times,
        deviations,
        paired.weights,
        BONE_JOINTS,
        paired.reference_times,
        paired.headings,
        hidden,
        grade.marks if grade else None,
    )
    poses = (grade.attempt.directions, grade.reference.directions) if grade else (paired.attempt, paired.reference)

    def explain(row: int, bone: int) -> tuple[str, tuple[str, ...]]:
        return describe_difference(poses[0][row], poses[1][row], bone, hidden[row] if grade else None)

    (points, deviation), similarity = score_frames(frames, rubric), mean_similarity(warps)
    if grade:
        points = FULL_MARKS[rubric] * float(grade.totals[1])
    elif not matches:
        points *= max(similarity, 0)
    spans = repetition_spans(warps, routine.repetitions)
    score = ScoreMetrics(
        rubric=rubric,
        score=points,
        deviation_deg=deviation,
        matches=matches,
        similarity=similarity,
        mirrored=aligned.mirrored,
        seen=seen,
        covered=aligned.covered,
        timing=score_timing(warps, routine.bones, rubric) if matches else None,
        parts=tuple(score_part(part, frames, np.equal(BONE_PARTS, part), rubric) for part in criteria.parts),
        bones=tuple(score_part(BONE_NAMES[bone], frames, [bone], rubric) for bone in np.flatnonzero(scored).tolist()),
        repetitions=score_repetitions(frames, spans, rubric, explain) if matches else (),
        moments=find_worst_moments(frames, explain, monocular=not level) if matches else (),
        notes=(),
        frames=frames,
        interval=score_interval(grade.totals) if grade else None,
    )
    score = replace(score, advice=tuple(advice_notes(score))) if matches else score
    return replace(score, notes=comparison_notes(score, warps, bones, routine, criteria.mirror is None, grade))


def _align(attempt: Attempt, routine: Routine, mirror: bool | None) -> _Alignment:
    """The alignment of the published rubrics. Two different movements are compared from start to end."""
    match = match_routine(attempt.bones, routine, mirror, attempt.repetitions)
    reference, matches = match.routine.bones, match.similarity >= MIN_MATCH_SIMILARITY
    if matches:
        warps = [refine_warp(warp, attempt.bones, reference) for warp in match.warps]
    else:
        warps = [linear_warp(attempt.bones, reference, match.similarity)]
    paired = PairedFrames.from_warps(warps, attempt.bones, reference, remove_tilt=matches and not attempt.level)
    return _Alignment(warps, paired, match.mirrored, matches, covered_fraction(warps, reference))


def _align_and_grade(attempt: Attempt, routine: Routine, mirror: bool | None) -> _Alignment:
    grade = grade_attempt(attempt, routine, mirror)
    covered = 1.0 if grade.covered >= FULL_COVERAGE else grade.covered
    return _Alignment(grade.warps, grade.paired, grade.mirrored, grade.matches, covered, grade)


def _require_enough_seen(deviations: np.ndarray, warps: list[TimeWarp], attempt: Motion) -> float:
    """Returns the fraction of bones and frames that have a deviation, or raises InputError if it is too small."""
    seen, bones = ~np.isnan(deviations), deviations.shape[1]
    total = sum(np.ptp(np.searchsorted(attempt.times, warp.times[[0, -1]])) + 1 for warp in warps) * bones
    if seen.any(axis=0).sum() < MIN_BONES * bones / len(BONE_NAMES) or seen.sum() < _MIN_SEEN_FRACTION * total:
        raise InputError(
            f"too little is visible in both performers at once to score: {seen.sum() / total:.0%} of bones and "
            "frames. Film them so that the same limbs are in view."
        )
    return min(float(seen.sum() / total), 1.0)
