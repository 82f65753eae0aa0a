"""Splits a motion at long gaps into evenly resampled intervals, on which all measures are computed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import (
    frame_period,
    in_short_gap,
    interpolate,
    interpolate_gaps,
    moving_average,
    true_runs,
)

# Any of these joints locates the pelvis, or the chest.
PELVIS_JOINTS = ("pelvis", *both_sides("hip"))
CHEST_JOINTS = ("thorax", *both_sides("shoulder"))

_PERIOD_RANGE_S = 1 / 125, 1 / 25  # The limits of the resampling period.
_MIN_DURATION_S = 0.4
_RETIMED_SMOOTHING_S = 0.025  # The fit smooths by the clock, which leaves slow motion rough once it is sped up.
_LONG_BONES = BODY.indices(both_sides("elbow", "wrist", "knee", "ankle"))
_SCALE_SAMPLES = 100  # The approximate number of frames from which the body scale is estimated.


@dataclass(frozen=True, eq=False)
class MotionInterval:
    """A span of motion in which the person is never lost for longer than `MAX_FILLED_GAP_S`.

    Attributes:
        times: (T,) seconds, evenly spaced.
        positions: (T, J, 3) metres for the joints of `BODY`, with Z up. Gaps are interpolated, and a joint that is
            never seen is NaN.
        seen: (T, J) False where a position is only interpolated across a long gap.
        tracked: (T,) False where no joint was measured, so that the whole pose is inferred.
        body_scale: the limb length relative to a standard adult's. Distance thresholds are multiplied by it.
        has_translation: whether the body's global position is known, and not only its pose.
        source_period: seconds between the original frames.
    """

    times: np.ndarray
    positions: np.ndarray
    seen: np.ndarray
    tracked: np.ndarray
    body_scale: float
    has_translation: bool
    source_period: float

    @property
    def period(self) -> float:
        return float(self.times[1] - self.times[0])

    def to_samples(self, seconds: float) -> int:
        return max(1, round(seconds / self.period))

    def time_at(self, sample: float) -> float:
        return float(self.times[0] + sample * self.period)

    def any_seen(self, *joints: str) -> np.ndarray:
        """(T,) whether any of the joints is seen."""
        return np.logical_or.reduce(self.seen[:, BODY.indices(joints)], axis=1)

    def mean_position(self, *joints: str) -> np.ndarray:
        """(T, 3) the mean of the joints that are seen at any time; NaN if none is."""
        columns = [joint for joint in BODY.indices(joints) if self.seen[:, joint].any()]
        return self.positions[:, columns].mean(axis=1) if columns else np.full((len(self.times), 3), np.nan)

    def min_height(self, *joints: str) -> np.ndarray:
        """(T,) the height of the lowest seen joint among these, or among all; infinite where none is seen."""
        columns = BODY.indices(joints or BODY.joints)
        return np.where(self.seen[:, columns], self.positions[:, columns, 2], np.inf).min(axis=1)

    def trajectory(self, *joints: str) -> np.ndarray:
        """(T, 3) the first joint's positions, with gaps filled from the next joints; NaN where none is seen."""
        candidates = (np.where(self.seen[:, [j]], self.positions[:, j], np.nan) for j in BODY.indices(joints))
        trajectory = next(candidates)
        while np.isnan(trajectory[:, 0]).any() and (fallback := next(candidates, None)) is not None:
            trajectory = self.fill_gaps(trajectory, fallback)
        return trajectory

    def fill_gaps(self, trajectory: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        """Fills the gaps of a (T, 3) trajectory from another, offset so that there is no jump at their edges."""
        if not np.isnan(trajectory[:, 0]).any():
            return trajectory
        offset = np.nan_to_num(interpolate_gaps((trajectory - fallback)[:, None], self.times)[:, 0])
        return np.where(np.isnan(trajectory), fallback + offset, trajectory)

    def split(self, mask: np.ndarray) -> list["MotionInterval"]:
        """Returns the sub-intervals in which the (T,) mask is True, except for very short ones."""
        return [
            replace(self, **{name: getattr(self, name)[run] for name in ("times", "positions", "seen", "tracked")})
            for run in true_runs(mask)
            if np.ptp(self.times[run]) >= _MIN_DURATION_S
        ]

    def split_at(self, cuts: Sequence[float]) -> list["MotionInterval"]:
        """Returns the shots of an edited video, given the time of the first frame after each cut."""
        starts = np.subtract(cuts, self.source_period)  # Samples from here to the cut are interpolated across it.
        in_a_shot = np.searchsorted(starts, self.times + 1e-6) == np.searchsorted(cuts, self.times + 1e-6)
        return [self] if in_a_shot.all() else self.split(in_a_shot)

    def retimed(self, times: np.ndarray) -> "MotionInterval":
        """Returns the interval as if its samples had been taken at these (T,) increasing times."""
        positions = moving_average(self.positions, times, _RETIMED_SMOOTHING_S)
        positions[~self.seen] = np.nan
        return _resample(times, positions, self.seen.copy(), self.tracked, self.has_translation)

    def smooth(self, values: np.ndarray, radius_s: float) -> np.ndarray:
        """The moving average of (T, ...) values."""
        return moving_average(values, self.times, radius_s + 1e-6) if radius_s + 1e-6 >= self.period else values

    def derivative(self, values: np.ndarray, radius_s: float = 0.0) -> np.ndarray:
        """The change per second of (T, ...) values, smoothed within `radius_s`."""
        return self.smooth(np.gradient(values, self.period, axis=0), radius_s)


def split_into_intervals(motion: Motion) -> list[MotionInterval]:
    """The motion needs only positions, and may have gaps of any length."""
    seen = np.isfinite(motion.positions.sum(axis=-1))
    seen_rows, tracked = np.flatnonzero(seen.any(axis=1)), (motion.states == State.MEASURED).any(axis=1)
    gap_ends = np.flatnonzero(np.diff(motion.times[seen_rows]) > MAX_FILLED_GAP_S + 1e-6) + 1
    return [
        _resample(motion.times[rows], motion.positions[rows], seen[rows], tracked[rows], motion.origin == "world")
        for rows in np.split(seen_rows, gap_ends)
        if len(rows) > 2 and np.ptp(motion.times[rows]) >= _MIN_DURATION_S
    ]


def _resample(
    times: np.ndarray, positions: np.ndarray, seen: np.ndarray, tracked: np.ndarray, has_translation: bool
) -> MotionInterval:
    source_period = frame_period(times)
    even_times = np.linspace(times[0], times[-1], round(np.ptp(times) / np.clip(source_period, *_PERIOD_RANGE_S)) + 1)
    body_scale = _estimate_body_scale(positions[:: max(1, len(times) // _SCALE_SAMPLES)])
    has_gaps = seen.any(axis=0) & ~seen.all(axis=0)
    rows = np.interp(even_times, times, np.arange(len(times)))
    resampled = apply_in_chunks(lambda chunk: _interpolate_rows(chunk, positions), rows)
    resampled[:, has_gaps] = interpolate_gaps(positions[:, has_gaps], times, even_times)
    seen[:, has_gaps] |= in_short_gap(seen[:, has_gaps], times, MAX_FILLED_GAP_S + 1e-6)
    nearest = rows.round().astype(int)
    return MotionInterval(
        even_times, resampled, seen[nearest], tracked[nearest], body_scale, has_translation, source_period
    )


def _interpolate_rows(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolates (T, ...) values at increasing fractional rows, reading only the span that those rows cover."""
    span = np.arange(int(rows[0]), min(int(rows[-1]) + 2, len(values)))
    return interpolate(rows, span, values[span])


def _estimate_body_scale(positions: np.ndarray) -> float:
    bones = positions[:, _LONG_BONES] - positions[:, np.take(BODY.parents, _LONG_BONES)]
    ratios = np.linalg.norm(bones, axis=-1) / np.linalg.norm(standard_offsets()[_LONG_BONES], axis=-1)
    valid = ratios[ratios > 0.05]
    return float(np.median(valid)) if len(valid) else 1.0
