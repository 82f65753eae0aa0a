import numpy as np
import pytest

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.lift.elbows import correct_elbows

ARM = BODY.indices(("right_shoulder", "right_elbow", "right_wrist"))
SIDE_VIEW = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


def pose(flexion_deg, heading_deg=0.0):
    pitches = np.where(np.isin(BODY.joints, both_sides("elbow", "wrist")), -np.radians(flexion_deg), 0)
    joints = forward_kinematics(BODY, standard_offsets(), rotation_from_vector(pitches[None, :, None] * [0, 1, 0]))
    return joints @ (SIDE_VIEW @ rotation_from_vector(np.radians([0, 0, heading_deg]))).T


def flexion_deg(poses):
    return np.degrees(np.arccos(np.clip(np.vecdot(*unit_vector(np.diff(poses[0, ARM], axis=0))), -1, 1)))


def corrected(lifted, true, confidence=1.0):
    return correct_elbows(lifted, 300 * true[..., :2], np.full(true.shape[:2], confidence))


@pytest.mark.parametrize("heading_deg", [0, 40, 180])
@pytest.mark.parametrize(("lifted_deg", "true_deg"), [(35, 10), (120, 140), (60, 60)])
def test_the_flexion_follows_the_image_and_the_bones_keep_their_lengths(lifted_deg, true_deg, heading_deg):
    lifted = pose(lifted_deg, heading_deg)
    result = corrected(lifted, pose(true_deg, heading_deg))
    assert flexion_deg(result) == pytest.approx(true_deg, abs=0.25 * abs(lifted_deg - true_deg) + 1e-6)
    np.testing.assert_allclose(*(np.linalg.norm(p - p[:, BODY.parents], axis=-1)[:, 1:] for p in (result, lifted)))


@pytest.mark.parametrize(("heading_deg", "confidence"), [(90, 1.0), (0, 0.0)])
def test_an_arm_that_bends_in_depth_or_is_unseen_stays_as_lifted(heading_deg, confidence):
    lifted = pose(40, heading_deg)
    np.testing.assert_allclose(corrected(lifted, pose(10, heading_deg), confidence), lifted, atol=1e-6)
