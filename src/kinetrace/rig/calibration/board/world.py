"""Which way is up for cameras that were calibrated from a board, and where the floor is."""

from collections.abc import Sequence

import numpy as np

from kinetrace.body.monocular.ground_plane import world_to_camera_rotation
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.rig.calibration.board.poses import BoardPoses

_PITCH_AGAINST_ROLL = 0.02  # cameras are often tilted down, and seldom sideways
_FLAT, _ROLLED = np.cos(np.radians(35)), np.sin(np.radians(12))
_BELOW_M = 0.05


def upright(cameras: Sequence[Camera], poses: BoardPoses, resting: np.ndarray) -> tuple[list[Camera], str]:
    """The cameras with Z up, X to the first one's right and Y away from it; and a note on where the origin is.

    The first camera's axes are the world's so far. `resting` is (N,) True for poses in which the board lay still.
    """
    up = _up_of_level(cameras)
    floors = [row for row in np.flatnonzero(resting).tolist() if _is_floor(cameras, poses, row, up)]
    if floors:
        row = min(floors, key=lambda row: poses.centres[row] @ up)
        up, origin = -poses.rotations[row, :, 2], poses.centres[row]
        note = "The board lay flat and still, which is taken as the floor: Z is up from its middle."
    else:
        origin = cameras[0].centre
        note = (
            "The board never lay still on the floor, so Z is up as far as the cameras are level, "
            "and the origin is the first camera."
        )
    return [camera.with_world_frame(world_to_camera_rotation(up), origin) for camera in cameras], note


def _up_of_level(cameras: Sequence[Camera]) -> np.ndarray:
    right, down, forward = np.stack([camera.rotation for camera in cameras], axis=1)
    up = np.linalg.eigh(right.T @ right + _PITCH_AGAINST_ROLL * forward.T @ forward)[1][:, 0]
    return unit_vector(-up if up @ down.sum(axis=0) > 0 else up)


def _is_floor(cameras: Sequence[Camera], poses: BoardPoses, row: int, up: np.ndarray) -> bool:
    """It faces about up, no camera is tipped sideways to it, and the board never went below it."""
    normal = -poses.rotations[row, :, 2]
    roll = np.median([abs(camera.rotation[0] @ normal) for camera in cameras])
    lowest = ((poses.points - poses.centres[row]) @ normal).min()
    return bool(normal @ up > _FLAT and roll < _ROLLED and lowest > -_BELOW_M)
