"""A pinhole camera."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.arrays import require_shape

ASSUMED_FOCAL_LENGTH = 1.0  # long sides of the picture: a 36 mm lens, between a phone's and a camcorder's
OPENCV_PIXEL_OFFSET = 0.5  # we count from the corner of the picture, and OpenCV from the centre of its first pixel
_UNDISTORT_ITERATIONS = 20


@dataclass(frozen=True, eq=False)
class Camera:
    """X_camera = rotation @ X_world + translation, with camera x right, y down and z forward.

    Attributes:
        size: width and height of the upright picture, pixels.
        matrix: (3, 3) intrinsics, pixels.
        distortion: (5,) k1, k2, p1, p2, k3 in OpenCV's model.
        rotation: (3, 3).
        translation: (3,) metres.
        assumed: True if no calibration was given.
    """

    size: tuple[int, int]
    matrix: np.ndarray
    distortion: np.ndarray
    rotation: np.ndarray
    translation: np.ndarray
    assumed: bool

    def __post_init__(self) -> None:
        require_shape("matrix", self.matrix, 3, 3)
        require_shape("distortion", self.distortion, 5)
        require_shape("rotation", self.rotation, 3, 3)
        require_shape("translation", self.translation, 3)

    @classmethod
    def assume(cls, size: tuple[int, int], focal: float | None = None) -> "Camera":
        """A lens of `focal` pixels, or an ordinary one, at the origin, held level and looking along +Y."""
        focal = focal or ASSUMED_FOCAL_LENGTH * max(size)
        matrix = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
        level = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
        return cls(size, matrix, np.zeros(5), level, np.zeros(3), assumed=True)

    @property
    def centre(self) -> np.ndarray:
        """(3,) metres in the world."""
        return -self.rotation.T @ self.translation

    def world_to_camera(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points of the world, in the camera's axes."""
        return points @ self.rotation.T + self.translation

    def camera_to_world(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points in the camera's axes, in the world."""
        return (points - self.translation) @ self.rotation

    def with_world_frame(self, axes: np.ndarray, origin: np.ndarray, scale: float = 1.0) -> "Camera":
        """The same camera in the world X' = scale * (X - origin) @ axes, whose (3, 3) `axes` are columns."""
        return replace(self, rotation=self.rotation @ axes, translation=scale * self.world_to_camera(origin))

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) pixels, distortion included, of (..., 3) points in the world; NaN behind the camera."""
        local = self.world_to_camera(points)
        flat = local[..., :2] / np.where(local[..., 2:] > 1e-6, local[..., 2:], np.nan)
        return self.distort(flat) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def distort(self, flat: np.ndarray) -> np.ndarray:
        """Where the lens puts (..., 2) points of the plane z = 1."""
        if not self.distortion.any():
            return flat
        return np.stack(self._distort_xy(flat[..., 0], flat[..., 1]), axis=-1)

    def _distort_xy(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Takes the axes apart, since numpy is several times slower along an axis of two."""
        k1, k2, p1, p2, k3 = self.distortion
        squared = x * x + y * y
        gain = 1 + squared * (k1 + squared * (k2 + squared * k3)) + 2 * p2 * x + 2 * p1 * y
        return x * gain + p2 * squared, y * gain + p1 * squared

    def undistort(self, pixels: np.ndarray) -> np.ndarray:
        """Where (..., 2) pixels would be with no distortion; NaN where the lens's model cannot be undone."""
        if not self.distortion.any():
            return pixels
        flat = wanted = np.moveaxis(self.rays(pixels), -1, 0)[:2].copy()
        with np.errstate(all="ignore"):
            for _ in range(_UNDISTORT_ITERATIONS):
                miss = wanted - self._distort_xy(*flat)
                flat = flat + miss
                if not (np.abs(miss) > 1e-10).any():
                    break
            flat = np.moveaxis(np.where(np.abs(miss).max(axis=0) < 1e-3, flat, np.nan), 0, -1)
        return flat @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 3) directions in camera axes, with z = 1, through (..., 2) undistorted pixels."""
        return np.concatenate([pixels, np.ones_like(pixels[..., :1])], axis=-1) @ np.linalg.inv(self.matrix).T
