"""Scores an attempt against a reference performance."""

from dataclasses import replace

import numpy as np

from kinetrace.analysis.measures.repetitions import find_repetitions
from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring import aggregation, alignment, feedback
from kinetrace.analysis.scoring.aggregation import score_timing
from kinetrace.analysis.scoring.alignment import TimeWarp
from kinetrace.analysis.scoring.bones import (
    BONE_NAMES,
    BONES,
    MIN_BONES,
    MIRROR_ORDER,
    BoneDirections,
    angular_deviation,
    hidden_bones,
    rotate_about_vertical,
    scorable_directions,
)
from kinetrace.analysis.scoring.matching import match_routine
from kinetrace.analysis.scoring.results import FrameDeviations, ScoreMetrics
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.similarity import MIN_MATCH_SIMILARITY, motion_magnitude
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.core.options import Rubric
from kinetrace.core.time_series import frame_period

_MIN_SEEN_FRACTION = 0.15
_NOTE_THRESHOLD = 0.15  # of a take that is left out
_NO_MATCH_NOTE = "The two movements do not match. They are compared start to end with no warp, and the score is cut."
_MIRRORED_NOTE = (
    "The attempt is the reference's mirror image, and is scored as such; --no-mirror holds it to the same side."
)
_BONE_JOINTS = tuple(bone[:2] for bone in BONES.values())
_BONE_PARTS = np.array([part for _, _, part in BONES.values()])


def compare(
    attempt: Motion, reference: Motion, rubric: Rubric = "dance", mirror: bool | None = None, level: bool = True
) -> ScoreMetrics:
    """Unless both are `level`, a small constant tilt between them is put down to a camera and not to a performer.

    With `mirror` None, the reference's left and right are exchanged if that is clearly what the attempt does.
    Raises InputError if too little of the two is seen.
    """
    ours, routine = scorable_directions(attempt, "the attempt"), Routine.from_motion(reference)
    found = match_routine(ours, routine, mirror, find_repetitions(attempt, ranges=False))
    theirs, repetitions, passes, similarity = (
        found.routine.bones,
        routine.repetitions,
        found.warps,
        found.similarity,
    )
    matches = similarity >= MIN_MATCH_SIMILARITY
    if matches:
        passes = [alignment.refine_warp(one, ours, theirs) for one in passes]
    else:
        passes = [alignment.linear_warp(ours, theirs, similarity)]

    times, reference_times, weights, headings, own, other = map(
        np.concatenate, zip(*(_align_frames(one, ours, theirs) for one in passes), strict=True)
    )
    if matches and not level:
        other = other @ alignment.estimate_tilt(own, other).T
    hidden = hidden_bones(reference, reference_times)[:, MIRROR_ORDER if found.mirrored else slice(None)]
    hidden |= hidden_bones(attempt, times)
    frames = FrameDeviations(
        times, angular_deviation(own, other), weights, _BONE_JOINTS, reference_times, headings, hidden
    )
    expected = sum(np.ptp(np.searchsorted(attempt.times, one.times[[0, -1]])) + 1 for one in passes) * len(BONE_NAMES)
    known = ~np.isnan(frames.deviations)
    if known.any(axis=0).sum() < MIN_BONES or known.sum() < _MIN_SEEN_FRACTION * expected:
        raise InputError(
            f"too little is seen of both performers at once to score: {known.sum() / expected:.0%} of bones and "
            "frames. Film them so that the same limbs are in the picture."
        )

    def explain(row: int, bone: int) -> tuple[str, tuple[str, ...]]:
        return feedback.describe_difference(own[row], other[row], bone)

    points, deviation = aggregation.score_deviations(frames.deviations, weights, rubric)
    score = ScoreMetrics(
        rubric=rubric,
        score=points if matches else points * max(similarity, 0),
        deviation_deg=deviation,
        matches=matches,
        similarity=similarity,
        mirrored=found.mirrored,
        seen=min(float(known.sum() / expected), 1.0),
        covered=_covered_fraction(passes, theirs),
        timing=score_timing(passes, theirs, rubric) if matches else None,
        parts=tuple(
            aggregation.score_part(p, frames, p == _BONE_PARTS, rubric) for p in dict.fromkeys(_BONE_PARTS.tolist())
        ),
        bones=tuple(aggregation.score_part(name, frames, [n], rubric) for n, name in enumerate(BONE_NAMES)),
        repetitions=aggregation.score_repetitions(frames, _repetition_spans(passes, repetitions), rubric, explain)
        if matches
        else (),
        moments=aggregation.find_worst_moments(frames, explain, not level) if matches else (),
        notes=(),
        frames=frames,
    )
    notes = _deviation_notes(score) + _coverage_notes(passes, ours, score.covered) if matches else [_NO_MATCH_NOTE]
    if routine.trimmed:
        start, end = map(feedback.format_time, theirs.times[[0, -1]])
        notes.append(f"The reference counts from {start} to {end}; the rest of it is standing or walking.")
    return replace(score, notes=(*[_MIRRORED_NOTE] * (found.mirrored and mirror is None), *notes))


def _align_frames(one: TimeWarp, ours: BoneDirections, theirs: BoneDirections) -> tuple[np.ndarray, ...]:
    """Our times, theirs, weights, headings, our directions, and theirs turned by the headings."""
    rows = ours.between(one.times[0], one.times[-1])
    their_times = np.interp(rows.times, one.times, one.reference_times)
    other = theirs.at(their_times)
    headings = alignment.estimate_headings(
        rows.directions, other, rows.times, ours.fixed_heading and theirs.fixed_heading
    )
    # Both clocks count alike, or a warp could hurry past the part that was done worst.
    strides = np.gradient(their_times) if np.ptp(their_times) else np.ones(len(their_times))
    return (
        rows.times,
        their_times,
        (1 + strides / strides.mean()) / 2,
        headings,
        rows.directions,
        rotate_about_vertical(other, headings),
    )


def _repetition_spans(passes: list[TimeWarp], repetitions: tuple[Repetition, ...]) -> list[tuple[float, float, int]]:
    """The reference's repetitions on our clock; a pass with none of them in it is one itself."""
    spans: list[tuple[float, float, int]] = []
    for one in passes:
        inside = [
            (one.to_attempt_time(each.start_s), one.to_attempt_time(each.end_s), each.set)
            for each in repetitions
            if one.contains_repetition(each)
        ]
        spans += inside or [(float(one.times[0]), float(one.times[-1]), 0)]
    return spans


def _deviation_notes(score: ScoreMetrics) -> list[str]:
    notes = []
    shown = replace(score.frames, deviations=score.frames.visible_deviations)
    bones = sorted(
        (aggregation.score_part(name, shown, [n], score.rubric).deviation_deg or 0, name)
        for n, name in enumerate(BONE_NAMES)
    )
    if bones[-1][0] >= 3:
        notes.append(f"The {feedback.display_name(bones[-1][1])} differs most, by {bones[-1][0]:.0f}° on average.")
    notes += [f"Repetition {one.number} stands out: {one.note}." for one in score.repetitions if one.spoiled]
    if unseen := [feedback.display_name(bone.name) for bone in score.bones if bone.deviation_deg is None]:
        notes.append(f"Not seen, and so not scored: {', '.join(unseen)}.")
    elif score.seen < 1 - _NOTE_THRESHOLD:
        notes.append(f"{1 - score.seen:.0%} of bones and frames were not seen, and are not scored.")
    if score.inferred > _NOTE_THRESHOLD:
        notes.append(f"{score.inferred:.0%} of the score is of hidden limbs, whose pose is inferred.")
    return notes


def _covered_fraction(passes: list[TimeWarp], theirs: BoneDirections) -> float:
    movement = np.cumsum(motion_magnitude(theirs.directions)) + 1e-6 * np.arange(len(theirs.times))
    done = sum(np.ptp(np.interp(one.reference_times, theirs.times, movement)) for one in passes)
    return min(float(done / movement[-1]), 1.0) if movement[-1] else 1.0


def _coverage_notes(passes: list[TimeWarp], ours: BoneDirections, covered: float) -> list[str]:
    notes = []
    if sum(np.ptp(one.times) + frame_period(ours.times) for one in passes) < (1 - _NOTE_THRESHOLD) * ours.duration:
        start, end = (feedback.format_time(time) for time in (passes[0].times[0], passes[-1].times[-1]))
        often = f" {len(passes)} times" * (len(passes) > 1)
        notes.append(f"The routine is found{often} from {start} to {end}; the rest of the attempt is not scored.")
    if covered < 1 - _NOTE_THRESHOLD:
        notes.append(f"The attempt holds only {covered:.0%} of the reference; only that part is scored.")
    return notes
