"""Least squares along time, where each frame is tied only to its neighbours."""

import numpy as np
from scipy.linalg import solveh_banded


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


class Chain:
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
