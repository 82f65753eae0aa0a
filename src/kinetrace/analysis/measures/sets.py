"""Groups cycles into sets of one movement, and drops those that repeat nothing.

Jumps in a row as a set of repetitions.
"""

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

_MAX_REST_SAMPLES = round(15 * FEATURE_RATE_HZ)  # samples
_NEIGHBOURS = 4  # cycles on each side among which a set is seen to go on, so that spoiled ones do not break it
_UNRELATED_COSINE, _LONG_SET_REPEAT_COSINE = 0.4, 0.8  # cosines
_STROKE_FRACTIONS = np.linspace(0, 1, 5)
_PATH_WEIGHTS = np.array([1, 0.5, 0.5, 0.5, 1, 1, 0.5, 0.5, 0.5, 1])[:, None]  # the ends of strokes are timed best


@dataclass(frozen=True)
class SetCycle:
    """The seconds of a cycle's start, turn and end, and whether it is the mirror image of its set's movement."""

    times: tuple[float, float, float]
    mirrored: bool


def group_into_sets(postures: PoseFeatures, cycles: list[MovementCycle], away: np.ndarray) -> list[list[SetCycle]]:
    """A set ends at a long rest, at another movement, and where (N,) `away` says that the person walks off."""
    if len(cycles) < 2:
        return []
    cycles = _merge_compound_cycles(postures.vectors, _merge_open_cycles(postures.vectors, cycles))
    marks = _key_samples(cycles)
    depths = np.array([cycle.amplitude for cycle in cycles])
    paths = _path_descriptors(postures.vectors, marks)
    breaks = [
        at
        for at, (last, cycle) in enumerate(pairwise(cycles), start=1)
        if cycle.start - last.end > _MAX_REST_SAMPLES
        or np.count_nonzero(away[last.end : cycle.start]) > FEATURE_RATE_HZ
    ]
    sets = []
    for spell in np.split(np.arange(len(cycles)), breaks):
        for members in (spell[part] for part in _split_by_movement(paths[spell])):
            members = members[depths[members] >= MIN_AMPLITUDE_FRACTION * np.sort(depths[members])[-2:][0]]
            if _is_repetitive(paths[members], marks[members]) and np.median(depths[members]) >= MIN_AMPLITUDE:
                model = paths[members[np.argmax(depths[members])]]
                other = paths[members, 1] @ model[0] > paths[members, 0] @ model[0] + (1 - REPEAT_COSINE)
                times = (postures.times[0] + marks[members] / FEATURE_RATE_HZ).tolist()
                sets.append([SetCycle(tuple(at), side) for at, side in zip(times, other.tolist(), strict=True)])
    return sets


def _merge_open_cycles(poses: np.ndarray, cycles: list[MovementCycle]) -> list[MovementCycle]:
    """A swell that ends in another pose is one with the next, if that comes back: sitting down, and getting up."""
    closed = cycles[:1]
    for cycle in cycles[1:]:
        last = closed[-1]
        away, astray = np.linalg.norm(poses[[last.end, cycle.end]] - poses[last.start], axis=1)
        if (
            away > 0.7 * max(last.amplitude, cycle.amplitude)
            and astray < 0.4 * away
            and cycle.start - last.end < _MAX_REST_SAMPLES
        ):
            closed[-1] = replace(last, turn=(last.end + cycle.start) / 2, end=cycle.end)
        else:
            closed.append(cycle)
    return closed


def _merge_compound_cycles(poses: np.ndarray, cycles: list[MovementCycle]) -> list[MovementCycle]:
    """Two unlike movements that keep following each other, such as reaching up and bending down, are one."""
    cosines = _neighbour_cosines(_path_descriptors(poses, _key_samples(cycles)))
    again = cosines[:, 1] > REPEAT_COSINE
    recurs = again[:-1] & again[1:]
    recurs[2:] |= recurs[:-2].copy()
    whole, at = [], 0
    while at < len(cycles):
        cycle, at = cycles[at], at + 1
        if at < len(cycles) and recurs[at - 1] and _are_halves(poses, cycle, cycles[at], cosines[at - 1, 0]):
            deeper = max(cycle, cycles[at], key=lambda part: part.amplitude)
            cycle, at = replace(deeper, start=cycle.start, end=cycles[at].end), at + 1
        whole.append(cycle)
    return whole


def _are_halves(poses: np.ndarray, first: MovementCycle, second: MovementCycle, cosine: float) -> bool:
    """Two that are akin may be a good and a spoiled one, unless the body waits at their turns and not between."""
    if second.start - first.end > FEATURE_RATE_HZ or cosine > REPEAT_COSINE:
        return False
    marks = poses[[round(first.turn), round(second.turn), first.end]]
    move, next_move = unit_vector(marks[:2] - marks[2])
    if mirror_features(move) @ next_move > max(move @ next_move + 1 - REPEAT_COSINE, RELATED_COSINE):
        return False  # one for each side
    distances = np.linalg.norm(poses[first.start : second.end + 1, None] - marks, axis=-1)
    *at_turns, between = np.sum(distances < 0.2 * min(first.amplitude, second.amplitude), axis=0).tolist()
    return cosine < _UNRELATED_COSINE or min(at_turns) > 1.5 * between


def _key_samples(cycles: list[MovementCycle]) -> np.ndarray:
    return np.array([(cycle.start, cycle.turn, cycle.end) for cycle in cycles])


def _path_descriptors(poses: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """(C, 2, D) unit vectors of each cycle's course and of its mirror image, whatever their tempo and depth."""
    travelled = np.cumsum(np.linalg.norm(np.diff(poses, axis=0, prepend=poses[:1]), axis=1))
    at = np.interp(marks, np.arange(len(poses)), travelled)
    stations = at[:, :2, None] + np.diff(at)[..., None] * _STROKE_FRACTIONS
    paths = interpolate(stations.ravel(), travelled, poses).reshape(len(marks), -1, poses.shape[1])
    paths = (paths - (paths[:, :1] + paths[:, -1:]) / 2) * _PATH_WEIGHTS
    return unit_vector(np.stack([paths, mirror_features(paths)], axis=1).reshape(len(marks), 2, -1))


def _neighbour_cosines(paths: np.ndarray) -> np.ndarray:
    """(C, L) the cosine of each of (C, 2, D) paths to each of the next few, on either side; -1 past the end."""
    cosines = np.full((len(paths), _NEIGHBOURS), -1.0)
    for lag in range(1, min(_NEIGHBOURS + 1, len(paths))):
        cosines[:-lag, lag - 1] = np.einsum("cd,csd->cs", paths[:-lag, 0], paths[lag:]).max(axis=1)
    return cosines


def _split_by_movement(paths: np.ndarray) -> list[np.ndarray]:
    """The indices of each run of one movement. A spoiled cycle joins the set that it lies in or beside."""
    cosines = _neighbour_cosines(paths)
    joined = np.zeros(len(paths), bool)  # to the next
    for at, lag in np.argwhere(cosines > REPEAT_COSINE).tolist():
        joined[at : at + lag + 1] = True
    alone = ~joined & ~np.roll(joined, 1)
    for at in np.flatnonzero(alone).tolist():
        neighbour = at - 1 if cosines[at - 1, 0] > cosines[at, 0] else at
        joined[neighbour] |= cosines[neighbour, 0] > RELATED_COSINE
    return np.split(np.arange(len(paths)), np.flatnonzero(~joined[:-1]) + 1)


def _is_repetitive(paths: np.ndarray, marks: np.ndarray) -> bool:
    """Whether most cycles take the same path as a neighbour. Any lively movement has some that are merely akin."""
    if len(paths) < 2:
        return False
    # A pair that lies far apart is easily alike by chance.
    if len(paths) == 2 and marks[1, 0] - marks[0, 2] > 2 * np.ptp(marks, axis=1).max():
        return False
    pairs = np.argwhere(_neighbour_cosines(paths) > (REPEAT_COSINE if len(paths) < 4 else _LONG_SET_REPEAT_COSINE))
    return len({*pairs[:, 0].tolist(), *(pairs.sum(axis=1) + 1).tolist()}) > len(paths) / 2


_MIN_HOPS, _MAX_HOP_REST_S, _CROUCH_S = 3, 3.0, 0.4


def add_jump_sets(sets: list[list[SetCycle]], jumps: Sequence[Jump]) -> list[list[SetCycle]]:
    """Hops change the pose too little to be found by it, so jumps that follow each other outside any set make one."""
    members = [member.times for members in sets for member in members]
    starts = [start for start, _, _ in members]
    series: list[list[Jump]] = [[]]
    for jump in jumps:
        before = bisect(starts, top := (jump.takeoff_s + jump.landing_s) / 2)
        counted = before > 0 and top < members[before - 1][2]
        if series[-1] and (counted or not _is_consecutive(series[-1][-1], jump, starts)):
            series.append([])
        series[-1] += [] if counted else [jump]
    hops = []
    for run in (run for run in series if len(run) >= _MIN_HOPS):
        after = bisect(starts, run[0].takeoff_s)
        earliest, latest = members[after - 1][2] if after else -np.inf, starts[after] if after < len(starts) else np.inf
        hops.append([SetCycle(tuple(times), False) for times in _jump_cycle_times(run).clip(earliest, latest).tolist()])
    return sorted(sets + hops, key=lambda members: members[0].times)


def _is_consecutive(last: Jump, jump: Jump, other_starts: list[float]) -> bool:
    unbroken = bisect(other_starts, last.takeoff_s) == bisect(other_starts, jump.takeoff_s)
    return unbroken and jump.takeoff_s - last.landing_s < _MAX_HOP_REST_S


def _jump_cycle_times(jumps: list[Jump]) -> np.ndarray:
    """(C, 3) the seconds of each jump's start, top and end."""
    takeoffs, landings = np.array([(jump.takeoff_s, jump.landing_s) for jump in jumps]).T
    crouches = np.pad(np.minimum((takeoffs[1:] - landings[:-1]) / 2, _CROUCH_S), 1, mode="edge")
    return np.column_stack([takeoffs - crouches[:-1], (takeoffs + landings) / 2, landings + crouches[1:]])
