"""Time series: the base class of per-frame joint data, interpolation, gaps and moving windows.

Arrays of times are in seconds and strictly increasing, but need not be evenly spaced.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from kinetrace.core.api.arguments import suggest_name
from kinetrace.core.arrays import require_timeline
from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import Skeleton

WINDOW_ROWS = 20_000  # of a longer track, only this many are computed at a time
_WINDOW_CONTEXT_S, _EXCERPTS = 10.0, 20
_Key = TypeVar("_Key")


@dataclass(frozen=True, eq=False)  # arrays have no single truth value
class JointSeries:
    """Per-joint data with one row for each frame in which it is known.

    Attributes:
        frames: (T,) increasing frame numbers in the source, possibly with gaps.
        times: (T,) seconds.
    """

    skeleton: Skeleton
    frames: np.ndarray
    times: np.ndarray

    PER_FRAME: ClassVar[tuple[str, ...]] = ()  # the subclass's fields whose first axis is T

    def __post_init__(self) -> None:
        require_timeline(self.frames, self.times)

    __iter__ = None  # without this, `__getitem__` would make Python iterate with the keys 0, 1 and so on

    def __contains__(self, joint: object) -> bool:
        return joint in self.skeleton.joints

    def _column(self, joint: str) -> int:
        if joint not in self:
            raise KeyError(f"no joint named {joint!r}. {suggest_name(joint, self.skeleton.joints)}")
        return self.skeleton.index(joint)

    def row_of(self, frame: int) -> int | None:
        """The row of this frame number, or None if the frame has none."""
        row = int(np.searchsorted(self.frames, frame))
        return row if row < len(self.frames) and self.frames[row] == frame else None

    def _require_row(self, frame: int | None) -> int:
        """The row of this frame number, or the first."""
        if (row := self.row_of(self.frames[0] if frame is None and len(self.frames) else frame or 0)) is None:
            raise InputError(f"`frame` must be one in which the person was found; got {frame}. See their frames.")
        return row

    def take(self, rows: np.ndarray | slice) -> Self:
        """Returns a copy that has only these rows."""
        return replace(self, **{name: getattr(self, name)[rows] for name in self._row_fields()})

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """Concatenates parts in order of time. They must have the same skeleton, and no frame in common."""
        order = np.argsort(np.concatenate([part.frames for part in parts]))
        names = parts[0]._row_fields()
        arrays: dict[str, Any] = {n: np.concatenate([getattr(part, n) for part in parts])[order] for n in names}
        return replace(parts[0], **arrays)

    def _row_fields(self) -> list[str]:
        return [name for name in ("frames", "times", *self.PER_FRAME) if getattr(self, name) is not None]


def rows_by_shot(frames: np.ndarray, cuts: Sequence[int]) -> dict[int, slice]:
    """Returns the rows of (T,) `frames` in each shot that has any. `cuts` are the first frames of shots 1, 2 and on."""
    edges = [0, *np.searchsorted(frames, cuts).tolist(), len(frames)]
    return {shot: slice(start, stop) for shot, (start, stop) in enumerate(pairwise(edges)) if stop > start}


class RowWindow(NamedTuple):
    """The rows for which a window gives the result, and the wider range from which it computes them."""

    own: slice
    with_context: slice


def overlapping_windows(times: np.ndarray) -> list[RowWindow]:
    """Splits the rows evenly into windows of at most `WINDOW_ROWS`, each with some seconds of context on both sides."""
    if len(times) <= WINDOW_ROWS:
        return [RowWindow(slice(0, len(times)), slice(0, len(times)))]
    count = -(-len(times) // WINDOW_ROWS)
    edges = np.arange(count + 1) * len(times) // count
    starts = np.searchsorted(times, times[edges[:-1]] - _WINDOW_CONTEXT_S).tolist()
    stops = np.searchsorted(times, times[edges[1:] - 1] + _WINDOW_CONTEXT_S, "right").tolist()
    ranges = zip(pairwise(edges.tolist()), starts, stops, strict=True)
    return [RowWindow(slice(*own), slice(start, stop)) for own, start, stop in ranges]


def apply_in_windows(function: Callable[[slice], dict[_Key, np.ndarray]], times: np.ndarray) -> dict[_Key, np.ndarray]:
    """Computes arrays with a row for each time, from a function whose rows depend only on the seconds around them.

    A long series is computed in `overlapping_windows`, and its floats are stored in single precision.
    """
    if len(windows := overlapping_windows(times)) == 1:
        return function(slice(None))
    result: dict[_Key, np.ndarray] = {}
    for own, rows in windows:
        for name, array in function(rows).items():
            if name not in result:
                result[name] = np.empty((len(times), *array.shape[1:]), storage_type(array, len(times)))
            result[name][own] = array[own.start - rows.start : own.stop - rows.start]
    return result


def storage_type(array: np.ndarray, rows: int) -> np.dtype:
    """The type in which to keep this many rows like the array's. Single precision halves the memory of a long track."""
    return np.dtype(np.float32) if rows > WINDOW_ROWS and array.dtype == float else array.dtype


def spread_excerpts(count: int) -> np.ndarray | slice:
    """Returns at most `WINDOW_ROWS` of this many rows, in evenly spaced runs, from which to estimate a constant."""
    if count <= WINDOW_ROWS:
        return slice(None)
    length = WINDOW_ROWS // _EXCERPTS
    return (np.linspace(0, count - length, _EXCERPTS, dtype=int)[:, None] + np.arange(length)).ravel()


def interpolate(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linearly interpolates (T, ...) values at the times `at`. Outside `times`, the end values are held."""
    position = np.interp(at, times, np.arange(len(times)))
    before = position.astype(int)
    fraction = (position - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - fraction) + values[np.minimum(before + 1, len(times) - 1)] * fraction


def nearest_rows(at: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Returns the index of the nearest of `times` to each of `at`."""
    return np.rint(np.interp(at, times, np.arange(len(times)))).astype(int)


def in_short_gap(observed: np.ndarray, times: np.ndarray, max_gap_s: float) -> np.ndarray:
    """Marks the (T, J) entries that are not `observed`, but lie between observations at most `max_gap_s` apart."""
    before = np.maximum.accumulate(np.where(observed, times[:, None], -np.inf))
    after = np.minimum.accumulate(np.where(observed, times[:, None], np.inf)[::-1])[::-1]
    return ~observed & (after - before <= max_gap_s)


def is_covered(at: np.ndarray, frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Returns whether each time in `at` falls on a row, or between the rows of two consecutive frames."""
    before, after = np.searchsorted(times, at + 1e-6) - 1, np.searchsorted(times, at - 1e-6)
    inside = (before >= 0) & (after < len(times))
    return inside & (frames[after * inside] - frames[before * inside] <= 1)


def frame_period(times: np.ndarray) -> float:
    """Returns the median interval between rows in seconds, or 1 for a single row."""
    return float(median(times[1:] - times[:-1])) if len(times) > 1 else 1.0


def median(values: np.ndarray) -> np.ndarray:
    """`np.median` along the first axis, for values without NaN. It is several times faster up to thousands of rows."""
    ordered = np.sort(values, axis=0)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def true_runs(flags: np.ndarray) -> list[slice]:
    """Returns a slice for each run of consecutive True values in (T,) flags."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    edges = (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist()]


def moving_sum(values: np.ndarray, times: np.ndarray, radius_s: float) -> np.ndarray:
    """Sums (T, ...) values over a window of `radius_s` seconds on each side of every row."""
    totals = np.zeros((len(values) + 1, *values.shape[1:]))
    values.cumsum(axis=0, dtype=float, out=totals[1:])
    stops, starts = times.searchsorted(times + radius_s, "right"), times.searchsorted(times - radius_s)
    return totals.take(stops, axis=0) - totals.take(starts, axis=0)


def moving_average(values: np.ndarray, times: np.ndarray, radius_s: float) -> np.ndarray:
    """Averages (T, ...) values over a window of `radius_s` seconds on each side of every row."""
    counts = times.searchsorted(times + radius_s, "right") - times.searchsorted(times - radius_s)
    return moving_sum(values, times, radius_s) / counts.reshape(-1, *[1] * (values.ndim - 1))


def interpolate_gaps(values: np.ndarray, times: np.ndarray, at: np.ndarray | None = None) -> np.ndarray:
    """Fills the NaN gaps of (T, J, D) values linearly, and resamples them at the times `at` if those are given.

    A joint that is never known stays NaN.
    """
    if at is None and np.isfinite(values).all():
        return values.astype(float, order="C")
    at, known = times if at is None else at, ~np.isnan(values).any(axis=-1)
    result = np.full((len(at), *values.shape[1:]), np.nan)
    for joint in np.flatnonzero(known.any(axis=0)):
        result[:, joint] = interpolate(at, times[known[:, joint]], values[known[:, joint], joint])
    return result


def estimate_noise_std(values: np.ndarray) -> float:
    """Robustly estimates the standard deviation of white noise in (T, ...) values, or gives 0 for too few rows.

    Fourth differences remove smooth motion, and multiply the noise's variance by 70.
    """
    differences = np.abs(np.diff(values, 4, axis=0)) if len(values) > 4 else np.empty(0)
    differences = differences[~np.isnan(differences)]
    return float(median(differences) / (0.6745 * np.sqrt(70))) if len(differences) else 0.0
