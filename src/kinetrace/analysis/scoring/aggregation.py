"""From a deviation for each bone and frame, to figures for parts, moments and repetitions.

Timing, apart from shape: how the warp that puts two performances in step departs from one steady tempo.
"""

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

# Given a row and a column of `FrameDeviations`, words for what is wrong there, and the joints that they are about.
Explainer = Callable[[int, int], tuple[str, tuple[str, ...]]]

_MAX_MOMENTS, _MAX_MOMENTS_PER_JOINT, _MIN_MOMENT_SPACING_S, _SMOOTHING_S = 5, 2, 1.0, 0.1
_MIN_DEVIATION_DEG, _MIN_MONOCULAR_DEVIATION_DEG = 8.0, 15.0  # degrees of one bone; two cameras disagree by about 11
_MIN_SPOILED_EXCESS_DEG, _MIN_SPOILED_RATIO = (
    4.0,
    3.0,
)  # RMS degrees by which a bone is worse than in the better repetitions


def _nanmean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Of what is not NaN, and NaN if all is."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis, dtype=float) / (~np.isnan(values)).sum(axis=axis)


def score_deviations(deviations: np.ndarray, weights: np.ndarray, rubric: Rubric) -> tuple[float, float]:
    """The score and the deviation of (T, B) degrees, of which some must be known. Each frame is marked by itself."""
    each, shares = np.nan_to_num(_nanmean(deviations, axis=1)), weights * (~np.isnan(deviations)).sum(axis=1)
    return float(np.average(deviation_to_score(each, rubric), weights=shares)), float(np.average(each, weights=shares))


def score_part(name: str, frames: FrameDeviations, columns: np.ndarray | list[int], rubric: Rubric) -> PartScore:
    own = frames.deviations[:, columns]
    return (
        PartScore(name, None, None)
        if np.isnan(own).all()
        else PartScore(name, *score_deviations(own, frames.weights, rubric))
    )


def find_worst_moments(frames: FrameDeviations, explain: Explainer, monocular: bool = False) -> tuple[WorstMoment, ...]:
    """Apart in time, not all about one joint, and none about a limb that was hidden."""
    times, known = frames.times, np.nan_to_num(frames.visible_deviations)
    steady = moving_average(known, times, _SMOOTHING_S) * (known > 0)
    badness = np.sqrt((steady**2).mean(axis=1))
    free = steady.max(axis=1) >= (_MIN_MONOCULAR_DEVIATION_DEG if monocular else _MIN_DEVIATION_DEG)
    moments: list[WorstMoment] = []
    kinds: Counter[tuple[str, ...]] = Counter()
    for _ in range(8 * _MAX_MOMENTS):
        if len(moments) == _MAX_MOMENTS or not free.any():
            break
        row = int((badness * free).argmax())
        near = np.abs(times - times[row]) < _MIN_MOMENT_SPACING_S
        stretch = next(run for run in true_runs(near & (badness >= 0.7 * badness[row])) if run.start <= row < run.stop)
        free &= ~near
        words, joints = explain(row, int(steady[row].argmax()))
        kinds[joints] += 1
        if kinds[joints] <= _MAX_MOMENTS_PER_JOINT:
            time, start, end = times[[row, stretch.start, stretch.stop - 1]].tolist()
            theirs = None if frames.reference_times is None else float(frames.reference_times[row])
            deviation = float(_nanmean(frames.deviations[row]))
            moments.append(WorstMoment(time, theirs, start, end, deviation, f"{format_time(time)}, {words}", joints))
    return tuple(moments)


def score_repetitions(
    frames: FrameDeviations, spans: Sequence[tuple[float, float, int]], rubric: Rubric, explain: Explainer
) -> tuple[ScoredRepetition, ...]:
    """`spans` are each one's start, end and set. One is spoiled if a bone is much worse than in its set's others."""
    rows = [slice(*np.searchsorted(frames.times, [start - 1e-6, end + 1e-6])) for start, end, _ in spans]
    kept = [n for n, own in enumerate(rows) if not np.isnan(frames.deviations[own]).all()]
    if len(kept) < 2:
        return ()
    certain = frames.visible_deviations
    squares = certain**2 * frames.weights[:, None]
    errors = np.sqrt([_nanmean(squares[rows[n]], axis=0) / frames.weights[rows[n]].mean() for n in kept])
    sets, excess, spoiled = np.array([spans[n][2] for n in kept]), np.zeros_like(errors), np.zeros(len(kept), bool)
    for members in (sets == number for number in np.unique(sets)):
        own = np.where(np.isnan(errors[members]), np.nan_to_num(_nanmean(errors[members], axis=0)), errors[members])
        excess[members] = own - np.percentile(own, 35, axis=0)
        worst = excess[members].max(axis=1)
        spoiled[members] = worst > max(
            _MIN_SPOILED_EXCESS_DEG, _MIN_SPOILED_RATIO * np.percentile(worst, 45, method="lower")
        )
    results = []
    for n, over, bad in zip(kept, excess, spoiled.tolist(), strict=True):
        deviations, bone = frames.deviations[rows[n]], int(over.argmax())
        note = explain(rows[n].start + int(np.nan_to_num(certain[rows[n], bone]).argmax()), bone)[0] if bad else None
        results.append(
            ScoredRepetition(
                n + 1, *spans[n][:2], *score_deviations(deviations, frames.weights[rows[n]], rubric), bad, note
            )
        )
    return tuple(results)


_TIMING_STEP_S, _TEMPO_WINDOW_S = 0.1, 1.0


def score_timing(passes: list[TimeWarp], reference: BoneDirections, rubric: Rubric) -> TimingScore | None:
    """Each moment counts by how much the reference moves then: where it is still, any warp fits."""
    samples = [_sample_warp(one, reference) for one in passes if np.ptp(one.reference_times) > 2 * _TIMING_STEP_S]
    if not samples:
        return None
    ours, theirs, paces, weights = np.concatenate(samples, axis=1)
    pace = (weights * ours) @ theirs / ((weights * theirs) @ theirs)  # our seconds for each of theirs
    unevenness = np.average(np.abs(np.log(np.maximum(paces, 1e-3) / pace)), weights=weights)
    error = np.average(np.abs(ours - pace * theirs), weights=weights)
    return TimingScore(float(FULL_MARKS[rubric] * max(1 - unevenness, 0)), float(1 / pace), float(error))


def _sample_warp(one: TimeWarp, reference: BoneDirections) -> np.ndarray:
    """(4, N): our times and theirs, about their means; the pace over the beat around each; and weights."""
    theirs = np.arange(one.reference_times[0], one.reference_times[-1], _TIMING_STEP_S)
    early, late = (theirs + _TEMPO_WINDOW_S * np.array([[-0.5], [0.5]])).clip(theirs[0], theirs[-1])
    ours, before, after = (np.interp(at, one.reference_times, one.times) for at in (theirs, early, late))
    weights = motion_magnitude(reference.at(theirs)) + 1e-6
    centred = [times - np.average(times, weights=weights) for times in (ours, theirs)]
    return np.stack([*centred, (after - before) / (late - early), weights])
