"""Aggregates per-frame deviations into scores for body parts, moments and repetitions, and scores the timing."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.alignment import TimeWarp
from kinetrace.analysis.scoring.bones import BoneDirections
from kinetrace.analysis.scoring.feedback import format_time
from kinetrace.analysis.scoring.results import (
    FULL_MARKS,
    FrameDeviations,
    FrameMarks,
    PartScore,
    ScoredRepetition,
    TimingScore,
    WorstMoment,
    deviation_to_score,
)
from kinetrace.analysis.scoring.similarity import motion_magnitude
from kinetrace.core.options import Rubric
from kinetrace.core.time_series import moving_average, true_runs

# Takes a row and a column of `FrameDeviations`. Returns a description of that deviation, and the joints involved.
Explainer = Callable[[int, int], tuple[str, tuple[str, ...]]]

# The movement rubric.
_WEAKEST_SHARE = 0.15  # Of a score, which comes from the weakest body part, so that the others cannot hide a fault.

# Worst moments.
_MAX_MOMENTS = 5
_MAX_MOMENTS_PER_JOINT = 2
_MIN_MOMENT_SPACING_S = 1.0
_SMOOTHING_S = 0.1
_MIN_DEVIATION_DEG = 8.0  # Of a single bone.
_MIN_MONOCULAR_DEVIATION_DEG = 15.0  # Two single-camera estimates of the same pose differ by about 11°.

# A repetition is spoiled if one bone's RMS deviation exceeds that of the better repetitions by this much,
_MIN_SPOILED_EXCESS_DEG = 4.0
_MIN_SPOILED_RATIO = 3.0  # and by this many times the usual excess in its set.
_MIN_SPOILED_POINTS = 3.0  # Under the movement rubric, it must also score this much less,
_MIN_SPOILED_LOSS = 0.25  # and lose this fraction more marks.

# Timing.
_TIMING_STEP_S = 0.1
_TEMPO_WINDOW_S = 1.0


def score_frames(frames: FrameDeviations, rubric: Rubric, rows: slice = slice(None)) -> tuple[float, float]:
    """Returns the score and the mean deviation of these rows, which must not all be unseen."""
    deviations, weights = frames.deviations[rows], frames.weights[rows]
    if frames.graded is None:
        return _score_linearly(deviations, weights, rubric)
    return FULL_MARKS[rubric] * float(total_marks(frames.graded, rows)[1]), mean_deviation(deviations, weights)


def total_marks(graded: FrameMarks, rows: slice = slice(None)) -> np.ndarray:
    """(3,) fractions of full marks in these rows, at each of the three tolerances."""
    weights = graded.weights[rows]
    earned, possible = (graded.marks[:, rows] * weights).sum(axis=1), weights.sum(axis=0)
    mean = earned.sum(axis=1) / max(possible.sum(), 1e-9)
    groups = [graded.groups == name for name in set(graded.groups[possible > 0]) - {""}]
    # A part that is seen in few frames cannot decide much.
    losses = [
        (weights[:, group] > 0).any(axis=1).mean() * (1 - earned[:, group].sum(axis=1) / possible[group].sum())
        for group in groups
    ]
    return (1 - _WEAKEST_SHARE) * mean + _WEAKEST_SHARE * (1 - np.max([1 - mean, *losses], axis=0))


def mean_deviation(deviations: np.ndarray, weights: np.ndarray) -> float:
    """The mean of (T, B) degrees, which must not all be NaN, over frames with these (T,) weights."""
    return float(weights @ np.nansum(deviations, axis=1, dtype=float) / (weights @ np.isfinite(deviations).sum(axis=1)))


def _score_linearly(deviations: np.ndarray, weights: np.ndarray, rubric: Rubric) -> tuple[float, float]:
    """The score under a published rubric, which scores each frame separately, and the mean deviation."""
    frame_scores = deviation_to_score(np.nan_to_num(_nanmean(deviations, axis=1)), rubric)
    score = np.average(frame_scores, weights=weights * (~np.isnan(deviations)).sum(axis=1))
    return float(score), mean_deviation(deviations, weights)


def score_part(name: str, frames: FrameDeviations, columns: np.ndarray | list[int], rubric: Rubric) -> PartScore:
    deviations, graded = frames.deviations[:, columns], frames.graded
    if np.isnan(deviations).all() or (graded and not graded.weights[:, columns].any()):
        return PartScore(name, None, None)
    if graded is None:
        return PartScore(name, *_score_linearly(deviations, frames.weights, rubric))

    def mean(values: np.ndarray) -> float:
        return float(np.average(values[:, columns], weights=graded.weights[:, columns]))

    tolerance, ratio = mean(graded.tolerances), None
    if graded.ranges is not None:
        own, model = map(mean, graded.ranges)
        ratio = own / model if model > tolerance else None
    score = FULL_MARKS[rubric] * mean(graded.marks[1])
    return PartScore(name, score, mean_deviation(deviations, frames.weights), tolerance, ratio)


def find_worst_moments(frames: FrameDeviations, explain: Explainer, monocular: bool = False) -> tuple[WorstMoment, ...]:
    """Finds the largest deviations, spread over time and over joints. Occluded limbs are ignored."""
    times, visible = frames.times, np.nan_to_num(frames.feedback_deviations)
    if frames.graded:  # The deviations that cost most marks come first.
        visible = visible * np.sqrt(frames.graded.weights / frames.weights[:, None])
    smoothed = moving_average(visible, times, _SMOOTHING_S) * (visible > 0)
    rms = np.sqrt((smoothed**2).mean(axis=1))
    threshold = _MIN_MONOCULAR_DEVIATION_DEG if monocular else _MIN_DEVIATION_DEG
    eligible = smoothed.any(axis=1) if frames.graded else smoothed.max(axis=1) >= threshold
    moments: list[WorstMoment] = []
    counts: Counter[tuple[str, ...]] = Counter()
    for _ in range(8 * _MAX_MOMENTS):
        if len(moments) == _MAX_MOMENTS or not eligible.any():
            break
        row = int((rms * eligible).argmax())
        nearby = np.abs(times - times[row]) < _MIN_MOMENT_SPACING_S
        peak = next(run for run in true_runs(nearby & (rms >= 0.7 * rms[row])) if run.start <= row < run.stop)
        eligible &= ~nearby
        description, joints = explain(row, int(smoothed[row].argmax()))
        counts[joints] += 1
        if counts[joints] <= _MAX_MOMENTS_PER_JOINT:
            time, start, end = times[[row, peak.start, peak.stop - 1]].tolist()
            reference_time = None if frames.reference_times is None else float(frames.reference_times[row])
            deviation, note = float(_nanmean(frames.deviations[row])), f"{format_time(time)}, {description}"
            moments.append(WorstMoment(time, reference_time, start, end, deviation, note, joints))
    return tuple(moments)


def score_repetitions(
    frames: FrameDeviations, spans: Sequence[tuple[float, float, int]], rubric: Rubric, explain: Explainer
) -> tuple[ScoredRepetition, ...]:
    """Scores each repetition, given as (start, end, set number). Returns nothing if fewer than two are visible."""
    slices = [slice(*np.searchsorted(frames.times, [start - 1e-6, end + 1e-6])) for start, end, _ in spans]
    indices = [index for index, rows in enumerate(slices) if not np.isnan(frames.deviations[rows]).all()]
    if len(indices) < 2:
        return ()
    visible = frames.feedback_deviations
    squares = visible**2 * frames.weights[:, None]
    rms = np.sqrt([_nanmean(squares[slices[i]], axis=0) / frames.weights[slices[i]].mean() for i in indices])
    set_numbers = np.array([spans[index][2] for index in indices])
    excesses, spoiled = _find_spoiled(rms, set_numbers)
    scores = [score_frames(frames, rubric, slices[index]) for index in indices]
    if frames.graded:  # One repetition may be just over the threshold for advice, and the others just under.
        points = np.array([score for score, _ in scores])
        better = np.array([np.percentile(points[set_numbers == number], 65) for number in set_numbers])
        spoiled &= better - points > np.maximum(_MIN_SPOILED_POINTS, _MIN_SPOILED_LOSS * (FULL_MARKS[rubric] - better))

    results: list[ScoredRepetition] = []
    for index, excess, is_spoiled in zip(indices, excesses, spoiled.tolist(), strict=True):
        rows, bone, note = slices[index], int(excess.argmax()), None
        if is_spoiled:
            note, _ = explain(rows.start + int(np.nan_to_num(visible[rows, bone]).argmax()), bone)
        results.append(ScoredRepetition(index + 1, *spans[index][:2], *scores[len(results)], is_spoiled, note))
    return tuple(results)


def repetition_spans(warps: list[TimeWarp], repetitions: tuple[Repetition, ...]) -> list[tuple[float, float, int]]:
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


def _find_spoiled(rms: np.ndarray, set_numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds outliers within each set, from the (R, B) RMS deviation of each repetition and bone.

    Returns:
        (R, B) the excess in degrees over the set's better repetitions, and (R,) whether each repetition is spoiled.
    """
    excesses, spoiled = np.zeros_like(rms), np.zeros(len(rms), bool)
    for in_set in (set_numbers == number for number in np.unique(set_numbers)):
        filled = np.where(np.isnan(rms[in_set]), np.nan_to_num(_nanmean(rms[in_set], axis=0)), rms[in_set])
        excesses[in_set] = filled - np.percentile(filled, 35, axis=0)
        worst = excesses[in_set].max(axis=1)
        usual = np.percentile(worst, 45, method="lower")
        spoiled[in_set] = worst > max(_MIN_SPOILED_EXCESS_DEG, _MIN_SPOILED_RATIO * usual)
    return excesses, spoiled


def score_timing(warps: list[TimeWarp], reference: BoneDirections, rubric: Rubric) -> TimingScore | None:
    """Scores how far the time warps depart from a constant tempo. Returns None if they are too short.

    Samples are weighted by how much the reference moves, because any warp fits where it is still.
    """
    samples = [_sample_warp(warp, reference) for warp in warps if np.ptp(warp.reference_times) > 2 * _TIMING_STEP_S]
    if not samples:
        return None
    attempt_times, reference_times, local_slopes, weights = np.concatenate(samples, axis=1)
    # Seconds of the attempt per second of the reference, by weighted least squares.
    slope = (weights * attempt_times) @ reference_times / ((weights * reference_times) @ reference_times)
    unevenness = np.average(np.abs(np.log(np.maximum(local_slopes, 1e-3) / slope)), weights=weights)
    error = np.average(np.abs(attempt_times - slope * reference_times), weights=weights)
    return TimingScore(float(FULL_MARKS[rubric] * max(1 - unevenness, 0)), float(1 / slope), float(error))


def _sample_warp(warp: TimeWarp, reference: BoneDirections) -> np.ndarray:
    """(4, N) samples of a warp: centred attempt times, centred reference times, local slopes and weights."""
    grid = np.arange(warp.reference_times[0], warp.reference_times[-1], _TIMING_STEP_S)
    starts, ends = (grid + _TEMPO_WINDOW_S * np.array([[-0.5], [0.5]])).clip(grid[0], grid[-1])
    attempt_times, attempt_starts, attempt_ends = (
        np.interp(times, warp.reference_times, warp.times) for times in (grid, starts, ends)
    )
    weights = motion_magnitude(reference.at(grid)) + 1e-6
    centred = [times - np.average(times, weights=weights) for times in (attempt_times, grid)]
    return np.stack([*centred, (attempt_ends - attempt_starts) / (ends - starts), weights])


def _nanmean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Like `np.nanmean`, but in float64 and without a warning where all values are NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis, dtype=float) / (~np.isnan(values)).sum(axis=axis)
