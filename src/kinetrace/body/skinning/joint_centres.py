"""The anatomical joint centres of Anny's bodies.

Anny's rig is made for animation: its knees are 2 cm too far forward, and its hips 4 cm too far apart. Positions are
metres on a body of standard height, with X forward, Y left and Z up.
"""

import numpy as np

from kinetrace.core.skeleton import STANDARD_JOINT_OFFSETS

SHOULDER_ABOVE_PIVOT_M = 0.033  # `BODY`'s shoulder is near the acromion, as in marker-based models
TIP_AHEAD_OF_TOE_M = 0.015
_HIP_AHEAD_OF_SECTION_M = 0.015  # the femoral head is nearer to the groin than to the buttock


def leg_joint_centres(vertices: np.ndarray, heads: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The hips, knees and ankles by the names of their bones, from (V, 3) vertices and the rig's (3,) bone heads."""
    centres: dict[str, np.ndarray] = {}
    for side, sign in (("Left", 1), ("Right", -1)):
        half = vertices[sign * vertices[:, 1] > 0.01]
        hip, knee, ankle = (_section_centre(half, heads[side + bone]) for bone in ("UpLeg", "Leg", "Foot"))
        hip = np.array([hip[0] + _HIP_AHEAD_OF_SECTION_M, sign * STANDARD_JOINT_OFFSETS["hip"][1], hip[2] - 0.01])
        ankle[0] = heads[side + "Foot"][0]  # the section there includes the instep
        centres |= {side + "UpLeg": hip, side + "Leg": knee, side + "Foot": ankle}
    return centres


def _section_centre(vertices: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The middle of the horizontal cross-section of a leg, at the height of the point `near`."""
    ring = vertices[(np.abs(vertices[:, 2] - near[2]) < 0.015) & (np.abs(vertices[:, 1] - near[1]) < 0.12)]
    return np.append((ring.min(axis=0) + ring.max(axis=0))[:2] / 2, near[2])
