"""Inverse kinematics by damped Gauss-Newton steps, on many frames at once.

The unknowns of a frame are the position of the root and the N degrees of freedom (DOFs) of `model.joints`. Frames are
independent. As in `articulated`, they are the last axis of the arrays inside a step.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinetrace.body.ik.articulated import CYCLIC_AXES, ArticulatedSystem
from kinetrace.body.ik.initial_pose import rotations_from_positions
from kinetrace.body.ik.observations import NormalEquations, Observation, RowSelection
from kinetrace.body.ik.smoothing import MIN_SMOOTHED_FRAMES, find_spikes
from kinetrace.body.model import joints
from kinetrace.core.arrays import equal_part_size
from kinetrace.core.geometry import (
    nearest_rotation,
    quaternion_from_rotation,
    rotation_from_quaternion,
    rotation_from_vector,
)
from kinetrace.core.kinematics import forward_kinematics, local_rotations
from kinetrace.core.options import usable_cores
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import median

_CHUNK_FRAMES = 512  # keeps the arrays of a step in the CPU cache
_MAX_STEP_RAD = 0.6
# Damping, as a fraction of the median diagonal of the Hessian, in the first and the last step. It is needed because
# the twist of a straight limb is nearly unconstrained, and a long step in that DOF would swing the limb.
_FIRST_DAMPING, _LAST_DAMPING = 0.002, 0.03
_ACTIVE_LIMIT_WEIGHT = 1e9  # freezes a DOF that is at a joint limit and is being pushed past it
_MAX_SPIKE_PASSES = 3  # a spike can hide a smaller one beside it
_SPIKE_TOLERANCE_M = 0.02  # how far the removal of a spike may move a joint from its path
_PROXIMAL_DOFS = ~np.isin(joints.DOF_JOINT, BODY.indices(both_sides("elbow", "wrist", "knee", "ankle")))
_PARENTS = BODY.parents
_LOWER_LIMITS, _UPPER_LIMITS, _REST_POSE, _PRIOR_SIGMAS = np.array(
    [joints.LOWER_LIMITS, joints.UPPER_LIMITS, joints.REST_POSE, joints.PRIOR_SIGMAS]
)[..., None]
# The K joints that have a DOF, and for each DOF the index of its joint among those.
_MOVABLE_JOINTS, _MOVABLE_INDEX = np.unique(joints.DOF_JOINT, return_inverse=True)
_PRE_ROTATED_JOINTS = np.flatnonzero((np.eye(3) != joints.PRE_ROTATIONS).any(axis=(1, 2))).tolist()


class IkSolver:
    """Holds a pose for each frame, and refines those poses against the observations that it is given.

    Args:
        offsets: (J, 3) metres, the skeleton.
        positions: (T, J, 3) approximate joint positions to start from.
        rotations: (T, J, 4) quaternions that go with those positions, if there are any.

    Attributes:
        positions: (T, J, 3) metres in the world. A frame is updated only once `solve` has finished with it.
    """

    def __init__(self, offsets: np.ndarray, positions: np.ndarray, rotations: np.ndarray | None = None) -> None:
        count = len(positions)
        self._offsets, self.positions, self._initial_rotations = offsets, positions.copy(), rotations
        self._root_positions, self._initial_root_rotations = np.empty((3, count)), np.empty((3, 3, count))
        self._dofs = np.empty((len(joints.DOF_JOINT), count))
        self._for_each_chunk(self._initialize)

    @cached_property
    def rotations(self) -> np.ndarray:
        """(T, J, 4) quaternions from segment to world."""
        rotations = np.empty((len(self.positions), len(BODY), 4))

        def fill(rows: slice) -> None:
            rotations[rows] = quaternion_from_rotation(self._forward_kinematics(rows)[1].transpose(3, 2, 0, 1))

        self._for_each_chunk(fill)
        return rotations

    def solve(self, observations: Sequence[Observation], steps: int) -> None:
        """Takes this many Gauss-Newton steps from the current poses."""

        def solve_chunk(rows: slice) -> None:
            for step in range(steps):
                damping = _FIRST_DAMPING * (_LAST_DAMPING / _FIRST_DAMPING) ** (step / max(steps - 1, 1))
                self._gauss_newton_step(observations, rows, damping)
            self.positions[rows] = self._forward_kinematics(rows)[0].T

        vars(self).pop("rotations", None)  # invalidates the cached property
        self._for_each_chunk(solve_chunk)

    def remove_spikes(self, times: np.ndarray) -> None:
        """Interpolates each joint's rotation across single-frame spikes.

        Frames are solved independently, so an outlier or a local minimum can affect one frame alone, and the smoothing
        of positions keeps that as it keeps an impact.
        """
        if len(times) < MIN_SMOOTHED_FRAMES:
            return
        roots = self._initial_root_rotations.transpose(2, 0, 1) @ rotation_from_vector(self._dofs[:3].T)
        # Two rotation matrices are apart by sqrt(2) times the angle between them.
        root_spikes = np.sqrt(2) * find_spikes(roots.reshape(-1, 9) / np.sqrt(2), times).reshape(roots.shape)
        dofs = self._dofs.copy()
        for joint in _MOVABLE_JOINTS[1:]:
            for _ in range(_MAX_SPIKE_PASSES):
                if not (spikes := find_spikes(dofs[joint == joints.DOF_JOINT].T, times)).any():
                    break
                dofs[joint == joints.DOF_JOINT] -= spikes.T
        rows = np.flatnonzero(root_spikes.any(axis=(1, 2)) | (dofs != self._dofs).any(axis=0))
        old_dofs, old_roots = self._dofs[:, rows], self._initial_root_rotations[..., rows]
        dofs[:3] = 0
        self._dofs[:, rows] = dofs[:, rows]
        self._initial_root_rotations[..., rows] = nearest_rotation(roots[rows] - root_spikes[rows]).transpose(1, 2, 0)

        # Between frames in which a straight limb is twisted differently, interpolation can swing it off its path.
        # Such a frame keeps only the corrections of its distal joints.
        positions, expected = (
            self._forward_kinematics(rows)[0].T,
            (self.positions[rows - 1] + self.positions[rows + 1]) / 2,
        )
        before, after = (np.linalg.norm(pose - expected, axis=-1) for pose in (self.positions[rows], positions))
        worse = (after - before).max(axis=1) > np.maximum((before - after).max(axis=1), _SPIKE_TOLERANCE_M)
        self._dofs[np.ix_(_PROXIMAL_DOFS, rows[worse])] = old_dofs[np.ix_(_PROXIMAL_DOFS, worse)]
        self._initial_root_rotations[..., rows[worse]] = old_roots[..., worse]
        self.positions[rows] = self._forward_kinematics(rows)[0].T
        vars(self).pop("rotations", None)

    def _gauss_newton_step(self, observations: Sequence[Observation], rows: slice, damping: float) -> None:
        vectors = self._rotation_vectors(rows)
        positions, world = self._forward_kinematics(rows, vectors)
        equations = NormalEquations(positions.T, world.transpose(3, 2, 0, 1))
        for observation in observations:
            observation.linearize(equations, rows)
        system, dofs = ArticulatedSystem(equations, _jacobian_axes(world, vectors)), self._dofs[:, rows]

        # Add a Gaussian prior about the rest pose, the damping, and the active joint limits. Rows 0 to 2 are the root.
        diagonal, rhs = np.ones(system.rhs.shape), np.zeros(system.rhs.shape)
        rhs[3:] = (_REST_POSE - dofs) / _PRIOR_SIGMAS**2
        at_limit = np.where(system.rhs[3:] + rhs[3:] > 0, dofs >= _UPPER_LIMITS, dofs <= _LOWER_LIMITS)
        diagonal[3:] += 1 / _PRIOR_SIGMAS**2 + damping * median(system.diagonal[3:]) + at_limit * _ACTIVE_LIMIT_WEIGHT

        step = system.solve(diagonal, rhs)
        self._root_positions[:, rows] += step[:3]
        dofs += np.clip(step[3:], -_MAX_STEP_RAD, _MAX_STEP_RAD)
        np.clip(dofs, _LOWER_LIMITS, _UPPER_LIMITS, out=dofs)

    def _forward_kinematics(
        self, rows: RowSelection, rotations: "_RotationVectors | None" = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(3, J, T) joint positions, and (3, 3, J, T) rotations from segment to world."""
        vectors, squares, cosines, sinc = rotations or self._rotation_vectors(rows)
        matrices = _rodrigues_form(vectors, cosines, sinc, (1 - cosines) / squares)
        local = dict(zip(_MOVABLE_JOINTS.tolist(), matrices.transpose(2, 0, 1, 3), strict=True))
        for joint in _PRE_ROTATED_JOINTS:
            local[joint] = np.einsum("ij,jkt->ikt", joints.PRE_ROTATIONS[joint], local[joint])
        world = np.empty((3, 3, len(BODY), squares.shape[1]))
        for joint, parent in enumerate(_PARENTS):
            base = world[:, :, parent] if joint else self._initial_root_rotations[..., rows]
            if joint in local:
                np.einsum("ijt,jkt->ikt", base, local[joint], out=world[:, :, joint])
            else:
                world[:, :, joint] = base
        bones = np.einsum("ijkt,kj->ikt", world[:, :, _PARENTS[1:]], self._offsets[1:])
        return self._root_positions[:, None, rows] + joints.SUBTREES[1:].T @ bones, world

    def _rotation_vectors(self, rows: RowSelection) -> "_RotationVectors":
        dofs = self._dofs[:, rows]
        vectors = np.zeros((3, len(_MOVABLE_JOINTS), dofs.shape[1]))
        vectors[joints.DOF_AXIS, _MOVABLE_INDEX] = dofs
        angles = np.sqrt(np.maximum(np.einsum("ikt,ikt->kt", vectors, vectors), 1e-12))
        return _RotationVectors(vectors, angles**2, np.cos(angles), np.sin(angles) / angles)

    def _initialize(self, rows: slice) -> None:
        if self._initial_rotations is None:
            world = rotations_from_positions(self.positions[rows], self._offsets)
        else:
            world = rotation_from_quaternion(self._initial_rotations[rows])
        root_estimates = self.positions[rows] - forward_kinematics(BODY, self._offsets, world)
        self._root_positions[:, rows] = np.nanmean(root_estimates, axis=1).T
        # The pelvis DOFs are relative to its initial rotation, which keeps them far from the singularity.
        local = local_rotations(BODY, world)
        self._initial_root_rotations[..., rows], local[:, 0] = world[:, 0].transpose(1, 2, 0), np.eye(3)
        self._dofs[:, rows] = joints.dofs_from_rotations(local).T

    def _for_each_chunk(self, function: Callable[[slice], None]) -> None:
        count = len(self.positions)
        if count <= _CHUNK_FRAMES:
            function(slice(0, count))
            return
        size = equal_part_size(count, _CHUNK_FRAMES)  # equal chunks keep the cores equally busy
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(function, [slice(start, start + size) for start in range(0, count, size)]))


class _RotationVectors(NamedTuple):
    """(3, K, T) radians for the movable joints, and three (K, T) functions of their angles, which are never 0."""

    vectors: np.ndarray
    squares: np.ndarray
    cosines: np.ndarray
    sinc: np.ndarray


def _jacobian_axes(world: np.ndarray, rotations: _RotationVectors) -> np.ndarray:
    """(3, N, T) the world axis about which each DOF rotates its segment, from the right Jacobian of SO(3)."""
    vectors, squares, cosines, sinc = rotations
    jacobians = _rodrigues_form(vectors, sinc, (cosines - 1) / squares, (1 - sinc) / squares)
    in_world = np.einsum("ijkt,jakt->iakt", world[:, :, _MOVABLE_JOINTS], jacobians)
    return in_world[:, joints.DOF_AXIS, _MOVABLE_INDEX]


def _rodrigues_form(vectors: np.ndarray, identity: np.ndarray, skew: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """(3, 3, ...) matrices `identity * I + skew * [v]x + outer * v v'`, for (3, ...) vectors v."""
    matrices, skew_terms = (outer * vectors)[:, None] * vectors, skew * vectors
    for i, j, k in CYCLIC_AXES:
        matrices[i, i] += identity
        matrices[k, j] += skew_terms[i]
        matrices[j, k] -= skew_terms[i]
    return matrices
