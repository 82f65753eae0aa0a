"""Chooses the world's axes and origin for one camera."""

from dataclasses import replace

import numpy as np

from kinetrace.body.floor import level_axes
from kinetrace.body.trajectory import Floor
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_between

_SAME_UP = np.cos(np.radians(25))
_SAME_FLOOR = 1.35  # the most that the camera's height by a calibration and by a person may differ, as a ratio


def to_z(up: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation that makes an axis of a world its Z."""
    return np.diag([1.0, -1, -1]) if up[2] < 0 else rotation_between(up, np.array([0.0, 0, 1]))


def posed_camera(camera: Camera, found: Floor, path: np.ndarray, size_known: bool) -> tuple[Camera, Floor, float]:
    """The camera in a world with Z up and the floor at 0, that floor, and a factor for the person's size.

    A calibration's own world is kept as far as it agrees with the floor that was found. Otherwise X is to the
    camera's right, Y is away from it, and the origin is under the start of `path`, the (T, 3) pelvis in camera axes.
    """
    assert found.drop is not None
    up = found.up
    footprints = path - np.outer(path @ up + found.drop, up)
    if camera.assumed:
        rotation = level_axes(up)
    else:
        axes = np.vstack([np.eye(3), -np.eye(3)])
        their_up = axes[np.argmax(axes @ camera.rotation.T @ up)]
        # A calibration whose world is its first camera has no floor, though one of its axes is near the vertical.
        height = float(their_up @ camera.centre)
        drop = -float(footprints.mean(axis=0) @ camera.rotation @ their_up)  # by the person's size
        agrees = camera.rotation @ their_up @ up > _SAME_UP and drop / _SAME_FLOOR < height < drop * _SAME_FLOOR
        rotation = camera.rotation @ to_z(their_up).T
        if agrees:
            scale = 1.0 if size_known else height / drop
            return replace(camera, rotation=rotation), Floor(rotation[:, 2], height, found=False), scale
        rotation = rotation_between(rotation[:, 2], up) @ rotation
    return replace(camera, rotation=rotation, translation=footprints[0]), found, 1.0
