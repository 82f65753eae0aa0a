"""Scores an attempt against a reference performance."""

from dataclasses import replace

import numpy as np

from kinetrace.analysis import advice, alignment, summary
from kinetrace.analysis.alignment import Pass
from kinetrace.analysis.bones import (
    BONES,
    FEWEST_BONES,
    MIRROR,
    NAMES,
    Pointing,
    deviations,
    hidden_bones,
    pointing,
    turned,
)
from kinetrace.analysis.likeness import SAME_MOVEMENT, stirring
from kinetrace.analysis.matching import match
from kinetrace.analysis.measures import Repetition
from kinetrace.analysis.repetitions import find_repetitions
from kinetrace.analysis.routine import Routine
from kinetrace.analysis.score import Frames, Score
from kinetrace.analysis.timing import timing
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.core.options import Rubric
from kinetrace.core.timeline import frame_period

_LEAST_SEEN = 0.15
_WORTH_SAYING = 0.15  # of a take that is left out
_NO_MATCH = "The two movements do not match. They are compared start to end with no warp, and the score is cut."
_OTHER_SIDE = (
    "The attempt is the reference's mirror image, and is scored as such; --no-mirror holds it to the same side."
)
_ENDS = tuple(bone[:2] for bone in BONES.values())
_PARTS = np.array([part for _, _, part in BONES.values()])


def compare(
    attempt: Motion, reference: Motion, rubric: Rubric = "dance", mirror: bool | None = None, level: bool = True
) -> Score:
    """Unless both are `level`, a small constant tilt between them is put down to a camera and not to a performer.

    With `mirror` None, the reference's left and right are exchanged if that is clearly what the attempt does.
    Raises InputError if too little of the two is seen.
    """
    ours, routine = pointing(attempt, "the attempt"), Routine.of(reference)
    found = match(ours, routine, mirror, find_repetitions(attempt, ranges=False))
    theirs, repetitions, passes, similarity = (
        found.routine.pointing,
        routine.repetitions,
        found.passes,
        found.similarity,
    )
    matches = similarity >= SAME_MOVEMENT
    if matches:
        passes = [alignment.refined(one, ours, theirs) for one in passes]
    else:
        passes = [alignment.unwarped(ours, theirs, similarity)]

    times, reference_times, weights, headings, own, other = map(
        np.concatenate, zip(*(_in_step(one, ours, theirs) for one in passes), strict=True)
    )
    if matches and not level:
        other = other @ alignment.tilt(own, other).T
    hidden = hidden_bones(reference, reference_times)[:, MIRROR if found.mirrored else slice(None)]
    hidden |= hidden_bones(attempt, times)
    frames = Frames(times, deviations(own, other), weights, _ENDS, reference_times, headings, hidden)
    expected = sum(np.ptp(np.searchsorted(attempt.times, one.times[[0, -1]])) + 1 for one in passes) * len(NAMES)
    known = ~np.isnan(frames.deviations)
    if known.any(axis=0).sum() < FEWEST_BONES or known.sum() < _LEAST_SEEN * expected:
        raise InputError(
            f"too little is seen of both performers at once to score: {known.sum() / expected:.0%} of bones and "
            "frames. Film them so that the same limbs are in the picture."
        )

    def explain(row: int, bone: int) -> tuple[str, tuple[str, ...]]:
        return advice.difference(own[row], other[row], bone)

    points, deviation = summary.scored(frames.deviations, weights, rubric)
    score = Score(
        rubric=rubric,
        score=points if matches else points * max(similarity, 0),
        deviation_deg=deviation,
        matches=matches,
        similarity=similarity,
        mirrored=found.mirrored,
        seen=min(float(known.sum() / expected), 1.0),
        covered=_covered(passes, theirs),
        timing=timing(passes, theirs, rubric) if matches else None,
        parts=tuple(summary.part(p, frames, p == _PARTS, rubric) for p in dict.fromkeys(_PARTS.tolist())),
        bones=tuple(summary.part(name, frames, [n], rubric) for n, name in enumerate(NAMES)),
        repetitions=summary.by_repetition(frames, _spans(passes, repetitions), rubric, explain) if matches else (),
        moments=summary.worst_moments(frames, explain, not level) if matches else (),
        notes=(),
        frames=frames,
    )
    notes = _findings(score) + _left_out(passes, ours, score.covered) if matches else [_NO_MATCH]
    if routine.trimmed:
        start, end = map(advice.clock, theirs.times[[0, -1]])
        notes.append(f"The reference counts from {start} to {end}; the rest of it is standing or walking.")
    return replace(score, notes=(*[_OTHER_SIDE] * (found.mirrored and mirror is None), *notes))


def _in_step(one: Pass, ours: Pointing, theirs: Pointing) -> tuple[np.ndarray, ...]:
    """Our times, theirs, weights, headings, our directions, and theirs turned by the headings."""
    rows = ours.between(one.times[0], one.times[-1])
    their_times = np.interp(rows.times, one.times, one.reference_times)
    other = theirs.at(their_times)
    headings = alignment.headings(rows.directions, other, rows.times, ours.fixed_heading and theirs.fixed_heading)
    # Both clocks count alike, or a warp could hurry past the part that was done worst.
    strides = np.gradient(their_times) if np.ptp(their_times) else np.ones(len(their_times))
    return (
        rows.times,
        their_times,
        (1 + strides / strides.mean()) / 2,
        headings,
        rows.directions,
        turned(other, headings),
    )


def _spans(passes: list[Pass], repetitions: tuple[Repetition, ...]) -> list[tuple[float, float, int]]:
    """The reference's repetitions on our clock; a pass with none of them in it is one itself."""
    spans: list[tuple[float, float, int]] = []
    for one in passes:
        inside = [
            (one.our_time(each.start_s), one.our_time(each.end_s), each.set) for each in repetitions if one.holds(each)
        ]
        spans += inside or [(float(one.times[0]), float(one.times[-1]), 0)]
    return spans


def _findings(score: Score) -> list[str]:
    notes = []
    shown = replace(score.frames, deviations=score.frames.certain)
    bones = sorted(
        (summary.part(name, shown, [n], score.rubric).deviation_deg or 0, name) for n, name in enumerate(NAMES)
    )
    if bones[-1][0] >= 3:
        notes.append(f"The {advice.spoken(bones[-1][1])} differs most, by {bones[-1][0]:.0f}° on average.")
    notes += [f"Repetition {one.number} stands out: {one.note}." for one in score.repetitions if one.spoiled]
    if unseen := [advice.spoken(bone.name) for bone in score.bones if bone.deviation_deg is None]:
        notes.append(f"Not seen, and so not scored: {', '.join(unseen)}.")
    elif score.seen < 1 - _WORTH_SAYING:
        notes.append(f"{1 - score.seen:.0%} of bones and frames were not seen, and are not scored.")
    if score.inferred > _WORTH_SAYING:
        notes.append(f"{score.inferred:.0%} of the score is of hidden limbs, whose pose is inferred.")
    return notes


def _covered(passes: list[Pass], theirs: Pointing) -> float:
    movement = np.cumsum(stirring(theirs.directions)) + 1e-6 * np.arange(len(theirs.times))
    done = sum(np.ptp(np.interp(one.reference_times, theirs.times, movement)) for one in passes)
    return min(float(done / movement[-1]), 1.0) if movement[-1] else 1.0


def _left_out(passes: list[Pass], ours: Pointing, covered: float) -> list[str]:
    notes = []
    if sum(np.ptp(one.times) + frame_period(ours.times) for one in passes) < (1 - _WORTH_SAYING) * ours.duration:
        start, end = (advice.clock(time) for time in (passes[0].times[0], passes[-1].times[-1]))
        often = f" {len(passes)} times" * (len(passes) > 1)
        notes.append(f"The routine is found{often} from {start} to {end}; the rest of the attempt is not scored.")
    if covered < 1 - _WORTH_SAYING:
        notes.append(f"The attempt holds only {covered:.0%} of the reference; only that part is scored.")
    return notes
