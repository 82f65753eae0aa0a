"""Other bodies, facing other ways, from a 3D set's stretches. Without them a network learns its subjects by heart."""

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.kinematics import along_tree
from kinetrace.core.skeleton import Skeleton

_SIZE, _LENGTHS = 0.04, 0.05  # standard deviations, as shares, of the whole body and of each bone
_BEND = 0.06  # radians at each joint
_TILT, _SHIFT, _FLOOR = 0.02, 0.3, 0.01  # radians, metres along the floor, and metres of its height
_NEAREST = 0.3  # metres from the camera


def up_in(camera: Camera) -> np.ndarray:
    """(3,) in the camera's axes, the axis of its world that is most nearly up in the picture."""
    axis = camera.rotation[:, np.abs(camera.rotation[1]).argmax()]
    return -np.sign(axis[1]) * axis


def varied(skeleton: Skeleton, positions: np.ndarray, ups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(N, T, J, 3) metres in a camera's axes, from the same, with (N, 3) directions up. They stay on their floor."""
    count, frames, joints = positions.shape[:3]
    heading = rotation_from_vector(ups * rng.uniform(-np.pi, np.pi, (count, 1)))
    turn = rotation_from_vector(rng.normal(0, _TILT, (count, 3))) @ heading
    # A bend at one joint carries all beyond it along.
    bends = along_tree(skeleton, rng.normal(size=(count, joints, 3)) * rng.uniform(0, 2 * _BEND, (count, 1, 1)))
    lengths, size = rng.normal(1, _LENGTHS, (count, joints)), rng.normal(1, _SIZE, (count, 1))
    lengths = size * np.where(np.arange(joints) < skeleton.mirror, lengths, lengths[:, skeleton.mirror])
    maps = (turn[:, None] @ rotation_from_vector(bends) * lengths[..., None, None]).astype(np.float32)

    by_joint, roots = positions.swapaxes(1, 2), positions[:, :, 0]
    poses = along_tree(skeleton, ((by_joint - by_joint[:, skeleton.parents]) @ maps.swapaxes(2, 3)).swapaxes(1, 2))
    middle, up = roots[:, frames // 2, None], ups[:, None]
    shift = rng.normal(0, _SHIFT, (count, 1, 3))
    shift += up * (rng.normal(0, _FLOOR, (count, 1, 1)) - (shift * up).sum(axis=-1, keepdims=True))
    roots = (middle + shift + (roots - middle) @ heading.swapaxes(1, 2)).astype(np.float32)
    sunk = _lowest(positions, ups) - _lowest(poses, ups) - roots @ ups[..., None]
    return poses + (roots + sunk * up)[:, :, None]


def filmed(positions: np.ndarray, lenses: np.ndarray) -> np.ndarray:
    """(N, T, J) complex points through (N, 2) complex focal lengths and principal points, with no distortion."""
    focal, centre = lenses.T[..., None, None]
    x, y, depth = np.moveaxis(positions, -1, 0)
    return (x * focal.real + 1j * (y * focal.imag)) / np.maximum(depth, _NEAREST) + centre


def _lowest(positions: np.ndarray, ups: np.ndarray) -> np.ndarray:
    """(N, T, 1) metres along `ups`."""
    return (positions @ ups[:, None, :, None]).min(axis=2)
