"""The manual's way of putting a take on a Mixamo-style rig, in Blender."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from animators import TOOLS
from support.animation import BONE_JOINTS, make_motion_capture
from support.bodies import random_motion

from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BODY
from kinetrace.formats import exports

LIMBS = (("Arm", "ForeArm"), ("ForeArm", "Hand"), ("UpLeg", "Leg"), ("Leg", "Foot"))


@pytest.mark.parametrize(("name", "first"), [("bvh", 1), ("glb", 0)])
def test_the_rigs_limbs_point_as_the_persons_do_and_it_travels(tmp_path, name, first):
    motion = random_motion(1, rate=24, spread=1.5)
    (path,), _ = exports.write(make_motion_capture(motion), tmp_path, [name], lambda *_: None, with_capture=False)
    line = [TOOLS / "blender/bin/python", Path(__file__).with_name("retarget_in_blender.py"), path, str(first), "40"]
    subprocess.run(line, check=True, timeout=300)
    poses = json.loads(Path(f"{path}.json").read_text())
    theirs = {bone: np.array([pose[bone] for pose in poses]) for bone in poses[0]}
    ours = {
        bone: motion.positions[:, BODY.index(joint)][:, [1, 0, 2]] * [1, -1, 1] for bone, joint in BONE_JOINTS.items()
    }
    for near, far in ((side + near, side + far) for side in ("Left", "Right") for near, far in LIMBS):
        np.testing.assert_allclose(*(unit_vector(at[far] - at[near]) for at in (theirs, ours)), atol=0.01)
    np.testing.assert_allclose(theirs["Hips"], ours["Hips"], atol=0.001)
