"""Blender imports our BVH, glTF and FBX files with the right poses, and we read the BVH that it exports."""

import numpy as np
import pytest
from animators import MOTIONS, import_into_blender
from support.formats.animation import BONE_JOINTS, make_motion_capture, motion_from_rotations

from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY
from kinetrace.formats import exports
from kinetrace.formats.animation import bvh

KINDS = ["bvh", "glb", "fbx"]
PEOPLE = MOTIONS | {"waving": motion_from_rotations({"left_shoulder": [[90, 0, 0]] * 2})}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("blender é")


@pytest.fixture(scope="module")
def imported(folder):
    exports.write(make_motion_capture(*PEOPLE.values()), folder, KINDS, no_progress)
    paths = {(name, kind): folder / f"person{n}.{kind}" for n, name in enumerate(PEOPLE, 1) for kind in KINDS}
    results = import_into_blender({path: PEOPLE[name] for (name, _), path in paths.items()})
    return {key: results[path] for key, path in paths.items()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", PEOPLE)
def test_joints_are_within_a_millimetre_of_ours(imported, name, kind):
    joints, _, expected = imported[name, kind]
    worst = np.linalg.norm(joints - expected, axis=-1).max()
    print(f"{name}, {kind}: {worst * 1000:.4f} mm")
    assert worst < 0.001


@pytest.mark.parametrize("kind", KINDS)
def test_the_figure_is_upright_life_size_and_not_mirrored(imported, kind):
    joints = dict(zip(BONE_JOINTS, imported["waving", kind][0][0], strict=True))
    assert joints["Head"][2] == pytest.approx(1.605, abs=0.01) and joints["LeftToe_End"][2] == pytest.approx(
        0.02, abs=0.001
    )
    forward = joints["LeftToe_End"] - joints["LeftFoot"]
    assert (joints["LeftHand"] - joints["Hips"]) @ np.cross([0, 0, 1], forward) / np.linalg.norm(forward[:2]) > 0.7


@pytest.mark.parametrize("kind", ["glb", "fbx"])
def test_the_figure_is_skinned_and_stands_on_the_floor(imported, kind):
    joints, skin, _ = imported["waving", kind]
    assert skin[:, 2].min() == pytest.approx(0, abs=0.005) and skin[:, 2].max() == pytest.approx(1.8, abs=0.03)
    lateral = skin[:, 0] - joints[0, 0, 0]
    assert lateral.max() > 0.85 and lateral.min() > -0.3  # only the left arm is out


def test_we_read_the_bvh_that_blender_exports(imported, folder):
    """Blender's file has Z up, and position channels on joints other than the root."""
    (motion,) = bvh.read(folder / "person1.again.bvh", None).motions
    np.testing.assert_allclose(
        motion.positions[:, BODY.indices(BONE_JOINTS.values())], imported["wild", "bvh"][2], atol=1e-4
    )
