"""Runs Blender and Khronos's glTF validator, as their setup scripts install them."""

import json
import subprocess
from pathlib import Path

import numpy as np
from support.bodies import random_motion
from support.formats.animation import BONE_JOINTS, incomplete_motion, somersault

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


def run_tool(*command, **settings):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **settings)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def validate(path):
    return json.loads(run_tool("node", "-e", _VALIDATE, path, cwd=TOOLS / "gltf-validator"))


def import_into_blender(motions):
    """Imports each file, given as a mapping from its path to its motion.

    Returns, for each path, Blender's (T, len(BONE_JOINTS), 3) joints, its (V, 3) vertices in the last frame, and our
    own joints. A figure in Blender faces -Y, so ours are rotated by 90 degrees about the vertical to match.
    """
    resampled = {path: resample_motion(motion) for path, motion in motions.items()}
    arguments = [
        value
        for path, motion_samples in resampled.items()
        for value in (path, motion_samples.rate, motion_samples.times[0], len(motion_samples.times))
    ]
    run_tool(TOOLS / "blender" / "bin" / "python", Path(__file__).with_name("in_blender.py"), *arguments)
    results = {}
    for path, motion_samples in resampled.items():
        imported = json.loads(Path(f"{path}.json").read_text())
        joints = np.array([[pose[bone] for bone in BONE_JOINTS] for pose in imported["poses"]])
        expected = motion_samples.positions[:, BODY.indices(BONE_JOINTS.values())][..., [1, 0, 2]] * [1, -1, 1]
        results[path] = joints, np.array(imported["last_skin"]), expected
    return results
