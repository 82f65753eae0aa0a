"""Temporal smoothing, and the banded least squares that it is built on."""

import numpy as np

from kinetrace.body.ik.lapack import solve_banded
from kinetrace.core.geometry import unit_vector, vector_length
from kinetrace.core.time_series import estimate_noise_std

MIN_SMOOTHED_FRAMES = 5
_JERK_DENSITY = 1500.0  # (m/s^3)^2 s, of ordinary movement. With 5 mm of noise, the cut-off is near 6 Hz
_MAX_PENALTY = 1e9  # relative to the data's weight of 1; beyond it, the equations lose their precision
# In slower video a real movement can look like a spike, so the threshold is on its angular acceleration.
_MIN_SPIKE_RAD, _MIN_SPIKE_RAD_S2 = 0.05, 60.0


def find_spikes(rotations: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, D) the single-frame spikes of a joint's (T, D) rotation in radians. It is 0 in all other frames.

    A spike lies beyond the interpolation between its neighbours, and also beyond the extrapolations from either side. A
    real reversal, however sharp, does not.
    """
    result = np.zeros(rotations.shape)
    if len(times) < MIN_SMOOTHED_FRAMES:
        return result
    intervals = np.diff(times)[:, None]
    rates, before, after = np.diff(rotations, axis=0) / intervals, intervals[1:-2], intervals[2:-1]
    spikes = (rates[1:-2] - rates[2:-1]) * before * after / (before + after)
    excesses = np.array([spikes, (rates[1:-2] - rates[:-3]) * before, (rates[3:] - rates[2:-1]) * after])
    heights = np.einsum("ntd,td->nt", excesses, unit_vector(spikes)).min(axis=0)[:, None]
    thresholds = np.maximum(_MIN_SPIKE_RAD, _MIN_SPIKE_RAD_S2 * np.maximum(before, after) ** 2 / 2)
    # A spike counts in full from twice the threshold, so that the result is continuous in the input.
    result[2:-2] = spikes * np.clip(heights / thresholds - 1, 0, 1)
    return result


def smooth_positions(positions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Smooths (T, J, 3) metres by penalising jerk, in proportion to each joint's estimated noise.

    Free fall has no jerk, so it is unchanged. The penalty is reweighted, so that an impact such as a landing is kept.
    """
    if len(times) < MIN_SMOOTHED_FRAMES:
        return positions
    stencils = difference_stencils(times, 3)
    periods = (times[3:] - times[:-3]) / 3
    result, max_penalty = positions.copy(), _MAX_PENALTY / (stencils**2).sum(axis=1)
    for joint, path in enumerate(positions.swapaxes(0, 1)):
        noise, robust_weights = estimate_noise_std(path), np.ones(len(periods))
        for _ in range(3):
            penalty = noise**2 * periods / _JERK_DENSITY * robust_weights
            penalty = np.minimum(penalty, max_penalty)
            problem = BandedLeastSquares(len(times), size=1, bandwidth=3, columns=3)
            problem.add(np.ones((len(times), 1)), np.ones((len(times), 1, 1)), path[:, None])
            problem.add(stencils, penalty[:, None, None])
            smoothed = problem.solve()[:, 0]
            squared_jerk = vector_length(apply_stencils(stencils, smoothed)) ** 2
            robust_weights = 1 / (1 + squared_jerk * np.maximum(periods, 1 / 60) / (4 * _JERK_DENSITY))
        result[:, joint] = smoothed
    return result


def difference_stencils(times: np.ndarray, order: int) -> np.ndarray:
    """(T - order, order + 1) finite-difference weights on consecutive rows. The times may be uneven."""
    stencils = np.ones((len(times), 1))
    for level in range(1, order + 1):
        later, earlier = np.pad(stencils[1:], ((0, 0), (1, 0))), np.pad(stencils[:-1], ((0, 0), (0, 1)))
        stencils = level * (later - earlier) / (times[level:] - times[:-level])[:, None]
    return stencils


def apply_stencils(stencils: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The derivative of (T, ...) values."""
    shape = (-1, *[1] * (values.ndim - 1))
    terms = (column.reshape(shape) * values[lag : lag + len(stencils)] for lag, column in enumerate(stencils.T))
    return sum(terms)  # type: ignore[return-value]


class BandedLeastSquares:
    """Normal equations for a time series in which each frame is coupled only to its neighbours.

    Args:
        length: T, the number of frames.
        size: D, the number of unknowns in a frame.
        bandwidth: the largest distance between two coupled frames.
        columns: K, the number of right-hand sides.
    """

    def __init__(self, length: int, size: int, bandwidth: int, columns: int = 1) -> None:
        self._blocks = np.zeros((bandwidth + 1, length, size, size))  # [lag, t] couples frame t + lag with frame t
        self._rhs = np.zeros((length, size, columns))

    def add(self, stencils: np.ndarray, information: np.ndarray, rhs: np.ndarray | None = None) -> None:
        """Adds N costs `y' information y - 2 y' rhs`, where each y is a weighted sum of consecutive frames.

        Args:
            stencils: (N, M); row n weights the frames n to n + M - 1.
            information: (N, D, D) inverse covariances.
            rhs: (N, D, K) the information times the target of y. None is a target of 0.
        """
        count, width = stencils.shape
        for first in range(width):
            if rhs is not None:
                self._rhs[first : first + count] += stencils[:, first, None, None] * rhs
            for second in range(first, width):
                weight = stencils[:, first] * stencils[:, second]
                self._blocks[second - first, first : first + count] += weight[:, None, None] * information

    def solve(self) -> np.ndarray:
        """The (T, D, K) values that minimise the total cost."""
        lags, length, size, _ = self._blocks.shape
        if length == 1:
            return np.linalg.solve(self._blocks[0], self._rhs)
        bands = np.zeros((lags * size, length, size))
        for lag, row, column in np.ndindex(lags, size, size):
            if (band := lag * size + row - column) >= 0:
                bands[band, :, column] = self._blocks[lag, :, row, column]
        bands = bands.reshape(len(bands), -1)[: length * size]
        solution = solve_banded(bands, self._rhs.reshape(length * size, -1))
        return solution.reshape(self._rhs.shape)
