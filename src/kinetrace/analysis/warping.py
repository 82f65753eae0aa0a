"""Dynamic time warping in which every row takes one column, so that a whole row is worked out at once."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Warps:
    """The cheapest paths down (N, M) costs, from any column of the first row to each column of the last.

    From one row to the next a path moves `least_step` columns or more, paying `penalties[step - least_step]`.
    """

    def __init__(self, costs: np.ndarray, least_step: int, penalties: np.ndarray) -> None:
        rows, columns = costs.shape
        self._reach = least_step + len(penalties) - 1
        self._penalties = penalties[::-1, None].astype(np.float32)
        totals = np.full((rows, self._reach + columns - least_step), np.inf, np.float32)
        inside = totals[:, self._reach : self._reach + columns]
        inside[:] = costs
        self._before = sliding_window_view(totals, columns, axis=1)  # (N, steps, M), the longest step first
        for row in range(1, rows):
            inside[row] += (self._before[row - 1] + self._penalties).min(axis=0)
        self.totals = inside[-1]

    def paths(self, ends: np.ndarray) -> np.ndarray:
        """(N, E) columns of the paths to these (E,) columns."""
        paths = np.tile(ends, (len(self._before), 1))
        for row in range(len(paths) - 2, -1, -1):
            after = paths[row + 1]
            paths[row] = after - self._reach + (self._before[row][:, after] + self._penalties).argmin(axis=0)
        return paths

    def best(self) -> np.ndarray:
        return self.paths(self.totals.argmin(keepdims=True))[:, 0]
