"""What a body can be fitted to. Each kind of observation says how hard it pulls on the joints or segments.

Arrays have a row for each frame of the fit, and their joint axis is `BODY`'s. A weight is one over the variance,
and 0 where nothing was seen.
"""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit
from kinetrace.core.skeleton import BODY

_OUTLIER = 3.0  # standard deviations, at which an observation has lost half its weight


class Pulls:
    """The quadratic cost of moving each joint and of turning each segment, about the present pose."""

    def __init__(self, positions: np.ndarray) -> None:
        self.positions = positions
        self.stiffness, self.turn_stiffness = np.zeros((2, *positions.shape, 3))
        self.force, self.torque = np.zeros((2, *positions.shape))


def _trusted(weights: np.ndarray, misses: np.ndarray, robust: bool = True) -> np.ndarray:
    return weights / (1 + weights * (misses**2).sum(axis=-1) / _OUTLIER**2) if robust else weights


@dataclass(frozen=True, eq=False)
class Points3D:
    """(T, J, 3) metres in the world, with (T, J) weights. Unless `robust`, a far one pulls all the harder."""

    positions: np.ndarray
    weights: np.ndarray
    robust: bool = True

    def pull(self, pulls: Pulls, rows: slice) -> None:
        misses = np.nan_to_num(self.positions[rows] - pulls.positions)
        weights = _trusted(self.weights[rows], misses, self.robust)[..., None]
        pulls.stiffness += weights[..., None] * np.eye(3)
        pulls.force += weights * misses


@dataclass(frozen=True, eq=False)
class Points2D:
    """(T, J, 2) undistorted pixels in one view. The (T, J) weights are of metres between a joint and its ray."""

    camera: Camera
    pixels: np.ndarray
    weights: np.ndarray

    def pull(self, pulls: Pulls, rows: slice) -> None:
        rays = unit(self.camera.rays(np.nan_to_num(self.pixels[rows])) @ self.camera.rotation)
        back = self.camera.centre - pulls.positions
        misses = back - rays * (back * rays).sum(axis=-1, keepdims=True)
        weights = _trusted(self.weights[rows], misses)[..., None]
        pulls.stiffness += weights[..., None] * (np.eye(3) - rays[..., None] * rays[..., None, :])
        pulls.force += weights * misses


@dataclass(frozen=True, eq=False)
class Direction:
    """(T, 3) unit vectors in the world along the bone that ends at `joint`, with (T,) weights of radians."""

    joint: str
    directions: np.ndarray
    weights: np.ndarray

    def pull(self, pulls: Pulls, rows: slice) -> None:
        end = BODY.index(self.joint)
        segment = BODY.parents[end]
        bone = unit(pulls.positions[:, end] - pulls.positions[:, segment])
        wanted = np.nan_to_num(self.directions[rows])
        weights = self.weights[rows, None]
        pulls.turn_stiffness[:, segment] += weights[..., None] * (np.eye(3) - bone[..., None] * bone[:, None])
        pulls.torque[:, segment] += weights * np.cross(bone, wanted)


Observation = Points3D | Points2D | Direction
