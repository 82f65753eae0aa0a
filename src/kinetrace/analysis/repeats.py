"""Finds the movements that a run of poses makes again and again.

A pose that is left and come back to suggests a movement: the line from it to the furthest pose. Each swell of the poses
along that line is a cycle, and like cycles near each other are a set. Where sets compete, the one that explains more
movement wins.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinetrace.analysis.postures import RATE, Postures, effort, mirrored
from kinetrace.analysis.signals import first_below, swells
from kinetrace.core.geometry import unit

_LEAST_MOVE = 0.4  # in the units of `Postures`: one arm turned by 18°, or one forearm by 29°
_LONGEST, _LONGEST_REST = round(20 * RATE), round(15 * RATE)  # samples
_BRIEFEST = round(0.25 * RATE)
_RETURNED = 0.35  # a pose is come back to within this share of the furthest distance from it
_SHALLOWEST = 0.25  # of the set's usual depth
_AKIN, _ALIKE = 0.6, 0.85  # cosines between changes of pose: a spoiled cycle's to its set, and a true repeat's
_SHAPE_SAMPLES = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Cycle:
    """Fractional samples of `Postures`; how far it goes; and whether it is the mirror image of its set's movement."""

    start: float
    turn: float
    end: float
    depth: float
    mirrored: bool


def find_sets(postures: Postures, free: np.ndarray, airborne: np.ndarray) -> list[list[Cycle]]:
    """In order of time. Cycles turn only where (N,) `free` is True, and do not end where `airborne` is."""
    poses = postures.vectors
    candidates: list[list[Cycle]] = []
    tried: list[list[np.ndarray]] = [[] for _ in poses]  # at each sample, the lines that have already been followed
    for rest, turn in _suggestions(poses, free):
        line = unit(poses[turn] - poses[rest])
        if any(abs(line @ known) > _ALIKE for known in tried[turn]):
            continue
        options = [
            (cycles, near)
            for near, far in _readings(poses, rest, turn)
            if (cycles := _set_around(postures, near, far, (rest + turn) // 2, free, airborne))
        ]
        if options:
            # A set begins and ends at rest, so it has one cycle more if it is read from there.
            cycles, _ = max(options, key=lambda option: (len(option[0]), -effort(poses[option[1]])))
            candidates.append(cycles)
            lines = [line, mirrored(line)]
            for known in tried[int(cycles[0].start) : int(cycles[-1].end) + 1]:
                known += lines
    return _best(candidates, len(poses))


def _suggestions(poses: np.ndarray, free: np.ndarray) -> list[tuple[int, int]]:
    """The samples of a rest and a turn for each there-and-back that has its like nearby, the largest first."""
    coarse = poses[::2].astype(np.float32)
    squares, reach = (coarse**2).sum(axis=1), _LONGEST // 2
    furthest: dict[int, tuple[float, int]] = {}
    for first in range(0, len(coarse), reach):
        here, onwards = slice(first, first + reach), slice(first, first + 2 * reach)
        apart = np.triu(squares[here, None] + squares[onwards] - 2 * coarse[here] @ coarse[onwards].T)
        record = np.maximum.accumulate(apart, axis=1)
        back = (apart < _RETURNED**2 * record) & (record > _LEAST_MOVE**2)
        rests = np.flatnonzero(back.any(axis=1))
        distances = record[rests, back[rests].argmax(axis=1)]
        turns = (record[rests] >= distances[:, None]).argmax(axis=1)
        for rest, turn, distance in zip(rests.tolist(), turns.tolist(), distances.tolist(), strict=True):
            key = 2 * (first + turn)
            furthest[key] = max(furthest.get(key, (0, 0)), (distance, 2 * (first + rest)))
    turns = np.array([turn for turn in sorted(furthest) if free[turn]], int)
    distances, rests = (np.array([furthest[turn][part] for turn in turns.tolist()]) for part in (0, 1))
    lines = unit(poses[turns] - poses[rests.astype(int)])
    opposites = mirrored(lines) if len(lines) else lines
    nearby = np.searchsorted(turns, turns[:, None] + [-_LONGEST, -_BRIEFEST, _BRIEFEST, _LONGEST]).tolist()
    found = []
    for at in np.argsort(-distances, kind="stable").tolist():
        first, before, after, last = nearby[at]
        likeness = np.maximum(lines[first:last] @ lines[at], opposites[first:last] @ lines[at])
        likeness[before - first : after - first] = 0
        if likeness.max() > _ALIKE and distances[at] >= distances[before:after].max():
            found.append((int(rests[at]), int(turns[at])))
    return found


def _readings(poses: np.ndarray, rest: int, turn: int) -> list[tuple[int, int]]:
    """Either end of a movement may be its rest. One that swings from side to side rests in the middle."""
    line = poses[turn] - poses[rest]
    if np.linalg.norm(mirrored(poses[rest]) - poses[turn]) > 0.6 * np.linalg.norm(line):
        return [(rest, turn), (turn, rest)]
    along = (poses[rest : turn + 1] - (poses[rest] + poses[turn]) / 2) @ line
    return [(rest + int(np.argmin(np.abs(along))), turn)]


def _set_around(
    postures: Postures, rest: int, turn: int, centre: int, free: np.ndarray, airborne: np.ndarray
) -> list[Cycle]:
    """The cycles like that from `rest` to `turn`, which run through `centre`; none unless they are a true set."""
    reach = 2 * _LONGEST
    while True:
        window = slice(max(centre - reach, 0), min(centre + reach, len(free)))
        chains = _chains(postures, window, rest, turn, free)
        cycles = min(chains, key=lambda chain: max(chain[0].start - centre, centre - chain[-1].end), default=[])
        if len(cycles) < 2:
            return []
        room = _LONGEST + _LONGEST_REST
        if (window.start == 0 or cycles[0].start > window.start + room) and (
            window.stop == len(free) or cycles[-1].end < window.stop - room
        ):
            break
        reach *= 4
    cycles = _grounded(cycles, airborne)
    return cycles if len(cycles) > 1 and _repeats_itself(postures.vectors, cycles) else []


def _chains(postures: Postures, window: slice, rest: int, turn: int, free: np.ndarray) -> list[list[Cycle]]:
    """The cycles in a window, in runs that no long rest and no other large movement breaks."""
    poses, origin = postures.vectors[window], postures.vectors[rest]
    line = postures.vectors[turn] - origin
    depth = float(np.linalg.norm(line))
    lines = np.stack([line, mirrored(line)]) / depth
    sided = lines[0] @ lines[1] < _ALIKE
    alongs = poses @ lines.T - lines @ origin
    along = alongs.max(axis=1) if sided else alongs[:, 0]
    found = np.array(swells(along, max(0.8 * _SHALLOWEST * depth, _LEAST_MOVE / 2)), int).reshape(-1, 3)
    found = found[free[window][found[:, 1]]]
    if len(found) < 2:
        return []
    # Each is cut where it passes the resting pose, so that what came before the set is no part of its first cycle.
    found[:, 0] = [int(first_below(along, 0, peak, trough) or trough) for trough, peak, _ in found.tolist()]
    found[:, 2] = [np.ceil(first_below(along, 0, peak, trough) or trough) for _, peak, trough in found.tolist()]
    other = sided & (alongs[found[:, 1], 1] > alongs[found[:, 1], 0])
    strokes = along[found[:, 1:2]] - along[found[:, ::2]]
    moves = poses[found[:, 1:2]] - poses[found[:, ::2]]
    akin = (strokes > _AKIN * np.linalg.norm(moves, axis=-1)).all(axis=1)
    near = np.linalg.norm(poses[found[:, ::2]] - origin, axis=-1).min(axis=1) < max(depth, 2 * _LEAST_MOVE)
    whole = strokes.min(axis=1) > 0.45 * strokes.max(axis=1)
    needed = (lines.reshape(2, -1, 3) ** 2).sum(axis=-1)

    chains: list[list[Cycle]] = []
    last_end = 0
    for at in np.flatnonzero(akin & near & whole).tolist():
        start, middle, end = _timing(along, *found[at].tolist())
        seen = postures.seen[window][int(start) : int(end) + 1].all(axis=0)
        if not _BRIEFEST <= end - start <= _LONGEST or needed[int(other[at])] @ seen < 0.5:
            continue
        between = poses[last_end : int(start) + 1]
        if not chains or len(between) > _LONGEST_REST or _strays(between, depth):
            chains.append([])
        start, middle, end, last_end = start + window.start, middle + window.start, end + window.start, int(end)
        chains[-1].append(Cycle(start, middle, end, float(strokes[at].mean()), bool(other[at])))
    return [_without_stirs(chain) for chain in chains]


def _strays(between: np.ndarray, depth: float) -> bool:
    """Whether the (N, 3 B) poses between two cycles are another movement, and not a rest or a failed try."""
    return len(between) > 1 and np.linalg.norm(between - between[0], axis=1).max() > 1.5 * depth


def _without_stirs(cycles: list[Cycle]) -> list[Cycle]:
    usual = sorted(cycle.depth for cycle in cycles)[-2:][0]
    return [cycle for cycle in cycles if cycle.depth >= _SHALLOWEST * usual]


def _timing(along: np.ndarray, before: int, peak: int, after: int) -> tuple[float, float, float]:
    """A swell's start, turn and end, without the rests beside it. The turn is the middle of any hold."""
    edges, hold = [], []
    for trough in (before, after):
        way = 1 if trough > peak else -1
        stroke = along[min(peak, trough) : max(peak, trough) + 1][::way].tolist()
        height = stroke[0] - stroke[-1]
        top = next(at for at, value in enumerate(stroke) if value <= stroke[0] - 0.03 * height)
        edge = next(at for at, value in enumerate(stroke) if value <= stroke[-1] + 0.15 * height)
        creep = 0.1 * height / max(edge - top, 1)
        while edge + 1 < len(stroke) and stroke[edge] - stroke[edge + 1] > creep:
            edge += 1
        edges.append(peak + way * edge)
        hold.append(peak + way * (top - 1))
    return edges[0], sum(hold) / 2, edges[1]


def _grounded(cycles: list[Cycle], airborne: np.ndarray) -> list[Cycle]:
    """Nobody rests in mid-air: the crouch before a jump and the one after it are one cycle."""
    joined = cycles[:1]
    for last, cycle in pairwise(cycles):
        if airborne[int(last.end) : int(cycle.start) + 1].any() and cycle.start - last.end < RATE:
            first = joined[-1]
            joined[-1] = replace(
                first, turn=(last.end + cycle.start) / 2, end=cycle.end, depth=first.depth + cycle.depth
            )
        else:
            joined.append(cycle)
    return joined


def _repeats_itself(poses: np.ndarray, cycles: list[Cycle]) -> bool:
    """Whether most cycles take the same path as a neighbour. Any lively movement has swells that are merely akin."""
    marks = np.array([(cycle.start, cycle.turn, cycle.end) for cycle in cycles])
    samples = marks[:, :2, None] + np.diff(marks)[..., None] * _SHAPE_SAMPLES
    paths = poses[samples.round().astype(int).reshape(len(cycles), -1)]
    paths = paths - (paths[:, :1] + paths[:, -1:]) / 2
    other = np.array([cycle.mirrored for cycle in cycles])
    paths = unit(np.where(other[:, None, None], mirrored(paths), paths).reshape(len(cycles), -1))
    likeness = np.zeros(len(cycles))
    for lag in (1, 2):
        cosines = np.sum(paths[lag:] * paths[:-lag], axis=1)
        likeness[lag:], likeness[:-lag] = np.maximum(likeness[lag:], cosines), np.maximum(likeness[:-lag], cosines)
    return bool(np.mean(likeness > _ALIKE) > 0.5 and np.median([cycle.depth for cycle in cycles]) >= _LEAST_MOVE)


def _best(candidates: list[list[Cycle]], count: int) -> list[list[Cycle]]:
    """Sets that do not overlap."""
    taken, sets = np.zeros(count, bool), []
    for cycles in sorted(candidates, key=lambda cycles: -sum(cycle.depth for cycle in cycles)):
        for part in _untaken(cycles, taken):
            if len(part) == len(cycles) or len(part) > 2:
                sets.append(part)
                taken[int(part[0].start) + 1 : int(part[-1].end)] = True
    return sorted(sets, key=lambda cycles: cycles[0].start)


def _untaken(cycles: list[Cycle], taken: np.ndarray) -> Iterator[list[Cycle]]:
    """The runs of cycles that no other set has a part of, nor lies between."""
    part: list[Cycle] = []
    for cycle in cycles:
        clear = not taken[int(cycle.turn)] and taken[int(cycle.start) : int(cycle.end) + 1].mean() < 0.25
        if part and (not clear or taken[int(part[-1].turn) : int(cycle.turn)].any()):
            yield part
            part = []
        part += [cycle] * bool(clear)
    if part:
        yield part
