"""Puts an attempt and a reference in step, and turns them to face the same way."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.bones import (
    BoneDirections,
    angular_deviation,
    horizontal_complex,
    is_seen,
    rotate_about_vertical,
)
from kinetrace.analysis.scoring.dtw import Occurrence, SubsequenceDtw, find_occurrences
from kinetrace.core.geometry import nearest_rotation, rotation_from_vector, vector_from_rotation
from kinetrace.core.time_series import moving_sum

_SIMILARITY_MARGIN, _GOOD_SIMILARITY = (
    0.05,
    0.7,
)  # better in similarity, and a similarity at which the whole is not taken apart
_BAND_RADIUS, _MIN_SPACING_S, _ROW_PERIOD_S = (
    4,
    0.005,
    1 / 15,
)  # offsets tried either side, their last spacing, and that of the rows
_MAX_EXCERPT_DURATION_RATIO = 1.5  # of the reference's length
_TEMPO_CHANGE_PENALTY = 0.02  # radians of a pose's error that a change of tempo by its whole is worth
_REST_FRACTION = 0.08  # of the furthest that a movement goes from its first or last pose
_MAX_TILT_RAD = np.radians(12.0)
_MAX_STOP_ADVANCE_S, _MIN_STOP_FRACTION = (
    0.5,
    0.25,
)  # the reference's time that a stop may use up, and the share of a take that it lasts
_LINEAR_WARP_ROWS = 30
_HEADING_WINDOW_S = 1.0  # for how long a moving camera's heading is taken to hold


@dataclass(frozen=True, eq=False)
class TimeWarp:
    """One run through the reference, or through a part of it: rising seconds of the attempt, and the reference's."""

    times: np.ndarray
    reference_times: np.ndarray
    similarity: float

    def to_attempt_time(self, reference_time: float) -> float:
        return float(np.interp(reference_time, self.reference_times, self.times))

    def contains_time(self, time: float) -> bool:
        return bool(self.times[0] <= time <= self.times[-1])

    def contains_repetition(self, repetition: Repetition) -> bool:
        return bool(self.reference_times[0] <= repetition.turn_s <= self.reference_times[-1])


def find_warps(
    attempt: BoneDirections,
    reference: BoneDirections,
    reference_repetitions: tuple[Repetition, ...],
    attempt_repetitions: tuple[Repetition, ...],
) -> list[TimeWarp]:
    """The reference inside the attempt, as often as it occurs; or else the attempt inside the reference.

    If the attempt repeats a movement more often than the reference does, each of its repetitions is a pass through
    one of the reference's. `reference_repetitions` are the reference's, and `attempt_repetitions` the attempt's.
    """
    passes = _to_warps(find_occurrences(reference, attempt))
    if (
        attempt.duration < _MAX_EXCERPT_DURATION_RATIO * reference.duration
        and mean_similarity(passes) < 1 - _SIMILARITY_MARGIN
    ):
        part = max(find_occurrences(attempt, reference, excerpt=True), key=lambda one: one.similarity)
        if part.similarity > mean_similarity(passes) + _SIMILARITY_MARGIN:
            passes = [_extend_past_stop(TimeWarp(part.query_times, part.sequence_times, part.similarity), reference)]
    single = _single_repetition(reference, reference_repetitions)
    if not 0 < single.duration < attempt.duration / 1.5:
        return passes
    found = _to_warps(find_occurrences(single, attempt))
    singly, gain = _complete_sets(found, attempt_repetitions, single), mean_similarity(found) - mean_similarity(passes)
    left_out = any(not any(whole.contains_time(one.times.mean()) for whole in passes) for one in singly)
    better = (
        gain > -3 * _SIMILARITY_MARGIN
        if left_out
        else gain > _SIMILARITY_MARGIN and mean_similarity(passes) < _GOOD_SIMILARITY
    )
    return singly if len(singly) > 1 and better else passes


def _extend_past_stop(excerpt: TimeWarp, reference: BoneDirections) -> TimeWarp:
    """Someone who stops for good is compared with what the reference goes on to do."""
    times, theirs = excerpt.times, excerpt.reference_times
    stop = int(np.searchsorted(theirs, theirs[-1] - _MAX_STOP_ADVANCE_S))
    if stop == 0 or times[-1] - times[stop] < max(_MIN_STOP_FRACTION * np.ptp(times), 3 * _MAX_STOP_ADVANCE_S):
        return excerpt
    onward = theirs[stop] + (times - times[stop]) * (theirs[stop] - theirs[0]) / (times[stop] - times[0])
    return replace(
        excerpt, reference_times=np.maximum(theirs, onward * (times > times[stop])).clip(max=reference.times[-1])
    )


def _complete_sets(found: list[TimeWarp], own: tuple[Repetition, ...], single: BoneDirections) -> list[TimeWarp]:
    """If some of a set of repetitions are the movement, so are the rest, however badly they were done."""
    done = {one for one in own if any(each.contains_time(one.turn_s) for each in found)}
    passes = list(found)
    for one in own:
        if one not in done and one.set in {each.set for each in done}:
            start = max([one.start_s, *(each.times[-1] + 1e-4 for each in passes if each.times[-1] < one.turn_s)])
            end = min([one.end_s, *(each.times[0] - 1e-4 for each in passes if each.times[0] > one.turn_s)])
            times = np.linspace(start, end, _LINEAR_WARP_ROWS)
            passes.append(
                TimeWarp(
                    times, np.linspace(single.times[0], single.times[-1], _LINEAR_WARP_ROWS), mean_similarity(found)
                )
            )
    return sorted(passes, key=lambda one: one.times[0])


def mean_similarity(passes: list[TimeWarp]) -> float:
    return float(np.mean([one.similarity for one in passes]))


def linear_warp(attempt: BoneDirections, reference: BoneDirections, similarity: float) -> TimeWarp:
    """Start to start and end to end, at one tempo."""
    return TimeWarp(attempt.times[[0, -1]], reference.times[[0, -1]], similarity)


def refine_warp(rough: TimeWarp, attempt: BoneDirections, reference: BoneDirections) -> TimeWarp:
    """To a fraction of a frame, by the deviation itself, in ever narrower bands about the path."""
    inside = attempt.between(*rough.times[[0, -1]])
    if inside.duration == 0 or reference.duration == 0:
        return rough
    rows = np.searchsorted(inside.times, np.arange(inside.times[0], inside.times[-1], _ROW_PERIOD_S) - 1e-6)
    rows = np.union1d(rows, [len(inside.times) - 1])
    times, ours = inside.times[rows], inside.directions[rows]
    fixed = attempt.fixed_heading and reference.fixed_heading

    def costs_of(options: np.ndarray) -> np.ndarray:
        """(T, K) for (T, K) times of the reference, which faces as the middle ones say."""
        choices = [reference.at(option) for option in options.T]
        facing_theirs = rotate_about_vertical(ours, -estimate_headings(ours, choices[len(choices) // 2], times, fixed))
        return np.stack([_mean_deviation_rad(facing_theirs, choice) for choice in choices], axis=1)

    theirs, offsets = np.interp(times, rough.times, rough.reference_times), np.arange(-_BAND_RADIUS, _BAND_RADIUS + 1)
    spacing = max(float(np.ptp(rough.reference_times)) / len(rough.times) / 2, 2 * _MIN_SPACING_S)
    while spacing > _MIN_SPACING_S:
        options = (_smooth(theirs)[:, None] + spacing * offsets).clip(*reference.times[[0, -1]])
        costs = costs_of(options) + 1e-6 * np.abs(offsets)
        path = SubsequenceDtw(
            costs, -2, _TEMPO_CHANGE_PENALTY * (np.arange(-2, 3) * spacing / _ROW_PERIOD_S) ** 2
        ).best_path()
        theirs = options[np.arange(len(times)), path] + spacing * _subcolumn_offsets(costs, path)
        theirs = np.maximum.accumulate(theirs).clip(*reference.times[[0, -1]])
        spacing /= _BAND_RADIUS

    plain = linear_warp(attempt, reference, rough.similarity)
    straight = np.interp(times, plain.times, plain.reference_times)
    if (
        inside.duration > 0.9 * attempt.duration
        and costs_of(straight[:, None]).sum() <= costs_of(theirs[:, None]).sum()
    ):
        return plain
    return TimeWarp(times, theirs, rough.similarity)


def estimate_headings(ours: np.ndarray, theirs: np.ndarray, times: np.ndarray, fixed: bool) -> np.ndarray:
    """(T,) radians that turn their (T, 16, 3) directions onto ours: one for all, if it is `fixed`.

    It is the least mean deviation, not the least squares, so that one wrong limb does not turn the others.
    """
    products, weights = (
        horizontal_complex(ours) * horizontal_complex(theirs).conj(),
        np.ones(ours.shape[:2], np.float32),
    )
    for _ in range(5):
        sums = (products * weights).sum(axis=1)
        if not fixed:
            sums = moving_sum(sums.real, times, _HEADING_WINDOW_S) + 1j * moving_sum(
                sums.imag, times, _HEADING_WINDOW_S
            )
        angles = np.angle(np.full(len(sums), sums.sum()) if fixed else sums)
        cosines = ours[..., 2] * theirs[..., 2] + (products * np.exp(-1j * angles).astype(np.complex64)[:, None]).real
        weights = 1 / np.sqrt(np.maximum(2 - 2 * cosines, 1e-5))
    return angles


def estimate_tilt(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The small (3, 3) rotation that best lays their (T, 16, 3) directions on ours, by least mean deviation."""
    ours, theirs, turn = ours.reshape(-1, 3), theirs.reshape(-1, 3), np.eye(3, dtype=np.float32)
    for _ in range(5):
        weights = 1 / np.maximum(np.linalg.norm(ours - theirs @ turn.T, axis=1, keepdims=True), 0.005)
        turn = nearest_rotation((ours * weights).T @ theirs)
    vector = vector_from_rotation(turn)
    return rotation_from_vector(vector * min(1, _MAX_TILT_RAD / max(float(np.linalg.norm(vector)), 1e-9)))


def _to_warps(found: list[Occurrence]) -> list[TimeWarp]:
    """Neighbours that overlap meet halfway."""
    passes = []
    for one in found:
        times, first, counts = np.unique(one.sequence_times, return_index=True, return_counts=True)
        stalled = np.add.reduceat(one.query_times, first) / counts
        # What the reference has before the attempt begins, or after it ends, is left out.
        stalled[[0, -1]] = one.query_times[[counts[0] - 1, first[-1]]]
        passes.append(TimeWarp(times, stalled, one.similarity))
    for n, (before, after) in enumerate(pairwise(passes)):
        if before.times[-1] >= after.times[0]:
            middle = (before.times[-1] + after.times[0]) / 2
            passes[n], passes[n + 1] = (
                _clip_warp(passes[n], -np.inf, middle - 1e-5),
                _clip_warp(after, middle + 1e-5, np.inf),
            )
    return passes


def _clip_warp(whole: TimeWarp, start: float, end: float) -> TimeWarp:
    times = np.unique(whole.times.clip(start, end))
    return replace(whole, times=times, reference_times=np.interp(times, whole.times, whole.reference_times))


def _single_repetition(reference: BoneDirections, repetitions: tuple[Repetition, ...]) -> BoneDirections:
    """The most typical repetition of a reference that is mostly one set, or else all but the rests at its ends."""
    one_set = len({one.set for one in repetitions}) == 1
    if one_set and repetitions[-1].end_s - repetitions[0].start_s > 0.5 * reference.duration:
        typical = sorted(repetitions, key=lambda one: one.duration_s)[len(repetitions) // 2]
        return reference.between(typical.start_s, typical.end_s)
    from_first, from_last = (_mean_deviation_rad(reference.directions, reference.directions[[end]]) for end in (0, -1))
    moved = [np.flatnonzero(away >= _REST_FRACTION * away.max()) for away in (from_first, from_last)]
    return reference.between(reference.times[max(moved[0][0] - 1, 0)], reference.times[moved[1][-1]])


def _subcolumn_offsets(costs: np.ndarray, path: np.ndarray) -> np.ndarray:
    """(T,) where, within half a column of the path, a V through its cost and its neighbours' has its tip."""
    before, at, after = np.take_along_axis(costs, (path[:, None] + [-1, 0, 1]).clip(0, costs.shape[1] - 1), axis=1).T
    return np.clip((before - after) / np.maximum(2 * (np.maximum(before, after) - at), 1e-4), -0.5, 0.5)


def _smooth(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[:1], (values[:-2] + 2 * values[1:-1] + values[2:]) / 4, values[-1:]])


def _mean_deviation_rad(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    count = (is_seen(ours) & is_seen(theirs)).sum(axis=1)
    return np.where(count, np.radians(np.nansum(angular_deviation(ours, theirs), axis=1)) / np.maximum(count, 1), 1.0)
