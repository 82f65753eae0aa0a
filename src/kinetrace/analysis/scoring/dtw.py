"""Dynamic time warping in which every row takes one column, so that a whole row is worked out at once.

Where one performance occurs inside another, whichever way either faces.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrace.analysis.scoring.bones import BoneDirections, horizontal_complex, is_seen
from kinetrace.analysis.scoring.similarity import correct_for_chance, movement_similarity, stillness
from kinetrace.core.time_series import true_runs


class SubsequenceDtw:
    """The cheapest paths down (N, M) costs, from any column of the first row to each column of the last.

    From one row to the next a path moves `least_step` columns or more, paying `penalties[step - least_step]`.
    """

    def __init__(self, costs: np.ndarray, least_step: int, penalties: np.ndarray) -> None:
        rows, columns = costs.shape
        self._reach = least_step + len(penalties) - 1
        self._penalties = penalties[::-1, None].astype(np.float32)
        totals = np.full((rows, self._reach + columns - least_step), np.inf, np.float32)
        inside = totals[:, self._reach : self._reach + columns]
        inside[:] = costs
        self._before = sliding_window_view(totals, columns, axis=1)  # (N, steps, M), the longest step first
        for row in range(1, rows):
            inside[row] += (self._before[row - 1] + self._penalties).min(axis=0)
        self.totals = inside[-1]

    def paths(self, ends: np.ndarray) -> np.ndarray:
        """(N, E) columns of the paths to these (E,) columns."""
        paths = np.tile(ends, (len(self._before), 1))
        for row in range(len(paths) - 2, -1, -1):
            after = paths[row + 1]
            paths[row] = after - self._reach + (self._before[row][:, after] + self._penalties).argmin(axis=0)
        return paths

    def best_path(self) -> np.ndarray:
        return self.paths(self.totals.argmin(keepdims=True))[:, 0]


_STEP_S, _MIN_ROWS, _MAX_CELLS = 0.1, 30, 3e6
# A row moves on by 0 to 6 half steps, so the tempo is at most 3 times off. In radians of a pose's error.
_STEP_PENALTIES = 0.05 * np.array([5.0, 1.0, 0, 0.6, 1.2, 2.0, 3.0])
_MIN_SHARED_BONES, _UNSEEN_COST = 3, 0.6
_GOOD_FRACTION, _FAIR_FRACTION = 0.75, 0.4  # of the best occurrence's similarity
_MIN_SIMILARITY_FOR_REPEATS = 0.55  # the least similarity of the best occurrence, for any other to count
_END_STALL_DISCOUNT = 0.6  # the share of a stall's penalty that is let off at either end
_MAX_OVERLAP_FRACTION = 0.3  # of two occurrences, which may share the rest between them


@dataclass(frozen=True, eq=False)
class Occurrence:
    """(N,) seconds of the routine, evenly spaced, and of the take at each."""

    query_times: np.ndarray
    sequence_times: np.ndarray
    similarity: float


def find_occurrences(query: BoneDirections, sequence: BoneDirections, excerpt: bool = False) -> list[Occurrence]:
    """The best one, however poor, and every other that is the same movement; in order of time.

    An `excerpt` is a mere piece of the take, which is more often alike by chance than a whole routine is.
    """
    step = max(_STEP_S, np.sqrt(2 * query.duration * sequence.duration / _MAX_CELLS))
    step = min(step, max(query.duration / _MIN_ROWS, _STEP_S / 3))
    rows, columns = query.resample(step), sequence.resample(step / 2)
    table = _PoseCostMatrix(rows, columns)
    warps = SubsequenceDtw(table.costs(), 0, _STEP_PENALTIES)
    totals = np.pad(warps.totals, 1, constant_values=np.inf)
    ends = np.flatnonzero((totals[1:-1] < totals[:-2]) & (totals[1:-1] <= totals[2:]))
    paths = warps.paths(ends[np.argsort(warps.totals[ends], kind="stable")]).T

    held = stillness((columns if excerpt and query.duration else rows).directions)
    found: list[Occurrence] = []
    taken = np.zeros(len(columns.times), bool)
    for path in paths:
        span = slice(path[0], path[-1] + 1)
        if found and (taken[span].mean() > _MAX_OVERLAP_FRACTION or path[-1] - path[0] < np.ptp(paths[0]) / 3):
            continue
        path = table.realign_with_fixed_heading(path) if rows.fixed_heading and columns.fixed_heading else path
        alike = movement_similarity(rows.directions, columns.directions[path], held)
        found.append(Occurrence(rows.times, columns.times[path], alike))
        taken[span] = True
    found = found[:1] if held > 0.5 else _select_occurrences(found)
    lengths = np.array([np.ptp(one.sequence_times) + step for one in found])
    places, tempos = (sequence.duration + step) / lengths.sum(), (query.duration + step) / lengths
    return [
        replace(one, similarity=correct_for_chance(one.similarity, places, excerpt, query.duration, tempo, held))
        for one, tempo in zip(found, tempos, strict=True)
    ]


def _select_occurrences(found: list[Occurrence]) -> list[Occurrence]:
    """Among good repetitions a poor one counts too, or leaving it out would flatter the rest."""
    best = max(found, key=lambda one: one.similarity)
    found = sorted(found, key=lambda one: one.sequence_times[0])
    if best.similarity < _MIN_SIMILARITY_FOR_REPEATS:
        return [best]
    shares = np.array([one.similarity for one in found]) / best.similarity
    if (shares >= _GOOD_FRACTION).sum() < 2:
        return [best]
    return [
        one for run in true_runs(shares >= _FAIR_FRACTION) if shares[run].max() >= _GOOD_FRACTION for one in found[run]
    ]


class _PoseCostMatrix:
    """How every pose of the rows compares with every pose of the columns, in a form that any heading can be put in."""

    def __init__(self, rows: BoneDirections, columns: BoneDirections) -> None:
        first, second = rows.directions, columns.directions
        shared = is_seen(first).astype(np.float32) @ is_seen(second).astype(np.float32).T
        self._unseen = shared < _MIN_SHARED_BONES
        np.maximum(shared, 1, out=shared)
        self._vertical = first[..., 2] @ second[..., 2].T / shared
        self._horizontal = horizontal_complex(first) @ horizontal_complex(second).conj().T / shared

    def costs(self) -> np.ndarray:
        """(N, M) about the RMS radians between bones, each pair of poses turned to agree best."""
        return self._to_costs(np.abs(self._horizontal), slice(None))

    def realign_with_fixed_heading(self, path: np.ndarray) -> np.ndarray:
        """The path again, now that the heading is known. Only this puts a turn on the spot in step."""
        margin = np.ptp(path) // 10
        span = slice(max(path[0] - margin, 0), path[-1] + margin + 1)
        heading = np.exp(-1j * np.angle(self._horizontal[np.arange(len(path)), path].sum())).astype(np.complex64)
        level = self._horizontal[:, span]
        costs = self._to_costs(0.7 * np.abs(level) + 0.3 * (level * heading).real, span)
        return span.start + SubsequenceDtw(costs, 0, _STEP_PENALTIES).best_path()

    def _to_costs(self, level: np.ndarray, span: slice) -> np.ndarray:
        costs = np.sqrt(np.maximum(2 - 2 * (self._vertical[:, span] + level), 0))
        costs[self._unseen[:, span]] = _UNSEEN_COST
        # The routine may have a lead-in or an ending that the take lacks, so waiting at the take's ends is cheap.
        columns = np.arange(self._horizontal.shape[1])[span]
        ends = np.isin(columns, (0, self._horizontal.shape[1] - 1))
        costs[1:-1, ends] -= _STEP_PENALTIES[0] * _END_STALL_DISCOUNT
        return costs
