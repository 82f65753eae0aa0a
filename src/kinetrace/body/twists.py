"""A segment's turn about its own length, apart from the swing that moves its far end."""

import numpy as np

from kinetrace.core.geometry import quaternion_from_rotation, rotation_from_quaternion, rotation_from_vector, unit
from kinetrace.core.skeleton import BODY, SIDES

# Segments whose twist moves no joint, so that the solver leaves it alone; and the segment that turns with each.
LOOSE = {"neck": "head"} | {f"{side}_elbow": f"{side}_wrist" for side in SIDES}


def long_axis(joint: str) -> int:
    """Which of its own axes the joint's segment lies along."""
    return 0 if joint.endswith("ankle") else 2


def swing_and_twist(start: np.ndarray, end: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Between (..., 3, 3) rotations: the least turn that brings that axis round, as (..., 3), and the radians left."""
    across = np.cross(start[..., axis], end[..., axis])
    angle = np.arctan2(np.linalg.norm(across, axis=-1), (start[..., axis] * end[..., axis]).sum(axis=-1))
    relative, first, second = start.swapaxes(-1, -2) @ end, (axis + 1) % 3, (axis + 2) % 3
    sine = relative[..., second, first] - relative[..., first, second]
    return unit(across) * angle[..., None], np.arctan2(
        sine, relative[..., first, first] + relative[..., second, second]
    )


def twisted(
    quaternions: np.ndarray, joint: str, wanted: np.ndarray, known: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """(T, J, 4) with a `LOOSE` segment twisted as (T, 3, 3) rotations are, and bridged where those are not known."""
    turning = BODY.indices((joint, LOOSE[joint]))
    rotations, result = rotation_from_quaternion(quaternions[:, turning]), quaternions.copy()
    twists = np.interp(times, times[known], np.unwrap(swing_and_twist(rotations[known, 0], wanted[known], 2)[1]))
    result[:, turning] = quaternion_from_rotation(rotations @ rotation_from_vector(twists[:, None, None] * [0, 0, 1]))
    return result
