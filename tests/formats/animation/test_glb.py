"""glTF files, read back by an independent reader."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from support.bodies import random_motion
from support.formats.animation import (
    BONE_JOINTS,
    INSIDE_MESH,
    GlbFile,
    incomplete_motion,
    make_motion_capture,
    motion_from_rotations,
    somersault,
    y_up_positions,
)

from kinetrace.body.model.shape import standard_offsets
from kinetrace.body.skinning import mesh
from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress
from kinetrace.formats import exports
from kinetrace.formats.animation import glb


def write_glb(motion, folder):
    glb.write(make_motion_capture(motion), folder, no_progress)
    return GlbFile(folder / "person1.glb")


@pytest.mark.parametrize(
    "motion", [random_motion(1, spread=2), somersault(), random_motion(2, frames=1)], ids=["wild", "flip", "photo"]
)
def test_joint_positions_match_the_motion_at_every_keyframe(motion, tmp_path):
    file = write_glb(motion, tmp_path)
    np.testing.assert_allclose(file.times, motion.times, atol=1e-6)
    np.testing.assert_allclose([file.joints(key) for key in range(len(file.times))], y_up_positions(motion), atol=1e-5)


@pytest.mark.parametrize("stature", [1.1, 1.8])
def test_the_rest_pose_is_a_life_size_t_pose_on_the_floor_facing_z(stature, tmp_path):
    file = write_glb(motion_from_rotations({"pelvis": [[0, 0, 50]]}, standard_offsets(stature)), tmp_path)
    rest = dict(zip(BONE_JOINTS, file.joints(), strict=True))
    arm = 0.53 * stature / 1.7
    np.testing.assert_allclose(rest["LeftHand"] - rest["LeftArm"], [arm, 0, 0], atol=1e-6)
    np.testing.assert_allclose(rest["RightHand"] - rest["RightArm"], [-arm, 0, 0], atol=1e-6)
    assert rest["LeftToe_End"][2] > rest["LeftFoot"][2] + 0.1
    heights = file.vertices()[:, 1]
    assert heights.min() == pytest.approx(0, abs=1e-5) and heights.max() == pytest.approx(stature, rel=0.02)
    np.testing.assert_allclose(file.vertices(), file.attribute("POSITION"), atol=1e-5)


def test_the_mesh_follows_the_bones(tmp_path):
    file = write_glb(random_motion(4, spread=1), tmp_path)
    np.testing.assert_allclose(file.attribute("WEIGHTS_0").sum(axis=1), 1, atol=1e-6)
    for key in (None, 30):
        assert file.inside(file.joints(key)[INSIDE_MESH], key).all()
    assert not file.inside(file.joints(), 30).any()


def test_quaternion_signs_stay_continuous_through_full_turns(tmp_path):
    tracks = [values for (_, path), values in write_glb(somersault(), tmp_path).tracks.items() if path == "rotation"]
    assert min(np.sum(values[1:] * values[:-1], axis=1).min() for values in tracks) > 0.99


def test_people_share_a_clock_and_missing_data_is_interpolated_and_reported(tmp_path):
    in_place = replace(random_motion(1), origin="pelvis")
    travel, gaps, joints = glb.write(make_motion_capture(in_place, incomplete_motion()), tmp_path, no_progress)
    assert travel.startswith("person1.glb: the person's travel is unknown")
    assert gaps.startswith("person2.glb: the person was not observed in 5 of 34 frames")
    assert joints.startswith("person2.glb: some joints were not observed in 29 of 34 frames")
    file = GlbFile(tmp_path / "person2.glb")
    np.testing.assert_allclose(file.times, np.arange(6, 40) / 30, atol=1e-6)
    np.testing.assert_allclose([file.joints(key) for key in range(34)], y_up_positions(random_motion(3))[6:], atol=0.05)


def test_a_capture_without_people_writes_no_animation(tmp_path):
    paths, notes = exports.write(make_motion_capture(), tmp_path, ["bvh", "glb", "mesh"], no_progress)
    assert [path.name for path in paths] == ["capture.npz"] and notes == []


def test_the_mesh_without_its_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "anny", None)
    mesh._anny.cache_clear()
    with pytest.raises(InputError, match=r'extra `mesh`.*pip install "anny'):
        exports.write(make_motion_capture(random_motion(0)), tmp_path, ["mesh"], no_progress)
    assert not list(tmp_path.iterdir())
