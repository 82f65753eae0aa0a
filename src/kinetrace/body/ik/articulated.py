"""One Gauss-Newton step of a skeleton, solved along its tree as a robot's dynamics are.

This is Featherstone's articulated body algorithm, with stiffness for inertia. It gives what the normal equations
would, and never forms them. A motion is six numbers: spin, then velocity at the root.

Frames are the last axis here, and a vector's or matrix's own axes the first, so that NumPy's inner loops are long.
"""

import numpy as np

from kinetrace.body.ik.observations import NormalEquations
from kinetrace.body.model import joints
from kinetrace.core.skeleton import BODY

_OWNERS = np.concatenate([[0, 0, 0], joints.DOF_JOINT])  # the joint of each freedom: the root's travel, then the turns
_PARENTS = BODY.parents
_OWNED = [np.flatnonzero(joint == _OWNERS).tolist() for joint in range(len(BODY))]


class ArticulatedSystem:
    """The pulls on a pose, as its freedoms feel them. `axes` are (3, N - 3, T) those of the turns, in the world.

    Attributes:
        stiffness, pull: (N, T) of each freedom, with all the others held.
    """

    def __init__(self, pulls: NormalEquations, axes: np.ndarray) -> None:
        arms = pulls.positions.T - pulls.positions.T[:, :1]
        self._motions = np.zeros((len(_OWNERS), 6, arms.shape[2]))
        self._motions[:3, 3:] = np.eye(3)[..., None]
        turning = self._motions[3:].swapaxes(0, 1)
        turning[:3] = axes
        _cross(arms[:, joints.DOF_JOINT], axes, turning[3:])
        self._own = _at_the_root(pulls, arms)

        self.diagonal, self.rhs = np.empty((2, len(_OWNERS), arms.shape[2]))
        carried = self._own.copy()
        for joint in reversed(range(len(BODY))):
            for freedom in _OWNED[joint]:
                resisted, self.diagonal[freedom] = self._resisted(freedom, carried[joint])
                self.rhs[freedom] = resisted[6]
            if joint:
                carried[_PARENTS[joint]] += carried[joint]

    def solve(self, stiffness: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """(N, T) how far each freedom gives way, with this (N, T) stiffness and pull of its own. Call it once."""
        giving = np.empty((len(_OWNERS), 7, pull.shape[1]))
        for joint in reversed(range(len(BODY))):
            limb = self._own[joint]
            for freedom in reversed(_OWNED[joint]):
                resisted, held = self._resisted(freedom, limb)
                resisted[6] += pull[freedom]
                np.divide(resisted, held + stiffness[freedom], out=giving[freedom])
                limb -= resisted[:6, None] * giving[freedom]
            if joint:
                self._own[_PARENTS[joint]] += limb

        step, moved = np.empty(pull.shape), [np.zeros((6, pull.shape[1]))] * len(BODY)
        for joint, parent in enumerate(_PARENTS):
            motion = moved[parent]
            for freedom in _OWNED[joint]:
                step[freedom] = giving[freedom, 6] - np.einsum("it,it->t", giving[freedom, :6], motion)
                motion = motion + self._motions[freedom] * step[freedom]
            moved[joint] = motion
        return step

    def _resisted(self, freedom: int, limb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(7, T) a limb's answer to this freedom's motion, and (T,) its stiffness against that."""
        resisted = np.einsum("it,ijt->jt", self._motions[freedom], limb)
        return resisted, np.einsum("it,it->t", self._motions[freedom], resisted[:6])


def _at_the_root(pulls: NormalEquations, arms: np.ndarray) -> np.ndarray:
    """(J, 6, 7, T) each joint's stiffness against a motion, with its pull as a last column."""
    own = np.empty((len(BODY), 6, 7, arms.shape[2]))
    rows = own.transpose(1, 2, 0, 3)
    rows[3:, 3:6], rows[3:, 6] = pulls.position_hessian.T, pulls.position_rhs.T
    _cross(arms, pulls.position_hessian.T, rows[3:, :3].swapaxes(0, 1))
    _cross(arms, rows[3:], rows[:3])
    rows[:3, :3] += pulls.rotation_hessian.T
    rows[:3, 6] += pulls.rotation_rhs.T
    return own


def _cross(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """Along the first axis. `np.cross` would lay its answer out with that axis last."""
    for axis, (one, other) in enumerate(((1, 2), (2, 0), (0, 1))):
        np.subtract(first[one] * second[other], first[other] * second[one], out=out[axis])
