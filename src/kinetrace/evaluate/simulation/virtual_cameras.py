"""A seeded camera that films known motion, with the faults of a 2D model."""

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
_OUTLIER_DISTANCE_RANGE = (0.1, 0.6)  # body heights


@dataclass(frozen=True)
class KeypointNoise:
    """`white` and `drift` are standard deviations along each axis of the picture, in body heights."""

    white: float = 0.01
    drift: float = 0.01
    drift_s: float = 0.3  # the Gaussian that smooths the drift; its correlation falls to 1/e in twice that
    dropped: float = 0.02  # the share of joints that are missing
    outliers: float = 0.0  # the share of joints that are confidently somewhere else


def place_camera(positions: np.ndarray, rng: np.random.Generator, bearing: float | None = None) -> Camera:
    """On a tripod 1 to 2 m high, nearly level, and as close as has (T, J, 3) metres all in view.

    It stands `bearing` radians round from +X, or on any side.
    """
    focal = _IMAGE_SIZE[0] * rng.uniform(0.75, 1.3)
    matrix = np.array([[focal, 0, _IMAGE_SIZE[0] / 2], [0, focal, _IMAGE_SIZE[1] / 2], [0, 0, 1]])
    points = positions.reshape(-1, 3)
    target = (points.min(axis=0) + points.max(axis=0)) / 2
    side, height, roll = rng.uniform(-np.pi, np.pi), rng.uniform(1, 2), rng.normal(0, 0.03)
    side = side if bearing is None else bearing
    for distance in 2.5 * 1.1 ** np.arange(60):
        centre = np.array([*(target[:2] + distance * np.array([np.cos(side), np.sin(side)])), height])
        forward = unit_vector(target - centre)
        right = unit_vector(np.cross(forward, [0, 0, 1]))
        rotation = rotation_from_vector(np.array([0, 0, roll])) @ np.stack([right, np.cross(forward, right), forward])
        seen = (points - centre) @ rotation.T
        if np.all(np.abs(seen[:, :2]) * focal < 0.42 * np.array(_IMAGE_SIZE) * seen[:, 2:]) and seen[:, 2].min() > 2:
            break
    return Camera(_IMAGE_SIZE, matrix, np.zeros(5), rotation, -rotation @ centre, assumed=False)


def place_rig(positions: np.ndarray, count: int, rng: np.random.Generator) -> list[Camera]:
    """Cameras all round (T, J, 3) metres, at roughly even steps. Two stand at about a right angle."""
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
    """What a 2D model would report of (T, J, 3) metres of `BODY` at evenly spaced times."""
    at = dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True))
    at |= face_points(at)
    seen = camera.world_to_camera(np.stack([at[name] for name in INPUT_SKELETON.joints], axis=1))

    spread = noise.drift_s / (times[1] - times[0]) if len(times) > 1 else 1.0
    drift = smooth_noise((len(times), len(INPUT_SKELETON), 2), spread, rng)
    seen[..., :2] += stature * (noise.white * rng.normal(size=drift.shape) + noise.drift * drift)
    if noise.outliers:
        wrong = rng.random(drift.shape[:2]) < noise.outliers
        leaps = rng.uniform(*_OUTLIER_DISTANCE_RANGE, (wrong.sum(), 1)) * unit_vector(rng.normal(size=(wrong.sum(), 2)))
        seen[wrong, :2] += stature * leaps
    pixels = (seen / seen[..., 2:] @ camera.matrix.T)[..., :2]
    kept = rng.random(pixels.shape[:2]) >= noise.dropped
    points = np.where(kept[..., None], pixels, np.nan)
    return Keypoints(
        Skeleton(INPUT_SKELETON.joints), np.arange(len(times)), times, points, kept * 1.0, np.ones(len(times))
    )


def smooth_noise(shape: tuple[int, ...], sigma_rows: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance, smoothed along its first axis by a Gaussian of `sigma_rows` rows."""
    margin = int(4 * sigma_rows) + 1
    drift = gaussian_filter1d(rng.normal(size=(shape[0] + 2 * margin, *shape[1:])), sigma_rows, axis=0)
    return drift[margin:-margin] * np.sqrt(2 * np.sqrt(np.pi) * sigma_rows)
