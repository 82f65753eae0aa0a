"""A segment's turn about its own length, apart from the swing that moves its far end."""

import numpy as np

from kinetrace.core.geometry import (
    quaternion_from_rotation,
    rotation_from_quaternion,
    rotation_from_vector,
    unit_vector,
)
from kinetrace.core.skeleton import BODY, SIDES
from kinetrace.core.time_series import moving_average

# Segments whose twist moves no joint, so that the solver leaves it alone; and the segment that turns with each.
FREE_TWIST_SEGMENTS = {"neck": "head"} | {f"{side}_elbow": f"{side}_wrist" for side in SIDES}
_LIMBS = [
    BODY.indices(f"{side}_{part}" for part in parts)
    for side in SIDES
    for parts in (("shoulder", "elbow", "wrist"), ("hip", "knee"))
]
_NEAR = 4  # frames on either side
_SUDDEN, _STRAIGHT, _BENT = np.radians([8.0, 45, 70])


def long_axis(joint: str) -> int:
    """Which of its own axes the joint's segment lies along."""
    return 0 if joint.endswith("ankle") else 2


def decompose_swing_twist(start: np.ndarray, end: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Between (..., 3, 3) rotations: the least turn that brings that axis round, as (..., 3), and the radians left."""
    across = np.cross(start[..., axis], end[..., axis])
    angle = np.arctan2(np.linalg.norm(across, axis=-1), (start[..., axis] * end[..., axis]).sum(axis=-1))
    relative, first, second = start.swapaxes(-1, -2) @ end, (axis + 1) % 3, (axis + 2) % 3
    sine = relative[..., second, first] - relative[..., first, second]
    return unit_vector(across) * angle[..., None], np.arctan2(
        sine, relative[..., first, first] + relative[..., second, second]
    )


def twist_corrections(rotations: np.ndarray) -> np.ndarray:
    """(T, J) radians about each segment's length that undo the sudden spins of (T, J, 3, 3) rotations.

    Joints hardly show the twist of a straightish limb, so noise can spin it, and a skin with it. No joint is moved.
    """
    rows, changes = np.arange(len(rotations)), np.zeros(rotations.shape[:2])
    for limb in _LIMBS:
        upper, lower = rotations[:, limb[0]], rotations[:, limb[1]]
        local = rotations[:, BODY.parents[limb[0]]].swapaxes(1, 2) @ upper
        spun = np.concatenate([[0], decompose_swing_twist(local[:-1], local[1:], 2)[1].cumsum()])
        # Reflected about its ends, a steady spin has a mean that keeps up with it there too.
        padded = np.pad(spun, _NEAR, "reflect", reflect_type="odd")
        behind = np.convolve(padded, np.full(2 * _NEAR + 1, 1 / (2 * _NEAR + 1)), "valid") - spun
        bend = moving_average(np.arccos((upper[..., 2] * lower[..., 2]).sum(axis=1).clip(-1, 1)), rows, _NEAR)
        change = (behind - behind.clip(-_SUDDEN, _SUDDEN)) * np.interp(bend, [_STRAIGHT, _BENT], [1, 0])
        changes[:, limb] = change[:, None]
    return changes


def apply_twist(
    quaternions: np.ndarray, joint: str, wanted: np.ndarray, known: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """(T, J, 4) with a `FREE_TWIST_SEGMENTS` segment twisted as (T, 3, 3) rotations are, and bridged where those are not known."""
    turning = BODY.indices((joint, FREE_TWIST_SEGMENTS[joint]))
    rotations, result = rotation_from_quaternion(quaternions[:, turning]), quaternions.copy()
    twists = np.interp(times, times[known], np.unwrap(decompose_swing_twist(rotations[known, 0], wanted[known], 2)[1]))
    result[:, turning] = quaternion_from_rotation(rotations @ rotation_from_vector(twists[:, None, None] * [0, 0, 1]))
    return result
