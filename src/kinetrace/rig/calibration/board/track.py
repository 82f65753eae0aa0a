"""A board's detected corners in one camera over time. Distances are fractions of the board's size in the image."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.time_series import frame_period, nearest_rows

_MAX_REST_MOTION = 0.008  # less than a hand-held board moves
_MIN_DISTINCT_MOTION = 0.1  # a board that has moved this far is in a new pose
_ASSUMED_ACCELERATION = 2.0  # a second squared, where too few neighbouring detections measure it


@dataclass(frozen=True, eq=False)
class BoardTrack:
    """The corners in one video or folder of photos.

    Attributes:
        size: the image's width and height in pixels.
        times: (T,) seconds on the view's own clock, about evenly spaced.
        corners: (T, J, 2) pixels; NaN where not detected.
        timed: False for photos, between which the board may have been anywhere.
    """

    name: str
    path: Path
    size: tuple[int, int]
    times: np.ndarray
    corners: np.ndarray
    timed: bool

    @property
    def detected(self) -> np.ndarray:
        """(T,) whether any corner was detected."""
        return ~np.isnan(self.corners[..., 0]).all(axis=1)

    @property
    def coverage(self) -> float:
        """How far the board went from the centre of the image, where 1 means into a corner."""
        half = np.array(self.size) / 2
        return float(np.nanpercentile(np.linalg.norm(self.corners - half, axis=-1), 99.5) / np.linalg.norm(half))

    def nearest(self, times: np.ndarray) -> np.ndarray:
        """(N,) the row nearest to each time; -1 outside the recording and where the board was not detected."""
        rows = nearest_rows(times, self.times)
        close = np.abs(self.times[rows] - times) < 0.6 * frame_period(self.times)
        return np.where(self.detected[rows] & close, rows, -1)

    def at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Interpolates the corners quadratically.

        Returns (N, J, 2) pixels, (N, J, 2) pixels a second, and the (N, J) interpolation error to expect in pixels.
        """
        rows = self.nearest(times)
        corners = np.where((rows >= 0)[:, None, None], self.corners[rows], np.nan)
        if not self.timed:
            return corners, np.zeros_like(corners), np.zeros(corners.shape[:2])
        rows = np.maximum(rows, 0)
        (before, back_s), (after, ahead_s) = self._velocities(rows, -1), self._velocities(rows, 1)
        quadratic = (after - before) / (ahead_s - back_s)
        slope = np.where(np.isnan(quadratic), np.where(np.isnan(after), before, after), before - quadratic * back_s)
        elapsed = (times - self.times[rows])[:, None, None]
        sizes = _board_sizes(np.where(np.isnan(corners).all(axis=1, keepdims=True), 0, corners))[:, None, None]
        assumed_speed_error = np.where(np.isnan(slope), sizes, _ASSUMED_ACCELERATION * sizes * ahead_s / 2)
        errors = np.abs(elapsed) * np.where(np.isnan(quadratic), assumed_speed_error, 0.3 * quadratic * ahead_s)
        slope, quadratic = np.nan_to_num(slope), np.nan_to_num(quadratic)
        pixels, velocities = corners + (slope + quadratic * elapsed) * elapsed, slope + 2 * quadratic * elapsed
        return pixels, velocities, np.linalg.norm(errors, axis=-1)

    def _velocities(self, rows: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """(N, J, 2) pixels a second between each row and the next (1) or previous (-1), and the (N, 1, 1) time step."""
        others = np.clip(rows + side, 0, len(self.times) - 1)
        steps = np.where(others == rows, side * frame_period(self.times), self.times[others] - self.times[rows])
        moves = np.where((others == rows)[:, None, None], np.nan, self.corners[others] - self.corners[rows])
        return moves / steps[:, None, None], steps[:, None, None]

    def split_by_motion(self, rows: np.ndarray, distance: float = _MIN_DISTINCT_MOTION) -> list[np.ndarray]:
        """Splits increasing `rows`, in which the board was detected, each time that it has moved by `distance`."""
        sizes, starts = _board_sizes(self.corners[rows]), [0]
        for index, row in enumerate(rows):
            moves = np.linalg.norm(self.corners[row] - self.corners[rows[starts[-1]]], axis=-1)
            moves = moves[~np.isnan(moves)]
            if not len(moves) or np.median(moves) > distance * sizes[index]:
                starts.append(index)
        return np.split(rows, starts[1:]) if len(rows) else []

    def select_keyframes(self, rows: np.ndarray, max_count: int) -> np.ndarray:
        """At most `max_count` of `rows`, spread over the board's poses, preferring slow motion and many corners."""
        segments = self.split_by_motion(rows)
        if not segments:
            return rows
        groups = np.array_split(np.arange(len(segments)), min(max_count, len(segments)))
        corners, velocities, _ = self.at(self.times[rows])
        counts = (~np.isnan(corners[..., 0])).sum(axis=1)
        speeds = np.linalg.norm(velocities, axis=-1).sum(axis=1) / counts / _board_sizes(corners)
        scores = np.zeros(len(self.times))
        scores[rows] = counts / (0.3 + np.where(speeds > 0, speeds, 1))  # an isolated detection has no known speed
        pools = (np.concatenate([segments[index] for index in group]) for group in groups)
        return np.array([pool[scores[pool].argmax()] for pool in pools])

    def rest_periods(self, min_duration_s: float) -> list[tuple[float, float]]:
        """The start and end of each period in which the board lay still for at least this long."""
        segments = self.split_by_motion(np.flatnonzero(self.detected), _MAX_REST_MOTION) if self.timed else []
        periods = [(float(self.times[rows[0]]), float(self.times[rows[-1]])) for rows in segments]
        return [(start, end) for start, end in periods if end - start >= min_duration_s]


def _board_sizes(corners: np.ndarray) -> np.ndarray:
    """(N,) the diagonal in pixels of the bounding box of (N, J, 2) corners."""
    return np.linalg.norm(np.nanmax(corners, axis=1) - np.nanmin(corners, axis=1), axis=-1)
