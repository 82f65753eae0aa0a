"""Puts an attempt and a reference in step, and turns them to face the same way."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinetrace.analysis.bones import Pointing, along_floor, deviations, seen, turned
from kinetrace.analysis.measures import Repetition
from kinetrace.analysis.search import Occurrence, occurrences
from kinetrace.analysis.warping import Warps
from kinetrace.core.geometry import nearest_rotation, rotation_from_vector, vector_from_rotation
from kinetrace.core.timeline import window_sums

_CLEARLY, _FITS = 0.05, 0.7  # better in similarity, and a similarity at which the whole is not taken apart
_BAND, _FINEST_S, _ROWS_S = 4, 0.005, 1 / 15  # offsets tried either side, their last spacing, and that of the rows
_SLOWEST_EXCERPT = 1.5  # of the reference's length
_STEADINESS = 0.02  # radians of a pose's error that a change of tempo by its whole is worth
_AT_REST = 0.08  # of the furthest that a movement goes from its first or last pose
_MOST_TILT = np.radians(12.0)
_LINGER_S, _GIVING_UP = 0.5, 0.25  # the reference's time that a stop may use up, and the share of a take that it lasts
_EVEN_ROWS = 30
_PAN_S = 1.0  # for how long a moving camera's heading is taken to hold


@dataclass(frozen=True, eq=False)
class Pass:
    """One run through the reference, or through a part of it: rising seconds of the attempt, and the reference's."""

    times: np.ndarray
    reference_times: np.ndarray
    similarity: float

    def our_time(self, reference_time: float) -> float:
        return float(np.interp(reference_time, self.reference_times, self.times))

    def spans(self, time: float) -> bool:
        return bool(self.times[0] <= time <= self.times[-1])

    def holds(self, repetition: Repetition) -> bool:
        return bool(self.reference_times[0] <= repetition.turn_s <= self.reference_times[-1])


def find_passes(
    attempt: Pointing, reference: Pointing, repetitions: tuple[Repetition, ...], own: tuple[Repetition, ...]
) -> list[Pass]:
    """The reference inside the attempt, as often as it occurs; or else the attempt inside the reference.

    If the attempt repeats a movement more often than the reference does, each of its repetitions is a pass through
    one of the reference's. `repetitions` are the reference's, and `own` the attempt's.
    """
    passes = _as_passes(occurrences(reference, attempt))
    if attempt.duration < _SLOWEST_EXCERPT * reference.duration and mean_similarity(passes) < 1 - _CLEARLY:
        part = max(occurrences(attempt, reference, excerpt=True), key=lambda one: one.similarity)
        if part.similarity > mean_similarity(passes) + _CLEARLY:
            passes = [_going_on(Pass(part.routine_times, part.take_times, part.similarity), reference)]
    single = _single(reference, repetitions)
    if not 0 < single.duration < attempt.duration / 1.5:
        return passes
    found = _as_passes(occurrences(single, attempt))
    singly, gain = _with_whole_sets(found, own, single), mean_similarity(found) - mean_similarity(passes)
    left_out = any(not any(whole.spans(one.times.mean()) for whole in passes) for one in singly)
    better = gain > -3 * _CLEARLY if left_out else gain > _CLEARLY and mean_similarity(passes) < _FITS
    return singly if len(singly) > 1 and better else passes


def _going_on(excerpt: Pass, reference: Pointing) -> Pass:
    """Someone who stops for good is compared with what the reference goes on to do."""
    times, theirs = excerpt.times, excerpt.reference_times
    stop = int(np.searchsorted(theirs, theirs[-1] - _LINGER_S))
    if stop == 0 or times[-1] - times[stop] < max(_GIVING_UP * np.ptp(times), 3 * _LINGER_S):
        return excerpt
    onward = theirs[stop] + (times - times[stop]) * (theirs[stop] - theirs[0]) / (times[stop] - times[0])
    return replace(
        excerpt, reference_times=np.maximum(theirs, onward * (times > times[stop])).clip(max=reference.times[-1])
    )


def _with_whole_sets(found: list[Pass], own: tuple[Repetition, ...], single: Pointing) -> list[Pass]:
    """If some of a set of repetitions are the movement, so are the rest, however badly they were done."""
    done = {one for one in own if any(each.spans(one.turn_s) for each in found)}
    passes = list(found)
    for one in own:
        if one not in done and one.set in {each.set for each in done}:
            start = max([one.start_s, *(each.times[-1] + 1e-4 for each in passes if each.times[-1] < one.turn_s)])
            end = min([one.end_s, *(each.times[0] - 1e-4 for each in passes if each.times[0] > one.turn_s)])
            times = np.linspace(start, end, _EVEN_ROWS)
            passes.append(
                Pass(times, np.linspace(single.times[0], single.times[-1], _EVEN_ROWS), mean_similarity(found))
            )
    return sorted(passes, key=lambda one: one.times[0])


def mean_similarity(passes: list[Pass]) -> float:
    return float(np.mean([one.similarity for one in passes]))


def unwarped(attempt: Pointing, reference: Pointing, similarity: float) -> Pass:
    """Start to start and end to end, at one tempo."""
    return Pass(attempt.times[[0, -1]], reference.times[[0, -1]], similarity)


def refined(rough: Pass, attempt: Pointing, reference: Pointing) -> Pass:
    """To a fraction of a frame, by the deviation itself, in ever narrower bands about the path."""
    inside = attempt.between(*rough.times[[0, -1]])
    if inside.duration == 0 or reference.duration == 0:
        return rough
    rows = np.searchsorted(inside.times, np.arange(inside.times[0], inside.times[-1], _ROWS_S) - 1e-6)
    rows = np.union1d(rows, [len(inside.times) - 1])
    times, ours = inside.times[rows], inside.directions[rows]
    fixed = attempt.fixed_heading and reference.fixed_heading

    def costs_of(options: np.ndarray) -> np.ndarray:
        """(T, K) for (T, K) times of the reference, which faces as the middle ones say."""
        choices = [reference.at(option) for option in options.T]
        facing_theirs = turned(ours, -headings(ours, choices[len(choices) // 2], times, fixed))
        return np.stack([_mean_radians(facing_theirs, choice) for choice in choices], axis=1)

    theirs, offsets = np.interp(times, rough.times, rough.reference_times), np.arange(-_BAND, _BAND + 1)
    spacing = max(float(np.ptp(rough.reference_times)) / len(rough.times) / 2, 2 * _FINEST_S)
    while spacing > _FINEST_S:
        options = (_smoothed(theirs)[:, None] + spacing * offsets).clip(*reference.times[[0, -1]])
        costs = costs_of(options) + 1e-6 * np.abs(offsets)
        path = Warps(costs, -2, _STEADINESS * (np.arange(-2, 3) * spacing / _ROWS_S) ** 2).best()
        theirs = options[np.arange(len(times)), path] + spacing * _between_columns(costs, path)
        theirs = np.maximum.accumulate(theirs).clip(*reference.times[[0, -1]])
        spacing /= _BAND

    plain = unwarped(attempt, reference, rough.similarity)
    straight = np.interp(times, plain.times, plain.reference_times)
    if (
        inside.duration > 0.9 * attempt.duration
        and costs_of(straight[:, None]).sum() <= costs_of(theirs[:, None]).sum()
    ):
        return plain
    return Pass(times, theirs, rough.similarity)


def headings(ours: np.ndarray, theirs: np.ndarray, times: np.ndarray, fixed: bool) -> np.ndarray:
    """(T,) radians that turn their (T, 16, 3) directions onto ours: one for all, if it is `fixed`.

    It is the least mean deviation, not the least squares, so that one wrong limb does not turn the others.
    """
    products, weights = along_floor(ours) * along_floor(theirs).conj(), np.ones(ours.shape[:2], np.float32)
    for _ in range(5):
        sums = (products * weights).sum(axis=1)
        if not fixed:
            sums = window_sums(sums.real, times, _PAN_S) + 1j * window_sums(sums.imag, times, _PAN_S)
        angles = np.angle(np.full(len(sums), sums.sum()) if fixed else sums)
        cosines = ours[..., 2] * theirs[..., 2] + (products * np.exp(-1j * angles).astype(np.complex64)[:, None]).real
        weights = 1 / np.sqrt(np.maximum(2 - 2 * cosines, 1e-5))
    return angles


def tilt(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The small (3, 3) rotation that best lays their (T, 16, 3) directions on ours, by least mean deviation."""
    ours, theirs, turn = ours.reshape(-1, 3), theirs.reshape(-1, 3), np.eye(3, dtype=np.float32)
    for _ in range(5):
        weights = 1 / np.maximum(np.linalg.norm(ours - theirs @ turn.T, axis=1, keepdims=True), 0.005)
        turn = nearest_rotation((ours * weights).T @ theirs)
    vector = vector_from_rotation(turn)
    return rotation_from_vector(vector * min(1, _MOST_TILT / max(float(np.linalg.norm(vector)), 1e-9)))


def _as_passes(found: list[Occurrence]) -> list[Pass]:
    """Neighbours that overlap meet halfway."""
    passes = []
    for one in found:
        times, first, counts = np.unique(one.take_times, return_index=True, return_counts=True)
        stalled = np.add.reduceat(one.routine_times, first) / counts
        # What the reference has before the attempt begins, or after it ends, is left out.
        stalled[[0, -1]] = one.routine_times[[counts[0] - 1, first[-1]]]
        passes.append(Pass(times, stalled, one.similarity))
    for n, (before, after) in enumerate(pairwise(passes)):
        if before.times[-1] >= after.times[0]:
            middle = (before.times[-1] + after.times[0]) / 2
            passes[n], passes[n + 1] = _cut(passes[n], -np.inf, middle - 1e-5), _cut(after, middle + 1e-5, np.inf)
    return passes


def _cut(whole: Pass, start: float, end: float) -> Pass:
    times = np.unique(whole.times.clip(start, end))
    return replace(whole, times=times, reference_times=np.interp(times, whole.times, whole.reference_times))


def _single(reference: Pointing, repetitions: tuple[Repetition, ...]) -> Pointing:
    """The most typical repetition of a reference that is mostly one set, or else all but the rests at its ends."""
    one_set = len({one.set for one in repetitions}) == 1
    if one_set and repetitions[-1].end_s - repetitions[0].start_s > 0.5 * reference.duration:
        typical = sorted(repetitions, key=lambda one: one.duration_s)[len(repetitions) // 2]
        return reference.between(typical.start_s, typical.end_s)
    from_first, from_last = (_mean_radians(reference.directions, reference.directions[[end]]) for end in (0, -1))
    moved = [np.flatnonzero(away >= _AT_REST * away.max()) for away in (from_first, from_last)]
    return reference.between(reference.times[max(moved[0][0] - 1, 0)], reference.times[moved[1][-1]])


def _between_columns(costs: np.ndarray, path: np.ndarray) -> np.ndarray:
    """(T,) where, within half a column of the path, a V through its cost and its neighbours' has its tip."""
    before, at, after = np.take_along_axis(costs, (path[:, None] + [-1, 0, 1]).clip(0, costs.shape[1] - 1), axis=1).T
    return np.clip((before - after) / np.maximum(2 * (np.maximum(before, after) - at), 1e-4), -0.5, 0.5)


def _smoothed(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[:1], (values[:-2] + 2 * values[1:-1] + values[2:]) / 4, values[-1:]])


def _mean_radians(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    count = (seen(ours) & seen(theirs)).sum(axis=1)
    return np.where(count, np.radians(np.nansum(deviations(ours, theirs), axis=1)) / np.maximum(count, 1), 1.0)
