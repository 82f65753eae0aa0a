from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import CAMERA
from support.fitted_motions import hide_joints
from support.hands import PLACE, TIMES, observe, standing_person, true_hands, view_of

from kinetrace.body.model.hand import HAND_OFFSETS, finger_rotations
from kinetrace.body.parts.hands import attach_hands, hand_motion
from kinetrace.body.parts.signals import PartFitConfig
from kinetrace.core.camera import CameraPath
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import State
from kinetrace.core.parts.skeletons import FINGER_DOFS, HAND, HANDS, RELAXED_FINGERS_DEG
from kinetrace.core.skeleton import BODY, SIDES

CONFIG = PartFitConfig()


def measure(person, rows=slice(None), **pose):
    return attach_hands(person, [observe(true_hands(person, **pose), rows=rows)], [view_of()], CONFIG)


def orbit(degrees):
    """`CAMERA`, moved around the person."""
    return CAMERA.with_world_frame(
        turn := Rotation.from_euler("z", degrees, degrees=True).as_matrix(), PLACE - turn @ PLACE
    )


@pytest.mark.parametrize("seed", range(6))
def test_any_pose_is_recovered_from_any_heading(seed):
    rng = np.random.default_rng(seed)
    low, _, high = np.transpose(list(FINGER_DOFS.values()))
    pose = dict(zip(("pronation", "flexion", "deviation"), rng.uniform(-1, 1, 3) * (85, 70, 25), strict=True))
    body, fingers = standing_person(heading_deg=rng.uniform(-180, 180)), rng.uniform(low, high)
    person = measure(body, fingers=fingers, **pose)
    for side in SIDES:
        assert person.angles[f"{side}_elbow_pronation"] == pytest.approx(pose["pronation"], abs=1)
        assert person.hands.angles[f"{side}_wrist_flexion"] == pytest.approx(pose["flexion"], abs=1)
        assert person.hands.angles[f"{side}_wrist_deviation"] == pytest.approx(pose["deviation"], abs=1)
        assert [person.hands.angles[f"{side}_{name}"][9] for name in FINGER_DOFS] == pytest.approx(fingers, abs=0.1)
    assert np.abs(hand_motion(person).positions - true_hands(body, fingers=fingers, **pose)).max() < 0.004

    motion = person.motion
    posed = forward_kinematics(BODY, motion.offsets, rotation_from_quaternion(motion.rotations))
    np.testing.assert_allclose(posed + motion.positions[:, :1], motion.positions, atol=1e-9)
    others = [not joint.endswith("hand") for joint in BODY.joints]
    np.testing.assert_array_equal(motion.positions[:, others], body.motion.positions[:, others])


def test_the_signs_are_anatomical():
    body = standing_person(heading_deg=0)  # the forearms point along +X

    def joints(**pose):
        return dict(zip(HANDS.joints, true_hands(body, **pose), strict=True))

    for side, inwards in (("left", -1), ("right", 1)):
        wrist, index, middle, pinky = (f"{side}_{name}" for name in ("wrist", "index_mcp", "middle_mcp", "pinky_mcp"))
        assert (joints()[index] - joints()[pinky])[2] > 0.05  # the thumb is up
        assert inwards * (joints(pronation=90)[index] - joints(pronation=90)[pinky])[1] > 0.05  # the palm is down
        assert inwards * (joints(flexion=60)[middle] - joints()[wrist])[1] > 0.05
        assert (joints(deviation=20)[middle] - joints()[wrist])[2] > 0.02


def test_a_fist_brings_the_fingertips_and_the_thumb_to_the_palm():
    fist = np.array([[0.8 * high if name.endswith("flexion") else 0 for name, (*_, high) in FINGER_DOFS.items()]])
    tips = forward_kinematics(HAND, HAND_OFFSETS, finger_rotations(fist))[0, 4::4]
    assert (tips[:, 1] < -0.01).all() and (np.linalg.norm(tips - (0, -0.02, -0.06), axis=1) < 0.05).all()


def test_a_straight_arm_has_wrist_angles_but_no_forearm_rotation():
    person = measure(standing_person(elbow_deg=10), pronation=40, flexion=30)
    assert np.isnan(person.angles["left_elbow_pronation"]).all()
    assert person.hands.angles["left_wrist_flexion"] == pytest.approx(30, abs=1)


def test_a_short_gap_is_filled_and_a_long_one_is_unseen_and_fades_to_the_bodys_fit():
    body = standing_person()
    person = measure(body, np.r_[0:5, 8:15], pronation=80)
    assert person.hands.states[:, 0].tolist() == [2] * 5 + [1] * 3 + [2] * 7 + [0] * 45
    assert np.isnan(person.hands.angles.degrees[15:]).all() and np.isnan(hand_motion(person).positions[15:]).all()
    assert np.isnan(person.angles["right_elbow_pronation"][15:]).all()
    forearm = Rotation.from_quat(person.motion.rotations[:, BODY.index("left_elbow")], scalar_first=True)
    assert np.degrees((forearm[1:] * forearm[:-1].inv()).magnitude()).max() < 6
    np.testing.assert_allclose(np.abs(person.motion.rotations[-1]), np.abs(body.motion.rotations[-1]), atol=1e-9)


def test_nothing_is_filled_across_a_cut():
    body = standing_person()
    person = measure(replace(body, motion=replace(body.motion, cuts=(TIMES[7],))), np.r_[0:5, 8:15])
    assert not person.hands.states[5:8].any()


def test_a_hand_is_unseen_without_its_forearm_or_if_it_is_bent_impossibly():
    body = standing_person()
    hidden = replace(body, motion=hide_joints(body.motion, slice(30, None), ["left_elbow"]))
    assert measure(hidden).hands.states[-1].tolist() == [State.UNSEEN, State.MEASURED]
    assert not measure(body, flexion=150).hands.states.any()


def test_a_second_view_corrects_the_firsts_depth():
    body, cameras = standing_person(camera_count=2), [CAMERA, orbit(90)]
    truth = true_hands(body, 30, 40)
    tracks = [replace(track := observe(truth, camera), shapes=track.shapes * (1, 1, 0.5)) for camera in cameras]
    errors = [
        np.abs(hand_motion(attach_hands(body, tracks[:n], list(map(view_of, cameras[:n])), CONFIG)).positions - truth)
        for n in (1, 2)
    ]
    assert errors[1].mean() < 0.5 * errors[0].mean()


def test_a_moving_camera_is_undone():
    body, camera, count = standing_person(), orbit(50), len(TIMES)
    poses = np.tile(camera.rotation, (count, 1, 1)), np.tile(camera.centre, (count, 1))
    view = replace(view_of(), camera_path=CameraPath(*poses, np.ones(count), np.ones(count, bool)))
    person = attach_hands(body, [observe(true_hands(body, 35), camera)], [view], CONFIG)
    assert person.angles["right_elbow_pronation"] == pytest.approx(35, abs=1)


def test_an_imu_keeps_the_forearms_rotation():
    body = standing_person()
    sensed = np.tile(np.equal(BODY.joints, "left_elbow"), (len(TIMES), 1))
    person = measure(replace(body, motion=replace(body.motion, sensed=sensed)), pronation=50)
    assert [person.angles[f"{side}_elbow_pronation"][0] for side in SIDES] == pytest.approx([0, 50], abs=1)


def test_smoothing_keeps_a_tapping_fingers_range():
    body, column = standing_person(), list(FINGER_DOFS).index("index_mcp_flexion")
    fingers = np.tile(RELAXED_FINGERS_DEG, (len(TIMES), 1))
    fingers[:, column] = 30 + 25 * np.cos(2 * np.pi * 3 * TIMES)
    rows = [observe(true_hands(body, fingers=pose), rows=[row]) for row, pose in enumerate(fingers)]
    hands = attach_hands(body, [type(rows[0]).join(rows)], [view_of()], CONFIG).hands
    np.testing.assert_allclose(hands.angles["left_index_mcp_flexion"][5:-5], fingers[5:-5, column], atol=2.5)
