"""A skin for the armature."""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.armature import ARMATURE
from kinetrace.core.arrays import require_shape
from kinetrace.core.geometry import unit

Color = tuple[float, float, float]  # linear red, green and blue, from 0 to 1


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles of one colour, around a `TPose`.

    Attributes:
        vertices: (V, 3) metres from the pelvis, Y up.
        triangles: (F, 3) vertices, anticlockwise from outside.
        weights: (V, B) how far each vertex follows each bone of `ARMATURE`; rows sum to 1.
    """

    name: str
    color: Color
    vertices: np.ndarray
    triangles: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        require_shape("weights", self.weights, len(self.vertices), len(ARMATURE))

    @property
    def normals(self) -> np.ndarray:
        """(V, 3) outward, of length 1."""
        a, b, c = self.vertices[self.triangles].swapaxes(0, 1)
        sums = np.zeros_like(self.vertices)
        np.add.at(sums, self.triangles, np.cross(b - a, c - a)[:, None])
        return unit(sums)
