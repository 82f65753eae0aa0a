"""Estimates cameras for datasets that provide matching 2D and 3D joints but no calibration."""

import cv2
import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.evaluate.sets3d.dataset import MAX_COORDINATE

_MAX_POINTS = 3000


def camera_at_origin(size: tuple[int, int], matrix: np.ndarray) -> Camera:
    """Returns a camera with these intrinsics, identity extrinsics and no distortion."""
    return Camera(size, np.array(matrix, float), np.zeros(5), np.eye(3), np.zeros(3), assumed=False)


def fit_intrinsics(positions: np.ndarray, pixels: np.ndarray, size: tuple[int, int]) -> Camera:
    """Fits a pinhole camera to (..., 3) points in camera coordinates and their (..., 2) pixels."""
    points, image_points = _sample_correspondences(positions, pixels)
    has_depth = np.abs(points[:, 2]) > 1e-6
    points, image_points = points[has_depth], image_points[has_depth]
    if not (np.abs(points[:, :2]) > 1e-6).any(axis=0).all():
        raise ValueError("no camera projects its 3D joints onto its 2D joints")
    (fx, cx), (fy, cy) = (np.polyfit(points[:, axis] / points[:, 2], image_points[:, axis], 1) for axis in (0, 1))
    return camera_at_origin(size, np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]))


def fit_camera(world: np.ndarray, pixels: np.ndarray, size: tuple[int, int]) -> Camera:
    """Fits intrinsics, distortion and extrinsics to (..., 3) world points in metres and their (..., 2) pixels."""
    points, image_points = _sample_correspondences(world, pixels)
    homogeneous, scale = np.column_stack([points, np.ones(len(points))]), max(size)
    x_rows = np.hstack([homogeneous, 0 * homogeneous, -image_points[:, :1] / scale * homogeneous])
    y_rows = np.hstack([0 * homogeneous, homogeneous, -image_points[:, 1:] / scale * homogeneous])
    projection = np.linalg.svd(np.vstack([x_rows, y_rows]), full_matrices=False)[2][-1].reshape(3, 4)
    intrinsics = np.abs(cv2.decomposeProjectionMatrix(projection)[0])
    fx, fy = scale * intrinsics.diagonal()[:2] / intrinsics[2, 2]
    guess = np.array([[fx, 0, size[0] / 2], [0, fy, size[1] / 2], [0, 0, 1]])
    try:
        _, matrix, distortion, (rotation_vector,), (translation,) = cv2.calibrateCamera(
            [points.astype(np.float32)],
            [image_points.astype(np.float32)],
            size,
            guess,
            np.zeros(5),
            flags=cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_K3,
        )
    except cv2.error as error:
        raise ValueError("no camera projects its 3D joints onto its 2D joints") from error
    return Camera(
        size,
        matrix,
        distortion.ravel(),
        rotation_from_vector(rotation_vector.ravel()),
        translation.ravel(),
        assumed=False,
    )


def _sample_correspondences(points: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.column_stack([points.reshape(-1, 3), pixels.reshape(-1, 2)])
    pairs = pairs[(np.abs(pairs) < MAX_COORDINATE).all(axis=1)]
    pairs = pairs[np.random.default_rng(0).permutation(len(pairs))[:_MAX_POINTS]].astype(float)
    return pairs[:, :3], pairs[:, 3:]
