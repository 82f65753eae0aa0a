"""Error functions for (T, J, 3) joint positions. Unless stated, they return (T, J) distances in the input's unit."""

import numpy as np

from kinetrace.core.geometry import align_similarity, unit_vector
from kinetrace.core.time_series import interpolate_gaps


def joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Returns Euclidean errors. Their mean is MPJPE if both poses are relative to the pelvis."""
    return _norms(predicted - truth)


def aligned_joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Returns the errors after Procrustes alignment of each frame. Their mean is PA-MPJPE."""
    return joint_errors(align_similarity(predicted, truth), truth)


def bend_angles(first: np.ndarray, middle: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Returns the angle at the middle of three (..., 3) joint centres, in degrees from straight."""
    upper, lower = middle - first, last - middle
    return np.degrees(np.arctan2(_norms(np.cross(upper, lower)), np.einsum("...i,...i->...", upper, lower)))


def fill_gaps(values: np.ndarray, frames: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Interpolates (T, J, D) values from `frames` to `wanted` frames, so that omitting hard frames gains nothing.

    Returns the values, which are 0 for a joint that is always NaN, and a mask of the wanted frames that had every
    joint.
    """
    complete = ~np.isnan(values).any(axis=(1, 2))
    return np.nan_to_num(interpolate_gaps(values, frames, wanted)), np.isin(wanted, frames[complete])


def scaled_joint_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Returns the errors after optimal scaling of each frame about the origin.

    Their mean is N-MPJPE if both poses are relative to the pelvis.
    """
    scale = np.einsum("tji,tji->t", predicted, truth) / np.maximum(np.einsum("tji,tji->t", predicted, predicted), 1e-12)
    return joint_errors(predicted * scale[:, None, None], truth)


def derivative_errors(predicted: np.ndarray, truth: np.ndarray, order: int) -> np.ndarray:
    """Returns errors of the frame-to-frame difference: `order` 1 for MPJVE, and 2 for acceleration.

    The first `order` rows are NaN.
    """
    errors = np.full(truth.shape[:2], np.nan)
    errors[order:] = _norms(np.diff(predicted - truth, order, axis=0))
    return errors


def bone_angle_errors(predicted: np.ndarray, truth: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """Returns the (T, B) angles in degrees between predicted and true (B, 2) bones.

    A bone of zero length has an error of 90 degrees.
    """
    predicted_directions, true_directions = (
        unit_vector(joints[:, bones[:, 1]] - joints[:, bones[:, 0]]) for joints in (predicted, truth)
    )
    return np.degrees(np.arccos(np.einsum("tbi,tbi->tb", predicted_directions, true_directions).clip(-1, 1)))


def rescale_bones(predicted: np.ndarray, truth: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """Gives the predicted bones their true lengths. The (B, 2) bones must list parents first."""
    resized = predicted.copy()
    for parent, child in bones:
        length = np.linalg.norm(truth[:, child] - truth[:, parent], axis=-1, keepdims=True)
        resized[:, child] = resized[:, parent] + length * unit_vector(predicted[:, child] - predicted[:, parent])
    return resized


def _norms(vectors: np.ndarray) -> np.ndarray:
    """Returns vector lengths, several times faster than `numpy.linalg.norm` along an axis of three."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
