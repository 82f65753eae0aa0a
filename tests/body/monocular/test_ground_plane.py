import numpy as np
import pytest

from kinetrace.body.model.shape import standard_offsets
from kinetrace.body.monocular.ground_plane import LEVEL_CAMERA_UP, up_from_balance, world_to_camera_rotation
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.skeleton import BODY

# The forward pitch of the trunk, the thighs, the shanks and the feet, in degrees.
STANDING, BENCH, CHAIR, INCLINED_PLANK = (0, 0, 0, 0), (-90, -80, 0, 0), (0, -90, 0, 0), (40, 40, 40, 40)
SEGMENT_GROUPS = {"hip": 1, "knee": 2, "ankle": 3, "toe": 3, "heel": 3}


def estimated_error_deg(pitches, heading_deg=0.0, roll_deg=0.0):
    angles = np.radians([pitches[SEGMENT_GROUPS.get(joint.split("_")[-1], 0)] for joint in BODY.joints])
    rotations = rotation_from_vector(angles[None, :, None] * [0, 1, 0])
    pose = forward_kinematics(BODY, standard_offsets(), rotations)
    roll, heading = (rotation_from_vector(np.radians([0, 0, angle])) for angle in (roll_deg, heading_deg))
    to_camera = roll @ world_to_camera_rotation(LEVEL_CAMERA_UP) @ heading
    up, _ = up_from_balance(np.repeat(pose @ to_camera.T, 60, axis=0), np.arange(60) / 30, np.ones(60, bool))
    return np.degrees(np.arccos(min(up @ to_camera[:, 2], 1)))


@pytest.mark.parametrize(
    ("pitches", "heading_deg"), [(BENCH, 0), (BENCH, 90), (BENCH, 225), (CHAIR, 0), (INCLINED_PLANK, 180)]
)
def test_a_supported_body_does_not_tilt_the_world(pitches, heading_deg):
    assert estimated_error_deg(pitches, heading_deg) < 1


@pytest.mark.parametrize("heading_deg", [0, 90])
def test_a_standing_body_is_evidence_of_a_rolled_camera(heading_deg):
    assert estimated_error_deg(STANDING, heading_deg, roll_deg=24) < 16
