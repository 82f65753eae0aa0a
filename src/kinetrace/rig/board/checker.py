"""Plain checkerboards: how many corners one has, and where they are."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetrace.rig.board.spec import Board, Grid


@dataclass(frozen=True)
class Checker:
    """`columns` and `rows` count squares."""

    columns: int
    rows: int
    square: float
    clearance = 0.3

    @property
    def grid(self) -> Grid:
        return Grid(self.columns - 1, self.rows - 1, self.square, symmetric=(self.columns + self.rows) % 2 == 0)

    @property
    def description(self) -> str:
        return f"checkerboard of {self.columns} x {self.rows} squares"

    def find(self, grey: np.ndarray) -> np.ndarray:
        """All corners or none. They are numbered as seen from the front, from a dark square if the ends differ."""
        grid, corners = self.grid, _whole_board(grey)
        if corners is not None and corners.shape[:2] != (grid.rows, grid.columns):
            corners = corners.swapaxes(0, 1)
        if corners is None or corners.shape[:2] != (grid.rows, grid.columns):
            return np.full((grid.rows * grid.columns, 2), np.nan)
        if np.linalg.det([corners[0, -1] - corners[0, 0], corners[-1, 0] - corners[0, 0]]) < 0:
            corners = corners[::-1]
        x, y = np.rint((corners[:-1, :-1] + corners[1:, 1:]) / 2).astype(int).transpose(2, 0, 1)
        shades, odd = grey[y, x], np.indices(x.shape).sum(axis=0) % 2 == 1
        return (corners[::-1, ::-1] if shades[odd].mean() < shades[~odd].mean() else corners).reshape(-1, 2)


def identify(board: Board, grey: np.ndarray) -> Checker | None:
    """The board in this picture, if it has as many squares or as many inner corners as were given."""
    corners = _whole_board(grey)
    sides = [] if corners is None else sorted(side + 1 for side in corners.shape[:2])
    return next((Checker(*reading, board.square) for reading in board.readings if sorted(reading) == sides), None)


def _whole_board(grey: np.ndarray) -> np.ndarray | None:
    """(rows, columns, 2) inner corners. Asked for one size, OpenCV may give any such part of a larger board."""
    found, corners, layout = cv2.findChessboardCornersSBWithMeta(grey, (3, 3), cv2.CALIB_CB_LARGER)
    return corners.reshape(*layout.shape, 2).astype(float) if found else None
