"""The degrees of freedom (DOFs) of `BODY`, with their joint limits and the rest pose."""

import numpy as np

from kinetrace.core.geometry import rotation_from_vector, vector_from_rotation
from kinetrace.core.skeleton import BODY

# A joint's rotation is a rotation vector in its parent's axes (0 forward, 1 left, 2 up), and each free component of
# that vector is one DOF. The table gives the lower limit, the upper limit and the standard deviation about the rest
# pose, in degrees. The values are for the left side, and are wide enough for a gymnast.
_DOFS_DEG: dict[str, dict[int, tuple[float, float, float]]] = {
    "pelvis": dict.fromkeys(range(3), (-180, 180, 60)),  # relative to the initial pose
    "spine": {0: (-50, 50, 12), 1: (-70, 80, 12), 2: (-70, 70, 20)},
    "thorax": {0: (-35, 35, 6), 1: (-45, 45, 6), 2: (-35, 35, 6)},
    "neck": {0: (-50, 50, 15), 1: (-75, 70, 20), 2: (-80, 80, 3)},
    "shoulder": dict.fromkeys(range(3), (-200, 200, 90)),
    "elbow": {1: (-160, 10, 90)},
    "wrist": {0: (-90, 90, 20), 1: (-90, 90, 20)},
    "hip": {0: (-60, 125, 60), 1: (-160, 100, 90), 2: (-80, 90, 25)},
    "knee": {1: (-10, 165, 90)},
    "ankle": {0: (-40, 40, 10), 1: (-50, 85, 35), 2: (-45, 45, 10)},
}
# Shoulder rotation is measured from an arm raised forwards and outwards, which keeps its whole range within 180°.
_SHOULDER_PRE_ROTATION = np.radians([45.0, -50, 0])
_MIRROR_SIGNS = np.array([-1, 1, -1])


def _dof_table() -> np.ndarray:
    """(N, 5) for each DOF: joint, axis, lower limit, upper limit and standard deviation."""
    rows = []
    for joint, name in enumerate(BODY.joints):
        for axis, (lower, upper, sigma) in _DOFS_DEG.get(name.split("_")[-1], {}).items():
            flipped = name.startswith("right") and _MIRROR_SIGNS[axis] < 0
            rows.append((joint, axis, *((-upper, -lower) if flipped else (lower, upper)), sigma))
    return np.array(rows)


# Each of these is (N,), with one entry for each DOF. Angles are in radians.
DOF_JOINT, DOF_AXIS = _dof_table()[:, :2].astype(int).T
LOWER_LIMITS, UPPER_LIMITS, PRIOR_SIGMAS = np.radians(_dof_table()[:, 2:]).T

_PRE_ROTATION_VECTORS = np.zeros((len(BODY), 3))
_PRE_ROTATION_VECTORS[BODY.index("left_shoulder")] = _SHOULDER_PRE_ROTATION
_PRE_ROTATION_VECTORS[BODY.index("right_shoulder")] = _SHOULDER_PRE_ROTATION * _MIRROR_SIGNS
PRE_ROTATIONS = rotation_from_vector(_PRE_ROTATION_VECTORS)  # (J, 3, 3), applied before each joint's own rotation
REST_POSE = -_PRE_ROTATION_VECTORS[DOF_JOINT, DOF_AXIS]


def _subtrees() -> np.ndarray:
    members = np.eye(len(BODY))
    for joint in reversed(range(1, len(BODY))):
        members[BODY.parents[joint]] += members[joint]
    return members


SUBTREES = _subtrees()  # (J, J): row j is 1 for joint j and all its descendants, and 0 elsewhere


def dofs_from_rotations(local: np.ndarray) -> np.ndarray:
    """(T, N) DOF values, clipped to the joint limits, from (T, J, 3, 3) rotations of each segment in its parent."""
    vectors = vector_from_rotation(PRE_ROTATIONS.swapaxes(1, 2) @ local)
    return np.clip(vectors[:, DOF_JOINT, DOF_AXIS], LOWER_LIMITS, UPPER_LIMITS)
