"""The observations that a body can be fitted to, and their linearised least-squares costs.

A residual is the observed value minus the model's. A weight is an inverse variance, and is 0 where nothing was
observed. Arrays have one row for each frame of the fit, and their joint axis is that of `BODY`.

To support a new kind of sensor, add a class with a `linearize` method, and list it in `Observation`.
"""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.model.swing_twist import FREE_TWIST_SEGMENTS, decompose_swing_twist, long_axis
from kinetrace.core.camera import Camera, CameraPath
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BODY

_CAUCHY_SIGMAS = 3.0  # a residual of this many standard deviations has half its weight
RowSelection = slice | np.ndarray


class NormalEquations:
    """The Gauss-Newton blocks (J'WJ and J'Wr) for a small move of each joint and a small rotation of each segment.

    The blocks are in world axes, and treat joints as independent. `ArticulatedSystem` maps them to the skeleton's
    degrees of freedom. The arrays are in Fortran order, which makes sums over the three axes several times faster.

    Attributes:
        positions, rotations: (T, J, 3) metres and (T, J, 3, 3) segment to world, the pose to linearise about.
        position_hessian, rotation_hessian: (T, J, 3, 3).
        position_rhs, rotation_rhs: (T, J, 3) right-hand sides, which are the negative gradients.
    """

    def __init__(self, positions: np.ndarray, rotations: np.ndarray) -> None:
        self.positions, self.rotations = positions, rotations
        self.position_hessian, self.rotation_hessian = (np.zeros((*positions.shape, 3), order="F") for _ in range(2))
        self.position_rhs, self.rotation_rhs = (np.zeros(positions.shape, order="F") for _ in range(2))

    def add_position_residuals(self, weights: np.ndarray, residuals: np.ndarray) -> None:
        """Adds (T, J, 3) residuals in metres, with isotropic (T, J) weights."""
        for axis in range(3):
            self.position_hessian[..., axis, axis] += weights
        self.position_rhs += weights[..., None] * residuals


def _cauchy_weights(weights: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Down-weights outliers, as iteratively reweighted least squares does for a Cauchy loss."""
    return weights / (1 + weights * (residuals**2).sum(axis=-1) / _CAUCHY_SIGMAS**2)


@dataclass(frozen=True, eq=False)
class Points3D:
    """(T, J, 3) joint positions in world metres, with (T, J) weights. The loss is Cauchy if `robust`, else squared."""

    positions: np.ndarray
    weights: np.ndarray
    robust: bool = True

    def linearize(self, equations: NormalEquations, rows: RowSelection) -> None:
        residuals = np.asfortranarray(self.positions[rows]) - equations.positions
        residuals[np.isnan(residuals)] = 0
        weights = np.asfortranarray(self.weights[rows])
        equations.add_position_residuals(_cauchy_weights(weights, residuals) if self.robust else weights, residuals)


@dataclass(frozen=True, eq=False)
class Points2D:
    """(T, J, 2) undistorted keypoints in one view, with (T, J) weights.

    The residual is the vector from a joint to its keypoint's ray, so the weights apply to metres and not to pixels.
    A `path` replaces the camera's extrinsics in each frame.
    """

    camera: Camera
    pixels: np.ndarray
    weights: np.ndarray
    path: CameraPath | None = None

    @property
    def centres(self) -> np.ndarray:
        """(T, 3) the camera's place in the world."""
        return self.path.centres if self.path else np.broadcast_to(self.camera.centre, (len(self.pixels), 3))

    def residuals(self, positions: np.ndarray, rows: RowSelection = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """(T, J, 3) metres from each joint to its ray, and the rays' unit vectors, both in world axes."""
        rotation = self.path.rotations[rows] if self.path else self.camera.rotation
        rays = unit_vector(np.asfortranarray(self.camera.rays(np.nan_to_num(self.pixels[rows])) @ rotation))
        to_camera = (self.path.centres[rows, None] if self.path else self.camera.centre) - positions
        return to_camera - rays * (to_camera * rays).sum(axis=-1, keepdims=True), rays

    def linearize(self, equations: NormalEquations, rows: RowSelection) -> None:
        residuals, rays = self.residuals(equations.positions, rows)
        weights = _cauchy_weights(np.asfortranarray(self.weights[rows]), residuals)
        equations.add_position_residuals(weights, residuals)
        # A joint is unconstrained along its ray.
        equations.position_hessian -= np.einsum("tj,tja,tjb->tjab", weights, rays, rays, order="F")


@dataclass(frozen=True, eq=False)
class Ranges:
    """(T, J) metres from a depth sensor at the (T, 3) `centres` to each joint, with (T, J) weights."""

    centres: np.ndarray
    ranges: np.ndarray
    weights: np.ndarray

    def linearize(self, equations: NormalEquations, rows: RowSelection) -> None:
        from_sensor = equations.positions - self.centres[rows, None]
        rays = unit_vector(from_sensor)
        residuals = np.nan_to_num(rays * self.ranges[rows, :, None] - from_sensor)
        weights = _cauchy_weights(self.weights[rows], residuals)
        equations.position_hessian += np.einsum("tj,tja,tjb->tjab", weights, rays, rays, order="F")
        equations.position_rhs += weights[..., None] * residuals


@dataclass(frozen=True, eq=False)
class Direction:
    """(T, 3) unit vectors in world axes along the bone that ends at `joint`. The (T,) weights apply to radians."""

    joint: str
    directions: np.ndarray
    weights: np.ndarray

    def linearize(self, equations: NormalEquations, rows: RowSelection) -> None:
        end = BODY.index(self.joint)
        segment = BODY.parents[end]
        bone = unit_vector(equations.positions[:, end] - equations.positions[:, segment])
        target = np.nan_to_num(self.directions[rows])
        weights = self.weights[rows, None]
        equations.rotation_hessian[:, segment] += weights[..., None] * (np.eye(3) - bone[..., None] * bone[:, None])
        equations.rotation_rhs[:, segment] += weights * np.cross(bone, target)


@dataclass(frozen=True, eq=False)
class Orientation:
    """(T, 3, 3) segment-to-world rotations of the segment that starts at `joint`, as an IMU measures them.

    The swing and the twist of the residual each have their own (T,) weights, which apply to radians.
    """

    joint: str
    rotations: np.ndarray
    swing_weights: np.ndarray
    twist_weights: np.ndarray

    def linearize(self, equations: NormalEquations, rows: RowSelection) -> None:
        segment, axis = BODY.index(self.joint), long_axis(self.joint)
        swings, twists = decompose_swing_twist(equations.rotations[:, segment], self.rotations[rows], axis)
        along = equations.rotations[:, segment, :, axis]
        swing_weights = _cauchy_weights(self.swing_weights[rows], swings)[:, None]
        twist_weights = self.twist_weights[rows] * (self.joint not in FREE_TWIST_SEGMENTS)
        twist_weights = _cauchy_weights(twist_weights, twists[:, None])[:, None]
        onto_axis = along[..., None] * along[:, None]
        equations.rotation_hessian[:, segment] += (
            swing_weights[..., None] * (np.eye(3) - onto_axis) + twist_weights[..., None] * onto_axis
        )
        equations.rotation_rhs[:, segment] += swing_weights * swings + twist_weights * twists[:, None] * along


Observation = Points3D | Points2D | Ranges | Direction | Orientation
