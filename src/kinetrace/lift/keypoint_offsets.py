"""Predicts where BlazePose puts each keypoint, relative to the true joint centre, for a given pose and viewpoint.

Keypoints are not joint centres: the ankle keypoint is about 3 cm too high, the hip slides as it flexes, and occluded
joints are pulled towards the visible ones. A small network has learned these offsets from BlazePose's output on
rendered people. `train.rendering.offsets` trains it.
"""

from functools import cache
from pathlib import Path

import numpy as np

from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BLAZEPOSE, BODY, Skeleton, both_sides

WEIGHTS = Path(__file__).parent / "weights" / "blazepose_offsets.npz"
_SHOULDERS = BODY.indices(both_sides("shoulder"))
# The joints of `BODY` that have a keypoint.
OFFSET_JOINTS = BODY.indices(both_sides("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "toe", "heel"))
# Bones to the shoulders start at the pelvis, because the joints between are not measured.
_BONE_STARTS = [0 if joint in _SHOULDERS else BODY.parents[joint] for joint in OFFSET_JOINTS]


def has_offset_model(skeleton: Skeleton) -> bool:
    """Whether keypoints of this layout come from BlazePose."""
    return set(skeleton.joints) == set(BLAZEPOSE.joints)


def encode_poses(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, F) bone directions from (N, J, 3) joints in camera axes, and the (N, 1) complex roll that was removed.

    BlazePose rotates its ROI so that the trunk is upright, so its errors do not depend on the camera's roll.
    """
    shoulders = poses[:, _SHOULDERS]
    trunk = shoulders.mean(axis=1) - poses[:, 0]
    roll = np.exp(1j * np.arctan2(trunk[:, :1], -trunk[:, 1:2]))
    across = shoulders[:, :1] - shoulders[:, 1:]
    bones = unit_vector(np.concatenate([poses[:, OFFSET_JOINTS] - poses[:, _BONE_STARTS], across], axis=1))
    upright = (bones[..., 0] + 1j * bones[..., 1]) * roll.conj()
    return np.concatenate([upright.real, upright.imag, bones[..., 2]], axis=1, dtype=np.float32), roll


def keypoint_offsets(poses: np.ndarray) -> np.ndarray:
    """(N, J, 2) metres, right and down, from each joint to its keypoint. It is 0 for joints that have none.

    Args:
        poses: (N, J, 3) `BODY` joints of a 1.70 m person, in the axes of a camera that looks at them.
    """
    values, roll = encode_poses(poses)
    *hidden, (weight, bias) = _layers()
    for hidden_weight, hidden_bias in hidden:
        values = np.maximum(values @ hidden_weight + hidden_bias, 0)
    rolled = (values @ weight + bias).view(np.complex64) * roll
    offsets = np.zeros((*poses.shape[:2], 2), np.float32)
    offsets[:, OFFSET_JOINTS] = np.stack([rolled.real, rolled.imag], axis=-1)
    return offsets


def remove_offsets(pixels: np.ndarray, confidence: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Moves (T, J, 2) keypoints of `BODY` onto the joint centres. `poses` are as for `keypoint_offsets`."""
    offsets, weights = keypoint_offsets(poses), confidence[..., None]

    def spread(points: np.ndarray) -> np.ndarray:
        mean = (points * weights).sum(axis=1, keepdims=True) / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        return np.sqrt(((points - mean) ** 2 * weights).sum(axis=(1, 2), keepdims=True))

    pixels_per_metre = spread(pixels) / np.maximum(spread(poses[..., :2] + offsets), 1e-3)
    return pixels - pixels_per_metre * offsets * (weights > 0)


@cache
def _layers() -> list[tuple[np.ndarray, np.ndarray]]:
    """Each layer's (inputs, outputs) weight and its bias."""
    with np.load(WEIGHTS) as file:
        arrays = [file[name].astype(np.float32) for name in file.files]
    return list(zip(arrays[::2], arrays[1::2], strict=True))
