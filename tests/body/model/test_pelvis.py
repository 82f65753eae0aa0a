"""The anatomical pelvis, which tilts backwards from the trunk's line as the thighs come up."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import random_motion
from support.fitted_motions import motion_from_angles

from kinetrace.body.model.pelvis import pelvis_rotations
from kinetrace.core.geometry import rotation_from_quaternion


def anterior_tilt(degrees):
    """The pelvis's tilt in degrees, for a body that faces +X."""
    rotations = rotation_from_quaternion(motion_from_angles(np.zeros(1), degrees).rotations)
    return Rotation.from_matrix(pelvis_rotations(rotations)[0]).as_rotvec(degrees=True)[1]


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [(0, 0, 0), (100, 100, -18.1), (100, 0, -9.05), (30, -30, 0), (-20, -20, 3.62), (200, 200, -36.2)],
)
def test_the_pelvis_takes_a_fixed_share_of_the_mean_thigh_flexion(left, right, expected):
    assert anterior_tilt({"left_hip": ("Y", -left), "right_hip": ("Y", -right)}) == pytest.approx(expected, abs=1e-6)


def test_bending_forwards_is_shared_between_the_hips_and_the_lower_back():
    bend = {"pelvis": ("Y", 50), "left_hip": ("Y", -50), "right_hip": ("Y", -50)}
    assert anterior_tilt(bend) == pytest.approx(50 - 0.181 * 50)


@pytest.mark.parametrize("flexion", [-60, 0, 60])
def test_a_straddle_does_not_tilt_the_pelvis(flexion):
    straddle = {"left_hip": ("YX", flexion, 90), "right_hip": ("YX", flexion, -90)}
    assert anterior_tilt(straddle) == pytest.approx(0, abs=1e-6)


def test_it_keeps_the_line_through_the_hips_and_turns_with_the_body():
    rotations, turn = rotation_from_quaternion(random_motion(0).rotations), Rotation.from_rotvec([2, -1, 0.5])
    pelvis = pelvis_rotations(rotations)
    np.testing.assert_allclose(pelvis[..., 1], rotations[:, 0, :, 1], atol=1e-9)
    np.testing.assert_allclose(np.linalg.det(pelvis), 1)
    np.testing.assert_allclose(pelvis_rotations(turn.as_matrix() @ rotations), turn.as_matrix() @ pelvis, atol=1e-9)
