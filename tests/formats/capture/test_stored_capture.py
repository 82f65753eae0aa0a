"""A capture saved by the first release still loads completely. See tests/stored/README.md."""

import re
from pathlib import Path

import numpy as np
import pytest

import kinetrace
from kinetrace import InputError
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.formats import readers
from kinetrace.formats.writers import WRITERS

STORED = Path(__file__).parents[2] / "stored" / "capture-v1.npz"


@pytest.fixture(scope="module")
def capture():
    return kinetrace.load(STORED)


def test_views_and_settings_are_loaded(capture):
    front, side = capture.views
    assert (side.source, side.kind, side.sha256) == ("/takes/côté 舞.mp4", "video", "cd" * 32)
    assert (side.clock_offset, side.used, front.used, side.start, side.end) == (0.125, False, True, 0.25, 0.6)
    assert side.quality == {"error_px": 1.5, "error_mm": 8, "sync_confidence": 0.9, "sync_by_sound": 1}
    assert side.frames.tolist() == [10, 11, 12, 13, 14, 15]
    np.testing.assert_allclose(side.times + side.clock_offset, front.frames / 30)
    assert side.camera.size == (1280, 720) and not side.camera.assumed and side.camera.centre.tolist() == [6, 0, 1]
    assert side.camera.matrix[0].tolist() == [1000, 0, 640] and side.camera.distortion[4] == 0.003
    assert capture.settings == {"quality": "balanced", "height": 1.8, "fps": None}
    assert (capture.models, capture.notes) == ({"pose.onnx": "ef" * 32}, ("Simulated.",))


def test_motion_and_angles_are_loaded(capture):
    first, second = capture.people
    motion = first.motion
    assert (first.id, second.id, motion.origin, second.motion.frames.tolist()) == (1, 2, "world", [10, 11, 12, 13, 15])
    np.testing.assert_allclose(motion.positions[3, 0], [0.4, 0.2, 0.95])
    np.testing.assert_allclose(
        second.motion.positions[-1, BODY.index("right_ankle")], [0.40193, 1.099329, 0.092327], atol=1e-6
    )
    root_relative = forward_kinematics(BODY, motion.offsets, rotation_from_quaternion(motion.rotations[0]))
    np.testing.assert_allclose(root_relative + motion.positions[0, 0], motion.positions[0], atol=1e-9)
    assert motion.states[2, BODY.index("left_wrist")] == State.FILLED
    assert np.argwhere(motion.states == State.UNSEEN).tolist() == [[3, BODY.index("right_hand")]]
    assert motion.contacts[2:4].tolist() == [[True, False], [False, True]]
    assert np.flatnonzero(motion.sensed.all(axis=0)).tolist() == [BODY.index("left_knee")]
    np.testing.assert_allclose(first.angles["left_knee_flexion"][[0, 5]], [0.18835, 0.09313], atol=1e-4)


def test_keypoints_repairs_and_sensors_are_loaded(capture):
    person = capture.people[0]
    for view, keypoints in zip(capture.views, person.views, strict=True):
        expected = view.camera.project(person.motion.positions[:, BODY.indices(LIMB_JOINTS)])
        expected[2, 4] = np.nan
        np.testing.assert_allclose(keypoints.points, expected)
        assert keypoints.skeleton.joints == LIMB_JOINTS and ("left_hip", "left_knee") in keypoints.skeleton.bones
        assert keypoints.confidence[2, 3:5].tolist() == [0.75, 0] and keypoints.scores[0] == 0.875
    (repair,), (sensor,) = person.repairs, person.sensors
    assert (repair.kind, repair.first_frame, repair.last_frame, repair.joints[0]) == ("swap", 11, 12, "left_knee")
    assert (sensor.name, sensor.segment, sensor.named, sensor.clock_offset) == ("tibia_l", "left_shank", True, -1.5)
    assert (sensor.clock_drift, sensor.heading_deg, sensor.heading_drift_deg, sensor.error_deg) == (
        0.002,
        40,
        1.25,
        3.5,
    )
    assert (sensor.mounting, sensor.weight, sensor.doubted) == ((0.5,) * 4, 0.9, (0.4, 0.45))
    assert person.quality["stature_m"] == 1.8


@pytest.mark.parametrize(
    "name", sorted(WRITERS.keys() - {"dataset", "overlay", "mesh"})
)  # those need the footage, or an extra
def test_exported_file_names_match_the_table_of_writers(capture, tmp_path, name):
    paths = [path for path in capture.export(tmp_path, name) if path.name != "capture.npz"]
    assert paths and all(re.fullmatch(WRITERS[name].filename_pattern, path.name) for path in paths)
    if name in ("trc", "c3d", "bvh"):
        (motion,) = readers.read(tmp_path / f"person1.{name}").motions
        limbs = BODY.indices(LIMB_JOINTS)
        np.testing.assert_allclose(motion.positions[:, limbs], capture.people[0].motion.positions[:, limbs], atol=1e-3)


@pytest.mark.parametrize(
    ("entry", "change", "cause"),
    [
        ("format_version", lambda version: version + 1, "format version 2, from a later kinetrace. Upgrade"),
        ("header", lambda text: text.item().replace(b'"used"', b'"mood"'), "'mood', from a later kinetrace. Upgrade"),
        ("header", lambda text: text.item().replace(b'"id": 2', b'"id": "../2"'), "wrong type of id"),
        ("capture.people.0.motion.states", lambda states: states + 1, "unknown state"),
        ("capture.people.0.motion.frames", lambda frames: np.append(frames[:-1], -(2**63)), "not a valid"),
        ("capture.views.0.times", lambda times: times * 1e8, "seconds from start to end"),
    ],
)
def test_a_newer_or_edited_capture_is_rejected_with_the_cause(tmp_path, entry, change, cause):
    with np.load(STORED) as stored:
        np.savez(tmp_path / "capture.npz", **{**stored, entry: change(stored[entry])})
    with pytest.raises(InputError, match=rf"capture\.npz.*{cause}"):
        kinetrace.load(tmp_path)
