"""Corrects the lifted elbows towards the flexion that the image shows.

The lifter pulls an unusual arm, such as the locked one of a bench press, towards the commoner poses of its training
data. The plane of flexion is kept as lifted, and only the amount changes. The knees are left alone, because BlazePose
misplaces a swinging knee by more than the lifter does.
"""

import numpy as np

from kinetrace.core.geometry import cross_product, rotation_from_vector, unit_vector
from kinetrace.core.skeleton import BODY, both_sides

_SHOULDERS, _ELBOWS, _WRISTS, _HANDS = (BODY.indices(both_sides(p)) for p in ("shoulder", "elbow", "wrist", "hand"))
# The errors of the lifted flexion, and of the angle between three confident keypoints of an arm in the image plane.
_LIFTED_SIGMA_RAD, _IMAGE_SIGMA_RAD = np.radians([15.0, 5.0])
_OUTLIER_RAD = np.radians(40)  # a larger disagreement is more likely a misplaced keypoint
_STEP_RAD = 0.02  # of the finite difference


def correct_elbows(poses: np.ndarray, pixels: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(T, J, 3) `poses` in the axes of a camera that looks at them, given (T, J, 2) pixels and their confidence."""
    upper, lower = _arm_bones(poses)
    directions = unit_vector(upper), unit_vector(lower)
    axis, lifted = unit_vector(cross_product(upper, lower)), _image_bend(upper, lower)

    def flex(radians: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        half = rotation_from_vector(axis * np.expand_dims(radians, -1) / 2)
        return (upper[..., None, :] @ half)[..., 0, :], (half @ lower[..., None])[..., 0]

    residual = np.nan_to_num(np.angle(_image_bend(*_arm_bones(pixels)) * lifted.conj()))
    slope = np.angle(_image_bend(*flex(_STEP_RAD)) * lifted.conj()) / _STEP_RAD
    in_plane = 1 - np.maximum(*(direction[..., 2] ** 2 for direction in directions))
    confident = np.min([confidence[:, joints] for joints in (_SHOULDERS, _ELBOWS, _WRISTS)], axis=0)
    weight = (_LIFTED_SIGMA_RAD / _IMAGE_SIGMA_RAD * confident) ** 2 * in_plane / (1 + (residual / _OUTLIER_RAD) ** 4)
    flexion = np.arccos(np.clip(np.vecdot(*directions), -1, 1))
    new_upper, new_lower = flex(np.maximum(weight * slope * residual / (1 + weight * slope**2), -flexion))

    result = poses.copy()
    result[:, _ELBOWS] += new_upper - upper
    for joints in (_WRISTS, _HANDS):
        result[:, joints] += new_upper + new_lower - upper - lower
    return result


def _arm_bones(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, 2, D) the upper arms, and the forearms."""
    return points[:, _ELBOWS] - points[:, _SHOULDERS], points[:, _WRISTS] - points[:, _ELBOWS]


def _image_bend(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """Complex numbers whose angles are those from each upper arm to its forearm in the image."""
    return (lower[..., :2] @ [1, 1j]) * (upper[..., :2] @ [1, -1j])
