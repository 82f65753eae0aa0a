"""Velocities, inclinations and 2D angles of poses whose values are known."""

from dataclasses import replace

import numpy as np
import pytest
from support.fitted_motions import hide_joints, motion_from_angles
from support.movements import exercise_motion, frame_times

import kinetrace
from kinetrace.analysis.kinematics.image_angles import compute_image_angles
from kinetrace.analysis.kinematics.segments import compute_segments
from kinetrace.body.angles import joint_angles
from kinetrace.core.capture import Person
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BODY, Skeleton


def segments_of(heading=0.0, **degrees):
    pelvis = degrees.pop("pelvis", (0, 0))
    motion = motion_from_angles(np.zeros(1), {"pelvis": ("ZYX", heading, *pelvis), **degrees})
    return {name: float(values[0]) for name, values in compute_segments(motion, None).values.items()}


def test_velocities_are_those_of_the_movement_and_have_an_assumed_sd_if_the_angles_have_none():
    times = frame_times(4, 60)
    motion = exercise_motion(times, squat=0.5 - 0.5 * np.cos(np.pi * times))
    motion = replace(motion, positions=motion.positions + np.outer(times, [0.6, 0.8, 0])[:, None])
    angles = joint_angles(motion)
    velocities = kinetrace.derive_kinematics(Person(1, (), motion, angles=angles)).velocities
    np.testing.assert_allclose(
        velocities["left_knee_flexion_deg_s"][5:-5], 50 * np.pi * np.sin(np.pi * times)[5:-5], atol=1
    )
    np.testing.assert_allclose(velocities["left_toe_speed_m_s"], 1, atol=1e-3)
    assert velocities.sd["neck_flexion_deg_s"][100] == pytest.approx(3 / 0.4, rel=0.01)
    assert velocities.sd["left_toe_speed_m_s"][100] == pytest.approx(0.056, abs=0.001)

    person = Person(1, (), replace(motion, origin="pelvis"), angles=replace(angles, sd=angles.degrees * 0 + 5))
    velocities = kinetrace.derive_kinematics(person).velocities
    assert np.isnan(velocities["left_toe_speed_m_s"]).all()
    assert velocities.sd["left_knee_flexion_deg_s"][30] > 2 * velocities.sd["left_knee_flexion_deg_s"][60] > 0


@pytest.mark.parametrize("heading", np.random.default_rng(0).uniform(-180, 180, 4))
def test_inclinations_have_their_documented_signs_at_any_heading(heading):
    leaning = segments_of(heading, pelvis=(30, 0), left_hip=("Y", -70), left_knee=("Y", 60), left_ankle=("Y", -35))
    expected = {"trunk_inclination": 30, "trunk_forward_lean": 30, "trunk_side_lean": 0, "left_knee_valgus": 0}
    expected |= {"left_thigh_inclination": 40, "left_shank_inclination": -20, "left_foot_inclination": 15}
    assert {name: leaning[f"{name}_deg"] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert segments_of(heading, pelvis=(0, 10))["trunk_side_lean_deg"] == pytest.approx(10)
    assert segments_of(heading, pelvis=(30, 0), spine=("Z", 40))["hip_shoulder_separation_deg"] == pytest.approx(40)
    knocked = segments_of(heading, left_hip=("X", -5), left_knee=("X", 12), right_hip=("X", -5), right_knee=("X", 12))
    assert (knocked["left_knee_valgus_deg"], knocked["right_knee_valgus_deg"]) == pytest.approx((12, -12))


def test_the_centre_of_mass_is_at_55_percent_of_stature_and_needs_the_legs_but_not_the_hands():
    motion = exercise_motion(frame_times(0.1))
    motion = hide_joints(hide_joints(motion, 1, ["left_hand"]), 2, ["left_knee"])
    heights = compute_segments(motion, None)["centre_of_mass_z_m"] / 1.8
    np.testing.assert_allclose(heights, [0.56, 0.56, np.nan], atol=0.02)


def test_image_angles_equal_the_anatomical_ones_side_on_and_need_confident_keypoints():
    times = frame_times(1)
    motion = exercise_motion(times, squat=times)
    confidence = np.ones(motion.states.shape)
    confidence[5, BODY.index("left_ankle")] = 0.2
    points = 500 + motion.positions[..., ::2] * [200, -200]
    angles = compute_image_angles(
        Keypoints(Skeleton(BODY.joints), motion.frames, times, points, confidence, times), None
    )
    np.testing.assert_allclose(angles["right_knee_flexion_deg"], 100 * times, atol=1e-4)
    np.testing.assert_allclose(angles["right_ankle_dorsiflexion_deg"], 35 * times, atol=1e-4)
    np.testing.assert_allclose(angles["trunk_inclination_deg"], 20 * times, atol=1e-4)
    assert np.flatnonzero(np.isnan(angles["left_knee_flexion_deg"])).tolist() == [5]
    assert np.all((angles.sd["right_knee_flexion_deg"] > 3) & (angles.sd["right_knee_flexion_deg"] < 10))
