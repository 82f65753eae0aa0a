"""Finds the there-and-back movements that a run of poses makes more than once.

A pose that is left and come back to suggests a movement: the line from it to the furthest pose. Each swell of the
poses along that line is a cycle. Where the cycles of several lines overlap, those that explain most movement are kept.
"""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinetrace.analysis.measures.pose_features import (
    FEATURE_RATE_HZ,
    PoseFeatures,
    distance_from_standing,
    mirror_features,
)
from kinetrace.analysis.measures.signals import find_prominent_peaks
from kinetrace.core.geometry import unit_vector

MIN_AMPLITUDE = 0.4  # in the units of `PoseFeatures`: one arm turned by 18°, or one forearm by 29°
RELATED_COSINE, REPEAT_COSINE = (
    0.6,
    0.85,
)  # cosines between changes of pose: a spoiled cycle's to its set, and a true repeat's
_SIMILAR_COSINE = (RELATED_COSINE + REPEAT_COSINE) / 2
_EXACT_COSINE = 0.9  # a cycle that keeps this close to a line leaves nothing for another line to explain
MIN_AMPLITUDE_FRACTION = 0.25  # of a full cycle's depth
_MIN_CYCLE_SAMPLES, _MAX_CYCLE_SAMPLES = round(0.25 * FEATURE_RATE_HZ), round(20 * FEATURE_RATE_HZ)  # samples
_SET_GAP_SAMPLES = round(5 * FEATURE_RATE_HZ)  # a set is followed until it has had no cycle for this long
_RETURN_FRACTION = 0.35  # a pose is come back to within this share of the furthest distance from it
_MAX_OVERLAP_FRACTION = 0.15  # the share at each end of a cycle that its neighbour may claim too


@dataclass(frozen=True)
class MovementCycle:
    """Samples of `PoseFeatures`; how far it goes along its line; and the cosine of its poorer stroke to that line."""

    start: int
    turn: float
    end: int
    amplitude: float
    cosine: float

    @property
    def weight(self) -> float:
        return self.amplitude * ((self.cosine - RELATED_COSINE) / (1 - RELATED_COSINE)) ** 2


def find_cycles(postures: PoseFeatures, free: np.ndarray, airborne: np.ndarray) -> list[MovementCycle]:
    """In order of time. They turn only where (N,) `free` is True, and do not end where `airborne` is."""
    poses = postures.vectors
    candidates: list[MovementCycle] = []
    explained = np.full(len(poses), np.inf)  # the length of the briefest true repeat that each sample is part of
    followed: defaultdict[int, list[np.ndarray]] = defaultdict(list)  # the lines with true repeats in each few seconds
    for furthest, turn in _propose_movements(poses, free):
        rest = _find_stroke_start(poses, furthest, turn)
        line = poses[turn] - poses[rest]
        if explained[turn] < 6 * (turn - rest) or _is_known_axis(line, followed[turn // _SET_GAP_SAMPLES]):
            continue
        readings = [(near, far) for near, far in _rest_pose_hypotheses(poses, rest, turn) if not airborne[near]]
        cycles = _cycles_of_best_hypothesis(postures, readings, turn, free)
        candidates += _merge_across_flights(cycles, airborne)
        true = [cycle for cycle in cycles if cycle.cosine > _EXACT_COSINE]
        for cycle in true if len(true) > 1 else ():
            rows = slice(cycle.start, cycle.end + 1)
            explained[rows] = np.minimum(explained[rows], cycle.end - cycle.start)
        for spell in (
            {at // _SET_GAP_SAMPLES for cycle in true for at in (cycle.start, cycle.end)} if len(true) > 1 else ()
        ):
            followed[spell].append(line)
    return _select_non_overlapping(candidates)


def _is_known_axis(line: np.ndarray, others: list[np.ndarray]) -> bool:
    """Whether another line runs the same way, or the opposite, and is not so long that it passed this one over."""
    length = np.linalg.norm(line)
    return any(
        abs(line @ other) > _EXACT_COSINE * length * (size := np.linalg.norm(other)) and size < 2 * length
        for other in others
    )


def _propose_movements(poses: np.ndarray, free: np.ndarray) -> list[tuple[int, int]]:
    """The samples of a rest and a turn for each there-and-back that has its like nearby, the largest first."""
    furthest = _find_excursions(poses[::2].astype(np.float32), _MAX_CYCLE_SAMPLES // 2)
    found = [(2 * rest, 2 * turn, distance) for turn, (distance, rest) in sorted(furthest.items()) if free[2 * turn]]
    if len(found) < 2:
        return []
    rests, turns, distances = (np.array(column) for column in zip(*found, strict=True))
    lines = unit_vector(poses[turns] - poses[rests])
    opposites = mirror_features(lines)
    nearby = np.searchsorted(
        turns, np.add.outer(turns, [-_MAX_CYCLE_SAMPLES, -_MIN_CYCLE_SAMPLES, _MIN_CYCLE_SAMPLES, _MAX_CYCLE_SAMPLES])
    ).tolist()
    kept = []
    for at in np.argsort(-distances, kind="stable").tolist():
        first, before, after, last = nearby[at]
        if distances[at] >= distances[before:after].max():
            likeness = np.maximum(lines[first:last] @ lines[at], opposites[first:last] @ lines[at])
            likeness[before - first : after - first] = 0
            kept += [found[at][:2]] * bool(likeness.max() > _SIMILAR_COSINE)
    return kept


def _find_excursions(poses: np.ndarray, reach: int) -> dict[int, tuple[float, int]]:
    """For each turn, the squared distance and the sample of the furthest pose that is come back to after it."""
    squares = (poses**2).sum(axis=1)
    furthest: dict[int, tuple[float, int]] = {}
    for first in range(0, len(poses), reach // 2):
        here, onwards = slice(first, first + reach // 2), slice(first, first + 3 * reach // 2)
        apart = np.triu(squares[here, None] + squares[onwards] - 2 * poses[here] @ poses[onwards].T)
        record = np.maximum.accumulate(apart, axis=1)
        back = (apart < _RETURN_FRACTION**2 * record) & (record > MIN_AMPLITUDE**2)
        rests = np.flatnonzero(back.any(axis=1))
        distances = record[rests, back[rests].argmax(axis=1)]
        turns = first + (record[rests] >= distances[:, None]).argmax(axis=1)
        for rest, turn, distance in zip(rests.tolist(), turns.tolist(), distances.tolist(), strict=True):
            furthest[turn] = max(furthest.get(turn, (0.0, 0)), (distance, first + rest))
    return furthest


def _find_stroke_start(poses: np.ndarray, earliest: int, turn: int) -> int:
    """Where the last stroke towards a turn began. The pose furthest from it may belong to another movement."""
    distances = np.linalg.norm(poses[earliest : turn + 1] - poses[turn], axis=1)[::-1]
    record = np.maximum.accumulate(distances)
    nearer_again = np.append((distances < 0.8 * record) & (record > max(MIN_AMPLITUDE, record[-1] / 2)), True)
    return turn - int(np.argmax(record >= 0.97 * record[np.argmax(nearer_again) - 1]))


def _rest_pose_hypotheses(poses: np.ndarray, rest: int, turn: int) -> list[tuple[int, int]]:
    """Either end of a movement may be its rest. One that swings from side to side rests in the middle."""
    line = poses[turn] - poses[rest]
    if np.linalg.norm(mirror_features(poses[rest]) - poses[turn]) > 0.6 * np.linalg.norm(line):
        return [(rest, turn), (turn, rest)]
    along = (poses[rest : turn + 1] - (poses[rest] + poses[turn]) / 2) @ line
    return [(rest + int(np.argmin(np.abs(along))), turn)]


def _cycles_of_best_hypothesis(
    postures: PoseFeatures, readings: list[tuple[int, int]], centre: int, free: np.ndarray
) -> list[MovementCycle]:
    """A set begins and ends at rest, so it has one cycle more when read from there. Failing that, rest is easier."""
    room = max([_SET_GAP_SAMPLES, *(3 * abs(turn - rest) for rest, turn in readings)])
    reach = 2 * room
    while True:
        first, last = max(centre - reach, 0), min(centre + reach, len(free))
        found = [(_cycles_along_axis(postures, slice(first, last), rest, turn, free), rest) for rest, turn in readings]
        cycles, _ = max(
            found,
            key=lambda read: (
                sum(cycle.cosine > _SIMILAR_COSINE for cycle in read[0]),
                -distance_from_standing(postures.vectors[read[1]]),
            ),
            default=([], 0),
        )
        turns = [cycle.turn for cycle in cycles if cycle.cosine > _EXACT_COSINE] or [centre]
        if not ((first > 0 and turns[0] < first + room) or (last < len(free) and turns[-1] > last - room)):
            return cycles
        reach *= 3  # until both ends of the set are in view


def _cycles_along_axis(
    postures: PoseFeatures, window: slice, rest: int, turn: int, free: np.ndarray
) -> list[MovementCycle]:
    """The cycles in a window that follow the line from `rest` to `turn`, or its mirror image."""
    poses, origin = postures.vectors[window], postures.vectors[rest]
    line = postures.vectors[turn] - origin
    depth = float(np.linalg.norm(line))
    lines = unit_vector(np.stack([line, mirror_features(line)]))
    lines = lines if lines[0] @ lines[1] < REPEAT_COSINE else lines[:1]
    alongs = poses @ lines.T - lines @ origin
    along = np.maximum(alongs[:, 0], alongs[:, -1])
    found = np.array(
        find_prominent_peaks(along, max(0.8 * MIN_AMPLITUDE_FRACTION * depth, MIN_AMPLITUDE / 2)), int
    ).reshape(-1, 3)
    found = found[free[window][found[:, 1]]]
    if not len(found):
        return []
    peaks = found[:, 1:2]
    # Each is cut where it reaches the resting pose, so that what comes before or after a set is no part of it.
    resting = np.concatenate([[0], np.flatnonzero(along < 0.1 * depth), [len(along) - 1]])
    around = resting[np.searchsorted(resting, peaks) + np.array([-1, 0])]
    ends = np.clip(around, found[:, :1], found[:, 2:])
    strokes = along[peaks] - along[ends]
    fits = (strokes / np.maximum(np.linalg.norm(poses[peaks] - poses[ends], axis=-1), 1e-9)).min(axis=1)
    near = np.linalg.norm(poses[ends] - origin, axis=-1).min(axis=1) < max(depth, 2 * MIN_AMPLITUDE)
    whole = strokes.min(axis=1) > np.maximum(0.45 * strokes.max(axis=1), 0.1 * depth)
    shares = (lines.reshape(len(lines), -1, 3) ** 2).sum(axis=-1)  # of the movement, that each bone makes

    cycles, values, all_seen = [], along.tolist(), postures.seen[window].all()
    for at in np.flatnonzero((fits > RELATED_COSINE) & near & whole).tolist():
        (before, peak, after), (first, last) = found[at].tolist(), ends[at].tolist()
        (start, rise), (end, fall) = (
            _stroke_bounds(values, peak, first, before),
            _stroke_bounds(values, peak, last, after),
        )
        rows = slice(window.start + start, window.start + end + 1)
        seen = all_seen or shares[alongs[peak].argmax()] @ postures.seen[rows].all(axis=0) > 0.5
        if (
            _MIN_CYCLE_SAMPLES <= end - start <= _MAX_CYCLE_SAMPLES
            and seen
            and 2 * np.count_nonzero(free[rows]) > end - start
        ):
            middle = window.start + (rise + fall) / 2
            cycles.append(
                MovementCycle(rows.start, middle, rows.stop - 1, sum(strokes[at].tolist()) / 2, float(fits[at]))
            )
    return cycles


def _stroke_bounds(along: list[float], peak: int, rest: int, trough: int) -> tuple[int, int]:
    """The samples at which a stroke from a peak towards a trough comes to rest, and at which it leaves any hold."""
    way = 1 if trough > peak else -1
    height, hold = along[peak] - along[rest], peak
    while along[hold + way] > along[peak] - 0.03 * height:
        hold += way
    edge = hold
    while along[edge] > along[rest] + 0.25 * height:
        edge += way
    creep, floor = 0.1 * height / max(abs(edge - hold), 1), along[rest] - 0.3 * height
    while edge != trough and along[edge] - along[edge + way] > creep and along[edge] > floor:
        edge += way
    return edge, hold


def _merge_across_flights(cycles: list[MovementCycle], airborne: np.ndarray) -> list[MovementCycle]:
    """Nobody rests in mid-air: the crouch before a jump and the one after it are one cycle."""
    aloft = [b.start - a.end < FEATURE_RATE_HZ and airborne[a.end : b.start + 1].any() for a, b in pairwise(cycles)]
    joined = cycles[:1]
    for at, (last, cycle) in enumerate(pairwise(cycles)):
        hopping = sum(aloft[max(at - 1, 0) : at + 2]) > 1  # each landing is then the next take-off
        if aloft[at] and not hopping:
            joined[-1] = replace(
                last, end=cycle.end, amplitude=last.amplitude + cycle.amplitude, cosine=max(last.cosine, cycle.cosine)
            )
        else:
            joined.append(cycle)
    # Nor is standing up between two jumps a cycle.
    flies = [False, *(bool(airborne[cycle.start : cycle.end].any()) for cycle in joined), False]
    return [cycle for at, cycle in enumerate(joined) if flies[at + 1] or not (flies[at] and flies[at + 2])]


def _select_non_overlapping(candidates: list[MovementCycle]) -> list[MovementCycle]:
    """The cycles that do not overlap and are worth most together, by weighted interval scheduling."""

    def margin(cycle: MovementCycle) -> float:
        return min(_MAX_OVERLAP_FRACTION * (cycle.end - cycle.start), _MIN_CYCLE_SAMPLES)

    ordered = sorted(candidates, key=lambda cycle: cycle.end - margin(cycle))
    ends = [cycle.end - margin(cycle) for cycle in ordered]
    before = [bisect_right(ends, cycle.start + margin(cycle)) for cycle in ordered]
    best = [0.0]
    for cycle, earlier in zip(ordered, before, strict=True):
        best.append(max(best[-1], best[earlier] + cycle.weight))
    kept: list[MovementCycle] = []
    count = len(ordered)
    while count:
        if best[count] == best[count - 1]:
            count -= 1
        else:
            cycle, count = ordered[count - 1], before[count - 1]
            kept.append(replace(cycle, end=min(cycle.end, kept[-1].start)) if kept else cycle)
    return [cycle for cycle in kept[::-1] if cycle.turn < cycle.end]
