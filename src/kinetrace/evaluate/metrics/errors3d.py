"""Errors of (T, J, 3) joint positions, as (T, J) distances in the unit of the truth."""

import numpy as np

from kinetrace.core.geometry import align_similarity, unit_vector
from kinetrace.core.time_series import interpolate_gaps


def joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """With both sides relative to their pelvis, the mean of these is MPJPE."""
    return _norms(predicted - truth)


def aligned_joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """After each frame's best shift, turn and scale. The mean of these is PA-MPJPE."""
    return joint_errors(align_similarity(predicted, truth), truth)


def bend_angles(first: np.ndarray, middle: np.ndarray, last: np.ndarray) -> np.ndarray:
    """(...) degrees from straight at the middle of three (..., 3) joint centres."""
    upper, lower = middle - first, last - middle
    return np.degrees(np.arctan2(_norms(np.cross(upper, lower)), np.einsum("...i,...i->...", upper, lower)))


def fill_gaps(values: np.ndarray, frames: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, J, D) values at `frames`, with NaN gaps, filled in at the wanted frames, so that a gap wins nothing.

    Returns those values, 0 for a joint that is never known, and which wanted frames had every joint.
    """
    whole = ~np.isnan(values).any(axis=(1, 2))
    return np.nan_to_num(interpolate_gaps(values, frames, wanted)), np.isin(wanted, frames[whole])


def scaled_joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """After each frame's best scale about the origin. With both relative to their pelvis, the mean is N-MPJPE."""
    scale = np.einsum("tji,tji->t", predicted, truth) / np.maximum(np.einsum("tji,tji->t", predicted, predicted), 1e-12)
    return joint_errors(predicted * scale[:, None, None], truth)


def derivative_errors(predicted: np.ndarray, truth: np.ndarray, order: int) -> np.ndarray:
    """Of the first difference from frame to frame, for MPJVE, or the second, for acceleration. NaN at the start."""
    errors = np.full(truth.shape[:2], np.nan)
    errors[order:] = _norms(np.diff(predicted - truth, order, axis=0))
    return errors


def bone_angle_errors(predicted: np.ndarray, truth: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """(T, B) degrees between the directions of (B, 2) bones. One of no length is a right angle off."""
    ours, true = (unit_vector(joints[:, bones[:, 1]] - joints[:, bones[:, 0]]) for joints in (predicted, truth))
    return np.degrees(np.arccos(np.einsum("tbi,tbi->tb", ours, true).clip(-1, 1)))


def rescale_bones(predicted: np.ndarray, truth: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """The prediction with its own directions, and the truth's lengths, for (B, 2) bones listed parents first."""
    resized = predicted.copy()
    for parent, child in bones:
        length = np.linalg.norm(truth[:, child] - truth[:, parent], axis=-1, keepdims=True)
        resized[:, child] = resized[:, parent] + length * unit_vector(predicted[:, child] - predicted[:, parent])
    return resized


def _norms(vectors: np.ndarray) -> np.ndarray:
    """Several times faster than `numpy.linalg.norm` along an axis of three."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
