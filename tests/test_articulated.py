"""A step along the tree, against the normal equations written out in full."""

import numpy as np
import pytest

from kinetrace.body import joints
from kinetrace.body.articulated import Springs
from kinetrace.body.observations import Pulls
from kinetrace.core.skeleton import BODY


def carries(segment, joint):
    return joint == segment or (joint != 0 and carries(segment, BODY.parents[joint]))


@pytest.mark.parametrize("seed", range(3))
def test_a_step_is_that_of_the_normal_equations(seed):
    rng, count = np.random.default_rng(seed), 3 + len(joints.JOINT)
    positions, axes = rng.normal(size=(len(BODY), 3)), rng.normal(size=(count - 3, 3))
    roots, loads = rng.normal(size=(2, len(BODY), 3, 3)), rng.normal(size=(2, len(BODY), 3))
    springs, own_stiffness, own_pull = roots @ roots.mT, rng.uniform(0.1, 5, count), rng.normal(size=count)

    jacobians = np.zeros((2, len(BODY), 3, count))  # of each joint's place, and of each segment's turn
    jacobians[0, :, :, :3] = np.eye(3)
    for column, (segment, axis) in enumerate(zip(joints.JOINT, axes, strict=True), start=3):
        for joint in (joint for joint in range(len(BODY)) if carries(segment, joint)):
            jacobians[:, joint, :, column] = np.cross(axis, positions[joint] - positions[segment]), axis
    hessian = (jacobians.mT @ springs @ jacobians).sum(axis=(0, 1))
    gradient = (jacobians * loads[..., None]).sum(axis=(0, 1, 2))

    pulls = Pulls(positions[None], None)
    (pulls.stiffness[0], pulls.turn_stiffness[0]), (pulls.force[0], pulls.torque[0]) = springs, loads
    ours = Springs(pulls, axes.T[..., None])
    np.testing.assert_allclose([ours.stiffness[:, 0], ours.pull[:, 0]], [np.diag(hessian), gradient], atol=1e-9)
    wanted = np.linalg.solve(hessian + np.diag(own_stiffness), gradient + own_pull)
    np.testing.assert_allclose(ours.step(own_stiffness[:, None], own_pull[:, None])[:, 0], wanted, atol=1e-9)
