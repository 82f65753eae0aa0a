"""A step along the tree, against the normal equations written out in full."""

import numpy as np
import pytest

from kinetrace.body.ik.articulated import ArticulatedSystem
from kinetrace.body.ik.observations import NormalEquations
from kinetrace.body.model import joints
from kinetrace.core.skeleton import BODY


def carries(segment, joint):
    return joint == segment or (joint != 0 and carries(segment, BODY.parents[joint]))


@pytest.mark.parametrize("seed", range(3))
def test_a_step_is_that_of_the_normal_equations(seed):
    rng, count = np.random.default_rng(seed), 3 + len(joints.DOF_JOINT)
    positions, axes = rng.normal(size=(len(BODY), 3)), rng.normal(size=(count - 3, 3))
    roots, loads = rng.normal(size=(2, len(BODY), 3, 3)), rng.normal(size=(2, len(BODY), 3))
    springs, own_stiffness, own_pull = roots @ roots.mT, rng.uniform(0.1, 5, count), rng.normal(size=count)

    jacobians = np.zeros((2, len(BODY), 3, count))  # of each joint's place, and of each segment's turn
    jacobians[0, :, :, :3] = np.eye(3)
    for column, (segment, axis) in enumerate(zip(joints.DOF_JOINT, axes, strict=True), start=3):
        for joint in (joint for joint in range(len(BODY)) if carries(segment, joint)):
            jacobians[:, joint, :, column] = np.cross(axis, positions[joint] - positions[segment]), axis
    hessian = (jacobians.mT @ springs @ jacobians).sum(axis=(0, 1))
    gradient = (jacobians * loads[..., None]).sum(axis=(0, 1, 2))

    pulls = NormalEquations(positions[None], None)
    (pulls.position_hessian[0], pulls.rotation_hessian[0]), (pulls.position_rhs[0], pulls.rotation_rhs[0]) = (
        springs,
        loads,
    )
    ours = ArticulatedSystem(pulls, axes.T[..., None])
    np.testing.assert_allclose([ours.diagonal[:, 0], ours.rhs[:, 0]], [np.diag(hessian), gradient], atol=1e-9)
    wanted = np.linalg.solve(hessian + np.diag(own_stiffness), gradient + own_pull)
    np.testing.assert_allclose(ours.solve(own_stiffness[:, None], own_pull[:, None])[:, 0], wanted, atol=1e-9)
