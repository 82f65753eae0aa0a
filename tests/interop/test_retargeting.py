"""The manual's script for retargeting a clip to a Mixamo-style rig works in Blender."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from animators import TOOLS
from support.bodies import random_motion
from support.formats.animation import BONE_JOINTS, make_motion_capture

from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BODY
from kinetrace.formats import exports

LIMBS = (("Arm", "ForeArm"), ("ForeArm", "Hand"), ("UpLeg", "Leg"), ("Leg", "Foot"))


@pytest.mark.parametrize(("name", "first"), [("bvh", 1), ("glb", 0)])
def test_the_rig_copies_the_persons_limb_directions_and_root_translation(tmp_path, name, first):
    motion = random_motion(1, rate=24, spread=1.5)
    (path,), _ = exports.write(make_motion_capture(motion), tmp_path, [name], lambda *_: None, with_capture=False)
    line = [TOOLS / "blender/bin/python", Path(__file__).with_name("retarget_in_blender.py"), path, str(first), "40"]
    subprocess.run(line, check=True, timeout=300)
    poses = json.loads(Path(f"{path}.json").read_text())
    retargeted = {bone: np.array([pose[bone] for pose in poses]) for bone in poses[0]}
    expected = {
        bone: motion.positions[:, BODY.index(joint)][:, [1, 0, 2]] * [1, -1, 1] for bone, joint in BONE_JOINTS.items()
    }
    for start, end in ((side + start, side + end) for side in ("Left", "Right") for start, end in LIMBS):
        np.testing.assert_allclose(
            *(unit_vector(joints[end] - joints[start]) for joints in (retargeted, expected)), atol=0.01
        )
    np.testing.assert_allclose(retargeted["Hips"], expected["Hips"], atol=0.001)
