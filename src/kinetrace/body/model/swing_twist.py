"""Swing-twist decomposition: swing moves a segment's far end, and twist rotates it about its long axis."""

import numpy as np

from kinetrace.core.geometry import (
    quaternion_from_rotation,
    rotation_from_quaternion,
    rotation_from_vector,
    unit_vector,
)
from kinetrace.core.skeleton import BODY, SIDES
from kinetrace.core.time_series import moving_average

# The twist of these segments moves no joint, so the solver cannot observe it. Each maps to the segment that follows it.
FREE_TWIST_SEGMENTS = {"neck": "head"} | {f"{side}_elbow": f"{side}_wrist" for side in SIDES}
_LIMB_SEGMENTS = [
    BODY.indices(f"{side}_{part}" for part in parts)
    for side in SIDES
    for parts in (("shoulder", "elbow", "wrist"), ("hip", "knee"))
]
_WINDOW_RADIUS_FRAMES = 4
_MAX_TWIST_DEVIATION_RAD = np.radians(8.0)  # from the moving average
_FADE_FLEXION_RAD = np.radians([45.0, 70])  # the correction fades out as the limb bends through this range


def long_axis(joint: str) -> int:
    """The index of the local axis along which the joint's segment lies."""
    return 0 if joint.endswith("ankle") else 2


def decompose_swing_twist(start: np.ndarray, end: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Splits the rotation from `start` to `end`, both (..., 3, 3), about their local `axis`.

    Returns:
        The (..., 3) rotation vector of the smallest rotation that aligns the axis, and the remaining (...) radians.
    """
    normal = np.cross(start[..., axis], end[..., axis])
    angle = np.arctan2(np.linalg.norm(normal, axis=-1), (start[..., axis] * end[..., axis]).sum(axis=-1))
    relative, first, second = start.swapaxes(-1, -2) @ end, (axis + 1) % 3, (axis + 2) % 3
    sine = relative[..., second, first] - relative[..., first, second]
    cosine = relative[..., first, first] + relative[..., second, second]
    return unit_vector(normal) * angle[..., None], np.arctan2(sine, cosine)


def twist_corrections(rotations: np.ndarray) -> np.ndarray:
    """(T, J) radians about each segment's long axis that remove sudden twists from (T, J, 3, 3) rotations.

    Joint positions barely constrain the twist of a nearly straight limb, so noise can spin it, which shows on a mesh.
    The corrections move no joint.
    """
    rows, corrections = np.arange(len(rotations)), np.zeros(rotations.shape[:2])
    window = 2 * _WINDOW_RADIUS_FRAMES + 1
    for limb in _LIMB_SEGMENTS:
        upper, lower = rotations[:, limb[0]], rotations[:, limb[1]]
        local = rotations[:, BODY.parents[limb[0]]].swapaxes(1, 2) @ upper
        twist = np.concatenate([[0], decompose_swing_twist(local[:-1], local[1:], 2)[1].cumsum()])
        # With odd reflection, the moving average of a steady twist does not lag at the ends.
        padded = np.pad(twist, _WINDOW_RADIUS_FRAMES, "reflect", reflect_type="odd")
        deviation = np.convolve(padded, np.full(window, 1 / window), "valid") - twist
        flexion = np.arccos((upper[..., 2] * lower[..., 2]).sum(axis=1).clip(-1, 1))
        flexion = moving_average(flexion, rows, _WINDOW_RADIUS_FRAMES)
        excess = deviation - deviation.clip(-_MAX_TWIST_DEVIATION_RAD, _MAX_TWIST_DEVIATION_RAD)
        corrections[:, limb] = (excess * np.interp(flexion, _FADE_FLEXION_RAD, [1, 0]))[:, None]
    return corrections


def apply_twist(
    quaternions: np.ndarray, joint: str, target: np.ndarray, known: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Returns (T, J, 4) quaternions in which one of `FREE_TWIST_SEGMENTS` has the twist of the (T, 3, 3) `target`.

    The twist is interpolated over the frames in which the target is not `known`.
    """
    segments = BODY.indices((joint, FREE_TWIST_SEGMENTS[joint]))
    rotations, result = rotation_from_quaternion(quaternions[:, segments]), quaternions.copy()
    twists = np.interp(times, times[known], np.unwrap(decompose_swing_twist(rotations[known, 0], target[known], 2)[1]))
    result[:, segments] = quaternion_from_rotation(rotations @ rotation_from_vector(twists[:, None, None] * [0, 0, 1]))
    return result
