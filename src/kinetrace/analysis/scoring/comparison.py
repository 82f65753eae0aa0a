"""Scores an attempt against a reference performance."""

from dataclasses import replace

import numpy as np

from kinetrace.analysis.measures.repetitions import find_repetitions
from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.aggregation import (
    find_worst_moments,
    score_deviations,
    score_part,
    score_repetitions,
    score_timing,
)
from kinetrace.analysis.scoring.alignment import TimeWarp, estimate_headings, estimate_tilt, linear_warp, refine_warp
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
from kinetrace.analysis.scoring.feedback import describe_difference, display_name, format_time, unseen_note
from kinetrace.analysis.scoring.matching import match_routine
from kinetrace.analysis.scoring.results import FrameDeviations, ScoreMetrics
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.similarity import MIN_MATCH_SIMILARITY, motion_magnitude
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.core.options import Rubric
from kinetrace.core.time_series import frame_period

_MIN_SEEN_FRACTION = 0.15
_MIN_NOTED_FRACTION = 0.15  # A note is added if more than this is unseen, inferred or left out.
_MIN_NOTED_DEVIATION_DEG = 3
_BONE_JOINTS = tuple(bone[:2] for bone in BONES.values())
_BONE_PARTS = np.array([part for _, _, part in BONES.values()])
_NO_MATCH_NOTE = (
    "The two movements do not match. They are compared from start to end without time warping, and the score is "
    "reduced."
)
_MIRRORED_NOTE = (
    "The attempt is a mirror image of the reference, and is scored that way. Use --no-mirror to require the same side."
)


def compare(
    attempt: Motion, routine: Routine, rubric: Rubric = "dance", mirror: bool | None = None, level: bool = True
) -> ScoreMetrics:
    """Aligns an attempt with a reference's routine, and scores the angles between their bones.

    Args:
        mirror: whether to swap the reference's left and right. If None, they are swapped if that clearly fits better.
        level: whether the vertical is accurate in both motions. If not, as with a single camera, a small constant
            tilt between them is removed.

    Raises:
        InputError: too little of the attempt, or of both performers at once, is visible.
    """
    attempt_bones = scorable_directions(attempt, "the attempt")
    match = match_routine(attempt_bones, routine, mirror, find_repetitions(attempt, ranges=False))
    reference_bones, similarity = match.routine.bones, match.similarity
    matches = similarity >= MIN_MATCH_SIMILARITY
    if matches:
        warps = [refine_warp(warp, attempt_bones, reference_bones) for warp in match.warps]
    else:
        warps = [linear_warp(attempt_bones, reference_bones, similarity)]

    aligned = (_align_frames(warp, attempt_bones, reference_bones) for warp in warps)
    times, reference_times, weights, headings, attempt_poses, reference_poses = map(
        np.concatenate, zip(*aligned, strict=True)
    )
    if matches and not level:
        reference_poses = reference_poses @ estimate_tilt(attempt_poses, reference_poses).T
    hidden = hidden_bones(routine.motion, reference_times)[:, MIRROR_ORDER if match.mirrored else slice(None)]
    hidden |= hidden_bones(attempt, times)
    deviations = angular_deviation(attempt_poses, reference_poses)
    frames = FrameDeviations(times, deviations, weights, _BONE_JOINTS, reference_times, headings, hidden)
    seen = _require_enough_seen(deviations, warps, attempt)

    def explain(row: int, bone: int) -> tuple[str, tuple[str, ...]]:
        return describe_difference(attempt_poses[row], reference_poses[row], bone)

    points, deviation = score_deviations(deviations, weights, rubric)
    parts = dict.fromkeys(_BONE_PARTS.tolist())
    spans = _repetition_spans(warps, routine.repetitions)
    score = ScoreMetrics(
        rubric=rubric,
        score=points if matches else points * max(similarity, 0),
        deviation_deg=deviation,
        matches=matches,
        similarity=similarity,
        mirrored=match.mirrored,
        seen=seen,
        covered=_covered_fraction(warps, reference_bones),
        timing=score_timing(warps, reference_bones, rubric) if matches else None,
        parts=tuple(score_part(part, frames, part == _BONE_PARTS, rubric) for part in parts),
        bones=tuple(score_part(name, frames, [bone], rubric) for bone, name in enumerate(BONE_NAMES)),
        repetitions=score_repetitions(frames, spans, rubric, explain) if matches else (),
        moments=find_worst_moments(frames, explain, monocular=not level) if matches else (),
        notes=(),
        frames=frames,
    )

    notes = [_MIRRORED_NOTE] if match.mirrored and mirror is None else []
    notes += _deviation_notes(score) + _coverage_notes(warps, attempt_bones, score) if matches else [_NO_MATCH_NOTE]
    if routine.trimmed:
        start, end = map(format_time, reference_bones.times[[0, -1]])
        notes.append(f"The reference is used from {start} to {end}; the rest of it is standing or walking.")
    return replace(score, notes=tuple(notes))


def _align_frames(warp: TimeWarp, attempt: BoneDirections, reference: BoneDirections) -> tuple[np.ndarray, ...]:
    """Pairs each of the attempt's frames within a warp with the reference's pose, rotated to the attempt's heading.

    Returns:
        (T,) attempt times, reference times, weights and headings; and the (T, 16, 3) directions of both.
    """
    section = attempt.between(warp.times[0], warp.times[-1])
    reference_times = np.interp(section.times, warp.times, warp.reference_times)
    reference_poses = reference.at(reference_times)
    fixed_heading = attempt.fixed_heading and reference.fixed_heading
    headings = estimate_headings(section.directions, reference_poses, section.times, fixed_heading)
    # Time counts equally on both clocks. Otherwise a warp could skip quickly over the part that was performed worst.
    advances = np.gradient(reference_times) if np.ptp(reference_times) else np.ones(len(reference_times))
    weights = (1 + advances / advances.mean()) / 2
    rotated = rotate_about_vertical(reference_poses, headings)
    return section.times, reference_times, weights, headings, section.directions, rotated


def _require_enough_seen(deviations: np.ndarray, warps: list[TimeWarp], attempt: Motion) -> float:
    """Returns the fraction of bones and frames that have a deviation, or raises InputError if it is too small."""
    total = sum(np.ptp(np.searchsorted(attempt.times, warp.times[[0, -1]])) + 1 for warp in warps) * len(BONE_NAMES)
    seen = ~np.isnan(deviations)
    if seen.any(axis=0).sum() < MIN_BONES or seen.sum() < _MIN_SEEN_FRACTION * total:
        raise InputError(
            f"too little is visible in both performers at once to score: {seen.sum() / total:.0%} of bones and "
            "frames. Film them so that the same limbs are in view."
        )
    return min(float(seen.sum() / total), 1.0)


def _repetition_spans(warps: list[TimeWarp], repetitions: tuple[Repetition, ...]) -> list[tuple[float, float, int]]:
    """Maps the reference's repetitions to (start, end, set) in attempt time. A warp with none counts as one."""
    spans: list[tuple[float, float, int]] = []
    for warp in warps:
        contained = [
            (warp.to_attempt_time(repetition.start_s), warp.to_attempt_time(repetition.end_s), repetition.set)
            for repetition in repetitions
            if warp.contains_repetition(repetition)
        ]
        spans += contained or [(float(warp.times[0]), float(warp.times[-1]), 0)]
    return spans


def _covered_fraction(warps: list[TimeWarp], reference: BoneDirections) -> float:
    """The fraction of the reference's total movement that the warps pass through."""
    cumulative = np.cumsum(motion_magnitude(reference.directions)) + 1e-6 * np.arange(len(reference.times))
    covered = sum(np.ptp(np.interp(warp.reference_times, reference.times, cumulative)) for warp in warps)
    return min(float(covered / cumulative[-1]), 1.0) if cumulative[-1] else 1.0


def _deviation_notes(score: ScoreMetrics) -> list[str]:
    notes = []
    visible = replace(score.frames, deviations=score.frames.visible_deviations)
    largest, worst_bone = max(
        (score_part(name, visible, [bone], score.rubric).deviation_deg or 0, name)
        for bone, name in enumerate(BONE_NAMES)
    )
    if largest >= _MIN_NOTED_DEVIATION_DEG:
        notes.append(f"The {display_name(worst_bone)} differs most, by {largest:.0f}° on average.")
    notes += [
        f"Repetition {repetition.number} is worse than the others: {repetition.note}."
        for repetition in score.repetitions
        if repetition.spoiled
    ]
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
    if score.covered < 1 - _MIN_NOTED_FRACTION:
        notes.append(f"The attempt covers only {score.covered:.0%} of the reference, and only that part is scored.")
    return notes
