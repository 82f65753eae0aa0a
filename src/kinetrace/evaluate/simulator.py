"""A seeded camera that films known motion, with the faults of a 2D model."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinetrace.body.shape import face_of
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector, unit
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BODY, Skeleton, both_sides
from kinetrace.core.timeline import runs
from kinetrace.lift.features import INPUTS

_SIZE = (1920, 1080)
_OUTLIER_REACH = (0.1, 0.6)  # body heights
_STILL_SPEED, _FLOOR_REACH = 0.25, 0.08  # m/s and m: a true contact is slower and lower


@dataclass(frozen=True)
class Faults:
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
    focal = _SIZE[0] * rng.uniform(0.75, 1.3)
    matrix = np.array([[focal, 0, _SIZE[0] / 2], [0, focal, _SIZE[1] / 2], [0, 0, 1]])
    points = positions.reshape(-1, 3)
    target = (points.min(axis=0) + points.max(axis=0)) / 2
    side, height, roll = rng.uniform(-np.pi, np.pi), rng.uniform(1, 2), rng.normal(0, 0.03)
    side = side if bearing is None else bearing
    for distance in 2.5 * 1.1 ** np.arange(60):
        centre = np.array([*(target[:2] + distance * np.array([np.cos(side), np.sin(side)])), height])
        forward = unit(target - centre)
        right = unit(np.cross(forward, [0, 0, 1]))
        rotation = rotation_from_vector(np.array([0, 0, roll])) @ np.stack([right, np.cross(forward, right), forward])
        seen = (points - centre) @ rotation.T
        if np.all(np.abs(seen[:, :2]) * focal < 0.42 * np.array(_SIZE) * seen[:, 2:]) and seen[:, 2].min() > 2:
            break
    return Camera(_SIZE, matrix, np.zeros(5), rotation, -rotation @ centre, assumed=False)


def place_rig(positions: np.ndarray, count: int, rng: np.random.Generator) -> list[Camera]:
    """Cameras all round (T, J, 3) metres, at roughly even steps. Two stand at about a right angle."""
    step = 2 * np.pi / (4 if count == 2 else count)
    bearings = rng.uniform(-np.pi, np.pi) + step * (np.arange(count) + rng.uniform(-0.25, 0.25, count))
    return [place_camera(positions, rng, bearing) for bearing in bearings.tolist()]


def film(
    positions: np.ndarray, times: np.ndarray, camera: Camera, stature: float, rng: np.random.Generator, faults: Faults
) -> Keypoints:
    """What a 2D model would report of (T, J, 3) metres of `BODY` at evenly spaced times."""
    at = dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True))
    at |= face_of(at)
    seen = camera.from_world(np.stack([at[name] for name in INPUTS.joints], axis=1))

    spread = faults.drift_s / (times[1] - times[0]) if len(times) > 1 else 1.0
    drift = drifting((len(times), len(INPUTS), 2), spread, rng)
    seen[..., :2] += stature * (faults.white * rng.normal(size=drift.shape) + faults.drift * drift)
    if faults.outliers:
        wrong = rng.random(drift.shape[:2]) < faults.outliers
        leaps = rng.uniform(*_OUTLIER_REACH, (wrong.sum(), 1)) * unit(rng.normal(size=(wrong.sum(), 2)))
        seen[wrong, :2] += stature * leaps
    pixels = (seen / seen[..., 2:] @ camera.matrix.T)[..., :2]
    kept = rng.random(pixels.shape[:2]) >= faults.dropped
    points = np.where(kept[..., None], pixels, np.nan)
    return Keypoints(Skeleton(INPUTS.joints), np.arange(len(times)), times, points, kept * 1.0, np.ones(len(times)))


def drifting(shape: tuple[int, ...], spread: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance, smoothed along its first axis by a Gaussian of `spread` rows."""
    margin = int(4 * spread) + 1
    drift = gaussian_filter1d(rng.normal(size=(shape[0] + 2 * margin, *shape[1:])), spread, axis=0)
    return drift[margin:-margin] * np.sqrt(2 * np.sqrt(np.pi) * spread)


def distance_travelled(pelvis: np.ndarray, times: np.ndarray, every_s: float = 0.5) -> float:
    """Metres along the floor of a (T, 3) path, in straight pieces, so that sway and jitter do not count."""
    marks = np.linspace(times[0], times[-1], max(2, round((times[-1] - times[0]) / every_s) + 1))
    path = np.column_stack([np.interp(marks, times, pelvis[:, axis]) for axis in (0, 1)])
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())


def excess_foot_drift(estimated: np.ndarray, truth: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each true contact of a heel or toe, how many metres further it strays along the floor than it really did.

    Both are (T, J, 3) of `BODY`. A contact lasts 0.1 s or more; its drift is the farthest from where it began.
    """
    excess = []
    for joint in BODY.indices(both_sides("heel", "toe")):
        speed = np.linalg.norm(np.gradient(truth[:, joint], times, axis=0), axis=1)
        down = (speed < _STILL_SPEED) & (truth[:, joint, 2] < _FLOOR_REACH)
        for run in runs(down):
            if np.ptp(times[run]) >= 0.099:
                ours, true = (
                    np.linalg.norm(p[run, joint, :2] - p[run.start, joint, :2], axis=1) for p in (estimated, truth)
                )
                excess.append(max(0.0, ours.max() - true.max()))
    return np.array(excess)
