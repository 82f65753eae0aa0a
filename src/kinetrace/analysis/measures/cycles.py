"""Finds movement cycles: out-and-back movements that occur more than once.

Each time the body leaves a pose and returns to it, the vector from that rest pose to the furthest pose defines a
candidate movement axis in feature space. The poses are projected onto the axis, and each prominent peak is a cycle of
two strokes, out and back. Where the cycles of different axes overlap, those that explain the most movement are kept.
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

MIN_AMPLITUDE = 0.4  # In feature units. This is one arm rotating by 18°, or one forearm by 29°.
MIN_AMPLITUDE_FRACTION = 0.25  # Of a full cycle's amplitude.

# Thresholds on the cosine between two changes of pose.
RELATED_COSINE = 0.6  # A poorly performed cycle and its set.
REPEAT_COSINE = 0.85  # Two repetitions of one movement.
_SIMILAR_COSINE = (RELATED_COSINE + REPEAT_COSINE) / 2
_EXACT_COSINE = 0.9  # A cycle this close to an axis leaves nothing for another axis to explain.

_MIN_CYCLE_SAMPLES = round(0.25 * FEATURE_RATE_HZ)
_MAX_CYCLE_SAMPLES = round(20 * FEATURE_RATE_HZ)
_SET_GAP_SAMPLES = round(5 * FEATURE_RATE_HZ)  # An axis is followed until it has had no cycle for this long.
_RETURN_FRACTION = 0.35  # The body has returned to a pose once within this fraction of the furthest distance from it.
_MIN_STROKE_FRACTION = 0.45  # Of a cycle's longer stroke, for its shorter one.
_MAX_OVERLAP_FRACTION = 0.15  # At each end of a cycle, this much may be shared with its neighbour.


@dataclass(frozen=True)
class MovementCycle:
    """One out-and-back movement.

    Attributes:
        start, turn, end: sample indices in `PoseFeatures`.
        amplitude: the distance moved along its axis, in feature units.
        cosine: the cosine between the axis and the stroke that follows it less closely.
    """

    start: int
    turn: float
    end: int
    amplitude: float
    cosine: float

    @property
    def weight(self) -> float:
        """How much movement the cycle explains, for choosing between overlapping cycles."""
        return self.amplitude * ((self.cosine - RELATED_COSINE) / (1 - RELATED_COSINE)) ** 2


def find_cycles(features: PoseFeatures, eligible: np.ndarray, airborne: np.ndarray) -> list[MovementCycle]:
    """Returns cycles in time order. They turn only at (N,) `eligible` samples, and never end at `airborne` ones."""
    poses = features.vectors
    candidates: list[MovementCycle] = []
    shortest_exact = np.full(len(poses), np.inf)  # The length of the shortest exact cycle that covers each sample.
    known_axes: defaultdict[int, list[np.ndarray]] = defaultdict(list)  # The axes with exact cycles, by block of time.
    for earliest, turn in _propose_movements(poses, eligible):
        rest = _find_stroke_start(poses, earliest, turn)
        axis = poses[turn] - poses[rest]
        if shortest_exact[turn] < 6 * (turn - rest) or _is_known_axis(axis, known_axes[turn // _SET_GAP_SAMPLES]):
            continue
        hypotheses = [pair for pair in _rest_pose_hypotheses(poses, rest, turn) if not airborne[pair[0]]]
        cycles = _cycles_of_best_hypothesis(features, hypotheses, turn, eligible)
        candidates += _merge_across_flights(cycles, airborne)
        exact = [cycle for cycle in cycles if cycle.cosine > _EXACT_COSINE]
        if len(exact) > 1:
            for cycle in exact:
                rows = slice(cycle.start, cycle.end + 1)
                shortest_exact[rows] = np.minimum(shortest_exact[rows], cycle.end - cycle.start)
            for block in {sample // _SET_GAP_SAMPLES for cycle in exact for sample in (cycle.start, cycle.end)}:
                known_axes[block].append(axis)
    return _select_non_overlapping(candidates)


def _propose_movements(poses: np.ndarray, eligible: np.ndarray) -> list[tuple[int, int]]:
    """The (rest, turn) samples of each out-and-back movement that has a similar one nearby, the largest first."""
    by_turn = _find_excursions(poses[::2].astype(np.float32), _MAX_CYCLE_SAMPLES // 2)
    excursions = [
        (2 * rest, 2 * turn, distance) for turn, (distance, rest) in sorted(by_turn.items()) if eligible[2 * turn]
    ]
    if len(excursions) < 2:
        return []
    rests, turns, distances = (np.array(column) for column in zip(*excursions, strict=True))
    axes = unit_vector(poses[turns] - poses[rests])
    mirrored_axes = mirror_features(axes)
    offsets = [-_MAX_CYCLE_SAMPLES, -_MIN_CYCLE_SAMPLES, _MIN_CYCLE_SAMPLES, _MAX_CYCLE_SAMPLES]
    windows = np.searchsorted(turns, np.add.outer(turns, offsets)).tolist()
    proposals = []
    for index in np.argsort(-distances, kind="stable").tolist():
        first, before, after, last = windows[index]
        if distances[index] >= distances[before:after].max():
            cosines = np.maximum(axes[first:last] @ axes[index], mirrored_axes[first:last] @ axes[index])
            cosines[before - first : after - first] = 0  # These belong to the same movement.
            if cosines.max() > _SIMILAR_COSINE:
                proposals.append(excursions[index][:2])
    return proposals


def _find_excursions(poses: np.ndarray, max_samples: int) -> dict[int, tuple[float, int]]:
    """Maps each turning sample to the (squared distance, sample) of the furthest pose that the body returns to."""
    squares = (poses**2).sum(axis=1)
    excursions: dict[int, tuple[float, int]] = {}
    for first in range(0, len(poses), max_samples // 2):
        block, following = slice(first, first + max_samples // 2), slice(first, first + 3 * max_samples // 2)
        distances = np.triu(squares[block, None] + squares[following] - 2 * poses[block] @ poses[following].T)
        running_max = np.maximum.accumulate(distances, axis=1)
        returned = (distances < _RETURN_FRACTION**2 * running_max) & (running_max > MIN_AMPLITUDE**2)
        rests = np.flatnonzero(returned.any(axis=1))
        peaks = running_max[rests, returned[rests].argmax(axis=1)]
        turns = first + (running_max[rests] >= peaks[:, None]).argmax(axis=1)
        for rest, turn, peak in zip(rests.tolist(), turns.tolist(), peaks.tolist(), strict=True):
            excursions[turn] = max(excursions.get(turn, (0.0, 0)), (peak, first + rest))
    return excursions


def _find_stroke_start(poses: np.ndarray, earliest: int, turn: int) -> int:
    """The start of the last stroke towards a turn. The pose at `earliest` may belong to a different movement."""
    distances = np.linalg.norm(poses[earliest : turn + 1] - poses[turn], axis=1)[::-1]
    running_max = np.maximum.accumulate(distances)
    closer_again = (distances < 0.8 * running_max) & (running_max > max(MIN_AMPLITUDE, running_max[-1] / 2))
    stroke_length = running_max[np.argmax(np.append(closer_again, True)) - 1]
    return turn - int(np.argmax(running_max >= 0.97 * stroke_length))


def _is_known_axis(axis: np.ndarray, known_axes: list[np.ndarray]) -> bool:
    """Whether a known axis is parallel to this one, and not so much longer that it would have missed its cycles."""
    length = np.linalg.norm(axis)
    return any(
        abs(axis @ known) > _EXACT_COSINE * length * (known_length := np.linalg.norm(known))
        and known_length < 2 * length
        for known in known_axes
    )


def _rest_pose_hypotheses(poses: np.ndarray, rest: int, turn: int) -> list[tuple[int, int]]:
    """The possible (rest, turn) pairs. Either end may be the rest, but a side-to-side movement rests in the middle."""
    axis = poses[turn] - poses[rest]
    if np.linalg.norm(mirror_features(poses[rest]) - poses[turn]) > 0.6 * np.linalg.norm(axis):
        return [(rest, turn), (turn, rest)]
    projection = (poses[rest : turn + 1] - (poses[rest] + poses[turn]) / 2) @ axis
    return [(rest + int(np.argmin(np.abs(projection))), turn)]


def _cycles_of_best_hypothesis(
    features: PoseFeatures, hypotheses: list[tuple[int, int]], centre: int, eligible: np.ndarray
) -> list[MovementCycle]:
    """A set starts and ends at rest, so the true rest pose gives one more cycle. In a tie, the easier pose wins."""

    def rank(result: tuple[list[MovementCycle], int]) -> tuple[int, float]:
        cycles, rest = result
        return sum(cycle.cosine > _SIMILAR_COSINE for cycle in cycles), -distance_from_standing(features.vectors[rest])

    margin = max([_SET_GAP_SAMPLES, *(3 * abs(turn - rest) for rest, turn in hypotheses)])
    radius = 2 * margin
    while True:  # Widen the window until it contains both ends of the set.
        first, last = max(centre - radius, 0), min(centre + radius, len(eligible))
        results = [
            (_cycles_along_axis(features, slice(first, last), rest, turn, eligible), rest) for rest, turn in hypotheses
        ]
        cycles, _ = max(results, key=rank, default=([], 0))
        turns = [cycle.turn for cycle in cycles if cycle.cosine > _EXACT_COSINE] or [centre]
        if not ((first > 0 and turns[0] < first + margin) or (last < len(eligible) and turns[-1] > last - margin)):
            return cycles
        radius *= 3


def _cycles_along_axis(
    features: PoseFeatures, window: slice, rest: int, turn: int, eligible: np.ndarray
) -> list[MovementCycle]:
    """Finds the cycles in a window that follow the axis from `rest` to `turn`, or its mirror image."""
    poses, rest_pose = features.vectors[window], features.vectors[rest]
    axis = features.vectors[turn] - rest_pose
    amplitude = float(np.linalg.norm(axis))
    axes = unit_vector(np.stack([axis, mirror_features(axis)]))
    axes = axes if axes[0] @ axes[1] < REPEAT_COSINE else axes[:1]
    projections = poses @ axes.T - axes @ rest_pose
    signal = np.maximum(projections[:, 0], projections[:, -1])
    min_prominence = max(0.8 * MIN_AMPLITUDE_FRACTION * amplitude, MIN_AMPLITUDE / 2)
    at_end = window.stop == len(eligible)
    extrema = np.array(_find_turns(signal, min_prominence, at_end), int).reshape(-1, 3)
    extrema = extrema[eligible[window][extrema[:, 1]]]
    if not len(extrema):
        return []

    # Each cycle is cut where it reaches the rest pose, to exclude whatever comes before or after the set.
    peaks = extrema[:, 1:2]
    resting = np.concatenate([[0], np.flatnonzero(signal < 0.1 * amplitude), [len(signal) - 1]])
    ends = np.clip(resting[np.searchsorted(resting, peaks) + np.array([-1, 0])], extrema[:, :1], extrema[:, 2:])
    strokes = signal[peaks] - signal[ends]
    cosines = (strokes / np.maximum(np.linalg.norm(poses[peaks] - poses[ends], axis=-1), 1e-9)).min(axis=1)
    near_rest = np.linalg.norm(poses[ends] - rest_pose, axis=-1).min(axis=1) < max(amplitude, 2 * MIN_AMPLITUDE)
    complete = is_out_and_back(strokes, (ends[:, 1] == len(signal) - 1) & at_end, 0.1 * amplitude)
    bone_fractions = (axes.reshape(len(axes), -1, 3) ** 2).sum(axis=-1)  # Each bone's contribution to the movement.

    cycles, values, all_seen = [], signal.tolist(), features.seen[window].all()
    for index in np.flatnonzero((cosines > RELATED_COSINE) & near_rest & complete).tolist():
        (trough_before, peak, trough_after), (rest_before, rest_after) = extrema[index].tolist(), ends[index].tolist()
        start, hold_start = _stroke_bounds(values, peak, rest_before, trough_before)
        end, hold_end = _stroke_bounds(values, peak, rest_after, trough_after)
        rows = slice(window.start + start, window.start + end + 1)
        seen = all_seen or bone_fractions[projections[peak].argmax()] @ features.seen[rows].all(axis=0) > 0.5
        mostly_eligible = 2 * np.count_nonzero(eligible[rows]) > end - start
        if _MIN_CYCLE_SAMPLES <= end - start <= _MAX_CYCLE_SAMPLES and seen and mostly_eligible:
            middle, mean_stroke = window.start + (hold_start + hold_end) / 2, sum(strokes[index].tolist()) / 2
            cycles.append(MovementCycle(rows.start, middle, rows.stop - 1, mean_stroke, float(cosines[index])))
    return cycles


def _find_turns(signal: np.ndarray, min_prominence: float, at_end: bool) -> list[tuple[int, int, int]]:
    """`find_prominent_peaks`. If the signal is `at_end` of the recording, a last peak need only have clearly turned."""
    peaks = find_prominent_peaks(signal, min_prominence)
    if at_end and peaks:
        trough = peaks[-1][2]
        peak = trough + int(signal[trough:].argmax())
        if signal[peak] - signal[trough] >= min_prominence and signal[peak] - signal[-1] > MIN_AMPLITUDE:
            peaks.append((trough, peak, len(signal) - 1))
    return peaks


def is_out_and_back(strokes: np.ndarray, at_end: np.ndarray | bool, min_stroke: float = 0) -> np.ndarray:
    """(...) whether (..., 2) lengths of a stroke out and a stroke back make a cycle.

    A return that is cut off `at_end` of the recording need only be a movement that would count by itself.
    """
    shorter, longer = strokes.min(axis=-1), strokes.max(axis=-1)
    cut_off = at_end & (strokes[..., 1] < strokes[..., 0])
    min_return = np.minimum(np.maximum(MIN_AMPLITUDE_FRACTION * longer, min_stroke), MIN_AMPLITUDE)
    return shorter > np.where(cut_off, min_return, np.maximum(_MIN_STROKE_FRACTION * longer, min_stroke))


def _stroke_bounds(signal: list[float], peak: int, rest: int, trough: int) -> tuple[int, int]:
    """Follows a stroke from its peak towards a trough.

    Returns:
        The sample at which it comes to rest, and the sample at which it leaves any hold at the peak.
    """
    step = 1 if trough > peak else -1
    height, hold = signal[peak] - signal[rest], peak
    while signal[hold + step] > signal[peak] - 0.03 * height:
        hold += step
    end = hold
    while signal[end] > signal[rest] + 0.25 * height:
        end += step
    min_slope, floor = 0.1 * height / max(abs(end - hold), 1), signal[rest] - 0.3 * height
    while end != trough and signal[end] - signal[end + step] > min_slope and signal[end] > floor:
        end += step
    return end, hold


def _merge_across_flights(cycles: list[MovementCycle], airborne: np.ndarray) -> list[MovementCycle]:
    """Merges the crouches before and after a jump into one cycle, since nobody rests in mid-air."""
    flight_between = [
        later.start - earlier.end < FEATURE_RATE_HZ and airborne[earlier.end : later.start + 1].any()
        for earlier, later in pairwise(cycles)
    ]
    merged = cycles[:1]
    for index, (earlier, later) in enumerate(pairwise(cycles)):
        hopping = sum(flight_between[max(index - 1, 0) : index + 2]) > 1  # Each landing is then the next take-off.
        if flight_between[index] and not hopping:
            amplitude, cosine = earlier.amplitude + later.amplitude, max(earlier.cosine, later.cosine)
            merged[-1] = replace(earlier, end=later.end, amplitude=amplitude, cosine=cosine)
        else:
            merged.append(later)
    # Standing up between two jumps is not a cycle.
    has_flight = [False, *(bool(airborne[cycle.start : cycle.end].any()) for cycle in merged), False]
    return [cycle for i, cycle in enumerate(merged) if has_flight[i + 1] or not (has_flight[i] and has_flight[i + 2])]


def _select_non_overlapping(candidates: list[MovementCycle]) -> list[MovementCycle]:
    """Selects the non-overlapping cycles with the largest total weight, by weighted interval scheduling."""

    def margin(cycle: MovementCycle) -> float:
        return min(_MAX_OVERLAP_FRACTION * (cycle.end - cycle.start), _MIN_CYCLE_SAMPLES)

    ordered = sorted(candidates, key=lambda cycle: cycle.end - margin(cycle))
    ends = [cycle.end - margin(cycle) for cycle in ordered]
    predecessors = [bisect_right(ends, cycle.start + margin(cycle)) for cycle in ordered]
    best_totals = [0.0]
    for cycle, predecessor in zip(ordered, predecessors, strict=True):
        best_totals.append(max(best_totals[-1], best_totals[predecessor] + cycle.weight))
    selected: list[MovementCycle] = []
    count = len(ordered)
    while count:
        if best_totals[count] == best_totals[count - 1]:
            count -= 1
        else:
            cycle, count = ordered[count - 1], predecessors[count - 1]
            selected.append(replace(cycle, end=min(cycle.end, selected[-1].start)) if selected else cycle)
    return [cycle for cycle in selected[::-1] if cycle.turn < cycle.end]
