"""Values along time."""

import numpy as np


def interpolate(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(T, ...) values at rising `times`, read linearly at other times; the ends hold."""
    position = np.interp(at, times, np.arange(len(times)))
    before = position.astype(int)
    share = (position - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - share) + values[np.minimum(before + 1, len(times) - 1)] * share


def in_short_gap(seen: np.ndarray, times: np.ndarray, longest: float) -> np.ndarray:
    """(T, J) True where `seen` is False between two sightings at most `longest` seconds apart."""
    before = np.maximum.accumulate(np.where(seen, times[:, None], -np.inf))
    after = np.minimum.accumulate(np.where(seen, times[:, None], np.inf)[::-1])[::-1]
    return ~seen & (after - before <= longest)
