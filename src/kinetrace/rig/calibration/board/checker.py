"""Plain checkerboards: identifies the number of squares, and detects the corners."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetrace.rig.calibration.board.spec import BoardSpec, CornerGrid

_MAX_BEND_SQUARES = 0.3  # the largest second difference of the corners along a row or column


@dataclass(frozen=True)
class CheckerPattern:
    """A `BoardPattern`. `columns` and `rows` count squares."""

    columns: int
    rows: int
    square: float
    clearance = 0.3
    min_square_px = 12

    @property
    def grid(self) -> CornerGrid:
        return CornerGrid(self.columns - 1, self.rows - 1, self.square, symmetric=(self.columns + self.rows) % 2 == 0)

    @property
    def description(self) -> str:
        return f"checkerboard of {self.columns} x {self.rows} squares"

    def detect(self, grey: np.ndarray) -> np.ndarray:
        """All corners or none, numbered as seen from the front, and from a dark square if the board is asymmetric."""
        grid = self.grid
        corners = _find_corners(grey, grid)
        if corners is None or not _is_whole_board(grey, corners):
            return np.full((grid.rows * grid.columns, 2), np.nan)
        if np.linalg.det([corners[0, -1] - corners[0, 0], corners[-1, 0] - corners[0, 0]]) < 0:
            corners = corners[::-1]
        return (corners[::-1, ::-1] if _contrasts(grey, corners).mean() < 0 else corners).reshape(-1, 2)


def identify(board: BoardSpec, grey: np.ndarray) -> CheckerPattern | None:
    """The board in the image, if it has as many squares or as many inner corners as were specified."""
    patterns = (CheckerPattern(columns, rows, board.square) for columns, rows in reversed(board.possible_counts))
    return next((pattern for pattern in patterns if not np.isnan(pattern.detect(grey)).any()), None)


def _find_corners(grey: np.ndarray, grid: CornerGrid) -> np.ndarray | None:
    """(rows, columns, 2) pixels. OpenCV may return part of a larger board, or scattered points, at that size."""
    cv2.setRNGSeed(0)  # OpenCV's search is randomised
    min_size = max(grid.columns, 3), max(grid.rows, 3)
    found, points, layout = cv2.findChessboardCornersSBWithMeta(grey, min_size, cv2.CALIB_CB_LARGER)
    if not found:
        return None
    corners = points.reshape(*layout.shape, 2).astype(float)
    return next((c for c in (corners, corners.swapaxes(0, 1)) if c.shape[:2] == (grid.rows, grid.columns)), None)


def _is_whole_board(grey: np.ndarray, corners: np.ndarray) -> bool:
    """Whether the lines are straight, the squares alternate, and the alternation stops at the board's edge."""
    for axis in (0, 1):
        bends, steps = (np.linalg.norm(np.diff(corners, order, axis), axis=-1) for order in (2, 1))
        if bends.max() > _MAX_BEND_SQUARES * steps.mean():
            return False
    inside = _contrasts(grey, corners)
    if not (inside * inside.mean() > 0).all():
        return False
    wider = np.pad(corners, [(2, 2), (2, 2), (0, 0)], "reflect", reflect_type="odd")
    outside = (wider[:2, 2:-2], wider[-2:, 2:-2], wider[2:-2, :2].swapaxes(0, 1), wider[2:-2, -2:].swapaxes(0, 1))
    strips = (_contrasts(grey, strip) / abs(inside.mean()) for strip in outside)
    return not any((strip > 0.5).all() or (strip < -0.5).all() for strip in strips if strip.size > 1)


def _contrasts(grey: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(R - 1, C - 2) intensity steps along the rows of squares within (R, C, 2) corners, with alternating signs.

    On a checkerboard, all are positive if the first square is dark.
    """
    centres = np.rint((corners[:-1, :-1] + corners[1:, 1:]) / 2).astype(int)
    x, y = np.clip(centres, 0, np.array(grey.shape[::-1]) - 1).transpose(2, 0, 1)
    steps = np.diff(grey[y, x].astype(float), axis=1)
    return steps * (-1) ** np.indices(steps.shape).sum(axis=0)
