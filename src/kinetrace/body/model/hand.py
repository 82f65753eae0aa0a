"""The kinematic model of the fingers: from angles to rotations, and from joint positions to angles.

A left hand that hangs with its palm to the thigh has X towards the thumb, Y out of its back and Z towards the forearm.
A right hand is its mirror image in Y, so that one movement has the same angles on both sides.
"""

import numpy as np

from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.core.parts.skeletons import FINGER_DOFS, HAND
from kinetrace.core.skeleton import BODY, STANDARD_JOINT_OFFSETS

MIRRORS = {"left": np.array([1.0, 1, 1]), "right": np.array([1.0, -1, 1])}  # of the hand's axes, to those of a left one
# For each finger of an adult of `DEFAULT_STATURE_M`: its first joint from the wrist, and its bones' lengths, in metres.
_FINGER_SIZES = {
    "thumb": ((0.022, -0.008, -0.026), (0.036, 0.031, 0.026)),
    "index": ((0.022, 0, -0.086), (0.038, 0.023, 0.021)),
    "middle": ((0, 0, -0.088), (0.043, 0.027, 0.023)),
    "ring": ((-0.019, 0, -0.082), (0.040, 0.025, 0.022)),
    "pinky": ((-0.036, 0, -0.074), (0.031, 0.019, 0.019)),
}
# (21, 3) each joint of a left hand from its parent, in the parent's segment.
HAND_OFFSETS = np.array(
    [(0, 0, 0), *(row for base, bones in _FINGER_SIZES.values() for row in (base, *((0, 0, -n) for n in bones)))], float
)

# (21, 3, 3) each segment in its parent with all angles at zero. The thumb points outwards and towards the palm's side,
# and is rolled so that it flexes across the palm.
HAND_PRE_ROTATIONS = np.tile(np.eye(3), (len(HAND), 1, 1))
HAND_PRE_ROTATIONS[HAND.index("thumb_cmc")] = np.linalg.multi_dot(
    list(rotation_from_vector(np.diag(np.radians([-20.0, -35, -60]))))
)


def joint_rotation(flexion: np.ndarray, abduction: np.ndarray) -> np.ndarray:
    """(..., 3, 3) the rotation of a left finger's joint, from (...) radians."""
    return rotation_from_vector(flexion[..., None] * [-1, 0, 0]) @ rotation_from_vector(
        abduction[..., None] * [0, -1, 0]
    )


def finger_rotations(degrees: np.ndarray) -> np.ndarray:
    """(T, 21, 3, 3) rotations from each segment of a left hand to its palm, from (T, 21) angles of `FINGER_DOFS`."""
    radians, zero = dict(zip(FINGER_DOFS, np.radians(degrees).T, strict=True)), np.zeros(len(degrees))
    rotations = np.tile(np.eye(3), (len(degrees), len(HAND), 1, 1))
    for joint, (name, parent) in enumerate(zip(HAND.joints, HAND.parents, strict=True)):
        own = joint_rotation(radians.get(f"{name}_flexion", zero), radians.get(f"{name}_abduction", zero))
        rotations[:, joint] = rotations[:, parent] @ HAND_PRE_ROTATIONS[joint] @ own
    return rotations


def finger_angles(shapes: np.ndarray) -> np.ndarray:
    """(T, 21) degrees of `FINGER_DOFS`, within their limits, from (T, 21, 3) joints of a left hand in its own axes."""
    segments, degrees = {0: np.eye(3)}, {}
    for child, joint in enumerate(HAND.parents):
        if not joint:
            continue
        base = segments[HAND.parents[joint]] @ HAND_PRE_ROTATIONS[joint]
        x, y, z = (unit_vector(shapes[:, child] - shapes[:, joint])[:, None] @ base)[:, 0].T
        estimates = {"flexion": np.arctan2(-y, -z), "abduction": np.arcsin(x.clip(-1, 1))}
        for kind, radians in estimates.items():
            name = f"{HAND.joints[joint]}_{kind}"
            low, _, high = FINGER_DOFS.get(name, (0, 0, 0))
            # Wrapping opposite the middle of the range takes an angle to its nearer limit.
            degrees[name] = ((np.degrees(radians) - (low + high) / 2 + 180) % 360 - 180 + (low + high) / 2).clip(
                low, high
            )
            estimates[kind] = np.radians(degrees[name])
        segments[joint] = base @ joint_rotation(**estimates)
    return np.column_stack([degrees[name] for name in FINGER_DOFS])


def hand_offsets(body_offsets: np.ndarray, side: str) -> np.ndarray:
    """(21, 3) the offsets of a hand whose size is in the standard proportion to the body's forearm."""
    scale = np.linalg.norm(body_offsets[BODY.index(f"{side}_wrist")]) / np.linalg.norm(STANDARD_JOINT_OFFSETS["wrist"])
    return HAND_OFFSETS * MIRRORS[side] * scale


def palm_rotations(degrees: np.ndarray, side: str) -> np.ndarray:
    """(T, 21, 3, 3) from each segment of this side's hand to its palm, from (T, 21) finger angles."""
    return apply_in_chunks(finger_rotations, degrees) * np.outer(MIRRORS[side], MIRRORS[side])
