"""From a deviation for each bone and frame, to figures for parts, moments and repetitions."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from kinetrace.analysis.advice import clock
from kinetrace.analysis.score import Frames, Moment, Part, ScoredRepetition, marks
from kinetrace.core.options import Rubric
from kinetrace.core.timeline import runs, window_means

# Given a row and a column of `Frames`, words for what is wrong there, and the joints that they are about.
Explainer = Callable[[int, int], tuple[str, tuple[str, ...]]]

_MOMENTS, _MOMENTS_OF_A_KIND, _APART_S, _GLANCE_S = 5, 2, 1.0, 0.1
_WORTH_A_NOTE, _BEYOND_ONE_CAMERA = 8.0, 15.0  # degrees of one bone; two cameras disagree by about 11
_SPOILED, _TIMES_THE_USUAL = 4.0, 3.0  # RMS degrees by which a bone is worse than in the better repetitions


def mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Of what is not NaN, and NaN if all is."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis, dtype=float) / (~np.isnan(values)).sum(axis=axis)


def scored(deviations: np.ndarray, weights: np.ndarray, rubric: Rubric) -> tuple[float, float]:
    """The score and the deviation of (T, B) degrees, of which some must be known. Each frame is marked by itself."""
    each, shares = np.nan_to_num(mean(deviations, axis=1)), weights * (~np.isnan(deviations)).sum(axis=1)
    return float(np.average(marks(each, rubric), weights=shares)), float(np.average(each, weights=shares))


def part(name: str, frames: Frames, columns: np.ndarray | list[int], rubric: Rubric) -> Part:
    own = frames.deviations[:, columns]
    return Part(name, None, None) if np.isnan(own).all() else Part(name, *scored(own, frames.weights, rubric))


def worst_moments(frames: Frames, explain: Explainer, one_camera: bool = False) -> tuple[Moment, ...]:
    """Apart in time, not all about one joint, and none about a limb that was hidden."""
    times, known = frames.times, np.nan_to_num(frames.certain)
    steady = window_means(known, times, _GLANCE_S) * (known > 0)
    badness = np.sqrt((steady**2).mean(axis=1))
    free = steady.max(axis=1) >= (_BEYOND_ONE_CAMERA if one_camera else _WORTH_A_NOTE)
    moments: list[Moment] = []
    kinds: Counter[tuple[str, ...]] = Counter()
    for _ in range(8 * _MOMENTS):
        if len(moments) == _MOMENTS or not free.any():
            break
        row = int((badness * free).argmax())
        near = np.abs(times - times[row]) < _APART_S
        stretch = next(run for run in runs(near & (badness >= 0.7 * badness[row])) if run.start <= row < run.stop)
        free &= ~near
        words, joints = explain(row, int(steady[row].argmax()))
        kinds[joints] += 1
        if kinds[joints] <= _MOMENTS_OF_A_KIND:
            time, start, end = times[[row, stretch.start, stretch.stop - 1]].tolist()
            theirs = None if frames.reference_times is None else float(frames.reference_times[row])
            deviation = float(mean(frames.deviations[row]))
            moments.append(Moment(time, theirs, start, end, deviation, f"{clock(time)}, {words}", joints))
    return tuple(moments)


def by_repetition(
    frames: Frames, spans: Sequence[tuple[float, float, int]], rubric: Rubric, explain: Explainer
) -> tuple[ScoredRepetition, ...]:
    """`spans` are each one's start, end and set. One is spoiled if a bone is much worse than in its set's others."""
    rows = [slice(*np.searchsorted(frames.times, [start - 1e-6, end + 1e-6])) for start, end, _ in spans]
    kept = [n for n, own in enumerate(rows) if not np.isnan(frames.deviations[own]).all()]
    if len(kept) < 2:
        return ()
    certain = frames.certain
    squares = certain**2 * frames.weights[:, None]
    errors = np.sqrt([mean(squares[rows[n]], axis=0) / frames.weights[rows[n]].mean() for n in kept])
    sets, excess, spoiled = np.array([spans[n][2] for n in kept]), np.zeros_like(errors), np.zeros(len(kept), bool)
    for members in (sets == number for number in np.unique(sets)):
        own = np.where(np.isnan(errors[members]), np.nan_to_num(mean(errors[members], axis=0)), errors[members])
        excess[members] = own - np.percentile(own, 35, axis=0)
        worst = excess[members].max(axis=1)
        spoiled[members] = worst > max(_SPOILED, _TIMES_THE_USUAL * np.percentile(worst, 45, method="lower"))
    results = []
    for n, over, bad in zip(kept, excess, spoiled.tolist(), strict=True):
        deviations, bone = frames.deviations[rows[n]], int(over.argmax())
        note = explain(rows[n].start + int(np.nan_to_num(certain[rows[n], bone]).argmax()), bone)[0] if bad else None
        results.append(
            ScoredRepetition(n + 1, *spans[n][:2], *scored(deviations, frames.weights[rows[n]], rubric), bad, note)
        )
    return tuple(results)
