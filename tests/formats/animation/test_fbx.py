"""The parts of the FBX writer and the scene that need no other program. tests/interop imports the files."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.formats.characters import filmed_capture, write_character

from benchmarks.animation.posed_glb import PosedGlb
from kinetrace.core.options import AnimationOptions, no_progress
from kinetrace.formats import exports
from kinetrace.formats.animation import scene
from kinetrace.formats.animation.fbx_objects import ROTATION_ORDERS, choose_rotation_order, euler_degrees


@pytest.mark.parametrize("order", ROTATION_ORDERS)
def test_euler_angles_give_the_rotations_back(order):
    rotations = Rotation.random(200, rng=0).as_matrix()
    degrees = euler_degrees(rotations, order)[:, ["xyz".index(axis) for axis in order]]
    np.testing.assert_allclose(Rotation.from_euler(order, degrees, degrees=True).as_matrix(), rotations, atol=1e-9)


def test_a_pirouette_has_smooth_curves():
    turns = Rotation.from_euler("y", np.arange(0, 720, 5)[:, None], degrees=True) * Rotation.from_rotvec(
        [0.02, 0, 0.03]
    )
    degrees = euler_degrees(turns.as_matrix(), choose_rotation_order(turns.as_matrix()))
    assert np.abs(np.diff(degrees, axis=0)).max() < 5.1


def test_the_same_capture_gives_the_same_bytes(tmp_path):
    first, second = (
        exports.write(filmed_capture(True), tmp_path / name, ["fbx", "scene"], no_progress, with_capture=False)[0]
        for name in "ab"
    )
    assert [path.name for path in first] == ["person1.fbx", "person2.fbx", "scene.fbx", "scene.glb"]
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]
    assert first[0].read_bytes().startswith(b"Kaydara FBX Binary  \0")


@pytest.mark.parametrize("moving", [False, True])
def test_the_scenes_camera_sees_everyone_where_the_real_one_did(moving, tmp_path):
    capture = filmed_capture(moving)
    notes = scene.write(capture, tmp_path, no_progress)
    assert any("principal point" in note for note in notes)
    file, view = PosedGlb(tmp_path / "scene.glb"), capture.views[0]
    (camera,), hands = file.json["cameras"], [n for n, name in enumerate(file.names) if name == "LeftHand"]
    focal = 360 / np.tan(file.tracks.get((None, "pointer"), camera["perspective"]["yfov"]) / 2)
    for person, hand in zip(capture.people, hands, strict=True):
        seen = (np.linalg.inv(file.posed[file.names.index("camera")]) @ file.posed[hand])[:, :3, 3]
        pixels = focal * seen[:, :2] / seen[:, 2:] * [-1, 1] + camera["extras"]["principal_point_px"]
        wrists = person.motion.positions[:, person.motion.skeleton.index("left_wrist")]
        np.testing.assert_allclose(pixels, [view.camera_at(n).project(p) for n, p in enumerate(wrists)], atol=0.01)


def test_in_a_scene_each_copy_of_a_character_has_its_persons_legs_and_place(tmp_path):
    capture = filmed_capture(False)
    scene.write(capture, tmp_path, no_progress, AnimationOptions(write_character(tmp_path, "unreal")))
    file = PosedGlb(tmp_path / "scene.glb")
    assert len(file.json["meshes"]) == 1 and len(file.json["skins"]) == 2
    for index, person in enumerate(capture.people):
        hip, knee, ankle, other_hip = (
            file.path([n for n, name in enumerate(file.names) if name == bone][index])
            for bone in ("thigh_l", "calf_l", "foot_l", "thigh_r")
        )
        lengths = person.motion.bone_lengths
        leg = lengths["left_hip", "left_knee"] + lengths["left_knee", "left_ankle"]
        np.testing.assert_allclose(np.linalg.norm([hip - knee, knee - ankle], axis=-1).sum(axis=0), leg, atol=1e-4)
        np.testing.assert_allclose((hip + other_hip)[:, [2, 0]] / 2, person.motion.positions[:, 0, :2], atol=1e-4)
