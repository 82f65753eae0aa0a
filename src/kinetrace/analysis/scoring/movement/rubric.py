"""Aligns and grades an attempt under the movement rubric.

An exercise, a routine and a copy are each aligned best in another way. All are tried, on both sides, and the
performer gets the benefit of the best, so that a poor alignment is never taken for a poor performance.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.aggregation import repetition_spans, total_marks
from kinetrace.analysis.scoring.alignment import TimeWarp, find_warps, linear_warp, mean_similarity, refine_warp
from kinetrace.analysis.scoring.bones import BONE_PARTS, BoneDirections, is_seen
from kinetrace.analysis.scoring.coverage import performed_fraction
from kinetrace.analysis.scoring.matching import match_routine
from kinetrace.analysis.scoring.movement.grading import grade_frames, split_into_sections
from kinetrace.analysis.scoring.movement.measurement import BoneMeasurement, BoneSamples, match_legs
from kinetrace.analysis.scoring.movement.repetition_alignment import align_repetitions
from kinetrace.analysis.scoring.pairing import PairedFrames
from kinetrace.analysis.scoring.results import FrameMarks
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.similarity import MIN_MATCH_SIMILARITY

FULL_COVERAGE = 0.9  # The ends of a routine are not exact, so this much of it counts as all.
_ROW_PERIOD_S = 0.1
_MIN_GAIN = 0.005  # Of full marks: what another alignment must add.
# The fraction of the lost marks that the mirror image must win back, and another alignment of an exercise.
_MIN_MIRROR_GAIN, _MIN_EXERCISE_GAIN = 0.2, 0.4
_MIN_MATCH_MARKS = 0.6  # Two performances with these marks match, even if they move too little to correlate.
# Limbs are out of view if the attempt shows them for less than this of the reference's time.
_MIN_SHOWN_FRACTION = 0.25


@dataclass(frozen=True, eq=False)
class Attempt:
    """An attempt that is ready for grading.

    Attributes:
        scored: (16,) whether each bone counts.
        level: whether the vertical is accurate in both performances.
        excerpt: whether it is only the latest seconds of a live session, which need not cover the reference.
    """

    bones: BoneDirections
    measurement: BoneMeasurement
    repetitions: tuple[Repetition, ...]
    scored: np.ndarray
    level: bool
    excerpt: bool


@dataclass(frozen=True, eq=False)
class Grade:
    """One alignment and its marks.

    Attributes:
        attempt, reference: all bones, in the attempt's heading.
        covered: the fraction of the reference's movement that the attempt performs.
        out_of_view: "arms" and "legs", if only the reference shows them.
        confused_legs: the fraction of the frames in which the legs were exchanged, as `match_legs` does.
        totals: (3,) fractions of full marks: the lower end of the interval, the score, and the upper end.
    """

    warps: list[TimeWarp]
    paired: PairedFrames
    attempt: BoneSamples
    reference: BoneSamples
    marks: FrameMarks
    mirrored: bool
    matches: bool
    covered: float
    out_of_view: tuple[str, ...]
    confused_legs: float
    totals: np.ndarray

    @property
    def fit(self) -> float:
        """How well this alignment explains the attempt, from 0 to 1.

        Coverage counts less than in the score: half a routine is better explained as that than as a poor whole one.
        """
        return float(self.totals[1] / np.sqrt(np.clip(self.covered / FULL_COVERAGE, 1e-9, 1)))

    @property
    def is_fragment(self) -> bool:
        """Whether it pairs the attempt with a small part of another movement, which says less than the whole does."""
        return not self.matches and self.covered < 0.5

    def plus_gain(self, fraction: float) -> float:
        """The fit after winning back this fraction of what it lacks, and always slightly more than now."""
        return self.fit + max(_MIN_GAIN, fraction * (1 - self.fit))


def grade_attempt(attempt: Attempt, routine: Routine, mirror: bool | None) -> Grade:
    """If `mirror` is None, the reference's sides are exchanged if that gives clearly more marks."""
    best = _grade_one_side(attempt, routine, bool(mirror))
    if mirror is None and (needed := best.plus_gain(_MIN_MIRROR_GAIN)) < 1:
        mirrored = _grade_one_side(attempt, routine, True)
        if mirrored.matches and mirrored.fit > needed:
            return mirrored
    return best


def _grade_one_side(attempt: Attempt, routine: Routine, mirrored: bool) -> Grade:
    oriented = routine.mirror() if mirrored else routine
    by_repetition = align_repetitions(attempt.bones, attempt.repetitions, oriented)
    grades = (_grade(attempt, oriented, mirrored, warps) for warps in _alignments(attempt, oriented, by_repetition))
    best = next(grades)
    # Time warping flatters a shallow repetition, by pairing its turning point with a shallow part of the reference's.
    is_exercise = len(by_repetition) > 1 or (by_repetition and routine.exercise)
    needed = best.plus_gain(_MIN_EXERCISE_GAIN if is_exercise else 0)
    # Whoever goes out and comes back has made a whole shallow repetition, and not the start of a perfect one.
    min_covered = FULL_COVERAGE * best.covered if by_repetition else 0
    while needed < 1 and (grade := next(grades, None)):
        if best.is_fragment or (grade.fit > needed and not grade.is_fragment and grade.covered >= min_covered):
            best, needed = grade, grade.plus_gain(0)
    return best


def _alignments(attempt: Attempt, routine: Routine, by_repetition: list[TimeWarp]) -> Iterator[list[TimeWarp]]:
    """Yields coarse alignments: by repetition, by time warping in each direction, and at a constant tempo.

    Each takes the best similarity so far, because whether the movements match does not depend on the alignment.
    """
    turns, similarity = np.array([np.median(warp.times) for warp in by_repetition]), -np.inf

    def candidates() -> Iterator[list[TimeWarp]]:
        yield by_repetition
        yield match_routine(attempt.bones, routine, False, attempt.repetitions).warps
        if not attempt.excerpt:
            yield _warp_in_reverse(attempt.bones, routine.bones)
            yield [_constant_tempo_warp(attempt.bones, routine)]

    for warps in filter(None, candidates()):
        similarity = max(similarity, mean_similarity(warps))
        # Leaving out a poor repetition, or merging it with the next, must not raise a score.
        starts, ends, _ = np.transpose(repetition_spans(warps, routine.repetitions))
        within = (starts[:, None] <= turns) & (turns <= ends[:, None])
        if warps is by_repetition or (within.any(axis=0).all() and (within.sum(axis=1) <= 1).all()):
            yield [replace(warp, similarity=similarity) for warp in warps]


def _constant_tempo_warp(attempt: BoneDirections, routine: Routine) -> TimeWarp:
    """Maps the whole attempt to the whole reference, and keeps the part that is the routine."""
    whole = linear_warp(attempt, routine.untrimmed_bones, -1.0)
    start, end = routine.bones.times[[0, -1]]
    reference_times = np.linspace(start, end, 2 + round(routine.bones.duration / _ROW_PERIOD_S))
    if not routine.bones.duration:
        return whole
    return TimeWarp(np.interp(reference_times, whole.reference_times, whole.times), reference_times, whole.similarity)


def _warp_in_reverse(attempt: BoneDirections, reference: BoneDirections) -> list[TimeWarp]:
    """The alignment that would be found if the two were exchanged, unless the attempt occurs several times."""
    warp, *others = find_warps(reference, attempt, (), ())
    times, rows = np.unique(warp.reference_times, return_index=True)
    return [] if others else [TimeWarp(times, warp.times[rows], warp.similarity)]


def _grade(attempt: Attempt, routine: Routine, mirrored: bool, coarse: list[TimeWarp]) -> Grade:
    warps = [refine_warp(warp, attempt.bones, routine.bones) for warp in coarse]
    paired = PairedFrames.from_warps(warps, attempt.bones, routine.bones, remove_tilt=not attempt.level)
    own, model = attempt.measurement.at(paired.times), routine.measurement.at(paired.reference_times, mirrored)
    model, confused = match_legs(own, replace(model, directions=paired.rotate(model.directions)))
    whole_bodies = own, model
    own, model = (replace(side, directions=side.directions * attempt.scored[:, None]) for side in whole_bodies)
    boundaries = [start for start, _, _ in repetition_spans(warps, routine.repetitions)]
    starts = split_into_sections(paired.times, paired.reference_times, boundaries)
    marks = grade_frames(own, model, paired.times, paired.weights, starts)

    covered = 1.0 if attempt.excerpt else performed_fraction([*coarse, *warps], routine)
    fraction = min(covered / FULL_COVERAGE, 1.0)
    if out_of_view := _find_out_of_view(own, model):
        weights = grade_frames(model, model, paired.times, paired.weights, starts).weights.sum(axis=0)
        fraction *= 1 - sum(weights[columns].sum() for columns in out_of_view.values()) / weights.sum()
    totals = fraction * total_marks(marks)
    # A few seconds of standing get full marks against any pause in the reference, which is no match.
    matches = mean_similarity(warps) >= MIN_MATCH_SIMILARITY or bool(
        totals[1] >= _MIN_MATCH_MARKS and not attempt.excerpt
    )
    return Grade(
        warps, paired, *whole_bodies, marks, mirrored, matches, covered, tuple(out_of_view), confused.mean(), totals
    )


def _find_out_of_view(attempt: BoneSamples, reference: BoneSamples) -> dict[str, np.ndarray]:
    """The (16,) columns of the arms and of the legs, if the reference shows them and the attempt shows neither.

    One limb alone is often behind the body, which is no fault of the performer.
    """
    found = {}
    for limb in ("arm", "leg"):
        columns = np.char.endswith(BONE_PARTS, limb)
        own, model = (is_seen(side.directions[:, columns]).any(axis=1).mean() for side in (attempt, reference))
        if model > 0.5 and own < _MIN_SHOWN_FRACTION * model:
            found[f"{limb}s"] = columns
    return found
