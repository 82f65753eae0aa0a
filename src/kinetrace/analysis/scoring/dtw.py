"""Subsequence dynamic time warping (DTW): finds where one motion occurs inside another, at any heading."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrace.analysis.scoring.bones import BoneDirections, horizontal_complex, is_seen
from kinetrace.analysis.scoring.similarity import correct_for_chance, movement_similarity, stillness
from kinetrace.core.time_series import true_runs

# The cost matrix. Costs and penalties are in radians of pose error.
_STEP_S = 0.1  # The usual spacing of rows. Columns are half as far apart.
_MIN_ROWS = 30
_MAX_CELLS = 3e6
_MIN_SHARED_BONES = 3
_UNSEEN_COST = 0.6  # For two poses with fewer visible bones in common than that.
# The penalty for advancing 0 to 6 columns in one row, which allows up to 3 times the query's tempo.
_STEP_PENALTIES = 0.05 * np.array([5.0, 1.0, 0, 0.6, 1.2, 2.0, 3.0])
_END_STALL_DISCOUNT = 0.6  # The fraction of the penalty for not advancing that is waived at the sequence's ends.

# The selection of repeated occurrences.
_MIN_SIMILARITY_FOR_REPEATS = 0.55  # If the best occurrence is below this, no other counts.
_GOOD_FRACTION, _FAIR_FRACTION = 0.75, 0.4  # Fractions of the best occurrence's similarity.
_MAX_OVERLAP_FRACTION = 0.3  # Consecutive occurrences may share the pause between them.


class SubsequenceDtw:
    """Finds the cheapest paths through (N, M) costs, from any column of the first row to each column of the last.

    A path visits exactly one column in each row, so a whole row is computed at once. Between rows it advances by
    `min_step` columns or more, and pays `penalties[step - min_step]`.

    Attributes:
        totals: (M,) the cost of the cheapest path to each column of the last row.
    """

    def __init__(self, costs: np.ndarray, min_step: int, penalties: np.ndarray) -> None:
        rows, columns = costs.shape
        self._max_step = min_step + len(penalties) - 1
        self._penalties = penalties[::-1, None].astype(np.float32)
        padded = np.full((rows, self._max_step + columns - min_step), np.inf, np.float32)
        totals = padded[:, self._max_step : self._max_step + columns]
        totals[:] = costs
        self._predecessors = sliding_window_view(padded, columns, axis=1)  # (N, steps, M), the longest step first.
        for row in range(1, rows):
            totals[row] += (self._predecessors[row - 1] + self._penalties).min(axis=0)
        self.totals = totals[-1]

    def paths(self, ends: np.ndarray) -> np.ndarray:
        """Backtracks from (E,) columns of the last row. Returns the (N, E) columns of those paths."""
        paths = np.tile(ends, (len(self._predecessors), 1))
        for row in range(len(paths) - 2, -1, -1):
            following = paths[row + 1]
            best_steps = (self._predecessors[row][:, following] + self._penalties).argmin(axis=0)
            paths[row] = following - self._max_step + best_steps
        return paths

    def best_path(self) -> np.ndarray:
        """(N,) the columns of the cheapest path."""
        return self.paths(self.totals.argmin(keepdims=True))[:, 0]


@dataclass(frozen=True, eq=False)
class Occurrence:
    """One occurrence of a query: its (N,) evenly spaced times, and the sequence's time at each, in seconds."""

    query_times: np.ndarray
    sequence_times: np.ndarray
    similarity: float


def find_occurrences(query: BoneDirections, sequence: BoneDirections, excerpt: bool = False) -> list[Occurrence]:
    """Returns the best occurrence, however poor, and all others that are the same movement, in time order.

    `excerpt` says that the query is only a piece of a routine, and is therefore more likely to match by chance.
    """
    step = max(_STEP_S, np.sqrt(2 * query.duration * sequence.duration / _MAX_CELLS))
    step = min(step, max(query.duration / _MIN_ROWS, _STEP_S / 3))
    rows, columns = query.resample(step), sequence.resample(step / 2)
    matrix = _PoseCostMatrix(rows, columns)
    dtw = SubsequenceDtw(matrix.costs(), 0, _STEP_PENALTIES)
    totals = np.pad(dtw.totals, 1, constant_values=np.inf)
    local_minima = np.flatnonzero((totals[1:-1] < totals[:-2]) & (totals[1:-1] <= totals[2:]))
    paths = dtw.paths(local_minima[np.argsort(dtw.totals[local_minima], kind="stable")]).T

    static_weight = stillness((columns if excerpt and query.duration else rows).directions)
    occurrences: list[Occurrence] = []
    used = np.zeros(len(columns.times), bool)
    for path in paths:
        span = slice(path[0], path[-1] + 1)
        if occurrences and (used[span].mean() > _MAX_OVERLAP_FRACTION or path[-1] - path[0] < np.ptp(paths[0]) / 3):
            continue
        path = matrix.realign_with_fixed_heading(path) if rows.fixed_heading and columns.fixed_heading else path
        similarity = movement_similarity(rows.directions, columns.directions[path], static_weight)
        occurrences.append(Occurrence(rows.times, columns.times[path], similarity))
        used[span] = True
    occurrences = occurrences[:1] if static_weight > 0.5 else _select_occurrences(occurrences)

    durations = np.array([np.ptp(occurrence.sequence_times) + step for occurrence in occurrences])
    positions, tempos = (sequence.duration + step) / durations.sum(), (query.duration + step) / durations
    return [
        replace(
            occurrence,
            similarity=correct_for_chance(
                occurrence.similarity, positions, excerpt, query.duration, tempo, static_weight
            ),
        )
        for occurrence, tempo in zip(occurrences, tempos, strict=True)
    ]


def _select_occurrences(occurrences: list[Occurrence]) -> list[Occurrence]:
    """Keeps the good occurrences and the fair ones next to them. Dropping poor repetitions would inflate a score."""
    best = max(occurrences, key=lambda occurrence: occurrence.similarity)
    ordered = sorted(occurrences, key=lambda occurrence: occurrence.sequence_times[0])
    if best.similarity < _MIN_SIMILARITY_FOR_REPEATS:
        return [best]
    fractions = np.array([occurrence.similarity for occurrence in ordered]) / best.similarity
    if (fractions >= _GOOD_FRACTION).sum() < 2:
        return [best]
    runs = [run for run in true_runs(fractions >= _FAIR_FRACTION) if fractions[run].max() >= _GOOD_FRACTION]
    return [occurrence for run in runs for occurrence in ordered[run]]


def pose_distances(poses: BoneDirections) -> np.ndarray:
    """(T, T) the approximate RMS angle in radians between the bones of each two poses, whatever their headings."""
    return _PoseCostMatrix(poses, poses).costs().clip(0)


class _PoseCostMatrix:
    """The distance between each row's pose and each column's pose.

    The mean dot product of the bones is stored as a vertical part and a complex horizontal part, so that the cost can
    be evaluated for any relative heading.
    """

    def __init__(self, rows: BoneDirections, columns: BoneDirections) -> None:
        first, second = rows.directions, columns.directions
        shared_bones = is_seen(first).astype(np.float32) @ is_seen(second).astype(np.float32).T
        self._unseen = shared_bones < _MIN_SHARED_BONES
        np.maximum(shared_bones, 1, out=shared_bones)
        self._vertical = first[..., 2] @ second[..., 2].T / shared_bones
        self._horizontal = horizontal_complex(first) @ horizontal_complex(second).conj().T / shared_bones

    def costs(self) -> np.ndarray:
        """(N, M) the approximate RMS angle between bones in radians, at the best heading for each pair of poses."""
        return self._to_costs(np.abs(self._horizontal), slice(None))

    def realign_with_fixed_heading(self, path: np.ndarray) -> np.ndarray:
        """Recomputes a path using its overall heading. A turn on the spot cannot be aligned without this."""
        margin = np.ptp(path) // 10
        span = slice(max(path[0] - margin, 0), path[-1] + margin + 1)
        rotation = np.exp(-1j * np.angle(self._horizontal[np.arange(len(path)), path].sum())).astype(np.complex64)
        horizontal = self._horizontal[:, span]
        costs = self._to_costs(0.7 * np.abs(horizontal) + 0.3 * (horizontal * rotation).real, span)
        return span.start + SubsequenceDtw(costs, 0, _STEP_PENALTIES).best_path()

    def _to_costs(self, horizontal: np.ndarray, span: slice) -> np.ndarray:
        costs = np.sqrt(np.maximum(2 - 2 * (self._vertical[:, span] + horizontal), 0))
        costs[self._unseen[:, span]] = _UNSEEN_COST
        # The query may have a lead-in or an ending that the sequence lacks, so stalling at either end is cheap.
        columns = np.arange(self._horizontal.shape[1])[span]
        at_end = np.isin(columns, (0, self._horizontal.shape[1] - 1))
        costs[1:-1, at_end] -= _STEP_PENALTIES[0] * _END_STALL_DISCOUNT
        return costs
