"""A motion as the measures read it: unbroken stretches, evenly sampled."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import (
    frame_period,
    in_short_gap,
    interpolate,
    interpolate_gaps,
    moving_average,
    true_runs,
)

_PERIOD_RANGE_S = 1 / 125, 1 / 25  # the finest and the coarsest sampling
_MIN_DURATION_S = 0.4
_LONG_BONES = BODY.indices(both_sides("elbow", "wrist", "knee", "ankle"))
_SCALE_SAMPLES = 100


@dataclass(frozen=True, eq=False)
class MotionInterval:
    """A time in which the person is never lost for longer than a gap that may be filled.

    Attributes:
        times: (T,) seconds, evenly spaced.
        positions: (T, J, 3) metres of `BODY`, Z up. Gaps are bridged; a joint that is never seen is NaN.
        seen: (T, J) False where a position only bridges a long gap.
        body_scale: the limbs' length over that of a standard adult's, by which distances are scaled.
        has_translation: whether the body's path is known, or only its pose.
        source_period: seconds between the frames that were recorded.
    """

    times: np.ndarray
    positions: np.ndarray
    seen: np.ndarray
    body_scale: float
    has_translation: bool
    source_period: float

    @property
    def period(self) -> float:
        return float(self.times[1] - self.times[0])

    def mean_position(self, *joints: str) -> np.ndarray:
        """(T, 3) the mean of those of the joints that are ever seen; NaN if none is."""
        known = [joint for joint in BODY.indices(joints) if self.seen[:, joint].any()]
        return self.positions[:, known].mean(axis=1) if known else np.full((len(self.times), 3), np.nan)

    def trajectory(self, *joints: str) -> np.ndarray:
        """(T, 3) of the first joint; where it is unseen the next stands in, and so on. NaN where none is seen."""
        paths = (np.where(self.seen[:, [at]], self.positions[:, at], np.nan) for at in BODY.indices(joints))
        path = next(paths)
        while np.isnan(path[:, 0]).any() and (other := next(paths, None)) is not None:
            path = self.fill_gaps(path, other)
        return path

    def fill_gaps(self, path: np.ndarray, other: np.ndarray) -> np.ndarray:
        """A (T, 3) path that follows another through its own gaps, without a jump at their edges."""
        if not np.isnan(path[:, 0]).any():
            return path
        offset = np.nan_to_num(interpolate_gaps((path - other)[:, None], self.times)[:, 0])
        return np.where(np.isnan(path), other + offset, path)

    def split(self, kept: np.ndarray) -> list["MotionInterval"]:
        """The stretches in which (T,) `kept` is True."""
        return [
            replace(self, times=self.times[run], positions=self.positions[run], seen=self.seen[run])
            for run in true_runs(kept)
            if np.ptp(self.times[run]) >= _MIN_DURATION_S
        ]

    def any_seen(self, *joints: str) -> np.ndarray:
        """(T,) whether any of the joints is seen."""
        return np.logical_or.reduce(self.seen[:, BODY.indices(joints)], axis=1)

    def min_height(self, *joints: str) -> np.ndarray:
        """(T,) the height of the lowest that is seen of these joints, or of all; infinite where none is."""
        columns = BODY.indices(joints or BODY.joints)
        return np.where(self.seen[:, columns], self.positions[:, columns, 2], np.inf).min(axis=1)

    def smooth(self, values: np.ndarray, reach: float) -> np.ndarray:
        """Means of (T, ...) values within `reach` seconds."""
        return moving_average(values, self.times, reach + 1e-6) if reach + 1e-6 >= self.period else values

    def derivative(self, values: np.ndarray, reach: float = 0.0) -> np.ndarray:
        """The change per second of (T, ...) values, averaged within `reach` seconds."""
        return self.smooth(np.gradient(values, self.period, axis=0), reach)

    def to_samples(self, seconds: float) -> int:
        return max(1, round(seconds / self.period))

    def time_at(self, sample: float) -> float:
        return float(self.times[0] + sample * self.period)


def split_into_intervals(motion: Motion) -> list[MotionInterval]:
    """The motion need not be fitted, and may have gaps of any length."""
    seen = np.isfinite(motion.positions.sum(axis=-1))
    rows = np.flatnonzero(seen.any(axis=1))
    parts = np.split(rows, np.flatnonzero(np.diff(motion.times[rows]) > MAX_FILLED_GAP_S + 1e-6) + 1)
    return [
        _resample(motion.times[part], motion.positions[part], seen[part], motion.origin == "world")
        for part in parts
        if len(part) > 2 and np.ptp(motion.times[part]) >= _MIN_DURATION_S
    ]


def _resample(times: np.ndarray, positions: np.ndarray, seen: np.ndarray, travels: bool) -> MotionInterval:
    source_period = frame_period(times)
    even = np.linspace(times[0], times[-1], round(np.ptp(times) / np.clip(source_period, *_PERIOD_RANGE_S)) + 1)
    size = _estimate_body_scale(positions[:: max(1, len(times) // _SCALE_SAMPLES)])
    patchy = seen.any(axis=0) & ~seen.all(axis=0)
    rows = np.interp(even, times, np.arange(len(times)))
    resampled = apply_in_chunks(lambda some: _interpolate_rows(some, positions), rows)
    resampled[:, patchy] = interpolate_gaps(positions[:, patchy], times, even)
    seen[:, patchy] |= in_short_gap(seen[:, patchy], times, MAX_FILLED_GAP_S + 1e-6)
    return MotionInterval(even, resampled, seen[rows.round().astype(int)], size, travels, source_period)


def _interpolate_rows(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(T, ...) values at rising, fractional rows. Only their own span is looked at, so a chunk costs its size."""
    near = np.arange(int(rows[0]), min(int(rows[-1]) + 2, len(values)))
    return interpolate(rows, near, values[near])


def _estimate_body_scale(positions: np.ndarray) -> float:
    bones = positions[:, _LONG_BONES] - positions[:, np.take(BODY.parents, _LONG_BONES)]
    ratios = np.linalg.norm(bones, axis=-1) / np.linalg.norm(standard_offsets()[_LONG_BONES], axis=-1)
    usable = ratios[ratios > 0.05]
    return float(np.median(usable)) if len(usable) else 1.0
