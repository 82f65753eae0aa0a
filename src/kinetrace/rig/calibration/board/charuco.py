"""ChArUco boards: identifies the dictionary and layout, and detects the corners."""

import functools
import itertools
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from cv2 import aruco

from kinetrace.rig.calibration.board.spec import BoardSpec, CornerGrid

# The smaller dictionaries of a family are prefixes of its largest.
_DICTIONARIES = ["4X4_1000", "5X5_1000", "6X6_1000", "7X7_1000", "ARUCO_ORIGINAL", "ARUCO_MIP_36h12"]
_DICTIONARIES += ["APRILTAG_16h5", "APRILTAG_25h9", "APRILTAG_36h10", "APRILTAG_36h11"]
_MIN_MARKERS = 4
_MIN_FRONT_CORNERS = 4  # with fewer, the board may be showing its back
_MAX_CORNER_ERROR_SQUARES = 0.2  # of a marker's corner from the homography; it allows for lens distortion


@dataclass(frozen=True)
class CharucoPattern:
    """A `BoardPattern`. `marker` is a fraction of the square. `legacy` is the layout of OpenCV before version 4.6."""

    columns: int
    rows: int
    square: float
    dictionary: str
    inverted: bool
    legacy: bool
    marker: float = field(compare=False)
    min_square_px = 44

    @property
    def grid(self) -> CornerGrid:
        return CornerGrid(self.columns - 1, self.rows - 1, self.square)

    @property
    def description(self) -> str:
        variants = ", inverted" * self.inverted + ", legacy layout" * self.legacy
        return f"ChArUco board of {self.columns} x {self.rows} squares (DICT_{self.dictionary}{variants})"

    @property
    def clearance(self) -> float:
        return (1 - self.marker) / 2

    @functools.cached_property
    def layout(self) -> aruco.CharucoBoard:
        """OpenCV's model of the board, with a square's side as the unit."""
        layout = aruco.CharucoBoard((self.columns, self.rows), 1, self.marker, _dictionary(self.dictionary))
        layout.setLegacyPattern(self.legacy)
        return layout

    @functools.cached_property
    def _detector(self) -> aruco.CharucoDetector:
        settings = aruco.CharucoParameters()
        settings.tryRefineMarkers = True
        return aruco.CharucoDetector(self.layout, settings)

    def detect(self, grey: np.ndarray) -> np.ndarray:
        """Detects the board's front, or else the mirror image on its back, whose corners are the same points."""
        front = self._detect_front(grey)
        if (count := np.isfinite(front[:, 0]).sum()) >= _MIN_FRONT_CORNERS:
            return front
        back = self._detect_front(cv2.flip(grey, 1)) * [-1, 1] + [grey.shape[1] - 1, 0]
        return back if np.isfinite(back[:, 0]).sum() > count else front

    def _detect_front(self, grey: np.ndarray) -> np.ndarray:
        corners = np.full(((self.columns - 1) * (self.rows - 1), 2), np.nan)
        detected, ids, _, _ = self._detector.detectBoard(255 - grey if self.inverted else grey)
        if ids is not None:
            corners[ids.ravel().astype(int)] = detected.reshape(-1, 2)
        return corners


def identify(board: BoardSpec, grey: np.ndarray) -> CharucoPattern | None:
    """The pattern whose layout explains the most markers in the image, or None if none explains enough."""
    return _identify_front(board, grey) or _identify_front(board, cv2.flip(grey, 1))


def _identify_front(board: BoardSpec, grey: np.ndarray) -> CharucoPattern | None:
    sizes = [size for counts in board.possible_counts for size in (counts, counts[::-1])]
    best, best_count = None, _MIN_MARKERS - 1
    for inverted in (False, True):
        corners, ids, _, families = _marker_detector().detectMarkersMultiDict(255 - grey if inverted else grey)
        if ids is None:
            continue
        for family, (columns, rows), legacy in itertools.product(np.unique(families), sizes, (False, True)):
            name = _DICTIONARIES[family]
            on_board = (np.ravel(families) == family) & (ids.ravel() < columns * rows // 2)
            if on_board.sum() <= best_count or columns * rows // 2 > len(_dictionary(name).bytesList):
                continue
            pattern = CharucoPattern(columns, rows, board.square, name, inverted, legacy, 0.75)
            count, marker = _count_inliers(pattern, np.reshape(corners, (-1, 4, 2))[on_board], ids.ravel()[on_board])
            if count > best_count:
                marker = board.marker / board.square if board.marker else marker
                best, best_count = replace(pattern, marker=marker), count
    return best


def _count_inliers(pattern: CharucoPattern, corners: np.ndarray, ids: np.ndarray) -> tuple[int, float]:
    """How many (M, 4, 2) markers fit the pattern's layout, or 0 unless most do, and their measured side in squares."""
    layout = np.array(pattern.layout.getObjPoints())[ids, :, :2]
    centres = layout.mean(axis=1, keepdims=True)
    to_board, _ = cv2.findHomography(corners.mean(axis=1), centres[:, 0], cv2.RANSAC, _MAX_CORNER_ERROR_SQUARES)
    if to_board is None:
        return 0, pattern.marker
    rectified = cv2.perspectiveTransform(corners, to_board)
    side = float(np.clip(np.median(np.linalg.norm(rectified - np.roll(rectified, 1, axis=1), axis=-1)), 0.3, 0.95))
    expected = centres + (layout - centres) * side / pattern.marker
    inliers = np.linalg.norm(rectified - expected, axis=-1).max(axis=1) < _MAX_CORNER_ERROR_SQUARES
    return int(inliers.sum()) if inliers.mean() > 0.7 else 0, side


@functools.cache
def _dictionary(name: str) -> aruco.Dictionary:
    return aruco.getPredefinedDictionary(getattr(aruco, f"DICT_{name}"))


@functools.cache
def _marker_detector() -> aruco.ArucoDetector:
    return aruco.ArucoDetector([_dictionary(name) for name in _DICTIONARIES])
