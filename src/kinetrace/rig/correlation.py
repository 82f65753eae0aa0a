"""Sliding one signal along another."""

import numpy as np


class CrossCorrelator:
    """Sums of products of a signal of N rows with one of M, at every lag at which they overlap.

    At lag k, row i of the second meets row i + k of the first.
    """

    def __init__(self, first: int, second: int) -> None:
        self.lags = np.arange(1 - second, first)
        self._size = 1 << (first + second).bit_length()

    def correlate(self, pattern: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(N + M - 1, ...). `pattern` is einsum's for the axes after the first, such as "bi,bj->ij"."""
        ours, theirs = (np.fft.rfft(signal, self._size, axis=0) for signal in (first, second))
        spectrum = np.einsum(f"t{pattern.replace(',', ',t').replace('>', '>t')}", ours, theirs.conj())
        return np.fft.irfft(spectrum, self._size, axis=0)[self.lags]


def find_peaks(values: np.ndarray, count: int, apart: int) -> list[int]:
    """The places of the highest values that are this far from any higher one, the highest first."""
    padded = np.pad(values, 1, constant_values=-np.inf)
    free = np.where((values >= padded[:-2]) & (values >= padded[2:]), values, -np.inf)
    found: list[int] = []
    while len(found) < count and np.isfinite(free.max()):
        found.append(int(free.argmax()))
        free[max(found[-1] - apart, 0) : found[-1] + apart + 1] = -np.inf
    return found


def interpolate_peak(values: np.ndarray, at: int) -> float:
    """Where a parabola through an extreme value and its neighbours turns."""
    if not 0 < at < len(values) - 1 or not np.isfinite(values[at - 1 : at + 2]).all():
        return float(at)
    before, middle, after = values[at - 1 : at + 2]
    return at + float(np.clip((before - after) / (2 * (before - 2 * middle + after) or np.inf), -0.5, 0.5))
