"""A pinhole camera with OpenCV's lens distortion model, and the motion of one that is not fixed."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.api.values import short_repr
from kinetrace.core.arrays import require_shape

ASSUMED_FOCAL_LENGTH = 1.0  # times the image's longer side: a 36 mm equivalent, between a phone and a camcorder
OPENCV_PIXEL_OFFSET = 0.5  # Our pixel origin is the corner of the image; OpenCV's is the centre of the first pixel.
_UNDISTORT_ITERATIONS = 20


@dataclass(frozen=True, eq=False)
class Camera:
    """Intrinsics and extrinsics. X_camera = rotation @ X_world + translation, with x right, y down and z forward.

    Attributes:
        size: width and height of the upright image, in pixels.
        matrix: (3, 3) intrinsics, in pixels.
        distortion: (5,) k1, k2, p1, p2, k3 in OpenCV's model.
        rotation: (3, 3) world to camera.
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
        """Makes an uncalibrated camera at the origin, level and looking along +Y. `focal` is in pixels, if known."""
        focal = focal or ASSUMED_FOCAL_LENGTH * max(size)
        matrix = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
        level = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
        return cls(size, matrix, np.zeros(5), level, np.zeros(3), assumed=True)

    @property
    def centre(self) -> np.ndarray:
        """The (3,) optical centre in world coordinates, in metres."""
        return -self.rotation.T @ self.translation

    def world_to_camera(self, points: np.ndarray) -> np.ndarray:
        """Transforms (..., 3) points from world to camera coordinates."""
        return points @ self.rotation.T + self.translation

    def camera_to_world(self, points: np.ndarray) -> np.ndarray:
        """Transforms (..., 3) points from camera to world coordinates."""
        return (points - self.translation) @ self.rotation

    def with_world_frame(self, axes: np.ndarray, origin: np.ndarray, scale: float = 1.0) -> "Camera":
        """Returns this camera in the world frame X' = scale * (X - origin) @ axes, with the new axes as columns."""
        return replace(self, rotation=self.rotation @ axes, translation=scale * self.world_to_camera(origin))

    def relative_to(self, other: "Camera") -> "Camera":
        """Returns this camera with `other`'s camera coordinates as its world frame: their relative pose."""
        rotation = self.rotation @ other.rotation.T
        return replace(self, rotation=rotation, translation=self.translation - rotation @ other.translation)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Projects (..., 3) world points to (..., 2) pixels, with distortion. Points behind the camera give NaN."""
        in_camera = self.world_to_camera(points)
        normalised = in_camera[..., :2] / np.where(in_camera[..., 2:] > 1e-6, in_camera[..., 2:], np.nan)
        return self.distort(normalised) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def distort(self, normalised: np.ndarray) -> np.ndarray:
        """Applies lens distortion to (..., 2) normalised image coordinates (on the plane z = 1)."""
        if not self.distortion.any():
            return normalised
        return np.stack(self._distort_xy(normalised[..., 0], normalised[..., 1]), axis=-1)

    def _distort_xy(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Takes x and y separately, because NumPy is several times slower along an axis of length 2."""
        k1, k2, p1, p2, k3 = self.distortion
        r2 = x * x + y * y
        gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * p2 * x + 2 * p1 * y
        return x * gain + p2 * r2, y * gain + p1 * r2

    def undistort(self, pixels: np.ndarray) -> np.ndarray:
        """Removes lens distortion from (..., 2) pixels by fixed-point iteration. Gives NaN where that diverges."""
        if not self.distortion.any():
            return pixels
        normalised = distorted = np.moveaxis(self.rays(pixels), -1, 0)[:2].copy()
        with np.errstate(all="ignore"):
            for _ in range(_UNDISTORT_ITERATIONS):
                residual = distorted - self._distort_xy(*normalised)
                normalised = normalised + residual
                if not (np.abs(residual) > 1e-10).any():
                    break
            normalised = np.moveaxis(np.where(np.abs(residual).max(axis=0) < 1e-3, normalised, np.nan), 0, -1)
        return normalised @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Back-projects (..., 2) undistorted pixels to (..., 3) directions in camera coordinates, with z = 1."""
        return np.concatenate([pixels, np.ones_like(pixels[..., :1])], axis=-1) @ np.linalg.inv(self.matrix).T

    def world_rays(self, pixels: np.ndarray) -> np.ndarray:
        """Returns the same directions as `rays`, in world coordinates."""
        return self.rays(pixels) @ self.rotation

    __repr__ = short_repr


@dataclass(frozen=True, eq=False)
class CameraPath:
    """The pose and zoom of a moving camera in each frame.

    Attributes:
        rotations: (T, 3, 3) world to camera.
        centres: (T, 3) the optical centre in world coordinates, in metres.
        zoom: (T,) the focal length, as a multiple of that of the view's `Camera`.
        tracked: (T,) False where the background could not be followed, and the pose is interpolated or held.
    """

    rotations: np.ndarray
    centres: np.ndarray
    zoom: np.ndarray
    tracked: np.ndarray

    def __post_init__(self) -> None:
        require_shape("rotations", self.rotations, len(self.zoom), 3, 3)
        require_shape("centres", self.centres, len(self.zoom), 3)
        require_shape("zoom", self.zoom, len(self.zoom))
        require_shape("tracked", self.tracked, len(self.zoom))

    def take(self, rows: np.ndarray | slice) -> "CameraPath":
        return CameraPath(self.rotations[rows], self.centres[rows], self.zoom[rows], self.tracked[rows])

    def camera_at(self, row: int, camera: Camera) -> Camera:
        """Returns `camera` with the pose and zoom of this row."""
        rotation, matrix = self.rotations[row], camera.matrix * [self.zoom[row], self.zoom[row], 1]
        return replace(camera, matrix=matrix, rotation=rotation, translation=-rotation @ self.centres[row])

    __repr__ = short_repr


@dataclass(frozen=True, eq=False)
class BackgroundMotion:
    """How the background moves in the image, which does not depend on the focal length.

    Each frame is measured against the last keyframe before it, so that errors add up only from keyframe to keyframe.
    Lengths are fractions of the image's long side.

    Attributes:
        from_keyframe: (T, 4) the shift to the right and down, the logarithm of the zoom, and the clockwise roll in
            radians, all about the image's centre.
        is_keyframe: (T,) whether the frames that follow are measured against this one.
        tracked: (T,) False where the background could not be followed. The frame before is then repeated.
        parallax: (T,) the growth since the frame before of the motion that no rotation or zoom explains.
    """

    from_keyframe: np.ndarray
    is_keyframe: np.ndarray
    tracked: np.ndarray
    parallax: np.ndarray

    @classmethod
    def still(cls, count: int) -> "BackgroundMotion":
        return cls(np.zeros((count, 4)), np.ones(count, bool), np.ones(count, bool), np.zeros(count))

    @classmethod
    def join(cls, parts: list["BackgroundMotion"]) -> "BackgroundMotion":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: slice) -> "BackgroundMotion":
        return BackgroundMotion(*(array[rows] for array in vars(self).values()))

    __repr__ = short_repr
