"""The sixteen numbers of a camera that bundle adjustment can change, and how its pixels change with them."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import cross_matrix, rotation_from_vector

PARTS = {"turn": 3, "shift": 3, "focal": 1, "aspect": 1, "centre": 2, "k1": 1, "k2": 1, "p": 2, "k3": 1, "delay": 1}
_COUNT = sum(PARTS.values())
POSE_AND_DELAY = [*range(6), _COUNT - 1]


@dataclass(frozen=True)
class CameraPrior:
    """How far each of a camera's numbers may be from its start, as a standard deviation: 0 fixes it, and inf frees it.

    `focal` and `aspect` are logarithms, `centre` is pixels, `p` is both tangential terms, and `delay` is seconds.
    """

    turn: float = np.inf
    shift: float = np.inf
    focal: float = 0.0
    aspect: float = 0.0
    centre: float = 0.0
    k1: float = 0.0
    k2: float = 0.0
    p: float = 0.0
    k3: float = 0.0
    delay: float = 0.0

    @property
    def spreads(self) -> np.ndarray:
        return np.repeat([getattr(self, name) for name in PARTS], list(PARTS.values()))


def camera_after(camera: Camera, step: np.ndarray) -> Camera:
    """It turns about the world's origin, so that a turn does not swing the scene out of view."""
    matrix = camera.matrix.copy()
    matrix[[0, 1], [0, 1]] *= np.exp(np.clip([step[6], step[6] + step[7]], -1, 1))
    matrix[:2, 2] += step[8:10]
    rotation, translation = rotation_from_vector(step[:3]) @ camera.rotation, camera.translation + step[3:6]
    return replace(
        camera, matrix=matrix, distortion=camera.distortion + step[10:15], rotation=rotation, translation=translation
    )


def lens_step(start: Camera, end: Camera) -> np.ndarray:
    """The (16,) step that gives one camera the other's lens."""
    across, down = np.log(np.diag(end.matrix)[:2] / np.diag(start.matrix)[:2])
    centre, distortion = (end.matrix - start.matrix)[:2, 2], end.distortion - start.distortion
    return np.concatenate([np.zeros(6), [across, down - across], centre, distortion, [0]])


def derivatives(camera: Camera, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the pixels of (..., 3) points: (..., 2, 16) by the camera's numbers, and (..., 2, 3) by the points."""
    turned = points @ camera.rotation.T
    depth = np.maximum(turned[..., 2:] + camera.translation[2], 1e-3)
    flat = (turned[..., :2] + camera.translation[:2]) / depth
    x, y, squared = flat[..., :1], flat[..., 1:], (flat**2).sum(axis=-1, keepdims=True)
    k1, k2, p1, p2, k3 = camera.distortion
    gain, slope = 1 + squared * (k1 + squared * (k2 + squared * k3)), k1 + squared * (2 * k2 + 3 * squared * k3)
    mixed = 2 * (slope * x * y + p1 * x + p2 * y)
    along_x, along_y = (
        gain + 2 * slope * x * x + 2 * p1 * y + 6 * p2 * x,
        gain + 2 * slope * y * y + 6 * p1 * y + 2 * p2 * x,
    )
    bending = np.concatenate([along_x, mixed, mixed, along_y], axis=-1).reshape(*flat.shape, 2)
    lens = camera.matrix[:2, :2]
    by_local = lens @ np.concatenate([bending, -bending @ flat[..., None]], axis=-1) / depth[..., None]

    by_camera = np.zeros((*flat.shape, _COUNT))
    by_camera[..., :3], by_camera[..., 3:6] = -by_local @ cross_matrix(turned), by_local
    by_camera[..., 6] = camera.distort(flat) * np.diag(lens)
    by_camera[..., 1, 7] = by_camera[..., 1, 6]
    by_camera[..., 8:10] = np.eye(2)
    by_p1, by_p2 = (
        np.concatenate([2 * x * y, squared + 2 * y * y], -1),
        np.concatenate([squared + 2 * x * x, 2 * x * y], -1),
    )
    by_camera[..., 10:15] = lens @ np.stack(
        [flat * squared, flat * squared**2, by_p1, by_p2, flat * squared**3], axis=-1
    )
    return by_camera, by_local @ camera.rotation
