"""ChArUco boards: which print it is, and where its corners are."""

import functools
import itertools
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from cv2 import aruco

from kinetrace.rig.calibration.board.spec import BoardSpec, CornerGrid

# The smaller dictionaries of a family are the start of its largest.
_DICTIONARIES = ["4X4_1000", "5X5_1000", "6X6_1000", "7X7_1000", "ARUCO_ORIGINAL", "ARUCO_MIP_36h12"]
_DICTIONARIES += ["APRILTAG_16h5", "APRILTAG_25h9", "APRILTAG_36h10", "APRILTAG_36h11"]
_FEWEST_MARKERS = 4
_IN_PLACE = 0.2  # of a square: how far a marker's corner may be from its place, for a lens that bends the board


@dataclass(frozen=True)
class CharucoPattern:
    """`marker` is a share of the square. `legacy` is the layout that OpenCV printed before 4.6."""

    columns: int
    rows: int
    square: float
    dictionary: str
    inverted: bool
    legacy: bool
    marker: float = field(compare=False)
    legible_px = 44

    @property
    def grid(self) -> CornerGrid:
        return CornerGrid(self.columns - 1, self.rows - 1, self.square)

    @property
    def description(self) -> str:
        traits = ", inverted" * self.inverted + ", legacy layout" * self.legacy
        return f"ChArUco board of {self.columns} x {self.rows} squares (DICT_{self.dictionary}{traits})"

    @property
    def clearance(self) -> float:
        return (1 - self.marker) / 2

    @functools.cached_property
    def layout(self) -> aruco.CharucoBoard:
        """In squares."""
        layout = aruco.CharucoBoard((self.columns, self.rows), 1, self.marker, _dictionary(self.dictionary))
        layout.setLegacyPattern(self.legacy)
        return layout

    @functools.cached_property
    def _detector(self) -> aruco.CharucoDetector:
        settings = aruco.CharucoParameters()
        settings.tryRefineMarkers = True
        return aruco.CharucoDetector(self.layout, settings)

    def find(self, grey: np.ndarray) -> np.ndarray:
        corners = np.full(((self.columns - 1) * (self.rows - 1), 2), np.nan)
        found, numbers, _, _ = self._detector.detectBoard(255 - grey if self.inverted else grey)
        if numbers is not None:
            corners[numbers.ravel().astype(int)] = found.reshape(-1, 2)
        return corners


def identify(board: BoardSpec, grey: np.ndarray) -> CharucoPattern | None:
    """The print that puts the most markers of this picture in their places, if any does."""
    sides = [side for reading in board.readings for side in (reading, reading[::-1])]
    best, most = None, _FEWEST_MARKERS - 1
    for inverted in (False, True):
        corners, numbers, _, families = _any_marker().detectMarkersMultiDict(255 - grey if inverted else grey)
        if numbers is None:
            continue
        for family, (columns, rows), legacy in itertools.product(np.unique(families), sides, (False, True)):
            name = _DICTIONARIES[family]
            kept = (np.ravel(families) == family) & (numbers.ravel() < columns * rows // 2)
            if kept.sum() <= most or columns * rows // 2 > len(_dictionary(name).bytesList):
                continue
            pattern = CharucoPattern(columns, rows, board.square, name, inverted, legacy, 0.75)
            count, marker = _in_place(pattern, np.reshape(corners, (-1, 4, 2))[kept], numbers.ravel()[kept])
            if count > most:
                best, most = replace(pattern, marker=board.marker / board.square if board.marker else marker), count
    return best


def _in_place(pattern: CharucoPattern, corners: np.ndarray, numbers: np.ndarray) -> tuple[int, float]:
    """How many of (M, 4, 2) markers lie as the pattern has them, or 0 unless most do; and their side in squares."""
    places = np.array(pattern.layout.getObjPoints())[numbers, :, :2]
    centres = places.mean(axis=1, keepdims=True)
    to_board, _ = cv2.findHomography(corners.mean(axis=1), centres[:, 0], cv2.RANSAC, _IN_PLACE)
    if to_board is None:
        return 0, pattern.marker
    seen = cv2.perspectiveTransform(corners, to_board)
    side = float(np.clip(np.median(np.linalg.norm(seen - np.roll(seen, 1, axis=1), axis=-1)), 0.3, 0.95))
    expected = centres + (places - centres) * side / pattern.marker
    fits = np.linalg.norm(seen - expected, axis=-1).max(axis=1) < _IN_PLACE
    return int(fits.sum()) if fits.mean() > 0.7 else 0, side


@functools.cache
def _dictionary(name: str) -> aruco.Dictionary:
    return aruco.getPredefinedDictionary(getattr(aruco, f"DICT_{name}"))


@functools.cache
def _any_marker() -> aruco.ArucoDetector:
    return aruco.ArucoDetector([_dictionary(name) for name in _DICTIONARIES])
