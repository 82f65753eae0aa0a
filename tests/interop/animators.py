"""Blender and Khronos's validator, as their setup scripts install them."""

import json
import subprocess
from pathlib import Path

import numpy as np
from support.animation import BONE_JOINTS, incomplete_motion, somersault
from support.bodies import random_motion

from kinetrace.core.skeleton import BODY
from kinetrace.formats.resample import resample_motion

TOOLS = Path(__file__).resolve().parents[2] / "build" / "interop"
MOTIONS = {
    "wild": random_motion(1, spread=2),
    "somersault": somersault(),
    "patchy": incomplete_motion(),
    "photo": random_motion(2, frames=1),
}

_VALIDATE = """
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[1]));
require("gltf-validator").validateBytes(bytes).then(report => console.log(JSON.stringify(report)));
"""


def _run(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def validate(path):
    return json.loads(_run("node", "-e", _VALIDATE, path, cwd=TOOLS / "gltf-validator"))


def import_into_blender(motions):
    """From motions by file: Blender's (T, len(STARTS), 3) joints and last (V, 3) skin, and our own joints.

    Blender's people face -Y, so ours are given a quarter turn about the vertical to match.
    """
    sampled = {path: resample_motion(motion) for path, motion in motions.items()}
    arguments = [value for path, ours in sampled.items() for value in (path, ours.rate, ours.times[0], len(ours.times))]
    _run(TOOLS / "blender" / "bin" / "python", Path(__file__).with_name("in_blender.py"), *arguments)
    results = {}
    for path, ours in sampled.items():
        found = json.loads(Path(f"{path}.json").read_text())
        joints = np.array([[pose[bone] for bone in BONE_JOINTS] for pose in found["poses"]])
        expected = ours.positions[:, BODY.indices(BONE_JOINTS.values())][..., [1, 0, 2]] * [1, -1, 1]
        results[path] = joints, np.array(found["last_skin"]), expected
    return results
