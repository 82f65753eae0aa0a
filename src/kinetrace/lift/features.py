"""The encodings of a lifter's input, which training and inference share. A 2D point is the complex number x + iy."""

from typing import NamedTuple

import numpy as np

from kinetrace.core.skeleton import LIMB_JOINTS, TORSO_JOINTS, Skeleton, both_sides
from kinetrace.core.time_series import interpolate

# Every 2D model has the limb joints. The others are masked if a model lacks them.
INPUT_SKELETON = Skeleton((*LIMB_JOINTS, "nose", *both_sides("ear", "hand", "toe", "heel")))
EXTREMITIES = INPUT_SKELETON.indices(both_sides("hand", "toe", "heel"))
EXTREMITY_PARENTS = INPUT_SKELETON.indices(both_sides("wrist", "ankle", "ankle"))
FEATURE_COUNT = 3 * len(INPUT_SKELETON) + 2
LIFTER_FPS = 30.0

_SCALE_RADIUS_FRAMES = 20  # normalising by a slowly changing scale leaves foreshortening visible to the network
SCALE_WINDOW_FRAMES = 2 * _SCALE_RADIUS_FRAMES + 1
_CENTRE_WEIGHTS = np.array([1.0 if joint in TORSO_JOINTS else 0.03 for joint in INPUT_SKELETON.joints], np.float32)


class TrackContext(NamedTuple):
    """What is known of a track besides its keypoints. Each is one value, or an (N,) array for N tracks.

    Attributes:
        blazepose: whether the keypoints come from BlazePose, whose offsets from the joint centres are known.
        focal: the approximate focal length, in the unit of the points, or infinity if it is unknown. With the person's
            size in the image, it shows how strong the perspective is.
    """

    blazepose: bool | np.ndarray = False
    focal: float | np.ndarray = np.inf


NO_CONTEXT = TrackContext()
CONTEXT_COUNT = len(TrackContext._fields)


def encode(
    points: np.ndarray, confidence: np.ndarray, causal: bool = False, context: TrackContext | None = None
) -> np.ndarray:
    """Computes features that are invariant to the person's position and size in the image.

    Args:
        points: (..., T, J) finite points of `INPUT_SKELETON` at `LIFTER_FPS`, with y down and x and y in one unit.
        confidence: (..., T, J) up to 1, and 0 or less where the joint is missing.
        causal: if true, no frame's features depend on a later frame.
        context: adds `CONTEXT_COUNT` features, for a lifter whose spec has `context`.

    Returns:
        (..., T, FEATURE_COUNT) float32: x and y about the trunk, confidence, and the trunk's velocity.
    """
    detected = (confidence > 0).astype(np.float32)
    weights = detected * _CENTRE_WEIGHTS
    centred = (points - _weighted_mean(points, weights)) * detected
    squares = _moving_sum((centred.real**2 + centred.imag**2).sum(axis=-1), causal)
    inverse_scale = np.sqrt(_moving_sum(detected.sum(axis=-1), causal) / np.maximum(squares, 1e-12))
    inverse_scale = np.where(squares > 1e-12, inverse_scale, 0).astype(np.float32)[..., None]

    steps = _weighted_mean(np.diff(points, axis=-2), weights[..., 1:, :] * detected[..., :-1, :])
    velocity = np.concatenate([np.zeros_like(centred[..., :1, :1]), steps], axis=-2) * inverse_scale * 5
    centred *= inverse_scale
    columns = [centred.real, centred.imag, (0.3 + 0.7 * confidence) * detected]
    columns += [np.tanh(velocity.real), np.tanh(velocity.imag)]
    if context is not None:
        blazepose, focal = (np.asarray(value)[..., None, None] for value in context)
        present = detected.max(axis=-1, keepdims=True) * (inverse_scale > 0)
        angular_size = 1 / (np.maximum(inverse_scale, 1e-9) * focal)  # radians
        columns += [present * blazepose, present * np.minimum(5 * angular_size, 2)]
    return np.concatenate(columns, -1, dtype=np.float32)


def resample_track(
    points: np.ndarray, confidence: np.ndarray, times: np.ndarray, new_times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Interpolates (T, J) points and their confidence. A missing sample is never mixed into a detected one."""
    detected = interpolate(new_times, times, (confidence > 0).astype(float))
    points, confidence = (interpolate(new_times, times, values * (confidence > 0)) for values in (points, confidence))
    return points / np.maximum(detected, 1e-6), confidence / np.maximum(detected, 1e-6) * (detected >= 0.5)


def normalize_image_points(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The published lifters' input: (..., J) points from (..., J, 2) pixels, with the image's width from -1 to 1."""
    return ((pixels[..., 0] + 1j * pixels[..., 1] - complex(*size) / 2) * (2 / size[0])).astype(np.complex64)


def mirror_points(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Flips (..., J) points horizontally, and exchanges left and right."""
    return -points[..., skeleton.mirror].conj()


def interleave_xy(points: np.ndarray) -> np.ndarray:
    """(..., 2J) float32 in the order x, y, x, y, from (..., J) points."""
    return np.ascontiguousarray(points, np.complex64).view(np.float32)


def _weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.maximum(weights.sum(axis=-1, keepdims=True), 1e-6)
    return (values * weights).sum(axis=-1, keepdims=True) / total


def _moving_sum(values: np.ndarray, causal: bool) -> np.ndarray:
    """Sums over the scale window along the last axis. The window is truncated at the ends."""
    length = values.shape[-1]
    totals = np.concatenate([np.zeros_like(values[..., :1]), values.cumsum(-1, dtype=np.float64)], axis=-1)
    centres = np.arange(length) - causal * _SCALE_RADIUS_FRAMES
    ends, starts = np.minimum(centres + _SCALE_RADIUS_FRAMES + 1, length), np.maximum(centres - _SCALE_RADIUS_FRAMES, 0)
    return totals[..., ends] - totals[..., starts]
