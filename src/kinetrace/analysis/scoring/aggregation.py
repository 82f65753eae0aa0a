"""Aggregates per-frame deviations into scores for body parts, moments and repetitions, and scores the timing."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from kinetrace.analysis.scoring.alignment import TimeWarp
from kinetrace.analysis.scoring.bones import BoneDirections
from kinetrace.analysis.scoring.feedback import format_time
from kinetrace.analysis.scoring.results import (
    FULL_MARKS,
    FrameDeviations,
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

# Timing.
_TIMING_STEP_S = 0.1
_TEMPO_WINDOW_S = 1.0


def score_deviations(deviations: np.ndarray, weights: np.ndarray, rubric: Rubric) -> tuple[float, float]:
    """Returns the score and the mean of (T, B) degrees, which must not all be NaN. Each frame is scored separately."""
    frame_means = np.nan_to_num(_nanmean(deviations, axis=1))
    frame_weights = weights * (~np.isnan(deviations)).sum(axis=1)
    score = np.average(deviation_to_score(frame_means, rubric), weights=frame_weights)
    return float(score), float(np.average(frame_means, weights=frame_weights))


def score_part(name: str, frames: FrameDeviations, columns: np.ndarray | list[int], rubric: Rubric) -> PartScore:
    deviations = frames.deviations[:, columns]
    if np.isnan(deviations).all():
        return PartScore(name, None, None)
    return PartScore(name, *score_deviations(deviations, frames.weights, rubric))


def find_worst_moments(frames: FrameDeviations, explain: Explainer, monocular: bool = False) -> tuple[WorstMoment, ...]:
    """Finds the largest deviations, spread over time and over joints. Occluded limbs are ignored."""
    times, visible = frames.times, np.nan_to_num(frames.visible_deviations)
    smoothed = moving_average(visible, times, _SMOOTHING_S) * (visible > 0)
    rms = np.sqrt((smoothed**2).mean(axis=1))
    eligible = smoothed.max(axis=1) >= (_MIN_MONOCULAR_DEVIATION_DEG if monocular else _MIN_DEVIATION_DEG)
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
    visible = frames.visible_deviations
    squares = visible**2 * frames.weights[:, None]
    rms = np.sqrt([_nanmean(squares[slices[i]], axis=0) / frames.weights[slices[i]].mean() for i in indices])
    excesses, spoiled = _find_spoiled(rms, np.array([spans[index][2] for index in indices]))

    results = []
    for index, excess, is_spoiled in zip(indices, excesses, spoiled.tolist(), strict=True):
        rows, bone, note = slices[index], int(excess.argmax()), None
        if is_spoiled:
            note, _ = explain(rows.start + int(np.nan_to_num(visible[rows, bone]).argmax()), bone)
        score, deviation = score_deviations(frames.deviations[rows], frames.weights[rows], rubric)
        results.append(ScoredRepetition(index + 1, *spans[index][:2], score, deviation, is_spoiled, note))
    return tuple(results)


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
