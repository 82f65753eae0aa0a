"""Seeded virtual cameras that observe known motion, with the typical errors of a 2D pose model."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinetrace.body.model.shape import face_points
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BODY, Skeleton
from kinetrace.lift.features import INPUT_SKELETON

_IMAGE_SIZE = (1920, 1080)
_OUTLIER_DISTANCE_RANGE = (0.1, 0.6)  # In body heights.


@dataclass(frozen=True)
class KeypointNoise:
    """The errors of simulated keypoints.

    Attributes:
        white, drift: standard deviations along each image axis, in body heights.
        drift_s: the sigma of the Gaussian that smooths the drift. Its correlation falls to 1/e in twice this time.
        dropped: the fraction of keypoints that are missing.
        outliers: the fraction of keypoints that are far off, with full confidence.
    """

    white: float = 0.01
    drift: float = 0.01
    drift_s: float = 0.3
    dropped: float = 0.02
    outliers: float = 0.0


def place_camera(positions: np.ndarray, rng: np.random.Generator, bearing: float | None = None) -> Camera:
    """Places a nearly level camera 1 to 2 m high, as close as it can be with all (T, J, 3) metres in view.

    `bearing` is its azimuth in radians from +X, and is random by default.
    """
    focal = _IMAGE_SIZE[0] * rng.uniform(0.75, 1.3)
    matrix = np.array([[focal, 0, _IMAGE_SIZE[0] / 2], [0, focal, _IMAGE_SIZE[1] / 2], [0, 0, 1]])
    points = positions.reshape(-1, 3)
    target = (points.min(axis=0) + points.max(axis=0)) / 2
    azimuth, height, roll = rng.uniform(-np.pi, np.pi), rng.uniform(1, 2), rng.normal(0, 0.03)
    azimuth = azimuth if bearing is None else bearing
    for distance in 2.5 * 1.1 ** np.arange(60):
        centre = np.array([*(target[:2] + distance * np.array([np.cos(azimuth), np.sin(azimuth)])), height])
        forward = unit_vector(target - centre)
        right = unit_vector(np.cross(forward, [0, 0, 1]))
        rotation = rotation_from_vector(np.array([0, 0, roll])) @ np.stack([right, np.cross(forward, right), forward])
        camera = Camera(_IMAGE_SIZE, matrix, np.zeros(5), rotation, -rotation @ centre, assumed=False)
        in_camera = camera.world_to_camera(points)
        in_view = np.all(np.abs(in_camera[:, :2]) * focal < 0.42 * np.array(_IMAGE_SIZE) * in_camera[:, 2:])
        if in_view and in_camera[:, 2].min() > 2:
            break
    return camera


def place_rig(positions: np.ndarray, count: int, rng: np.random.Generator) -> list[Camera]:
    """Places cameras around (T, J, 3) metres at roughly equal angles. Two cameras are about 90 degrees apart."""
    step = 2 * np.pi / (4 if count == 2 else count)
    bearings = rng.uniform(-np.pi, np.pi) + step * (np.arange(count) + rng.uniform(-0.25, 0.25, count))
    return [place_camera(positions, rng, bearing) for bearing in bearings.tolist()]


def simulate_keypoints(
    positions: np.ndarray,
    times: np.ndarray,
    camera: Camera,
    stature: float,
    rng: np.random.Generator,
    noise: KeypointNoise,
) -> Keypoints:
    """Simulates a pose model's output for (T, J, 3) metres of `BODY` at evenly spaced times."""
    joints = dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True))
    joints |= face_points(joints)
    in_camera = camera.world_to_camera(np.stack([joints[name] for name in INPUT_SKELETON.joints], axis=1))

    sigma_rows = noise.drift_s / (times[1] - times[0]) if len(times) > 1 else 1.0
    drift = smooth_noise((len(times), len(INPUT_SKELETON), 2), sigma_rows, rng)
    in_camera[..., :2] += stature * (noise.white * rng.normal(size=drift.shape) + noise.drift * drift)
    if noise.outliers:
        is_outlier = rng.random(drift.shape[:2]) < noise.outliers
        distances = rng.uniform(*_OUTLIER_DISTANCE_RANGE, (is_outlier.sum(), 1))
        jumps = distances * unit_vector(rng.normal(size=(is_outlier.sum(), 2)))
        in_camera[is_outlier, :2] += stature * jumps
    pixels = (in_camera / in_camera[..., 2:] @ camera.matrix.T)[..., :2]
    detected = rng.random(pixels.shape[:2]) >= noise.dropped
    points = np.where(detected[..., None], pixels, np.nan)
    return Keypoints(
        Skeleton(INPUT_SKELETON.joints), np.arange(len(times)), times, points, detected * 1.0, np.ones(len(times))
    )


def smooth_noise(shape: tuple[int, ...], sigma_rows: float, rng: np.random.Generator) -> np.ndarray:
    """Returns noise of unit variance, smoothed along its first axis by a Gaussian of `sigma_rows`."""
    margin = int(4 * sigma_rows) + 1
    drift = gaussian_filter1d(rng.normal(size=(shape[0] + 2 * margin, *shape[1:])), sigma_rows, axis=0)
    return drift[margin:-margin] * np.sqrt(2 * np.sqrt(np.pi) * sigma_rows)
