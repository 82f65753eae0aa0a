"""What a body can be fitted to. Each kind of observation says how hard it pulls on the joints or segments.

Arrays have a row for each frame of the fit, and their joint axis is `BODY`'s. A weight is one over the variance,
and 0 where nothing was seen.
"""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.model.swing_twist import FREE_TWIST_SEGMENTS, decompose_swing_twist, long_axis
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BODY

_OUTLIER = 3.0  # standard deviations, at which an observation has lost half its weight
RowSelection = slice | np.ndarray  # rows


class NormalEquations:
    """The quadratic cost of moving each joint and of turning each segment, about the present pose.

    Frames are next to each other in memory, which makes sums over a joint's three axes several times as quick.
    """

    def __init__(self, positions: np.ndarray, rotations: np.ndarray) -> None:
        self.positions, self.rotations = positions, rotations
        self.position_hessian, self.rotation_hessian = (np.zeros((*positions.shape, 3), order="F") for _ in range(2))
        self.position_rhs, self.rotation_rhs = (np.zeros(positions.shape, order="F") for _ in range(2))

    def add_position_residuals(self, weights: np.ndarray, misses: np.ndarray) -> None:
        """Ties each joint, equally in all directions, to the place that is its (T, J, 3) miss away."""
        for axis in range(3):
            self.position_hessian[..., axis, axis] += weights
        self.position_rhs += weights[..., None] * misses


def _trusted(weights: np.ndarray, misses: np.ndarray, robust: bool = True) -> np.ndarray:
    return weights / (1 + weights * (misses**2).sum(axis=-1) / _OUTLIER**2) if robust else weights


@dataclass(frozen=True, eq=False)
class Points3D:
    """(T, J, 3) metres in the world, with (T, J) weights. Unless `robust`, a far one pulls all the harder."""

    positions: np.ndarray
    weights: np.ndarray
    robust: bool = True

    def linearize(self, pulls: NormalEquations, rows: RowSelection) -> None:
        misses = np.asfortranarray(self.positions[rows]) - pulls.positions
        misses[np.isnan(misses)] = 0
        pulls.add_position_residuals(_trusted(np.asfortranarray(self.weights[rows]), misses, self.robust), misses)


@dataclass(frozen=True, eq=False)
class Points2D:
    """(T, J, 2) undistorted pixels in one view. The (T, J) weights are of metres between a joint and its ray."""

    camera: Camera
    pixels: np.ndarray
    weights: np.ndarray

    def residuals(self, positions: np.ndarray, rows: RowSelection = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """(T, J, 3) metres from each joint to its ray, and the rays' unit vectors."""
        rays = unit_vector(np.asfortranarray(self.camera.rays(np.nan_to_num(self.pixels[rows])) @ self.camera.rotation))
        back = self.camera.centre - positions
        return back - rays * (back * rays).sum(axis=-1, keepdims=True), rays

    def linearize(self, pulls: NormalEquations, rows: RowSelection) -> None:
        misses, rays = self.residuals(pulls.positions, rows)
        weights = _trusted(np.asfortranarray(self.weights[rows]), misses)
        pulls.add_position_residuals(weights, misses)
        pulls.position_hessian -= np.einsum(
            "tj,tja,tjb->tjab", weights, rays, rays, order="F"
        )  # it is free along its ray


@dataclass(frozen=True, eq=False)
class Direction:
    """(T, 3) unit vectors in the world along the bone that ends at `joint`, with (T,) weights of radians."""

    joint: str
    directions: np.ndarray
    weights: np.ndarray

    def linearize(self, pulls: NormalEquations, rows: RowSelection) -> None:
        end = BODY.index(self.joint)
        segment = BODY.parents[end]
        bone = unit_vector(pulls.positions[:, end] - pulls.positions[:, segment])
        wanted = np.nan_to_num(self.directions[rows])
        weights = self.weights[rows, None]
        pulls.rotation_hessian[:, segment] += weights[..., None] * (np.eye(3) - bone[..., None] * bone[:, None])
        pulls.rotation_rhs[:, segment] += weights * np.cross(bone, wanted)


@dataclass(frozen=True, eq=False)
class Orientation:
    """(T, 3, 3) rotations to the world of the segment that starts at `joint`.

    The (T,) weights are of radians: of its `swing`, which moves its far end, and of its `twist` about its length.
    """

    joint: str
    rotations: np.ndarray
    swing_weights: np.ndarray
    twist_weights: np.ndarray

    def linearize(self, pulls: NormalEquations, rows: RowSelection) -> None:
        segment, axis = BODY.index(self.joint), long_axis(self.joint)
        swings, twists = decompose_swing_twist(pulls.rotations[:, segment], self.rotations[rows], axis)
        along = pulls.rotations[:, segment, :, axis]
        swing = _trusted(self.swing_weights[rows], swings)[:, None]
        twist = _trusted(self.twist_weights[rows] * (self.joint not in FREE_TWIST_SEGMENTS), twists[:, None])[:, None]
        lengthwise = along[..., None] * along[:, None]
        pulls.rotation_hessian[:, segment] += (
            swing[..., None] * (np.eye(3) - lengthwise) + twist[..., None] * lengthwise
        )
        pulls.rotation_rhs[:, segment] += swing * swings + twist * twists[:, None] * along


Observation = Points3D | Points2D | Direction | Orientation
