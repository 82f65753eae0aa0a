"""Plain checkerboards: how many corners one has, and where they are."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetrace.rig.calibration.board.spec import BoardSpec, CornerGrid

_STRAIGHT = 0.3  # of a square: how much a step along a row or column may differ from the one before


@dataclass(frozen=True)
class CheckerPattern:
    """`columns` and `rows` count squares."""

    columns: int
    rows: int
    square: float
    clearance = 0.3
    legible_px = 12

    @property
    def grid(self) -> CornerGrid:
        return CornerGrid(self.columns - 1, self.rows - 1, self.square, symmetric=(self.columns + self.rows) % 2 == 0)

    @property
    def description(self) -> str:
        return f"checkerboard of {self.columns} x {self.rows} squares"

    def find(self, grey: np.ndarray) -> np.ndarray:
        """All corners or none. They are numbered as seen from the front, from a dark square if the ends differ."""
        grid = self.grid
        corners = _grid_in(grey, grid)
        if corners is None or not _is_whole_board(grey, corners):
            return np.full((grid.rows * grid.columns, 2), np.nan)
        if np.linalg.det([corners[0, -1] - corners[0, 0], corners[-1, 0] - corners[0, 0]]) < 0:
            corners = corners[::-1]
        return (corners[::-1, ::-1] if _contrasts(grey, corners).mean() < 0 else corners).reshape(-1, 2)


def identify(board: BoardSpec, grey: np.ndarray) -> CheckerPattern | None:
    """The board in this picture, if it has as many squares or as many inner corners as were given."""
    patterns = (CheckerPattern(columns, rows, board.square) for columns, rows in reversed(board.readings))
    return next((pattern for pattern in patterns if not np.isnan(pattern.find(grey)).any()), None)


def _grid_in(grey: np.ndarray, grid: CornerGrid) -> np.ndarray | None:
    """(rows, columns, 2) pixels. OpenCV may offer part of a larger board, or scattered points, as that size."""
    cv2.setRNGSeed(0)  # the search draws at random
    least = max(grid.columns, 3), max(grid.rows, 3)
    found, points, layout = cv2.findChessboardCornersSBWithMeta(grey, least, cv2.CALIB_CB_LARGER)
    if not found:
        return None
    corners = points.reshape(*layout.shape, 2).astype(float)
    return next((c for c in (corners, corners.swapaxes(0, 1)) if c.shape[:2] == (grid.rows, grid.columns)), None)


def _is_whole_board(grey: np.ndarray, corners: np.ndarray) -> bool:
    """Its lines run straight, its squares alternate, and they stop at its rim."""
    for axis in (0, 1):
        bends, steps = (np.linalg.norm(np.diff(corners, order, axis), axis=-1) for order in (2, 1))
        if bends.max() > _STRAIGHT * steps.mean():
            return False
    inside = _contrasts(grey, corners)
    if not (inside * inside.mean() > 0).all():
        return False
    wider = np.pad(corners, [(2, 2), (2, 2), (0, 0)], "reflect", reflect_type="odd")
    beyond = (wider[:2, 2:-2], wider[-2:, 2:-2], wider[2:-2, :2].swapaxes(0, 1), wider[2:-2, -2:].swapaxes(0, 1))
    strips = (_contrasts(grey, strip) / abs(inside.mean()) for strip in beyond)
    return not any((strip > 0.5).all() or (strip < -0.5).all() for strip in strips if strip.size > 1)


def _contrasts(grey: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(R - 1, C - 2) steps in shade along rows of squares between (R, C, 2) corners; over 0 if the first is dark."""
    middles = np.rint((corners[:-1, :-1] + corners[1:, 1:]) / 2).astype(int)
    x, y = np.clip(middles, 0, np.array(grey.shape[::-1]) - 1).transpose(2, 0, 1)
    steps = np.diff(grey[y, x].astype(float), axis=1)
    return steps * (-1) ** np.indices(steps.shape).sum(axis=0)
