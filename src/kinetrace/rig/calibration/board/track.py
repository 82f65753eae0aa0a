"""Where one camera saw a board's corners, over time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.time_series import frame_period, nearest_rows

_STILL = 0.008  # of the board's size in the picture: less than a hand can hold
_DISTINCT = 0.1  # likewise: how far its corners move before the board tells something new
_ACCELERATION = 2.0  # board sizes a second squared, where a lone sighting does not show how it moved


@dataclass(frozen=True, eq=False)
class BoardTrack:
    """Attributes:
    times: (T,) seconds on the view's own clock, about evenly spaced.
    corners: (T, J, 2) pixels, NaN where not seen.
    timed: False for photos, between which the board may have been anywhere.
    """

    name: str
    path: Path
    size: tuple[int, int]
    times: np.ndarray
    corners: np.ndarray
    timed: bool

    @property
    def seen(self) -> np.ndarray:
        """(T,)."""
        return ~np.isnan(self.corners[..., 0]).all(axis=1)

    def nearest(self, instants: np.ndarray) -> np.ndarray:
        """(N,) rows; -1 outside the recording, and where the board was not seen."""
        rows = nearest_rows(instants, self.times)
        return np.where(
            self.seen[rows] & (np.abs(self.times[rows] - instants) < 0.6 * frame_period(self.times)), rows, -1
        )

    def at(self, instants: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(N, J, 2) pixels and pixels a second, and the (N, J) pixels by which reading between frames may be out."""
        rows = self.nearest(instants)
        here = np.where((rows >= 0)[:, None, None], self.corners[rows], np.nan)
        if not self.timed:
            return here, np.zeros_like(here), np.zeros(here.shape[:2])
        rows = np.maximum(rows, 0)
        (before, back), (after, ahead) = self._slopes(rows, -1), self._slopes(rows, 1)
        bend = (after - before) / (ahead - back)
        slope = np.where(np.isnan(bend), np.where(np.isnan(after), before, after), before - bend * back)
        lead = (instants - self.times[rows])[:, None, None]
        sizes = _sizes(np.where(np.isnan(here).all(axis=1, keepdims=True), 0, here))[:, None, None]
        guess = np.where(np.isnan(slope), sizes, _ACCELERATION * sizes * ahead / 2)
        doubts = np.abs(lead) * np.where(np.isnan(bend), guess, 0.3 * bend * ahead)
        slope, bend = np.nan_to_num(slope), np.nan_to_num(bend)
        return here + (slope + bend * lead) * lead, slope + 2 * bend * lead, np.linalg.norm(doubts, axis=-1)

    def _slopes(self, rows: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """(N, J, 2) pixels a second to the next row on one side, and (N, 1, 1) seconds to it."""
        others = np.clip(rows + side, 0, len(self.times) - 1)
        spans = np.where(others == rows, side * frame_period(self.times), self.times[others] - self.times[rows])
        moves = np.where((others == rows)[:, None, None], np.nan, self.corners[others] - self.corners[rows])
        return moves / spans[:, None, None], spans[:, None, None]

    def stretches(self, rows: np.ndarray, reach: float = _DISTINCT) -> list[np.ndarray]:
        """Rising `rows` with the board in them, split wherever it has moved `reach` of its size."""
        sizes, starts = _sizes(self.corners[rows]), [0]
        for index, row in enumerate(rows):
            moves = np.linalg.norm(self.corners[row] - self.corners[rows[starts[-1]]], axis=-1)
            moves = moves[~np.isnan(moves)]
            if not len(moves) or np.median(moves) > reach * sizes[index]:
                starts.append(index)
        return np.split(rows, starts[1:]) if len(rows) else []

    def varied(self, rows: np.ndarray, most: int) -> np.ndarray:
        """At most this many of `rows`, spread over the places where the board went: in each, the slowest."""
        stretches = self.stretches(rows)
        if not stretches:
            return rows
        groups = np.array_split(np.arange(len(stretches)), min(most, len(stretches)))
        corners, velocities, _ = self.at(self.times[rows])
        counts = (~np.isnan(corners[..., 0])).sum(axis=1)
        speeds = np.linalg.norm(velocities, axis=-1).sum(axis=1) / counts / _sizes(corners)
        merits = np.zeros(len(self.times))
        merits[rows] = counts / (0.3 + np.where(speeds > 0, speeds, 1))  # a lone sighting has no known speed
        pools = (np.concatenate([stretches[index] for index in group]) for group in groups)
        return np.array([pool[merits[pool].argmax()] for pool in pools])

    def rests(self, seconds: float) -> list[tuple[float, float]]:
        """The start and end of each time that the board lay still for this long."""
        stretches = self.stretches(np.flatnonzero(self.seen), _STILL) if self.timed else []
        spans = [(float(self.times[rows[0]]), float(self.times[rows[-1]])) for rows in stretches]
        return [(start, end) for start, end in spans if end - start >= seconds]


def _sizes(corners: np.ndarray) -> np.ndarray:
    """(N,) pixels along the diagonal of the box around (N, J, 2) corners."""
    return np.linalg.norm(np.nanmax(corners, axis=1) - np.nanmin(corners, axis=1), axis=-1)
