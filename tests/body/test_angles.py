"""The signs and definitions of the joint angles."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import motion_from_local_rotations
from support.fitted_motions import motion_from_angles, pelvis_tilt_from_root

from kinetrace.body.angles import joint_angles


def euler(axes, *degrees):
    return Rotation.from_euler(axes, [degrees], degrees=True)


(TILT_DEG,) = pelvis_tilt_from_root(motion_from_local_rotations({"spine": euler("Y", 20)}))


# The body's axes are X forward, Y left and Z up, so a limb swings forwards about -Y.
@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        ({"pelvis": euler("Y", 10)}, {"pelvis_tilt": 10, "pelvis_obliquity": 0, "left_hip_flexion": 0}),
        ({"pelvis": euler("X", 5)}, {"pelvis_obliquity": 5}),
        ({"spine": euler("Y", 20), "neck": euler("X", 15)}, {"trunk_flexion": 20 - TILT_DEG, "neck_bend": 15}),
        ({"spine": euler("Z", 20)}, {"trunk_rotation": 20, "trunk_bend": 0}),
        (
            {"left_hip": euler("Y", -30), "right_hip": euler("Y", 15)},
            {"left_hip_flexion": 30 - 0.181 * 7.5, "right_hip_flexion": -15 - 0.181 * 7.5},
        ),
        (
            {"left_hip": euler("Y", -100), "right_hip": euler("Y", -100)},
            {"left_hip_flexion": 81.9, "pelvis_tilt": -18.1, "trunk_flexion": 18.1},
        ),
        (
            {"left_hip": euler("X", 20), "right_hip": euler("X", 20)},
            {"left_hip_adduction": -20, "right_hip_adduction": 20},
        ),
        (
            {"left_hip": euler("Z", -25), "left_knee": euler("Y", 60)},
            {"left_hip_rotation": 25, "left_knee_flexion": 60},
        ),
        (
            {"right_hip": euler("Z", 25), "right_knee": euler("Y", 130)},
            {"right_hip_rotation": 25, "right_knee_flexion": 130},
        ),
        (
            {"left_hip": euler("Z", -25)},
            {"left_hip_rotation": np.nan, "left_knee_flexion": 0, "left_shoulder_plane": np.nan},
        ),
        (
            {"left_ankle": euler("Y", -15), "right_ankle": euler("X", 10)},
            {"left_ankle_dorsiflexion": 15, "right_ankle_inversion": 10},
        ),
        (
            {"left_shoulder": euler("Y", -70)},
            {"left_shoulder_plane": 90, "left_shoulder_elevation": 70, "left_shoulder_rotation": np.nan},
        ),
        (
            {"right_shoulder": euler("XZ", -90, -40), "right_elbow": euler("Y", -90)},
            {
                "right_shoulder_plane": 0,
                "right_shoulder_rotation": -40,
                "right_elbow_flexion": 90,
                "right_elbow_pronation": np.nan,
            },
        ),
    ],
)
def test_angles_follow_the_isb_sign_conventions_at_any_heading(pose, expected):
    angles = joint_angles(motion_from_local_rotations(pose, heading=2.0))
    assert {name: angles[name][0] for name in expected} == pytest.approx(expected, abs=1e-6, nan_ok=True)
    assert angles["pelvis_rotation"][0] == pytest.approx(np.degrees(2))


def test_rotating_a_right_forearm_inwards_is_pronation():
    motion = motion_from_angles(np.zeros(1), {"right_elbow": ("YZ", -90, 30), "left_elbow": ("YZ", -90, -20)})
    angles = joint_angles(replace(motion, sensed=np.ones(motion.states.shape, bool)))
    assert [
        angles[name][0] for name in ("right_elbow_pronation", "left_elbow_pronation", "left_elbow_flexion")
    ] == pytest.approx([30, 20, 90])
