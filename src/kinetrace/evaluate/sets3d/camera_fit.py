"""Cameras for sets that give true 2D and 3D joints, but not what took one to the other."""

import cv2
import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.evaluate.sets3d.dataset import MAX_COORDINATE

_MAX_POINTS = 3000


def camera_at_origin(size: tuple[int, int], matrix: np.ndarray) -> Camera:
    return Camera(size, np.array(matrix, float), np.zeros(5), np.eye(3), np.zeros(3), assumed=False)


def fit_intrinsics(positions: np.ndarray, pixels: np.ndarray, size: tuple[int, int]) -> Camera:
    """The pinhole that best takes (..., 3) points in its own axes to (..., 2) pixels."""
    points, seen = _sample_correspondences(positions, pixels)
    ahead = np.abs(points[:, 2]) > 1e-6
    points, seen = points[ahead], seen[ahead]
    if not (np.abs(points[:, :2]) > 1e-6).any(axis=0).all():
        raise ValueError("no camera takes its 3D joints to its 2D joints")
    (fx, cx), (fy, cy) = (np.polyfit(points[:, axis] / points[:, 2], seen[:, axis], 1) for axis in (0, 1))
    return camera_at_origin(size, np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]))


def fit_camera(world: np.ndarray, pixels: np.ndarray, size: tuple[int, int]) -> Camera:
    """The pose, lens and distortion that best take (..., 3) metres to (..., 2) pixels."""
    points, seen = _sample_correspondences(world, pixels)
    whole, scale = np.column_stack([points, np.ones(len(points))]), max(size)
    across = np.hstack([whole, 0 * whole, -seen[:, :1] / scale * whole])
    down = np.hstack([0 * whole, whole, -seen[:, 1:] / scale * whole])
    projection = np.linalg.svd(np.vstack([across, down]), full_matrices=False)[2][-1].reshape(3, 4)
    lens = np.abs(cv2.decomposeProjectionMatrix(projection)[0])
    fx, fy = scale * lens.diagonal()[:2] / lens[2, 2]
    guess = np.array([[fx, 0, size[0] / 2], [0, fy, size[1] / 2], [0, 0, 1]])
    try:
        _, matrix, distortion, (turn,), (shift,) = cv2.calibrateCamera(
            [points.astype(np.float32)],
            [seen.astype(np.float32)],
            size,
            guess,
            np.zeros(5),
            flags=cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_K3,
        )
    except cv2.error as error:
        raise ValueError("no camera takes its 3D joints to its 2D joints") from error
    return Camera(size, matrix, distortion.ravel(), rotation_from_vector(turn.ravel()), shift.ravel(), assumed=False)


def _sample_correspondences(points: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.column_stack([points.reshape(-1, 3), pixels.reshape(-1, 2)])
    pairs = pairs[(np.abs(pairs) < MAX_COORDINATE).all(axis=1)]
    pairs = pairs[np.random.default_rng(0).permutation(len(pairs))[:_MAX_POINTS]].astype(float)
    return pairs[:, :3], pairs[:, 3:]
