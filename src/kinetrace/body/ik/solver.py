"""Inverse kinematics: Gauss-Newton steps on many frames at once. As in `articulated`, they are a step's last axis."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from kinetrace.body.ik.articulated import ArticulatedSystem
from kinetrace.body.ik.initial_pose import rotations_from_positions
from kinetrace.body.ik.observations import NormalEquations, Observation
from kinetrace.body.model import joints
from kinetrace.core.geometry import quaternion_from_rotation, rotation_from_quaternion
from kinetrace.core.kinematics import forward_kinematics, local_rotations
from kinetrace.core.options import usable_cores
from kinetrace.core.skeleton import BODY

_CHUNK = 512  # frames, which keeps a step's arrays in the cache
_LONGEST_STEP = 0.6  # radians
# Shares of a turn's usual stiffness. A straight limb's twist is nearly free, and a long step in it swings the limb.
_FIRST_DAMPING, _LAST_DAMPING = 0.002, 0.03
_AT_A_LIMIT = 1e9
_PARENTS = BODY.parents
_LOWEST, _HIGHEST, _REST, _USUAL = np.array(
    [joints.LOWER_LIMITS, joints.UPPER_LIMITS, joints.REST_POSE, joints.PRIOR_SIGMAS]
)[..., None]
_TURNING, _OF_TURN = np.unique(
    joints.DOF_JOINT, return_inverse=True
)  # the joints that can turn, and each turn's of those
_OFF_MIDDLE = np.flatnonzero((np.eye(3) != joints.PRE_ROTATIONS).any(axis=(1, 2))).tolist()


class IkSolver:
    """Holds a pose for each frame, and moves them towards whatever observations it is given.

    Attributes:
        positions: (T, J, 3) metres in the world. A frame's change only once `solve` is done with it.
    """

    def __init__(self, offsets: np.ndarray, rough: np.ndarray, turned: np.ndarray | None = None) -> None:
        """Starts from (T, J, 3) rough positions, and from (T, J, 4) rotations if there are any that go with them."""
        self._offsets, self.positions, self._turned = offsets, rough.copy(), turned
        self._roots, self._headings = np.empty((3, len(rough))), np.empty((3, 3, len(rough)))
        self._turns = np.empty((len(joints.DOF_JOINT), len(rough)))
        self._in_chunks(self._guess)

    @cached_property
    def rotations(self) -> np.ndarray:
        """(T, J, 4) quaternions from segment to world."""
        rotations = np.empty((len(self.positions), len(BODY), 4))

        def fill(rows: slice) -> None:
            rotations[rows] = quaternion_from_rotation(self._pose(rows)[1].transpose(3, 2, 0, 1))

        self._in_chunks(fill)
        return rotations

    def solve(self, observations: Sequence[Observation], steps: int) -> None:
        def solve_chunk(rows: slice) -> None:
            for damping in np.geomspace(_FIRST_DAMPING, _LAST_DAMPING, steps):
                self._step(observations, rows, damping)
            self.positions[rows] = self._pose(rows)[0].T

        vars(self).pop("rotations", None)
        self._in_chunks(solve_chunk)

    def _in_chunks(self, work: Callable[[slice], None]) -> None:
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(work, (slice(at, at + _CHUNK) for at in range(0, len(self.positions), _CHUNK))))

    def _guess(self, rows: slice) -> None:
        if self._turned is None:
            world = rotations_from_positions(self.positions[rows], self._offsets)
        else:
            world = rotation_from_quaternion(self._turned[rows])
        self._roots[:, rows] = np.nanmean(
            self.positions[rows] - forward_kinematics(BODY, self._offsets, world), axis=1
        ).T
        local = local_rotations(BODY, world)
        self._headings[..., rows], local[:, 0] = world[:, 0].transpose(1, 2, 0), np.eye(3)
        self._turns[:, rows] = joints.dofs_from_rotations(local).T

    def _pose(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """(3, J, T) positions, and (3, 3, J, T) segment to world."""
        vectors, angles = self._vectors(rows)
        turned = _series(vectors, np.cos(angles), np.sin(angles) / angles, (1 - np.cos(angles)) / angles**2)
        local = dict(zip(_TURNING.tolist(), turned.transpose(2, 0, 1, 3), strict=True))
        for joint in _OFF_MIDDLE:
            local[joint] = np.einsum("ij,jkt->ikt", joints.PRE_ROTATIONS[joint], local[joint])
        positions, world = np.empty((3, len(BODY), angles.shape[1])), np.empty((3, 3, len(BODY), angles.shape[1]))
        positions[:, 0] = self._roots[:, rows]
        for joint, parent in enumerate(_PARENTS):
            above = world[:, :, parent] if joint else self._headings[..., rows]
            world[:, :, joint] = np.einsum("ijt,jkt->ikt", above, local[joint]) if joint in local else above
            if joint:
                positions[:, joint] = positions[:, parent] + np.einsum("ijt,j->it", above, self._offsets[joint])
        return positions, world

    def _vectors(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """(3, K, T) rotation vectors of the joints that turn, and their (K, T) angles, which are never 0."""
        turns = self._turns[:, rows]
        vectors = np.zeros((3, len(_TURNING), turns.shape[1]))
        vectors[joints.DOF_AXIS, _OF_TURN] = turns
        return vectors, np.sqrt(np.maximum(np.einsum("ikt,ikt->kt", vectors, vectors), 1e-12))

    def _axes(self, world: np.ndarray, rows: slice) -> np.ndarray:
        """(3, N, T) about which each turn's change moves its segment, by the right Jacobian of its rotation vector."""
        vectors, angles = self._vectors(rows)
        ratio = np.sin(angles) / angles
        jacobians = _series(vectors, ratio, (np.cos(angles) - 1) / angles**2, (1 - ratio) / angles**2)
        return np.einsum("ijkt,jakt->iakt", world[:, :, _TURNING], jacobians)[:, joints.DOF_AXIS, _OF_TURN]

    def _step(self, observations: Sequence[Observation], rows: slice, damping: float) -> None:
        positions, world = self._pose(rows)
        pulls = NormalEquations(positions.T, world.transpose(3, 2, 0, 1))
        for observation in observations:
            observation.linearize(pulls, rows)
        springs, turns = ArticulatedSystem(pulls, self._axes(world, rows)), self._turns[:, rows]

        stiffness, pull = np.ones(springs.rhs.shape), np.zeros(springs.rhs.shape)
        pull[3:] = (_REST - turns) / _USUAL**2
        blocked = np.where(springs.rhs[3:] + pull[3:] > 0, turns >= _HIGHEST, turns <= _LOWEST)
        stiffness[3:] += 1 / _USUAL**2 + damping * np.median(springs.diagonal[3:], axis=0) + blocked * _AT_A_LIMIT
        step = springs.solve(stiffness, pull)
        self._roots[:, rows] += step[:3]
        turns += np.clip(step[3:], -_LONGEST_STEP, _LONGEST_STEP)
        np.clip(turns, _LOWEST, _HIGHEST, out=turns)


def _series(vectors: np.ndarray, plain: np.ndarray, crossed: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """(3, 3, ...) so much of the identity, of the cross product with (3, ...) vectors, and of their outer product."""
    matrices, across = (outer * vectors)[:, None] * vectors, crossed * vectors
    for axis, (one, other) in enumerate(((1, 2), (2, 0), (0, 1))):
        matrices[axis, axis] += plain
        matrices[other, one] += across[axis]
        matrices[one, other] -= across[axis]
    return matrices
