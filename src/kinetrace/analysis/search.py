"""Where one performance occurs inside another, whichever way either faces."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.bones import Pointing, along_floor, seen
from kinetrace.analysis.likeness import beyond_chance, similarity, stillness
from kinetrace.analysis.warping import Warps
from kinetrace.core.timeline import runs

_STEP_S, _FEWEST_ROWS, _MOST_CELLS = 0.1, 30, 3e6
# A row moves on by 0 to 6 half steps, so the tempo is at most 3 times off. In radians of a pose's error.
_PENALTIES = 0.05 * np.array([5.0, 1.0, 0, 0.6, 1.2, 2.0, 3.0])
_FEWEST_BONES, _UNSEEN_COST = 3, 0.6
_GOOD, _FAIR = 0.75, 0.4  # of the best occurrence's similarity
_REPEATABLE = 0.55  # the least similarity of the best occurrence, for any other to count
_WAITING = 0.6  # the share of a stall's penalty that is let off at either end
_OVERLAP = 0.3  # of two occurrences, which may share the rest between them


@dataclass(frozen=True, eq=False)
class Occurrence:
    """(N,) seconds of the routine, evenly spaced, and of the take at each."""

    routine_times: np.ndarray
    take_times: np.ndarray
    similarity: float


def occurrences(routine: Pointing, take: Pointing, excerpt: bool = False) -> list[Occurrence]:
    """The best one, however poor, and every other that is the same movement; in order of time.

    An `excerpt` is a mere piece of the take, which is more often alike by chance than a whole routine is.
    """
    step = max(_STEP_S, np.sqrt(2 * routine.duration * take.duration / _MOST_CELLS))
    step = min(step, max(routine.duration / _FEWEST_ROWS, _STEP_S / 3))
    rows, columns = routine.sampled(step), take.sampled(step / 2)
    table = _Table(rows, columns)
    warps = Warps(table.costs(), 0, _PENALTIES)
    totals = np.pad(warps.totals, 1, constant_values=np.inf)
    ends = np.flatnonzero((totals[1:-1] < totals[:-2]) & (totals[1:-1] <= totals[2:]))
    paths = warps.paths(ends[np.argsort(warps.totals[ends], kind="stable")]).T

    held = stillness((columns if excerpt and routine.duration else rows).directions)
    found: list[Occurrence] = []
    taken = np.zeros(len(columns.times), bool)
    for path in paths:
        span = slice(path[0], path[-1] + 1)
        if found and (taken[span].mean() > _OVERLAP or path[-1] - path[0] < np.ptp(paths[0]) / 3):
            continue
        path = table.with_one_heading(path) if rows.fixed_heading and columns.fixed_heading else path
        alike = similarity(rows.directions, columns.directions[path], held)
        found.append(Occurrence(rows.times, columns.times[path], alike))
        taken[span] = True
    found = found[:1] if held > 0.5 else _those_that_count(found)
    lengths = np.array([np.ptp(one.take_times) + step for one in found])
    places, tempos = (take.duration + step) / lengths.sum(), (routine.duration + step) / lengths
    return [
        replace(one, similarity=beyond_chance(one.similarity, places, excerpt, routine.duration, tempo, held))
        for one, tempo in zip(found, tempos, strict=True)
    ]


def _those_that_count(found: list[Occurrence]) -> list[Occurrence]:
    """Among good repetitions a poor one counts too, or leaving it out would flatter the rest."""
    best = max(found, key=lambda one: one.similarity)
    found = sorted(found, key=lambda one: one.take_times[0])
    if best.similarity < _REPEATABLE:
        return [best]
    shares = np.array([one.similarity for one in found]) / best.similarity
    if (shares >= _GOOD).sum() < 2:
        return [best]
    return [one for run in runs(shares >= _FAIR) if shares[run].max() >= _GOOD for one in found[run]]


class _Table:
    """How every pose of the rows compares with every pose of the columns, in a form that any heading can be put in."""

    def __init__(self, rows: Pointing, columns: Pointing) -> None:
        first, second = rows.directions, columns.directions
        shared = seen(first).astype(np.float32) @ seen(second).astype(np.float32).T
        self._unseen = shared < _FEWEST_BONES
        np.maximum(shared, 1, out=shared)
        self._upright = first[..., 2] @ second[..., 2].T / shared
        self._level = along_floor(first) @ along_floor(second).conj().T / shared

    def costs(self) -> np.ndarray:
        """(N, M) about the RMS radians between bones, each pair of poses turned to agree best."""
        return self._radians(np.abs(self._level), slice(None))

    def with_one_heading(self, path: np.ndarray) -> np.ndarray:
        """The path again, now that the heading is known. Only this puts a turn on the spot in step."""
        margin = np.ptp(path) // 10
        span = slice(max(path[0] - margin, 0), path[-1] + margin + 1)
        heading = np.exp(-1j * np.angle(self._level[np.arange(len(path)), path].sum())).astype(np.complex64)
        level = self._level[:, span]
        costs = self._radians(0.7 * np.abs(level) + 0.3 * (level * heading).real, span)
        return span.start + Warps(costs, 0, _PENALTIES).best()

    def _radians(self, level: np.ndarray, span: slice) -> np.ndarray:
        costs = np.sqrt(np.maximum(2 - 2 * (self._upright[:, span] + level), 0))
        costs[self._unseen[:, span]] = _UNSEEN_COST
        # The routine may have a lead-in or an ending that the take lacks, so waiting at the take's ends is cheap.
        columns = np.arange(self._level.shape[1])[span]
        ends = np.isin(columns, (0, self._level.shape[1] - 1))
        costs[1:-1, ends] -= _PENALTIES[0] * _WAITING
        return costs
