"""Pictures with the people in them, as training takes them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class Scene:
    """Pixels count from 0 at the middle of the first. Boxes are left, top, right and bottom.

    Attributes:
        picture: its file, or the bytes of a JPEG.
        frame: (4,) the box that a crop is to hold.
        points: (P, J, 2); NaN where a joint is not labelled.
        weights: (P, J) how much each counts, 0 to 1.
        boxes: (P, 4).
        ignored: (K, 4) boxes of crowds, and of people whose joints are not labelled.
    """

    picture: Path | bytes
    frame: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    boxes: np.ndarray
    ignored: np.ndarray

    def people(self) -> list["Scene"]:
        """Each person by themselves, framed by their box."""
        return [
            replace(self, frame=box, points=points[None], weights=weights[None], boxes=box[None])
            for box, points, weights in zip(self.boxes, self.points, self.weights, strict=True)
        ]
