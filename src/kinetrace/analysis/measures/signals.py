"""Where an evenly sampled signal turns, and where it crosses a level."""

import numpy as np


def find_prominent_peaks(signal: np.ndarray, min_prominence: float) -> list[tuple[int, int, int]]:
    """The (trough, peak, trough) samples of each peak of a (T,) signal that it rises to and falls from by `min_prominence`."""
    rising = np.diff(signal) > 0
    turns = [0, *(np.flatnonzero(rising[1:] != rising[:-1]) + 1).tolist(), len(signal) - 1]
    extremes: list[int] = []  # trough, peak, trough...
    sign, best, record = -1, 0, -np.inf
    for sample, value in zip(turns, signal[turns].tolist(), strict=True):
        if sign * value > record:
            best, record = sample, sign * value
        elif record - sign * value >= min_prominence:
            extremes.append(best)
            sign, best, record = -sign, sample, -sign * value
    extremes.append(best)
    return list(zip(extremes[::2], extremes[1::2], extremes[2::2], strict=False))


def first_crossing_below(signal: np.ndarray, level: float, start: int, stop: int) -> float | None:
    """The fractional sample at which a (T,) signal first sinks to the level, from `start` to `stop`, either way."""
    way = 1 if stop >= start else -1
    values = signal[min(start, stop) : max(start, stop) + 1][::way]
    steps = int(np.argmax(values <= level))
    if not values[steps] <= level:
        return None
    if steps == 0 or not np.isfinite(values[steps - 1]):
        return float(start + way * steps)
    return float(start + way * (steps - (level - values[steps]) / (values[steps - 1] - values[steps])))
