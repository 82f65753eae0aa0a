"""Groups cycles into sets of one movement, and drops those that repeat nothing."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinetrace.analysis.cycles import AKIN, ALIKE, LEAST_MOVE, SHALLOWEST, Cycle
from kinetrace.analysis.postures import RATE, Postures, mirrored
from kinetrace.core.geometry import unit
from kinetrace.core.timeline import interpolate

_LONGEST_REST = round(15 * RATE)  # samples
_NEIGHBOURS = 4  # cycles on each side among which a set is seen to go on, so that spoiled ones do not break it
_UNLIKE, _ALIKE_AMONG_MANY = 0.4, 0.8  # cosines
_ALONG_A_STROKE = np.linspace(0, 1, 5)
_EMPHASIS = np.array([1, 0.5, 0.5, 0.5, 1, 1, 0.5, 0.5, 0.5, 1])[:, None]  # the ends of strokes are timed best


@dataclass(frozen=True)
class Member:
    """The seconds of a cycle's start, turn and end, and whether it is the mirror image of its set's movement."""

    times: tuple[float, float, float]
    mirrored: bool


def group(postures: Postures, cycles: list[Cycle], away: np.ndarray) -> list[list[Member]]:
    """A set ends at a long rest, at another movement, and where (N,) `away` says that the person walks off."""
    if len(cycles) < 2:
        return []
    cycles = _compounded(postures.vectors, _closed(postures.vectors, cycles))
    marks = _marks(cycles)
    depths = np.array([cycle.depth for cycle in cycles])
    paths = _paths(postures.vectors, marks)
    breaks = [
        at
        for at, (last, cycle) in enumerate(pairwise(cycles), start=1)
        if cycle.start - last.end > _LONGEST_REST or np.count_nonzero(away[last.end : cycle.start]) > RATE
    ]
    sets = []
    for spell in np.split(np.arange(len(cycles)), breaks):
        for members in (spell[part] for part in _movements(paths[spell])):
            members = members[depths[members] >= SHALLOWEST * np.sort(depths[members])[-2:][0]]
            if _repeats(paths[members], marks[members]) and np.median(depths[members]) >= LEAST_MOVE:
                model = paths[members[np.argmax(depths[members])]]
                other = paths[members, 1] @ model[0] > paths[members, 0] @ model[0] + (1 - ALIKE)
                times = (postures.times[0] + marks[members] / RATE).tolist()
                sets.append([Member(tuple(at), side) for at, side in zip(times, other.tolist(), strict=True)])
    return sets


def _closed(poses: np.ndarray, cycles: list[Cycle]) -> list[Cycle]:
    """A swell that ends in another pose is one with the next, if that comes back: sitting down, and getting up."""
    closed = cycles[:1]
    for cycle in cycles[1:]:
        last = closed[-1]
        away, astray = np.linalg.norm(poses[[last.end, cycle.end]] - poses[last.start], axis=1)
        if away > 0.7 * max(last.depth, cycle.depth) and astray < 0.4 * away and cycle.start - last.end < _LONGEST_REST:
            closed[-1] = replace(last, turn=(last.end + cycle.start) / 2, end=cycle.end)
        else:
            closed.append(cycle)
    return closed


def _compounded(poses: np.ndarray, cycles: list[Cycle]) -> list[Cycle]:
    """Two unlike movements that keep following each other, such as reaching up and bending down, are one."""
    cosines = _likeness(_paths(poses, _marks(cycles)))
    again = cosines[:, 1] > ALIKE
    recurs = again[:-1] & again[1:]
    recurs[2:] |= recurs[:-2].copy()
    whole, at = [], 0
    while at < len(cycles):
        cycle, at = cycles[at], at + 1
        if at < len(cycles) and recurs[at - 1] and _are_halves(poses, cycle, cycles[at], cosines[at - 1, 0]):
            deeper = max(cycle, cycles[at], key=lambda part: part.depth)
            cycle, at = replace(deeper, start=cycle.start, end=cycles[at].end), at + 1
        whole.append(cycle)
    return whole


def _are_halves(poses: np.ndarray, first: Cycle, second: Cycle, cosine: float) -> bool:
    """Two that are akin may be a good and a spoiled one, unless the body waits at their turns and not between."""
    if second.start - first.end > RATE or cosine > ALIKE:
        return False
    marks = poses[[round(first.turn), round(second.turn), first.end]]
    move, next_move = unit(marks[:2] - marks[2])
    if mirrored(move) @ next_move > max(move @ next_move + 1 - ALIKE, AKIN):
        return False  # one for each side
    distances = np.linalg.norm(poses[first.start : second.end + 1, None] - marks, axis=-1)
    *at_turns, between = np.sum(distances < 0.2 * min(first.depth, second.depth), axis=0).tolist()
    return cosine < _UNLIKE or min(at_turns) > 1.5 * between


def _marks(cycles: list[Cycle]) -> np.ndarray:
    return np.array([(cycle.start, cycle.turn, cycle.end) for cycle in cycles])


def _paths(poses: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """(C, 2, D) unit vectors of each cycle's course and of its mirror image, whatever their tempo and depth."""
    travelled = np.cumsum(np.linalg.norm(np.diff(poses, axis=0, prepend=poses[:1]), axis=1))
    at = np.interp(marks, np.arange(len(poses)), travelled)
    stations = at[:, :2, None] + np.diff(at)[..., None] * _ALONG_A_STROKE
    paths = interpolate(stations.ravel(), travelled, poses).reshape(len(marks), -1, poses.shape[1])
    paths = (paths - (paths[:, :1] + paths[:, -1:]) / 2) * _EMPHASIS
    return unit(np.stack([paths, mirrored(paths)], axis=1).reshape(len(marks), 2, -1))


def _likeness(paths: np.ndarray) -> np.ndarray:
    """(C, L) the cosine of each of (C, 2, D) paths to each of the next few, on either side; -1 past the end."""
    cosines = np.full((len(paths), _NEIGHBOURS), -1.0)
    for lag in range(1, min(_NEIGHBOURS + 1, len(paths))):
        cosines[:-lag, lag - 1] = np.einsum("cd,csd->cs", paths[:-lag, 0], paths[lag:]).max(axis=1)
    return cosines


def _movements(paths: np.ndarray) -> list[np.ndarray]:
    """The indices of each run of one movement. A spoiled cycle joins the set that it lies in or beside."""
    cosines = _likeness(paths)
    joined = np.zeros(len(paths), bool)  # to the next
    for at, lag in np.argwhere(cosines > ALIKE).tolist():
        joined[at : at + lag + 1] = True
    alone = ~joined & ~np.roll(joined, 1)
    for at in np.flatnonzero(alone).tolist():
        neighbour = at - 1 if cosines[at - 1, 0] > cosines[at, 0] else at
        joined[neighbour] |= cosines[neighbour, 0] > AKIN
    return np.split(np.arange(len(paths)), np.flatnonzero(~joined[:-1]) + 1)


def _repeats(paths: np.ndarray, marks: np.ndarray) -> bool:
    """Whether most cycles take the same path as a neighbour. Any lively movement has some that are merely akin."""
    if len(paths) < 2:
        return False
    # A pair that lies far apart is easily alike by chance.
    if len(paths) == 2 and marks[1, 0] - marks[0, 2] > 2 * np.ptp(marks, axis=1).max():
        return False
    pairs = np.argwhere(_likeness(paths) > (ALIKE if len(paths) < 4 else _ALIKE_AMONG_MANY))
    return len({*pairs[:, 0].tolist(), *(pairs.sum(axis=1) + 1).tolist()}) > len(paths) / 2
