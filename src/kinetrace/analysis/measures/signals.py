"""Peak and threshold-crossing detection in evenly sampled signals. scipy.signal is too slow to import for this."""

import numpy as np


def find_prominent_peaks(signal: np.ndarray, min_prominence: float) -> list[tuple[int, int, int]]:
    """Finds the peaks of a (T,) signal that rise at least `min_prominence` above the troughs on both sides.

    Returns:
        The (trough, peak, trough) sample indices of each.
    """
    rising = np.diff(signal) > 0
    turning_points = [0, *(np.flatnonzero(rising[1:] != rising[:-1]) + 1).tolist(), len(signal) - 1]
    extrema: list[int] = []  # Troughs and peaks alternate, starting with a trough.
    sign, best_sample, best_value = -1, 0, -np.inf
    for sample, value in zip(turning_points, signal[turning_points].tolist(), strict=True):
        if sign * value > best_value:
            best_sample, best_value = sample, sign * value
        elif best_value - sign * value >= min_prominence:
            extrema.append(best_sample)
            sign, best_sample, best_value = -sign, sample, -sign * value
    extrema.append(best_sample)
    return list(zip(extrema[::2], extrema[1::2], extrema[2::2], strict=False))


def first_crossing_below(signal: np.ndarray, threshold: float, start: int, stop: int) -> float | None:
    """The fractional sample at which a (T,) signal first falls to the threshold, or None if it never does.

    The search runs from `start` to `stop` inclusive, backwards if `stop` comes first.
    """
    direction = 1 if stop >= start else -1
    values = signal[min(start, stop) : max(start, stop) + 1][::direction]
    steps = int(np.argmax(values <= threshold))
    if not values[steps] <= threshold:
        return None
    if steps == 0 or not np.isfinite(values[steps - 1]):
        return float(start + direction * steps)
    return float(start + direction * (steps - (threshold - values[steps]) / (values[steps - 1] - values[steps])))
