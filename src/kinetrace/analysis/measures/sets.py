"""Groups movement cycles, and series of jumps, into sets of one exercise. Cycles that do not repeat are dropped."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinetrace.analysis.measures.cycles import (
    MIN_AMPLITUDE,
    MIN_AMPLITUDE_FRACTION,
    RELATED_COSINE,
    REPEAT_COSINE,
    MovementCycle,
)
from kinetrace.analysis.measures.pose_features import FEATURE_RATE_HZ, PoseFeatures, mirror_features
from kinetrace.analysis.measures.results import Jump
from kinetrace.core.geometry import unit_vector
from kinetrace.core.time_series import interpolate

_MAX_REST_SAMPLES = round(15 * FEATURE_RATE_HZ)
_NEIGHBOURS = 4  # Each cycle is compared with this many following ones, so that poor cycles do not break a set.
_UNRELATED_COSINE = 0.4
_LONG_SET_REPEAT_COSINE = 0.8  # In a set of four or more, a chance match is less likely.
_STROKE_FRACTIONS = np.linspace(0, 1, 5)  # Each stroke's path is sampled at these fractions of its length.
_PATH_WEIGHTS = np.array([1, 0.5, 0.5, 0.5, 1, 1, 0.5, 0.5, 0.5, 1])[:, None]  # The ends are located most reliably.

_MIN_HOPS = 3
_MAX_HOP_REST_S = 3.0
_CROUCH_S = 0.4  # A hop's cycle includes at most this long before take-off and after landing.


@dataclass(frozen=True)
class SetCycle:
    """A cycle in a set: its start, turn and end in seconds, and whether it mirrors the set's movement."""

    times: tuple[float, float, float]
    mirrored: bool


def group_into_sets(features: PoseFeatures, cycles: list[MovementCycle], moving: np.ndarray) -> list[list[SetCycle]]:
    """A set ends at a long rest, at a different movement, or where (N,) `moving` shows that the person walks away."""
    if len(cycles) < 2:
        return []
    cycles = _merge_compound_cycles(features.vectors, _merge_open_cycles(features.vectors, cycles))
    samples = _key_samples(cycles)
    amplitudes = np.array([cycle.amplitude for cycle in cycles])
    paths = _path_descriptors(features.vectors, samples)
    breaks = [
        index
        for index, (earlier, later) in enumerate(pairwise(cycles), start=1)
        if later.start - earlier.end > _MAX_REST_SAMPLES
        or np.count_nonzero(moving[earlier.end : later.start]) > FEATURE_RATE_HZ
    ]
    sets = []
    for bout in np.split(np.arange(len(cycles)), breaks):
        for members in (bout[run] for run in _split_by_movement(paths[bout])):
            second_largest = np.sort(amplitudes[members])[-2:][0]
            members = members[amplitudes[members] >= MIN_AMPLITUDE_FRACTION * second_largest]
            if _is_repetitive(paths[members], samples[members]) and np.median(amplitudes[members]) >= MIN_AMPLITUDE:
                template = paths[members[np.argmax(amplitudes[members])], 0]
                mirrored = paths[members, 1] @ template > paths[members, 0] @ template + (1 - REPEAT_COSINE)
                times = map(tuple, (features.times[0] + samples[members] / FEATURE_RATE_HZ).tolist())
                sets.append([SetCycle(*fields) for fields in zip(times, mirrored.tolist(), strict=True)])
    return sets


def _merge_open_cycles(poses: np.ndarray, cycles: list[MovementCycle]) -> list[MovementCycle]:
    """Merges a cycle that ends in a different pose with the next, if that returns, as in sitting and standing up."""
    merged = cycles[:1]
    for cycle in cycles[1:]:
        previous = merged[-1]
        gap, merged_gap = np.linalg.norm(poses[[previous.end, cycle.end]] - poses[previous.start], axis=1)
        is_open = gap > 0.7 * max(previous.amplitude, cycle.amplitude)
        if is_open and merged_gap < 0.4 * gap and cycle.start - previous.end < _MAX_REST_SAMPLES:
            merged[-1] = replace(previous, turn=(previous.end + cycle.start) / 2, end=cycle.end)
        else:
            merged.append(cycle)
    return merged


def _merge_compound_cycles(poses: np.ndarray, cycles: list[MovementCycle]) -> list[MovementCycle]:
    """Merges two different movements that keep alternating, such as reaching up and bending down, into one cycle."""
    cosines = _neighbour_cosines(_path_descriptors(poses, _key_samples(cycles)))
    repeats_after_next = cosines[:, 1] > REPEAT_COSINE
    alternating = repeats_after_next[:-1] & repeats_after_next[1:]
    alternating[2:] |= alternating[:-2].copy()
    merged, index = [], 0
    while index < len(cycles):
        pair = cycles[index : index + 2]
        if len(pair) == 2 and alternating[index] and _are_halves(poses, pair[0], pair[1], cosines[index, 0]):
            larger = max(pair, key=lambda cycle: cycle.amplitude)
            merged.append(replace(larger, start=pair[0].start, end=pair[1].end))
            index += 2
        else:
            merged.append(pair[0])
            index += 1
    return merged


def _are_halves(poses: np.ndarray, first: MovementCycle, second: MovementCycle, cosine: float) -> bool:
    """Whether two consecutive cycles are halves of one compound movement.

    Two related cycles may instead be a good and a poor repetition. They count as halves only if the body pauses at
    their turning points rather than between them.
    """
    if second.start - first.end > FEATURE_RATE_HZ or cosine > REPEAT_COSINE:
        return False
    key_poses = poses[[round(first.turn), round(second.turn), first.end]]
    first_axis, second_axis = unit_vector(key_poses[:2] - key_poses[2])
    if mirror_features(first_axis) @ second_axis > max(first_axis @ second_axis + 1 - REPEAT_COSINE, RELATED_COSINE):
        return False  # They are the same movement on opposite sides.
    distances = np.linalg.norm(poses[first.start : second.end + 1, None] - key_poses, axis=-1)
    *dwell_at_turns, dwell_between = np.sum(distances < 0.2 * min(first.amplitude, second.amplitude), axis=0).tolist()
    return cosine < _UNRELATED_COSINE or min(dwell_at_turns) > 1.5 * dwell_between


def _key_samples(cycles: list[MovementCycle]) -> np.ndarray:
    """(C, 3) the start, turn and end of each cycle."""
    return np.array([(cycle.start, cycle.turn, cycle.end) for cycle in cycles])


def _path_descriptors(poses: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """(C, 2, D) unit descriptors of each cycle's path and of its mirror image, independent of tempo and amplitude."""
    arc_lengths = np.cumsum(np.linalg.norm(np.diff(poses, axis=0, prepend=poses[:1]), axis=1))
    key_lengths = np.interp(samples, np.arange(len(poses)), arc_lengths)
    sample_lengths = key_lengths[:, :2, None] + np.diff(key_lengths)[..., None] * _STROKE_FRACTIONS
    paths = interpolate(sample_lengths.ravel(), arc_lengths, poses).reshape(len(samples), -1, poses.shape[1])
    paths = (paths - (paths[:, :1] + paths[:, -1:]) / 2) * _PATH_WEIGHTS
    return unit_vector(np.stack([paths, mirror_features(paths)], axis=1).reshape(len(samples), 2, -1))


def _neighbour_cosines(paths: np.ndarray) -> np.ndarray:
    """(C, L) the cosine between each of (C, 2, D) paths and each of the next L, mirrored or not; -1 past the end."""
    cosines = np.full((len(paths), _NEIGHBOURS), -1.0)
    for lag in range(1, min(_NEIGHBOURS + 1, len(paths))):
        cosines[:-lag, lag - 1] = np.einsum("cd,csd->cs", paths[:-lag, 0], paths[lag:]).max(axis=1)
    return cosines


def _split_by_movement(paths: np.ndarray) -> list[np.ndarray]:
    """The indices of each run of cycles of one movement. A poor cycle joins the run that it lies in or next to."""
    cosines = _neighbour_cosines(paths)
    joins_next = np.zeros(len(paths), bool)
    for index, lag in np.argwhere(cosines > REPEAT_COSINE).tolist():
        joins_next[index : index + lag + 1] = True
    isolated = ~joins_next & ~np.roll(joins_next, 1)
    for index in np.flatnonzero(isolated).tolist():
        link = index - 1 if cosines[index - 1, 0] > cosines[index, 0] else index
        joins_next[link] |= cosines[link, 0] > RELATED_COSINE
    return np.split(np.arange(len(paths)), np.flatnonzero(~joins_next[:-1]) + 1)


def _is_repetitive(paths: np.ndarray, samples: np.ndarray) -> bool:
    """Whether most cycles repeat a neighbour's path. Any lively movement has some cycles that are merely related."""
    if len(paths) < 2:
        return False
    if len(paths) == 2 and samples[1, 0] - samples[0, 2] > 2 * np.ptp(samples, axis=1).max():
        return False  # Two cycles that are far apart in time can easily match by chance.
    pairs = np.argwhere(_neighbour_cosines(paths) > (REPEAT_COSINE if len(paths) < 4 else _LONG_SET_REPEAT_COSINE))
    return len({*pairs[:, 0].tolist(), *(pairs.sum(axis=1) + 1).tolist()}) > len(paths) / 2


def add_jump_sets(sets: list[list[SetCycle]], jumps: Sequence[Jump]) -> list[list[SetCycle]]:
    """Adds a set for each series of jumps outside the existing sets. Hops change the pose too little to form cycles."""
    cycle_times = [cycle.times for cycles in sets for cycle in cycles]
    starts = [start for start, _, _ in cycle_times]
    all_series: list[list[Jump]] = [[]]
    for jump in jumps:
        apex = (jump.takeoff_s + jump.landing_s) / 2
        position = bisect(starts, apex)
        in_a_set = position > 0 and apex < cycle_times[position - 1][2]
        if all_series[-1] and (in_a_set or not _is_consecutive(all_series[-1][-1], jump, starts)):
            all_series.append([])
        if not in_a_set:
            all_series[-1].append(jump)

    jump_sets = []
    for series in all_series:
        if len(series) >= _MIN_HOPS:
            position = bisect(starts, series[0].takeoff_s)
            earliest = cycle_times[position - 1][2] if position else -np.inf
            latest = starts[position] if position < len(starts) else np.inf
            rows = _jump_cycle_times(series).clip(earliest, latest).tolist()
            jump_sets.append([SetCycle(tuple(times), False) for times in rows])
    return sorted(sets + jump_sets, key=lambda cycles: cycles[0].times)


def _is_consecutive(previous: Jump, jump: Jump, cycle_starts: list[float]) -> bool:
    no_cycle_between = bisect(cycle_starts, previous.takeoff_s) == bisect(cycle_starts, jump.takeoff_s)
    return no_cycle_between and jump.takeoff_s - previous.landing_s < _MAX_HOP_REST_S


def _jump_cycle_times(jumps: list[Jump]) -> np.ndarray:
    """(C, 3) the start, apex and end of each jump in seconds, from crouch to crouch."""
    takeoffs, landings = np.array([(jump.takeoff_s, jump.landing_s) for jump in jumps]).T
    crouches = np.pad(np.minimum((takeoffs[1:] - landings[:-1]) / 2, _CROUCH_S), 1, mode="edge")
    return np.column_stack([takeoffs - crouches[:-1], (takeoffs + landings) / 2, landings + crouches[1:]])
