"""Cross-correlation by FFT, and peak finding."""

import numpy as np


class CrossCorrelator:
    """Cross-correlates a signal of N samples with one of M samples, at every lag at which they overlap.

    At lag k, sample i of the second signal is multiplied by sample i + k of the first.
    """

    def __init__(self, first_length: int, second_length: int) -> None:
        self.lags = np.arange(1 - second_length, first_length)
        self._fft_size = 1 << (first_length + second_length).bit_length()

    def correlate(self, subscripts: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(N + M - 1, ...) sums of products. `subscripts` are einsum's, without the time axis, such as "bi,bj->ij"."""
        first_fft, second_fft = (np.fft.rfft(signal, self._fft_size, axis=0) for signal in (first, second))
        spectrum = np.einsum(f"t{subscripts.replace(',', ',t').replace('>', '>t')}", first_fft, second_fft.conj())
        return np.fft.irfft(spectrum, self._fft_size, axis=0)[self.lags]


def find_peaks(values: np.ndarray, count: int, min_distance: int) -> list[int]:
    """The indices of up to `count` local maxima, highest first, each over `min_distance` samples from a higher one."""
    padded = np.pad(values, 1, constant_values=-np.inf)
    maxima = np.where((values >= padded[:-2]) & (values >= padded[2:]), values, -np.inf)
    peaks: list[int] = []
    while len(peaks) < count and np.isfinite(maxima.max()):
        peaks.append(int(maxima.argmax()))
        maxima[max(peaks[-1] - min_distance, 0) : peaks[-1] + min_distance + 1] = -np.inf
    return peaks


def interpolate_peak(values: np.ndarray, index: int) -> float:
    """The fractional index of a maximum or minimum, from the parabola through it and its two neighbours."""
    if not 0 < index < len(values) - 1 or not np.isfinite(values[index - 1 : index + 2]).all():
        return float(index)
    before, middle, after = values[index - 1 : index + 2]
    return index + float(np.clip((before - after) / (2 * (before - 2 * middle + after) or np.inf), -0.5, 0.5))
