"""Values that have a row for each of some frames.

Values along time.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from kinetrace.core.arrays import require_timeline
from kinetrace.core.skeleton import Skeleton


@dataclass(frozen=True, eq=False)  # arrays have no single truth value
class JointSeries:
    """Attributes:
    frames: (T,) frame numbers in the source, rising, perhaps with gaps.
    times: (T,) seconds.
    """

    skeleton: Skeleton
    frames: np.ndarray
    times: np.ndarray

    PER_FRAME: ClassVar[tuple[str, ...]] = ()  # a subclass's fields whose first axis is T

    def __post_init__(self) -> None:
        require_timeline(self.frames, self.times)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self._row_fields()})

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """The rows of parts that share a skeleton and no frame, in order of time."""
        order = np.argsort(np.concatenate([part.frames for part in parts]))
        names = parts[0]._row_fields()
        arrays: dict[str, Any] = {n: np.concatenate([getattr(part, n) for part in parts])[order] for n in names}
        return replace(parts[0], **arrays)

    def _row_fields(self) -> list[str]:
        return [name for name in ("frames", "times", *self.PER_FRAME) if getattr(self, name) is not None]


def interpolate(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(T, ...) values at rising `times`, read linearly at other times; the ends hold."""
    position = np.interp(at, times, np.arange(len(times)))
    before = position.astype(int)
    share = (position - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - share) + values[np.minimum(before + 1, len(times) - 1)] * share


def nearest_rows(at: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each of `at`, the index of the nearest of rising `times`."""
    return np.rint(np.interp(at, times, np.arange(len(times)))).astype(int)


def in_short_gap(seen: np.ndarray, times: np.ndarray, max_gap_s: float) -> np.ndarray:
    """(T, J) True where `seen` is False between two sightings at most `max_gap_s` seconds apart."""
    before = np.maximum.accumulate(np.where(seen, times[:, None], -np.inf))
    after = np.minimum.accumulate(np.where(seen, times[:, None], np.inf)[::-1])[::-1]
    return ~seen & (after - before <= max_gap_s)


def is_covered(at: np.ndarray, frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether each time lies on one of these rows, or between two that are of neighbouring frames."""
    before, after = np.searchsorted(times, at + 1e-6) - 1, np.searchsorted(times, at - 1e-6)
    inside = (before >= 0) & (after < len(times))
    return inside & (frames[after * inside] - frames[before * inside] <= 1)


def frame_period(times: np.ndarray) -> float:
    """The usual seconds between rows; a photo counts as one second."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 1.0


def true_runs(flags: np.ndarray) -> list[slice]:
    """The stretches in which (T,) flags are True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist()]


def moving_sum(values: np.ndarray, times: np.ndarray, radius_s: float) -> np.ndarray:
    """Sums of (T, ...) values over the times within `radius_s` seconds of each."""
    totals = np.concatenate([np.zeros((1, *values.shape[1:])), values.cumsum(axis=0, dtype=float)])
    return totals[np.searchsorted(times, times + radius_s, "right")] - totals[np.searchsorted(times, times - radius_s)]


def moving_average(values: np.ndarray, times: np.ndarray, radius_s: float) -> np.ndarray:
    """Means of (T, ...) values over the times within `radius_s` seconds of each."""
    return moving_sum(values, times, radius_s) / moving_sum(
        np.ones((len(times), *[1] * (values.ndim - 1))), times, radius_s
    )


def interpolate_gaps(values: np.ndarray, times: np.ndarray, at: np.ndarray | None = None) -> np.ndarray:
    """(T, J, D) values with NaN gaps interpolated, read at other times if given. A joint never known stays NaN."""
    at = times if at is None else at
    known = ~np.isnan(values).any(axis=-1)
    result = np.full((len(at), *values.shape[1:]), np.nan)
    for joint in np.flatnonzero(known.any(axis=0)):
        result[:, joint] = interpolate(at, times[known[:, joint]], values[known[:, joint], joint])
    return result


def estimate_noise_std(values: np.ndarray) -> float:
    """The standard deviation of what changes at random from row to row of (T, ...) values; 0 if too few to tell."""
    jumps = np.abs(np.diff(values, 4, axis=0)) if len(values) > 4 else np.empty(0)
    jumps = jumps[~np.isnan(jumps)]
    return float(np.median(jumps) / (0.6745 * np.sqrt(70))) if len(jumps) else 0.0
