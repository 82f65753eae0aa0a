"""Least squares along time, where each frame is tied only to its neighbours.

Smoothing that is as strong as the noise calls for, and gives way at a landing.
"""

import numpy as np
from scipy.linalg import solveh_banded

from kinetrace.core.time_series import estimate_noise_std


def difference_stencils(times: np.ndarray, order: int) -> np.ndarray:
    """(T - order, order + 1) weights on consecutive rows that give a derivative, however uneven the times."""
    stencils = np.ones((len(times), 1))
    for level in range(1, order + 1):
        later, earlier = np.pad(stencils[1:], ((0, 0), (1, 0))), np.pad(stencils[:-1], ((0, 0), (0, 1)))
        stencils = level * (later - earlier) / (times[level:] - times[:-level])[:, None]
    return stencils


def apply_stencils(stencils: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The derivative of (T, ...) values."""
    shape = (-1, *[1] * (values.ndim - 1))
    return sum(column.reshape(shape) * values[at : at + len(stencils)] for at, column in enumerate(stencils.T))  # type: ignore[return-value]


class BandedLeastSquares:
    """Normal equations for T unknown vectors of D numbers, with K right-hand sides."""

    def __init__(self, length: int, size: int, reach: int, sides: int = 1) -> None:
        self._blocks = np.zeros((reach + 1, length, size, size))  # [lag, t] couples t + lag with t
        self._pulls = np.zeros((length, size, sides))

    def add(self, stencils: np.ndarray, information: np.ndarray, pull: np.ndarray | None = None) -> None:
        """Adds, for each row's mix y of consecutive unknowns, y' information y - 2 y' pull.

        Args:
            stencils: (N, M) weights of the unknowns n to n + M - 1.
            information: (N, D, D).
            pull: (N, D, K); information times the target.
        """
        count, width = stencils.shape
        for first in range(width):
            if pull is not None:
                self._pulls[first : first + count] += stencils[:, first, None, None] * pull
            for second in range(first, width):
                weight = stencils[:, first] * stencils[:, second]
                self._blocks[second - first, first : first + count] += weight[:, None, None] * information

    def solve(self) -> np.ndarray:
        """(T, D, K)."""
        lags, length, size, _ = self._blocks.shape
        bands = np.zeros((lags * size, length, size))
        for lag, row, column in np.ndindex(lags, size, size):
            if (band := lag * size + row - column) >= 0:
                bands[band, :, column] = self._blocks[lag, :, row, column]
        bands = bands.reshape(len(bands), -1)[: length * size]
        solved = solveh_banded(bands, self._pulls.reshape(length * size, -1), lower=True, check_finite=False)
        return solved.reshape(self._pulls.shape)


_JERK = 1500.0  # (m/s^3)^2 s: how much ordinary movement jerks. At 5 mm of noise it cuts off near 6 Hz
_STIFFEST = 1e9  # against the data's weight of 1, beyond which the equations lose their precision


def smooth_positions(positions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, J, 3) metres with little jerk. Free fall has none, and a sudden one is let through, as an impact."""
    if len(times) < 5:
        return positions
    stencils = difference_stencils(times, 3)
    span = (times[3:] - times[:-3]) / 3
    result = positions.copy()
    for joint, path in enumerate(positions.swapaxes(0, 1)):
        noise, usual = estimate_noise_std(path), np.ones(len(span))
        for _ in range(3):
            stiffness = np.minimum(noise**2 * span / _JERK * usual, _STIFFEST / (stencils**2).sum(axis=1))
            chain = BandedLeastSquares(len(times), 1, 3, sides=3)
            chain.add(np.ones((len(times), 1)), np.ones((len(times), 1, 1)), path[:, None])
            chain.add(stencils, stiffness[:, None, None])
            result[:, joint] = chain.solve()[:, 0]
            jerk = (apply_stencils(stencils, result[:, joint]) ** 2).sum(axis=1)
            usual = 1 / (1 + jerk * np.maximum(span, 1 / 60) / (4 * _JERK))
    return result
