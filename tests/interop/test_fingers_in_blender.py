"""Blender poses the fingers of our BVH, glTF and FBX files on the hands' joints."""

import json
from pathlib import Path

import numpy as np
import pytest
from animators import TOOLS, run_tool, validate
from support.formats.captures import exportable
from support.hands import HAND_BONES, capture_with_parts

from kinetrace.body.parts.hands import hand_motion
from kinetrace.core.parts.skeletons import FINGER_DOFS

KINDS = ["bvh", "glb", "fbx"]


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """The folder, and our (42, 3) joints in Blender's axes."""
    folder, (low, _, high) = tmp_path_factory.mktemp("fingers"), np.transpose(list(FINGER_DOFS.values()))
    fingers = np.random.default_rng(1).uniform(low, high)
    capture = exportable(capture_with_parts(pronation=-40, flexion=35, deviation=-15, fingers=fingers))
    capture.export(folder, KINDS)
    arguments = [value for kind in KINDS for value in (folder / f"person1.{kind}", 30, 0, 2)]
    run_tool(TOOLS / "blender" / "bin" / "python", Path(__file__).with_name("in_blender.py"), *arguments)
    return folder, hand_motion(capture.people[0]).positions[0][:, [1, 0, 2]] * [1, -1, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_finger_joints_are_within_a_millimetre_of_ours(imported, kind):
    folder, expected = imported
    pose = json.loads((folder / f"person1.{kind}.json").read_text())["poses"][0]
    joints = [pose.get(bone) or pose[f"{bone[:-1]}3_End"] for bone in HAND_BONES]  # a BVH's tip is an End Site
    worst = np.linalg.norm(joints - expected, axis=-1).max()
    print(f"fingers, {kind}: {worst * 1000:.4f} mm")
    assert worst < 0.001


def test_the_glb_is_valid(imported):
    assert validate(imported[0] / "person1.glb")["issues"]["messages"] == []
