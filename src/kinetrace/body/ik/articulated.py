"""Solves the normal equations of one Gauss-Newton step along the kinematic tree, without forming the full matrix.

This is Featherstone's articulated-body algorithm, with Hessians in place of inertias and right-hand sides in place of
forces. A spatial vector has six components: a rotation, and then a translation at the root.

Frames are the last axis of every array here, so that NumPy's inner loops are long.
"""

import numpy as np

from kinetrace.body.ik.observations import NormalEquations
from kinetrace.body.model import joints
from kinetrace.core.skeleton import BODY

CYCLIC_AXES = ((0, 1, 2), (1, 2, 0), (2, 0, 1))
# The M unknowns are the three translations of the root, followed by the N rotational degrees of freedom.
_JOINT_OF_UNKNOWN = np.concatenate([[0, 0, 0], joints.DOF_JOINT])
_UNKNOWNS_OF_JOINT = [np.flatnonzero(joint == _JOINT_OF_UNKNOWN).tolist() for joint in range(len(BODY))]
_PARENTS = BODY.parents
# For each joint that has unknowns: those, and a row that is 1 for the joints of its subtree.
_MOVABLE_UNKNOWNS = [slice(unknowns[0], unknowns[-1] + 1) for unknowns in _UNKNOWNS_OF_JOINT if unknowns]
_MOVABLE_SUBTREES = joints.SUBTREES[sorted(set(_JOINT_OF_UNKNOWN))]
# (M, M) the pairs of unknowns of which the first moves the second. The Hessian is 0 for unknowns on different limbs.
_MOVES = np.triu(joints.SUBTREES[np.ix_(_JOINT_OF_UNKNOWN, _JOINT_OF_UNKNOWN)], 1)
_MAX_DENSE_FRAMES = 32  # with so few, the recursion's many NumPy calls take longer than solving the full matrices


class ArticulatedSystem:
    """The normal equations in terms of the skeleton's unknowns.

    Args:
        axes: (3, N, T) the world axis of each rotational degree of freedom.

    Attributes:
        diagonal: (M, T) the diagonal of J'WJ.
        rhs: (M, T) J'Wr.
    """

    def __init__(self, equations: NormalEquations, axes: np.ndarray) -> None:
        lever_arms = equations.positions.T - equations.positions.T[:, :1]
        # (M, 6, T) the spatial motion that each unknown gives its subtree, which is its column of the Jacobian.
        self._columns = np.zeros((len(_JOINT_OF_UNKNOWN), 6, lever_arms.shape[2]))
        self._columns[:3, 3:] = np.eye(3)[..., None]
        rotational = self._columns[3:].swapaxes(0, 1)
        rotational[:3] = axes
        _cross(lever_arms[:, joints.DOF_JOINT], axes, rotational[3:])
        self._blocks = _spatial_blocks(equations, lever_arms)

        # (M, 7, T) the row s'[H | b] of each unknown's column s, with the block of its whole subtree.
        self._rows = np.empty((len(_JOINT_OF_UNKNOWN), 7, lever_arms.shape[2]))
        subtrees = (_MOVABLE_SUBTREES @ self._blocks.reshape(len(BODY), -1)).reshape(-1, *self._blocks.shape[1:])
        for own, block in zip(_MOVABLE_UNKNOWNS, subtrees, strict=True):
            np.einsum("mit,ijt->mjt", self._columns[own], block, out=self._rows[own])
        self.diagonal, self.rhs = np.einsum("mit,mit->mt", self._columns, self._rows[:, :6]), self._rows[:, 6]

    def solve(self, extra_diagonal: np.ndarray, extra_rhs: np.ndarray) -> np.ndarray:
        """The (M, T) step, with these (M, T) terms added. It overwrites the system, so call it only once."""
        if extra_rhs.shape[1] <= _MAX_DENSE_FRAMES:
            return self._solve_dense(extra_diagonal, extra_rhs)
        # Eliminate the unknowns from the leaves to the root, by Schur complements.
        gains = np.empty((len(_JOINT_OF_UNKNOWN), 7, extra_rhs.shape[1]))
        for joint in reversed(range(len(BODY))):
            block = self._blocks[joint]
            for unknown in reversed(_UNKNOWNS_OF_JOINT[joint]):
                row, pivot = self._project(unknown, block)
                row[6] += extra_rhs[unknown]
                np.divide(row, pivot + extra_diagonal[unknown], out=gains[unknown])
                block -= row[:6, None] * gains[unknown]
            if joint:
                self._blocks[_PARENTS[joint]] += block

        # Substitute back, from the root to the leaves.
        step, motions = np.empty(extra_rhs.shape), [np.zeros((6, extra_rhs.shape[1]))] * len(BODY)
        for joint, parent in enumerate(_PARENTS):
            motion = motions[parent]
            for unknown in _UNKNOWNS_OF_JOINT[joint]:
                step[unknown] = gains[unknown, 6] - np.einsum("it,it->t", gains[unknown, :6], motion)
                motion = motion + self._columns[unknown] * step[unknown]
            motions[joint] = motion
        return step

    def _solve_dense(self, extra_diagonal: np.ndarray, extra_rhs: np.ndarray) -> np.ndarray:
        upper = self._columns.transpose(2, 0, 1) @ self._rows[:, :6].T * _MOVES
        hessians, unknowns = upper + upper.swapaxes(1, 2), np.arange(len(_MOVES))
        hessians[:, unknowns, unknowns] = (self.diagonal + extra_diagonal).T
        return np.linalg.solve(hessians, (self.rhs + extra_rhs).T[..., None])[..., 0].T

    def _project(self, unknown: int, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the unknown's column s and a block [H | b], returns the (7, T) row s'[H | b] and the (T,) pivot s'Hs."""
        row = np.einsum("it,ijt->jt", self._columns[unknown], block)
        return row, np.einsum("it,it->t", self._columns[unknown], row[:6])


def _spatial_blocks(equations: NormalEquations, lever_arms: np.ndarray) -> np.ndarray:
    """(J, 6, 7, T) each joint's Hessian for a spatial motion about the root, with its right-hand side as column 6."""
    blocks = np.empty((len(BODY), 6, 7, lever_arms.shape[2]))
    rows = blocks.transpose(1, 2, 0, 3)
    rows[3:, 3:6], rows[3:, 6] = equations.position_hessian.T, equations.position_rhs.T
    _cross(lever_arms, equations.position_hessian.T, rows[3:, :3].swapaxes(0, 1))
    _cross(lever_arms, rows[3:], rows[:3])
    rows[:3, :3] += equations.rotation_hessian.T
    rows[:3, 6] += equations.rotation_rhs.T
    return blocks


def _cross(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """The cross product along the first axis. `np.cross` would put that axis last in memory."""
    for i, j, k in CYCLIC_AXES:
        component = np.multiply(first[j], second[k], out=out[i])
        component -= first[k] * second[j]
