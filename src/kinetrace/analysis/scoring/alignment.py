"""Aligns an attempt with a reference in time, heading and tilt."""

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

# Coarse time alignment.
_SIMILARITY_MARGIN = 0.05  # An alternative alignment must be better by this much.
_GOOD_SIMILARITY = 0.7  # An alignment this good is not split into single repetitions.
_MAX_EXCERPT_DURATION_RATIO = 1.5  # An attempt longer than this times the reference is not an excerpt of it.
_REST_FRACTION = 0.08  # A pose is at rest within this fraction of the largest distance from the first or last pose.
_MAX_STOP_ADVANCE_S = 0.5  # The performer has stopped if the reference advances by no more than this,
_MIN_STOP_FRACTION = 0.25  # during at least this fraction of the attempt.
_LINEAR_WARP_ROWS = 30

# Refinement.
_ROW_PERIOD_S = 1 / 15
_BAND_RADIUS = 4  # The number of time offsets that are tried on each side of the current path.
_MIN_SPACING_S = 0.005  # Refinement ends when the offsets are this close together.
_TEMPO_CHANGE_PENALTY = 0.02  # The cost, in radians of pose error, of changing the tempo by 100 %.

# Spatial alignment.
_HEADING_WINDOW_S = 1.0  # A moving camera's heading is assumed constant within this radius.
_MAX_TILT_RAD = np.radians(12.0)


@dataclass(frozen=True, eq=False)
class TimeWarp:
    """The time alignment of one pass through the reference, or through part of it.

    Attributes:
        times: (N,) increasing seconds of the attempt.
        reference_times: (N,) the corresponding seconds of the reference.
    """

    times: np.ndarray
    reference_times: np.ndarray
    similarity: float

    def to_attempt_time(self, reference_time: float) -> float:
        return float(np.interp(reference_time, self.reference_times, self.times))

    def contains_time(self, attempt_time: float) -> bool:
        return bool(self.times[0] <= attempt_time <= self.times[-1])

    def contains_repetition(self, reference_repetition: Repetition) -> bool:
        return bool(self.reference_times[0] <= reference_repetition.turn_s <= self.reference_times[-1])


def mean_similarity(warps: list[TimeWarp]) -> float:
    return float(np.mean([warp.similarity for warp in warps]))


def linear_warp(attempt: BoneDirections, reference: BoneDirections, similarity: float) -> TimeWarp:
    """Maps start to start and end to end at a constant tempo."""
    return TimeWarp(attempt.times[[0, -1]], reference.times[[0, -1]], similarity)


def find_warps(
    attempt: BoneDirections,
    reference: BoneDirections,
    reference_repetitions: tuple[Repetition, ...],
    attempt_repetitions: tuple[Repetition, ...],
) -> list[TimeWarp]:
    """Finds every occurrence of the reference in the attempt, or else finds the attempt in the reference.

    If the attempt repeats a movement more often than the reference does, each of its repetitions is aligned with one
    typical repetition of the reference.
    """
    warps = _to_warps(find_occurrences(reference, attempt))
    may_be_excerpt = attempt.duration < _MAX_EXCERPT_DURATION_RATIO * reference.duration
    if may_be_excerpt and mean_similarity(warps) < 1 - _SIMILARITY_MARGIN:
        excerpt = max(find_occurrences(attempt, reference, excerpt=True), key=lambda occurrence: occurrence.similarity)
        if excerpt.similarity > mean_similarity(warps) + _SIMILARITY_MARGIN:
            warp = TimeWarp(excerpt.query_times, excerpt.sequence_times, excerpt.similarity)
            warps = [_extend_past_stop(warp, reference)]

    template = _single_repetition(reference, reference_repetitions)
    if not 0 < template.duration < attempt.duration / 1.5:
        return warps
    matched = _to_warps(find_occurrences(template, attempt))
    per_repetition = _complete_sets(matched, attempt_repetitions, template)
    gain = mean_similarity(matched) - mean_similarity(warps)
    if any(not any(warp.contains_time(single.times.mean()) for warp in warps) for single in per_repetition):
        better = gain > -3 * _SIMILARITY_MARGIN  # Covering more repetitions is worth some loss of similarity.
    else:
        better = gain > _SIMILARITY_MARGIN and mean_similarity(warps) < _GOOD_SIMILARITY
    return per_repetition if len(per_repetition) > 1 and better else warps


def _to_warps(occurrences: list[Occurrence]) -> list[TimeWarp]:
    """Converts occurrences of the reference to warps. Neighbours that overlap are cut halfway."""
    warps = []
    for occurrence in occurrences:
        times, first_rows, counts = np.unique(occurrence.sequence_times, return_index=True, return_counts=True)
        reference_times = np.add.reduceat(occurrence.query_times, first_rows) / counts
        # Exclude the parts of the reference before the attempt starts and after it ends.
        reference_times[[0, -1]] = occurrence.query_times[[counts[0] - 1, first_rows[-1]]]
        warps.append(TimeWarp(times, reference_times, occurrence.similarity))
    for index, (earlier, later) in enumerate(pairwise(warps)):
        if earlier.times[-1] >= later.times[0]:
            middle = (earlier.times[-1] + later.times[0]) / 2
            warps[index] = _clip_warp(warps[index], -np.inf, middle - 1e-5)
            warps[index + 1] = _clip_warp(later, middle + 1e-5, np.inf)
    return warps


def _clip_warp(warp: TimeWarp, start: float, end: float) -> TimeWarp:
    times = np.unique(warp.times.clip(start, end))
    return replace(warp, times=times, reference_times=np.interp(times, warp.times, warp.reference_times))


def _extend_past_stop(warp: TimeWarp, reference: BoneDirections) -> TimeWarp:
    """If the performer stops for good, lets the reference continue at the same tempo, so that stopping costs marks."""
    times, reference_times = warp.times, warp.reference_times
    stop = int(np.searchsorted(reference_times, reference_times[-1] - _MAX_STOP_ADVANCE_S))
    if stop == 0 or times[-1] - times[stop] < max(_MIN_STOP_FRACTION * np.ptp(times), 3 * _MAX_STOP_ADVANCE_S):
        return warp
    advance = (times - times[stop]) * (reference_times[stop] - reference_times[0]) / (times[stop] - times[0])
    extrapolated = (reference_times[stop] + advance) * (times > times[stop])
    return replace(warp, reference_times=np.maximum(reference_times, extrapolated).clip(max=reference.times[-1]))


def _single_repetition(reference: BoneDirections, repetitions: tuple[Repetition, ...]) -> BoneDirections:
    """The median-length repetition if the reference is mostly one set, or else all but the rests at its ends."""
    is_one_set = len({repetition.set for repetition in repetitions}) == 1
    if is_one_set and repetitions[-1].end_s - repetitions[0].start_s > 0.5 * reference.duration:
        typical = sorted(repetitions, key=lambda repetition: repetition.duration_s)[len(repetitions) // 2]
        return reference.between(typical.start_s, typical.end_s)
    distances = (_mean_deviation_rad(reference.directions, reference.directions[[end]]) for end in (0, -1))
    off_first, off_last = (np.flatnonzero(distance >= _REST_FRACTION * distance.max()) for distance in distances)
    return reference.between(reference.times[max(off_first[0] - 1, 0)], reference.times[off_last[-1]])


def _complete_sets(
    matched: list[TimeWarp], repetitions: tuple[Repetition, ...], template: BoneDirections
) -> list[TimeWarp]:
    """Adds a linear warp for each unmatched repetition whose set has matched ones, so that poor ones are scored too."""
    covered = {rep for rep in repetitions if any(warp.contains_time(rep.turn_s) for warp in matched)}
    matched_sets = {rep.set for rep in covered}
    warps = list(matched)
    for rep in repetitions:
        if rep not in covered and rep.set in matched_sets:
            start = max([rep.start_s, *(warp.times[-1] + 1e-4 for warp in warps if warp.times[-1] < rep.turn_s)])
            end = min([rep.end_s, *(warp.times[0] - 1e-4 for warp in warps if warp.times[0] > rep.turn_s)])
            times = np.linspace(start, end, _LINEAR_WARP_ROWS)
            reference_times = np.linspace(template.times[0], template.times[-1], _LINEAR_WARP_ROWS)
            warps.append(TimeWarp(times, reference_times, mean_similarity(matched)))
    return sorted(warps, key=lambda warp: warp.times[0])


def refine_warp(coarse: TimeWarp, attempt: BoneDirections, reference: BoneDirections) -> TimeWarp:
    """Refines a warp to sub-frame precision, by minimising the deviation in ever narrower bands around the path."""
    section = attempt.between(*coarse.times[[0, -1]])
    if section.duration == 0 or reference.duration == 0:
        return coarse
    rows = np.searchsorted(section.times, np.arange(section.times[0], section.times[-1], _ROW_PERIOD_S) - 1e-6)
    rows = np.union1d(rows, [len(section.times) - 1])
    times, directions = section.times[rows], section.directions[rows]
    fixed_heading = attempt.fixed_heading and reference.fixed_heading

    def costs_at(candidates: np.ndarray) -> np.ndarray:
        """(T, K) deviations for (T, K) candidate reference times. The heading comes from the middle column."""
        poses = [reference.at(column) for column in candidates.T]
        headings = estimate_headings(directions, poses[len(poses) // 2], times, fixed_heading)
        rotated = rotate_about_vertical(directions, -headings)
        return np.stack([_mean_deviation_rad(rotated, pose) for pose in poses], axis=1)

    reference_times = np.interp(times, coarse.times, coarse.reference_times)
    offsets = np.arange(-_BAND_RADIUS, _BAND_RADIUS + 1)
    spacing = max(float(np.ptp(coarse.reference_times)) / len(coarse.times) / 2, 2 * _MIN_SPACING_S)
    while spacing > _MIN_SPACING_S:
        candidates = (_smooth(reference_times)[:, None] + spacing * offsets).clip(*reference.times[[0, -1]])
        costs = costs_at(candidates) + 1e-6 * np.abs(offsets)
        penalties = _TEMPO_CHANGE_PENALTY * (np.arange(-2, 3) * spacing / _ROW_PERIOD_S) ** 2
        path = SubsequenceDtw(costs, -2, penalties).best_path()
        reference_times = candidates[np.arange(len(times)), path] + spacing * _subcolumn_offsets(costs, path)
        reference_times = np.maximum.accumulate(reference_times).clip(*reference.times[[0, -1]])
        spacing /= _BAND_RADIUS

    linear = linear_warp(attempt, reference, coarse.similarity)
    linear_times = np.interp(times, linear.times, linear.reference_times)
    covers_attempt = section.duration > 0.9 * attempt.duration
    if covers_attempt and costs_at(linear_times[:, None]).sum() <= costs_at(reference_times[:, None]).sum():
        return linear
    return TimeWarp(times, reference_times, coarse.similarity)


def _subcolumn_offsets(costs: np.ndarray, path: np.ndarray) -> np.ndarray:
    """(T,) offsets from -0.5 to 0.5 columns: the minimum of a V fitted to the path's cost and its two neighbours."""
    neighbourhood = (path[:, None] + [-1, 0, 1]).clip(0, costs.shape[1] - 1)
    left, centre, right = np.take_along_axis(costs, neighbourhood, axis=1).T
    return np.clip((left - right) / np.maximum(2 * (np.maximum(left, right) - centre), 1e-4), -0.5, 0.5)


def _smooth(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[:1], (values[:-2] + 2 * values[1:-1] + values[2:]) / 4, values[-1:]])


def _mean_deviation_rad(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(T,) the mean angle between (T, 16, 3) directions, or 1 where no bone is visible in both."""
    count = (is_seen(first) & is_seen(second)).sum(axis=1)
    total = np.radians(np.nansum(angular_deviation(first, second), axis=1))
    return np.where(count, total / np.maximum(count, 1), 1.0)


def estimate_headings(attempt: np.ndarray, reference: np.ndarray, times: np.ndarray, constant: bool) -> np.ndarray:
    """(T,) radians about Z that rotate the reference's (T, 16, 3) directions onto the attempt's.

    With `constant`, one angle serves all frames. Iteratively reweighted least squares minimises the mean deviation
    rather than its square, so that one wrong limb does not rotate the others.
    """
    products = horizontal_complex(attempt) * horizontal_complex(reference).conj()
    weights = np.ones(attempt.shape[:2], np.float32)
    for _ in range(5):
        sums = (products * weights).sum(axis=1)
        if not constant:
            sums = moving_sum(sums.real, times, _HEADING_WINDOW_S) + 1j * moving_sum(
                sums.imag, times, _HEADING_WINDOW_S
            )
        angles = np.angle(np.full(len(sums), sums.sum()) if constant else sums)
        horizontal = (products * np.exp(-1j * angles).astype(np.complex64)[:, None]).real
        cosines = attempt[..., 2] * reference[..., 2] + horizontal
        weights = 1 / np.sqrt(np.maximum(2 - 2 * cosines, 1e-5))
    return angles


def estimate_tilt(attempt: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The small (3, 3) rotation of the reference's (T, 16, 3) directions that minimises the mean deviation."""
    attempt, reference, rotation = attempt.reshape(-1, 3), reference.reshape(-1, 3), np.eye(3, dtype=np.float32)
    for _ in range(5):
        weights = 1 / np.maximum(np.linalg.norm(attempt - reference @ rotation.T, axis=1, keepdims=True), 0.005)
        rotation = nearest_rotation((attempt * weights).T @ reference)
    vector = vector_from_rotation(rotation)
    return rotation_from_vector(vector * min(1, _MAX_TILT_RAD / max(float(np.linalg.norm(vector)), 1e-9)))
