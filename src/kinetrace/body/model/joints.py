"""How each joint of `BODY` can turn: the numbers that make a pose, their limits, and the pose of rest."""

import numpy as np

from kinetrace.core.geometry import rotation_from_vector, vector_from_rotation
from kinetrace.core.skeleton import BODY

# A joint's turn is a rotation vector about its parent's forward, left and up. For each part that is free:
# the lower limit, the upper limit, and how far from rest it usually is, in degrees. These are the left side's,
# and wide enough for a gymnast.
_FREE: dict[str, dict[int, tuple[float, float, float]]] = {
    "pelvis": dict.fromkeys(range(3), (-180, 180, 60)),  # from the first guess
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
# A shoulder's turn counts from an arm raised forwards and outwards, which puts all its range within half a turn.
_SHOULDER_MIDDLE = np.radians([45.0, -50, 0])
_MIRROR = np.array([-1, 1, -1])


def _table() -> np.ndarray:
    rows = []
    for joint, name in enumerate(BODY.joints):
        for axis, (low, high, usual) in _FREE.get(name.split("_")[-1], {}).items():
            flipped = name.startswith("right") and _MIRROR[axis] < 0
            rows.append((joint, axis, *((-high, -low) if flipped else (low, high)), usual))
    return np.array(rows)


# One entry for each free part of each joint.
DOF_JOINT, DOF_AXIS = _table()[:, :2].astype(int).T
LOWER_LIMITS, UPPER_LIMITS, PRIOR_SIGMAS = np.radians(_table()[:, 2:]).T

_middles = np.zeros((len(BODY), 3))
_middles[BODY.indices(("left_shoulder", "right_shoulder"))] = _SHOULDER_MIDDLE, _SHOULDER_MIDDLE * _MIRROR
PRE_ROTATIONS = rotation_from_vector(_middles)  # (J, 3, 3), applied before each joint's own turn
REST_POSE = -_middles[DOF_JOINT, DOF_AXIS]


def dofs_from_rotations(local: np.ndarray) -> np.ndarray:
    """(T, N) free parts, within their limits, of (T, J, 3, 3) rotations of each segment in its parent's."""
    return np.clip(
        vector_from_rotation(PRE_ROTATIONS.swapaxes(1, 2) @ local)[:, DOF_JOINT, DOF_AXIS], LOWER_LIMITS, UPPER_LIMITS
    )


def rotation_vectors_from_dofs(turns: np.ndarray) -> np.ndarray:
    """(T, J, 3) rotation vectors from (T, N) free parts."""
    vectors = np.zeros((len(turns), len(BODY), 3))
    vectors[:, DOF_JOINT, DOF_AXIS] = turns
    return vectors
