"""A board as its owner describes it, and as it turns out to be printed."""

import re
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kinetrace.core.errors import InputError

_NUMBER = r"(\d*[.,]?\d+)"
_SPEC = re.compile(rf"(charuco|checker|chess)(?:board)?:(\d{{1,3}})[x\u00d7*](\d{{1,3}}):{_NUMBER}(?::{_NUMBER})?")
_SQUARE_RANGE, _SIDE_RANGE = (0.002, 0.9), (3, 40)


@dataclass(frozen=True)
class BoardSpec:
    """`columns` and `rows` count squares. `square` and `marker` are sides in metres; the marker's can be measured."""

    kind: str
    columns: int
    rows: int
    square: float
    marker: float | None = None

    @classmethod
    def parse(cls, text: str) -> "BoardSpec":
        found = _SPEC.fullmatch(text.lower().replace(" ", ""))
        if not found or (found[5] and found[1] != "charuco"):
            raise InputError(
                "--board is charuco:COLUMNSxROWS:SQUARE[:MARKER] or checker:COLUMNSxROWS:SQUARE, counting squares and "
                f"in metres, as in charuco:4x5:0.054; got {text!r}."
            )
        sides = int(found[2]), int(found[3])
        square, marker = (float((size or "0").replace(",", ".")) for size in (found[4], found[5]))
        if not _SIDE_RANGE[0] <= min(sides) <= max(sides) <= _SIDE_RANGE[1]:
            raise InputError(f"--board has from {_SIDE_RANGE[0]} to {_SIDE_RANGE[1]} squares a side; got {text!r}.")
        if not _SQUARE_RANGE[0] <= square <= _SQUARE_RANGE[1]:
            hint = f" For {square:g} millimetres, give {square / 1000:g}." if square >= 2 else ""
            raise InputError(
                f"--board takes a square's side in metres, from {_SQUARE_RANGE[0]} to {_SQUARE_RANGE[1]}; "
                f"got {square:g}.{hint}"
            )
        if found[5] and not 0.3 * square < marker < square:
            raise InputError(f"--board takes a marker's side in metres, a little under the square's; got {marker:g}.")
        return cls("charuco" if found[1] == "charuco" else "checker", *sides, square, marker or None)

    @property
    def readings(self) -> list[tuple[int, int]]:
        """Columns and rows of squares: as given, and if inner corners were counted."""
        return [(self.columns, self.rows), (self.columns + 1, self.rows + 1)]


@dataclass(frozen=True)
class CornerGrid:
    """A board's J inner corners, row after row, `square` metres apart.

    `symmetric` if the print does not tell one end from the other.
    """

    columns: int
    rows: int
    square: float
    symmetric: bool = False

    @property
    def points(self) -> np.ndarray:
        """(J, 3) metres from the board's middle: x along a row, y down a column, z into the board."""
        down, across = np.divmod(np.arange(self.rows * self.columns), self.columns)
        points = np.column_stack([across, down, np.zeros(len(down))]) * self.square
        return points - points.mean(axis=0)

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.points[0]))

    @property
    def orderings(self) -> np.ndarray:
        """(S, J) the orders in which a camera may have numbered the corners; the first changes nothing."""
        numbers = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        quarters = range(0, 4, 1 if self.rows == self.columns else 2) if self.symmetric else [0]
        return np.stack([np.rot90(numbers, quarter).ravel() for quarter in quarters])

    def numbering(self, corners: np.ndarray, near: np.ndarray) -> np.ndarray:
        """(..., J) whichever of the `turns` brings (..., J, 2) pixels nearest to `near`."""
        distances = np.nansum((corners[..., self.orderings, :] - near[..., None, :, :]) ** 2, axis=(-1, -2))
        return self.orderings[distances.argmin(axis=-1)]

    def renumbered(self, corners: np.ndarray, near: np.ndarray) -> np.ndarray:
        return np.take_along_axis(corners, self.numbering(corners, near)[..., None], axis=-2)


class BoardPattern(Protocol):
    """A print that can be looked for. Equal patterns are the same print."""

    @property
    def grid(self) -> CornerGrid: ...

    @property
    def description(self) -> str: ...

    @property
    def clearance(self) -> float:
        """The share of a square's side around each corner that has nothing else printed in it."""

    @property
    def legible_px(self) -> int:
        """The side of a square at which the print is still found with ease."""

    def find(self, grey: np.ndarray) -> np.ndarray:
        """(J, 2) corners in OpenCV's pixels, roughly; NaN where not seen."""
