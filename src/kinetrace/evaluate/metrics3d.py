"""Errors of (T, J, 3) joint positions, as (T, J) distances in the unit of the truth."""

from collections.abc import Sequence

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import align_similarity, nearest_rotation, unit, vector_from_rotation
from kinetrace.core.timeline import bridged


def joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """With both sides relative to their pelvis, the mean of these is MPJPE."""
    return _lengths(predicted - truth)


def aligned_joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """After each frame's best shift, turn and scale. The mean of these is PA-MPJPE."""
    return joint_errors(align_similarity(predicted, truth), truth)


def camera_turn_errors(found: Sequence[Camera], true: Sequence[Camera]) -> np.ndarray:
    """(C,) degrees, once the two worlds are turned to agree."""
    ours, theirs = (np.array([camera.rotation for camera in rig]) for rig in (found, true))
    turn = nearest_rotation((ours.swapaxes(1, 2) @ theirs).sum(axis=0))
    return np.degrees(np.linalg.norm(vector_from_rotation(ours @ turn @ theirs.swapaxes(1, 2)), axis=1))


def correct_parts(predicted: np.ndarray, truth: np.ndarray, limbs: np.ndarray) -> np.ndarray:
    """(T, L) whether the ends of (L, 2) limbs are off, on average, by under half the true length. NaN is wrong.

    The mean of these is PCP3D.
    """
    lengths = np.linalg.norm(truth[..., limbs[:, 0], :] - truth[..., limbs[:, 1], :], axis=-1)
    return joint_errors(predicted, truth)[..., limbs].mean(axis=-1) < lengths / 2


def bend_angles(first: np.ndarray, middle: np.ndarray, last: np.ndarray) -> np.ndarray:
    """(...) degrees from straight at the middle of three (..., 3) joint centres."""
    upper, lower = middle - first, last - middle
    return np.degrees(np.arctan2(_lengths(np.cross(upper, lower)), np.einsum("...i,...i->...", upper, lower)))


def on_every_frame(values: np.ndarray, frames: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, J, D) values at `frames`, with NaN gaps, filled in at the wanted frames, so that a gap wins nothing.

    Returns those values, 0 for a joint that is never known, and which wanted frames had every joint.
    """
    whole = ~np.isnan(values).any(axis=(1, 2))
    return np.nan_to_num(bridged(values, frames, wanted)), np.isin(wanted, frames[whole])


def scaled_joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """After each frame's best scale about the origin. With both relative to their pelvis, the mean is N-MPJPE."""
    scale = np.einsum("tji,tji->t", predicted, truth) / np.maximum(np.einsum("tji,tji->t", predicted, predicted), 1e-12)
    return joint_errors(predicted * scale[:, None, None], truth)


def motion_errors(predicted: np.ndarray, truth: np.ndarray, order: int) -> np.ndarray:
    """Of the first difference from frame to frame, for MPJVE, or the second, for acceleration. NaN at the start."""
    errors = np.full(truth.shape[:2], np.nan)
    errors[order:] = _lengths(np.diff(predicted - truth, order, axis=0))
    return errors


def bone_angle_errors(predicted: np.ndarray, truth: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """(T, B) degrees between the directions of (B, 2) bones. One of no length is a right angle off."""
    ours, true = (unit(joints[:, bones[:, 1]] - joints[:, bones[:, 0]]) for joints in (predicted, truth))
    return np.degrees(np.arccos(np.einsum("tbi,tbi->tb", ours, true).clip(-1, 1)))


def with_true_lengths(predicted: np.ndarray, truth: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """The prediction with its own directions, and the truth's lengths, for (B, 2) bones listed parents first."""
    resized = predicted.copy()
    for parent, child in bones:
        length = np.linalg.norm(truth[:, child] - truth[:, parent], axis=-1, keepdims=True)
        resized[:, child] = resized[:, parent] + length * unit(predicted[:, child] - predicted[:, parent])
    return resized


def _lengths(vectors: np.ndarray) -> np.ndarray:
    """Several times faster than `numpy.linalg.norm` along an axis of three."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
