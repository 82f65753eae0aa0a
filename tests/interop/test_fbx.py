"""ufbx and Autodesk's FBX SDK read our FBX files, with the right poses. test_blender.py has Blender's import."""

import json
import os
import platform
import sys
from pathlib import Path

import numpy as np
import pytest
from animators import MOTIONS, TOOLS, run_tool
from support.formats.animation import BONE_JOINTS, make_motion_capture, y_up_positions

from benchmarks.animation.posed_glb import PosedGlb
from kinetrace.core.options import AnimationOptions, no_progress
from kinetrace.formats.animation import fbx


@pytest.fixture(params=["wild", "somersault"])
def exported(request, tmp_path):
    fbx.write(make_motion_capture(MOTIONS[request.param]), tmp_path, no_progress, AnimationOptions(root_bone=True))
    return tmp_path / "person1.fbx", y_up_positions(MOTIONS[request.param])


def test_ufbx_reads_it_in_strict_mode(exported):
    path, expected = exported
    script, environment = Path(__file__).with_name("in_ufbx.py"), {"PYTHONPATH": str(TOOLS / "fbx" / "python")}
    result = json.loads(run_tool(sys.executable, script, path, 30, len(expected), env=os.environ | environment))
    assert result["rate"] == 30 and result["skins"] > 0
    np.testing.assert_allclose([[pose[bone] for bone in BONE_JOINTS] for pose in result["poses"]], expected, atol=1e-4)


def test_autodesks_sdk_reads_it(exported):
    path, expected = exported
    converter = TOOLS / "fbx/node_modules/fbx2gltf/bin" / platform.system() / "FBX2glTF"
    run_tool(converter, "--binary", "--anim-framerate", "bake30", "--input", path, "--output", path.with_suffix(""))
    file = PosedGlb(path.with_suffix(".glb"))
    assert file.json["skins"]
    np.testing.assert_allclose(np.stack([file.path(bone) for bone in BONE_JOINTS], axis=1), expected, atol=1e-4)
