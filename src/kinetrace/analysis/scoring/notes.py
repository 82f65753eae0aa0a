"""The remarks on a comparison as a whole: what to change, and what was left out or not seen."""

import numpy as np

from kinetrace.analysis.scoring.aggregation import mean_deviation
from kinetrace.analysis.scoring.alignment import TimeWarp
from kinetrace.analysis.scoring.bones import BONE_NAMES, BONE_PARTS, BoneDirections
from kinetrace.analysis.scoring.feedback import display_name, format_time, unseen_note
from kinetrace.analysis.scoring.movement.rubric import Grade
from kinetrace.analysis.scoring.results import ScoreMetrics
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.core.capture import View
from kinetrace.core.time_series import frame_period

_MIN_NOTED_FRACTION = 0.15  # A note is added if more than this is unseen, inferred or left out.
_MIN_NOTED_DEVIATION_DEG = 3
_MIN_CERTAIN_FRACTION = 0.25  # Of the frames. A bone that is certainly wrong less often is left to the worst moments.
_MIN_CONFUSED_FRACTION = 0.05
_MIN_UNTRACKED_S = 0.5
_MAX_RANGE_NOTE_SCORE = 75.0  # A body part with more marks gets no note on its range.
_MIRRORED_NOTE = (
    "The attempt is a mirror image of the reference, and is scored that way. Use --no-mirror to require the same side."
)
_NO_MATCH_NOTE = "The two movements do not match."
_UNWARPED_NOTE = " They are compared from start to end without time warping, and the score is reduced."


def comparison_notes(
    score: ScoreMetrics,
    warps: list[TimeWarp],
    attempt: BoneDirections,
    routine: Routine,
    mirror_detected: bool,
    grade: Grade | None,
) -> tuple[str, ...]:
    """`grade` is None under a published rubric."""
    notes = [_MIRRORED_NOTE] if score.mirrored and mirror_detected else []
    if score.matches:
        notes += [*score.advice, *_visibility_notes(score), *_coverage_notes(warps, attempt, score)]
    else:
        notes.append(_NO_MATCH_NOTE + _UNWARPED_NOTE * (grade is None))
    if grade and grade.confused_legs > _MIN_CONFUSED_FRACTION:
        notes.append(
            f"One camera cannot tell the left leg from the right in {grade.confused_legs:.0%} of the frames, where "
            "either leg is accepted."
        )
    if grade and grade.out_of_view:
        notes.append(
            f"The {' and '.join(grade.out_of_view)} are out of view, and get no marks. Film the whole body, or "
            "choose the other body parts with --parts."
        )
    if routine.trimmed:
        start, end = map(format_time, routine.bones.times[[0, -1]])
        notes.append(f"The reference is used from {start} to {end}; the rest of it is standing or walking.")
    return tuple(notes)


def lost_track_notes(score: ScoreMetrics, times: np.ndarray, view: View) -> tuple[str, ...]:
    """Warns that what the attempt seems to leave out may only be untracked. `times` are those of its motion."""
    if view.kind != "video" or not score.matches or score.covered >= 1 - _MIN_NOTED_FRACTION:
        return ()
    untracked = np.abs(times[[0, -1]] - view.times[[0, -1]] - view.clock_offset) > _MIN_UNTRACKED_S
    if not (untracked & (np.abs(score.frames.times[[0, -1]] - times[[0, -1]]) < _MIN_UNTRACKED_S)).any():
        return ()
    return (
        f"The person is tracked only from {format_time(times[0])} to {format_time(times[-1])}. If they are in view "
        "for longer, the score is too low: try --quality best.",
    )


def advice_notes(score: ScoreMetrics) -> list[str]:
    """The notes that ask the performer to change something."""
    frames, visible = score.frames, score.frames.visible_deviations
    noted = np.isfinite(visible).any(axis=0)
    if frames.graded:
        noted &= (frames.graded.certain > 0).mean(axis=0) >= _MIN_CERTAIN_FRACTION
    means = [(mean_deviation(visible[:, [bone]], frames.weights), BONE_NAMES[bone]) for bone in np.flatnonzero(noted)]
    notes = _range_notes(score)
    if means and not notes and max(means)[0] >= _MIN_NOTED_DEVIATION_DEG:
        notes.append(f"The {display_name(max(means)[1])} differs most, by {max(means)[0]:.0f}° on average.")
    if score.covered < 1 - _MIN_NOTED_FRACTION and frames.graded:
        notes.insert(0, f"The attempt covers only {score.covered:.0%} of the reference, and the rest gets no marks.")
    return notes + [
        f"Repetition {repetition.number} is worse than the others: {repetition.note}."
        for repetition in score.repetitions
        if repetition.spoiled
    ]


def _range_notes(score: ScoreMetrics) -> list[str]:
    """Notes on the visible body parts that move clearly less, or more, than the reference's."""
    graded, hidden = score.frames.graded, score.frames.hidden
    if graded is None or graded.ranges is None or hidden is None:
        return []
    found: dict[str, list[str]] = {"less": [], "more": []}
    for part in score.parts:
        columns = part.name == BONE_PARTS
        weights = graded.weights * columns
        if part.score is None or part.score > _MAX_RANGE_NOTE_SCORE or hidden[:, columns].mean() > _MIN_NOTED_FRACTION:
            continue
        own, model, tolerance = (np.average(values, weights=weights) for values in (*graded.ranges, graded.tolerances))
        if abs(own - model) > tolerance:
            names = found["less" if own < model else "more"]
            unit = "" if any("%" in name for name in names) else " of its range"
            ratio = "" if part.range_ratio is None else f" ({part.range_ratio:.0%}{unit})"
            names.append(display_name(part.name) + ratio)
    notes = [f"Moves {word} than the reference: {', '.join(parts)}." for word, parts in found.items() if parts]
    if (rise := graded.rise_ratio) is not None and any(part.name == "trunk" for part in score.parts):
        extent = f"only {rise:.0%} as far as" if rise < 1 else "further than"
        notes.append(f"The hips rise and fall {extent} in the reference.")
    return notes


def _visibility_notes(score: ScoreMetrics) -> list[str]:
    notes = []
    if unseen := [display_name(bone.name) for bone in score.bones if bone.deviation_deg is None]:
        notes.append(unseen_note(unseen))
    elif score.seen < 1 - _MIN_NOTED_FRACTION:
        notes.append(f"{1 - score.seen:.0%} of bones and frames were not visible, and are not scored.")
    if score.inferred > _MIN_NOTED_FRACTION:
        notes.append(f"{score.inferred:.0%} of the score comes from hidden limbs, whose pose is inferred.")
    return notes


def _coverage_notes(warps: list[TimeWarp], attempt: BoneDirections, score: ScoreMetrics) -> list[str]:
    notes = []
    scored_s = sum(np.ptp(warp.times) + frame_period(attempt.times) for warp in warps)
    if scored_s < (1 - _MIN_NOTED_FRACTION) * attempt.duration:
        start, end = format_time(warps[0].times[0]), format_time(warps[-1].times[-1])
        count = f" {len(warps)} times" if len(warps) > 1 else ""
        notes.append(f"The routine occurs{count} from {start} to {end}; the rest of the attempt is not scored.")
    if score.covered < 1 - _MIN_NOTED_FRACTION and not score.frames.graded:
        notes.append(f"The attempt covers only {score.covered:.0%} of the reference, and only that part is scored.")
    return notes
