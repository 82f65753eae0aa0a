"""What a lifter sees. Training and use share this encoding."""

import numpy as np

from kinetrace.core.skeleton import LIMB_JOINTS, TORSO_JOINTS, Skeleton, both_sides
from kinetrace.core.time_series import interpolate

# Every 2D model has the limb joints; the rest are masked where a model lacks them.
INPUT_SKELETON = Skeleton((*LIMB_JOINTS, "nose", *both_sides("ear", "hand", "toe", "heel")))
FEATURE_COUNT = 3 * len(INPUT_SKELETON) + 2
LIFTER_FPS = 30.0  # frames a second

_SIZE_RADIUS = 20  # frames; a slow scale leaves foreshortening visible to the network
SCALE_WINDOW_FRAMES = 2 * _SIZE_RADIUS + 1
_CENTRE_WEIGHTS = np.array([1.0 if joint in TORSO_JOINTS else 0.03 for joint in INPUT_SKELETON.joints], np.float32)


def encode(points: np.ndarray, confidence: np.ndarray, causal: bool = False) -> np.ndarray:
    """Features that do not depend on where in the picture a person is, or how large.

    Args:
        points: (..., T, J) complex x + iy of `INPUT_SKELETON` at `LIFTER_FPS`, y down, in any square unit; finite.
        confidence: (..., T, J) up to 1; 0 or less where the joint is missing.
        causal: no frame's features depend on a later frame.

    Returns:
        (..., T, FEATURES) float32: x and y about the trunk, confidence, and the trunk's velocity.
    """
    seen = (confidence > 0).astype(np.float32)
    weights = seen * _CENTRE_WEIGHTS
    centred = (points - _weighted_mean(points, weights)) * seen
    energy = _moving_sum((centred.real**2 + centred.imag**2).sum(axis=-1), causal)
    per_size = np.sqrt(_moving_sum(seen.sum(axis=-1), causal) / np.maximum(energy, 1e-12))
    per_size = np.where(energy > 1e-12, per_size, 0).astype(np.float32)[..., None]

    steps = _weighted_mean(np.diff(points, axis=-2), weights[..., 1:, :] * seen[..., :-1, :])
    velocity = np.concatenate([np.zeros_like(centred[..., :1, :1]), steps], axis=-2) * per_size * 5
    centred *= per_size
    columns = [centred.real, centred.imag, (0.3 + 0.7 * confidence) * seen]
    return np.concatenate([*columns, np.tanh(velocity.real), np.tanh(velocity.imag)], -1, dtype=np.float32)


def resample_track(
    points: np.ndarray, confidence: np.ndarray, times: np.ndarray, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(T, J) complex points and their confidence at other times. A missing joint is not mixed into a seen one."""
    seen = interpolate(at, times, (confidence > 0).astype(float))
    points, confidence = (interpolate(at, times, values * (confidence > 0)) for values in (points, confidence))
    return points / np.maximum(seen, 1e-6), confidence / np.maximum(seen, 1e-6) * (seen >= 0.5)


def normalize_image_points(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """What the published lifters see: (..., J) complex from (..., J, 2) pixels, with the width from -1 to 1."""
    return ((pixels[..., 0] + 1j * pixels[..., 1] - complex(*size) / 2) * (2 / size[0])).astype(np.complex64)


def mirror_points(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(..., J) complex points as a mirror shows them, with left and right exchanged."""
    return -points[..., skeleton.mirror].conj()


def interleave_xy(points: np.ndarray) -> np.ndarray:
    """(..., 2J) float32 x, y, x, y from (..., J) complex."""
    return np.ascontiguousarray(points, np.complex64).view(np.float32)


def _weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.maximum(weights.sum(axis=-1, keepdims=True), 1e-6)
    return (values * weights).sum(axis=-1, keepdims=True) / total


def _moving_sum(values: np.ndarray, causal: bool) -> np.ndarray:
    """Sums over a window along the last axis, cut short at the ends."""
    length = values.shape[-1]
    totals = np.concatenate([np.zeros_like(values[..., :1]), values.cumsum(-1, dtype=np.float64)], axis=-1)
    frames = np.arange(length) - causal * _SIZE_RADIUS
    ends, starts = np.minimum(frames + _SIZE_RADIUS + 1, length), np.maximum(frames - _SIZE_RADIUS, 0)
    return totals[..., ends] - totals[..., starts]
