"""Values along time."""

import numpy as np


def interpolate(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(T, ...) values at rising `times`, read linearly at other times; the ends hold."""
    position = np.interp(at, times, np.arange(len(times)))
    before = position.astype(int)
    share = (position - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - share) + values[np.minimum(before + 1, len(times) - 1)] * share


def nearest_rows(at: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each of `at`, the index of the nearest of rising `times`."""
    return np.rint(np.interp(at, times, np.arange(len(times)))).astype(int)


def in_short_gap(seen: np.ndarray, times: np.ndarray, longest: float) -> np.ndarray:
    """(T, J) True where `seen` is False between two sightings at most `longest` seconds apart."""
    before = np.maximum.accumulate(np.where(seen, times[:, None], -np.inf))
    after = np.minimum.accumulate(np.where(seen, times[:, None], np.inf)[::-1])[::-1]
    return ~seen & (after - before <= longest)


def covered(at: np.ndarray, frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether each time lies on one of these rows, or between two that are of neighbouring frames."""
    before, after = np.searchsorted(times, at + 1e-6) - 1, np.searchsorted(times, at - 1e-6)
    inside = (before >= 0) & (after < len(times))
    return inside & (frames[after * inside] - frames[before * inside] <= 1)


def frame_period(times: np.ndarray) -> float:
    """The usual seconds between rows; a photo counts as one second."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 1.0


def runs(flags: np.ndarray) -> list[slice]:
    """The stretches in which (T,) flags are True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist()]


def window_sums(values: np.ndarray, times: np.ndarray, reach: float) -> np.ndarray:
    """Sums of (T, ...) values over the times within `reach` seconds of each."""
    totals = np.concatenate([np.zeros((1, *values.shape[1:])), values.cumsum(axis=0, dtype=float)])
    return totals[np.searchsorted(times, times + reach, "right")] - totals[np.searchsorted(times, times - reach)]


def window_means(values: np.ndarray, times: np.ndarray, reach: float) -> np.ndarray:
    """Means of (T, ...) values over the times within `reach` seconds of each."""
    return window_sums(values, times, reach) / window_sums(
        np.ones((len(times), *[1] * (values.ndim - 1))), times, reach
    )


def bridged(values: np.ndarray, times: np.ndarray, at: np.ndarray | None = None) -> np.ndarray:
    """(T, J, D) values with NaN gaps interpolated, read at other times if given. A joint never known stays NaN."""
    at = times if at is None else at
    known = ~np.isnan(values).any(axis=-1)
    result = np.full((len(at), *values.shape[1:]), np.nan)
    for joint in np.flatnonzero(known.any(axis=0)):
        result[:, joint] = interpolate(at, times[known[:, joint]], values[known[:, joint], joint])
    return result


def white_noise(values: np.ndarray) -> float:
    """The standard deviation of what changes at random from row to row of (T, ...) values; 0 if too few to tell."""
    jumps = np.abs(np.diff(values, 4, axis=0)) if len(values) > 4 else np.empty(0)
    jumps = jumps[~np.isnan(jumps)]
    return float(np.median(jumps) / (0.6745 * np.sqrt(70))) if len(jumps) else 0.0
