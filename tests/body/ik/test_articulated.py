"""The articulated-body solve, checked against dense normal equations."""

import numpy as np
import pytest

from kinetrace.body.ik.articulated import ArticulatedSystem
from kinetrace.body.ik.observations import NormalEquations
from kinetrace.body.model import joints
from kinetrace.core.skeleton import BODY


def is_in_subtree(segment, joint):
    return joint == segment or (joint != 0 and is_in_subtree(segment, BODY.parents[joint]))


@pytest.mark.parametrize("max_dense_frames", [0, 1])
@pytest.mark.parametrize("seed", range(3))
def test_a_step_equals_the_solution_of_the_dense_normal_equations(seed, max_dense_frames, monkeypatch):
    monkeypatch.setattr("kinetrace.body.ik.articulated._MAX_DENSE_FRAMES", max_dense_frames)
    rng, count = np.random.default_rng(seed), 3 + len(joints.DOF_JOINT)
    positions, axes = rng.normal(size=(len(BODY), 3)), rng.normal(size=(count - 3, 3))
    factors, joint_rhs = rng.normal(size=(2, len(BODY), 3, 3)), rng.normal(size=(2, len(BODY), 3))
    joint_hessians, extra_diagonal, extra_rhs = factors @ factors.mT, rng.uniform(0.1, 5, count), rng.normal(size=count)

    jacobians = np.zeros((2, len(BODY), 3, count))  # of each joint's position, and of each segment's rotation
    jacobians[0, :, :, :3] = np.eye(3)
    for column, (segment, axis) in enumerate(zip(joints.DOF_JOINT, axes, strict=True), start=3):
        for joint in (joint for joint in range(len(BODY)) if is_in_subtree(segment, joint)):
            jacobians[:, joint, :, column] = np.cross(axis, positions[joint] - positions[segment]), axis
    hessian = (jacobians.mT @ joint_hessians @ jacobians).sum(axis=(0, 1))
    rhs = (jacobians * joint_rhs[..., None]).sum(axis=(0, 1, 2))

    equations = NormalEquations(positions[None], None)
    equations.position_hessian[0], equations.rotation_hessian[0] = joint_hessians
    equations.position_rhs[0], equations.rotation_rhs[0] = joint_rhs
    system = ArticulatedSystem(equations, axes.T[..., None])
    np.testing.assert_allclose([system.diagonal[:, 0], system.rhs[:, 0]], [np.diag(hessian), rhs], atol=1e-9)
    expected = np.linalg.solve(hessian + np.diag(extra_diagonal), rhs + extra_rhs)
    np.testing.assert_allclose(system.solve(extra_diagonal[:, None], extra_rhs[:, None])[:, 0], expected, atol=1e-9)
