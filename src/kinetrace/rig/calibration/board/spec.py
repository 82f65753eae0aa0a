"""The description of a calibration board: as the user gives it, and as it is found to be printed."""

import re
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kinetrace.core.errors import InputError

_NUMBER = r"(\d*[.,]?\d+)"
_SPEC = re.compile(rf"(charuco|checker|chess)(?:board)?:(\d{{1,3}})[x\u00d7*](\d{{1,3}}):{_NUMBER}(?::{_NUMBER})?")
_MIN_SQUARE_M, _MAX_SQUARE_M = 0.002, 0.9
_MIN_SQUARES, _MAX_SQUARES = 3, 40


@dataclass(frozen=True)
class BoardSpec:
    """`columns` and `rows` count squares. `square` and `marker` are sides in metres; a missing `marker` is measured."""

    kind: str
    columns: int
    rows: int
    square: float
    marker: float | None = None

    @classmethod
    def parse(cls, text: str) -> "BoardSpec":
        match = _SPEC.fullmatch(text.lower().replace(" ", ""))
        if not match or (match[5] and match[1] != "charuco"):
            raise InputError(
                "`board` must be charuco:COLUMNSxROWS:SQUARE[:MARKER] or checker:COLUMNSxROWS:SQUARE, with counts of "
                f"squares and sizes in metres, as in charuco:4x5:0.054; got {text!r}."
            )
        counts = int(match[2]), int(match[3])
        square, marker = (float((size or "0").replace(",", ".")) for size in (match[4], match[5]))
        if not _MIN_SQUARES <= min(counts) <= max(counts) <= _MAX_SQUARES:
            raise InputError(f"`board` must have from {_MIN_SQUARES} to {_MAX_SQUARES} squares a side; got {text!r}.")
        if not _MIN_SQUARE_M <= square <= _MAX_SQUARE_M:
            hint = f" For {square:g} millimetres, give {square / 1000:g}." if square >= 2 else ""
            raise InputError(
                f"`board` takes a square's side in metres, from {_MIN_SQUARE_M} to {_MAX_SQUARE_M}; "
                f"got {square:g}.{hint}"
            )
        if match[5] and not 0.3 * square < marker < square:
            raise InputError(f"`board` takes a marker's side in metres, a little under the square's; got {marker:g}.")
        return cls("charuco" if match[1] == "charuco" else "checker", *counts, square, marker or None)

    @property
    def possible_counts(self) -> list[tuple[int, int]]:
        """Columns and rows of squares: as given, and for the case that the user counted inner corners."""
        return [(self.columns, self.rows), (self.columns + 1, self.rows + 1)]


@dataclass(frozen=True)
class CornerGrid:
    """A board's J inner corners in row-major order, `square` metres apart.

    The grid is `symmetric` if the pattern looks the same after a half turn.
    """

    columns: int
    rows: int
    square: float
    symmetric: bool = False

    @property
    def points(self) -> np.ndarray:
        """(J, 3) metres from the board's centre: x along a row, y down a column, z into the board."""
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        points = np.column_stack([column, row, np.zeros(len(row))]) * self.square
        return points - points.mean(axis=0)

    @property
    def radius(self) -> float:
        """Metres from the centre to the outermost corners."""
        return float(np.linalg.norm(self.points[0]))

    @property
    def orderings(self) -> np.ndarray:
        """(S, J) the orders in which a detector may have numbered the corners. The first is the identity."""
        indices = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        quarter_turns = range(0, 4, 1 if self.rows == self.columns else 2) if self.symmetric else [0]
        return np.stack([np.rot90(indices, turns).ravel() for turns in quarter_turns])

    def best_ordering(self, corners: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """(..., J) the ordering that brings (..., J, 2) pixels nearest to the `reference` pixels."""
        distances = np.nansum((corners[..., self.orderings, :] - reference[..., None, :, :]) ** 2, axis=(-1, -2))
        return self.orderings[distances.argmin(axis=-1)]

    def reorder(self, corners: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """(..., J, 2) corners in their `best_ordering`."""
        return np.take_along_axis(corners, self.best_ordering(corners, reference)[..., None], axis=-2)


class BoardPattern(Protocol):
    """A printed pattern that can be detected. Patterns that compare equal are the same print."""

    @property
    def grid(self) -> CornerGrid: ...

    @property
    def description(self) -> str: ...

    @property
    def clearance(self) -> float:
        """The radius around each corner in which nothing else is printed, as a fraction of a square's side."""

    @property
    def min_square_px(self) -> int:
        """The side of a square at which the pattern is still detected reliably."""

    def detect(self, grey: np.ndarray) -> np.ndarray:
        """(J, 2) approximate corners in OpenCV's pixel coordinates; NaN where not detected."""
