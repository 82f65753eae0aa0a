"""Inverse kinematics: Gauss-Newton steps on many frames at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from kinetrace.body import joints
from kinetrace.body.first_guess import guess_rotations
from kinetrace.body.observations import Observation, Pulls
from kinetrace.core.geometry import (
    cross_matrix,
    quaternion_from_rotation,
    rotation_from_quaternion,
    rotation_from_vector,
)
from kinetrace.core.kinematics import joint_positions, local_rotations
from kinetrace.core.options import usable_cores
from kinetrace.core.skeleton import BODY

_CHUNK = 128  # frames, which keeps a step's arrays in the cache
_LONGEST_STEP = 0.6  # radians
# Shares of a turn's usual stiffness. A straight limb's twist is nearly free, and a long step in it swings the limb.
_FIRST_DAMPING, _LAST_DAMPING = 0.002, 0.03
_AT_A_LIMIT = 1e9
_PARENTS = BODY.parents


def _carried() -> np.ndarray:
    """(J, J) 1 where the row's segment carries the column's joint."""
    carried = np.eye(len(BODY))
    for joint in range(len(BODY) - 1, 0, -1):
        carried[_PARENTS[joint]] += carried[joint]
    return carried


_CARRIED = _carried()
_OWNERS = np.concatenate([[0, 0, 0], joints.JOINT])  # the root's travel comes before the turns
_COUPLED = np.triu(_CARRIED[np.ix_(_OWNERS, _OWNERS)], 1)
_TURNS = np.arange(3, len(_OWNERS))


class Solver:
    """Holds a pose for each frame, and moves them towards whatever observations it is given.

    Attributes:
        positions: (T, J, 3) metres in the world.
        rotations: (T, J, 4) quaternions from segment to world.
    """

    def __init__(self, offsets: np.ndarray, rough: np.ndarray, turned: np.ndarray | None = None) -> None:
        """Starts from (T, J, 3) rough positions, and from (T, J, 4) rotations if there are any that go with them."""
        self._offsets, self.positions, self._turned = offsets, rough.copy(), turned
        self._roots, self._headings = np.empty((len(rough), 3)), np.empty((len(rough), 3, 3))
        self._turns, self.rotations = np.empty((len(rough), len(joints.JOINT))), np.empty((len(rough), len(BODY), 4))
        self._in_chunks(self._guess)

    def solve(self, observations: Sequence[Observation], steps: int) -> None:
        def solve_chunk(rows: slice) -> None:
            for damping in np.geomspace(_FIRST_DAMPING, _LAST_DAMPING, steps):
                self._step(observations, rows, damping)
            self.rotations[rows] = quaternion_from_rotation(self._pose(rows)[1])

        self._in_chunks(solve_chunk)

    def _in_chunks(self, work: Callable[[slice], None]) -> None:
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(work, (slice(at, at + _CHUNK) for at in range(0, len(self._roots), _CHUNK))))

    def _guess(self, rows: slice) -> None:
        if self._turned is None:
            world = guess_rotations(self.positions[rows], self._offsets)
        else:
            world = rotation_from_quaternion(self._turned[rows])
        self._roots[rows] = np.nanmean(self.positions[rows] - joint_positions(BODY, self._offsets, world), axis=1)
        local = local_rotations(BODY, world)
        self._headings[rows], local[:, 0] = world[:, 0], np.eye(3)
        self._turns[rows] = joints.turns_of(local)

    def _pose(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Sets the positions. Returns each joint's (T, J, 3) rotation vector and (T, J, 3, 3) segment to world."""
        vectors = joints.vectors_of(self._turns[rows])
        world = joints.MIDDLES @ rotation_from_vector(vectors)
        for joint, parent in enumerate(_PARENTS):
            world[:, joint] = (world[:, parent] if joint else self._headings[rows]) @ world[:, joint]
        self.positions[rows] = self._roots[rows, None] + joint_positions(BODY, self._offsets, world)
        return vectors, world

    def _step(self, observations: Sequence[Observation], rows: slice, damping: float) -> None:
        vectors, world = self._pose(rows)
        pulls = Pulls(self.positions[rows], world)
        for observation in observations:
            observation.pull(pulls, rows)
        axes = (world @ _right_jacobian(vectors)).swapaxes(2, 3)[:, joints.JOINT, joints.AXIS]
        hessian, gradient = _normal_equations(pulls, axes)

        turns = self._turns[rows]
        gradient[:, 3:] += (joints.REST - turns) / joints.USUAL**2
        blocked = np.where(gradient[:, 3:] > 0, turns >= joints.HIGHEST, turns <= joints.LOWEST)
        usual = np.median(hessian[:, _TURNS, _TURNS], axis=1, keepdims=True)
        hessian[:, _TURNS, _TURNS] += 1 / joints.USUAL**2 + damping * usual + blocked * _AT_A_LIMIT
        step = np.linalg.solve(hessian + np.eye(len(_OWNERS)), gradient[..., None])[..., 0]
        self._roots[rows] += step[:, :3]
        turns += np.clip(step[:, 3:], -_LONGEST_STEP, _LONGEST_STEP)
        np.clip(turns, joints.LOWEST, joints.HIGHEST, out=turns)


def _right_jacobian(vectors: np.ndarray) -> np.ndarray:
    """(..., 3, 3) from a change in a rotation vector to the turn it makes, in the turned axes."""
    angle = np.maximum(np.linalg.norm(vectors, axis=-1), 1e-4)[..., None, None]
    cross = cross_matrix(vectors)
    return np.eye(3) - (1 - np.cos(angle)) / angle**2 * cross + (angle - np.sin(angle)) / angle**3 * (cross @ cross)


def _normal_equations(pulls: Pulls, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, N, N) and (T, N) for the root's travel and the turns about (T, N - 3, 3) axes.

    Stiffness is summed up the tree as a robot's inertia is (the composite rigid body algorithm), which is far
    cheaper than forming the Jacobian. A motion is six numbers: spin, then velocity at the root.
    """
    count = len(axes)
    arms = pulls.positions - pulls.positions[:, :1]
    lever = cross_matrix(arms)
    coupling = lever @ pulls.stiffness
    own = np.empty((count, len(BODY), 6, 7))  # stiffness, with the pull as a last column
    own[..., :3, :3], own[..., :3, 3:6] = pulls.turn_stiffness - coupling @ lever, coupling
    own[..., 3:, :3], own[..., 3:, 3:6] = coupling.swapaxes(2, 3), pulls.stiffness
    own[..., :3, 6], own[..., 3:, 6] = pulls.torque + np.cross(arms, pulls.force), pulls.force
    carried = (_CARRIED[_OWNERS] @ own.reshape(count, len(BODY), -1)).reshape(count, -1, 6, 7)

    motions = np.zeros((count, len(_OWNERS), 6))
    motions[:, :3, 3:] = np.eye(3)
    motions[:, 3:, :3], motions[:, 3:, 3:] = axes, np.cross(arms[:, joints.JOINT], axes)
    resisted = (motions[:, :, None] @ carried)[:, :, 0]
    products = motions @ resisted[..., :6].swapaxes(1, 2)
    upper = products * _COUPLED
    return upper + upper.swapaxes(1, 2) + products * np.eye(len(_OWNERS)), resisted[..., 6]
