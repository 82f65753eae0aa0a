"""Reads the FBX files of real captures with Blender and ufbx, and compares their bones with our joints."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.animation.errors import LIMB_JOINTS
from benchmarks.animation.retargeting import real_captures

_ROOT = Path(__file__).resolve().parents[2]
_SCRIPTS, _TOOLS = _ROOT / "tests" / "interop", _ROOT / "build" / "interop"
_JOINTS = {"Hips": "pelvis"} | {
    side + bone: f"{side.lower()}_{joint}" for side in ("Left", "Right") for bone, joint in LIMB_JOINTS.items()
}


def read_with_blender(path: Path, rate: float, first: float, count: int) -> np.ndarray:
    """(T, J, 3) metres in our axes."""
    command = [_TOOLS / "blender/bin/python", _SCRIPTS / "in_blender.py", path, rate, first, count]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    poses = json.loads(Path(f"{path}.json").read_text())["poses"]
    return np.array([[pose[bone] for bone in _JOINTS] for pose in poses])[..., [1, 0, 2]] * [-1, 1, 1]


def read_with_ufbx(path: Path, rate: float, first: float, count: int) -> np.ndarray:
    skipped, environment = round(first * rate), os.environ | {"PYTHONPATH": str(_TOOLS / "fbx" / "python")}
    command = [sys.executable, _SCRIPTS / "in_ufbx.py", path, rate, skipped + count]
    poses = json.loads(subprocess.check_output(list(map(str, command)), env=environment))["poses"][skipped:]
    return np.array([[pose[bone] for bone in _JOINTS] for pose in poses])[..., [2, 0, 1]]


def joints(data: Path) -> Iterator[str]:
    for tool in ("blender", "fbx"):
        subprocess.run(["bash", _SCRIPTS / f"setup_{tool}.sh"], check=True)
    errors: dict[str, list[np.ndarray]] = {"Blender": [], "ufbx": []}
    for number, capture in enumerate(real_captures(data, held_out=False)):
        motion, view = capture.people[0].motion, capture.views[0]
        rate = (view.frames[-1] - view.frames[0]) / (view.times[-1] - view.times[0])
        rows, first = motion.frames - motion.frames[0], motion.times[0] - view.times[0]
        expected = np.stack([motion[joint] for joint in _JOINTS.values()], axis=1)
        with tempfile.TemporaryDirectory() as folder:
            capture.export(folder, "fbx", person=1, root_bone=number % 2 == 0)
            for name, read in (("Blender", read_with_blender), ("ufbx", read_with_ufbx)):
                found = read(Path(folder, "person1.fbx"), rate, first, rows[-1] + 1)[rows]
                errors[name].append(1000 * np.linalg.norm(found - expected, axis=-1))
    for name, by_capture in errors.items():
        worst = ", ".join(f"{np.nanmax(own):.3f}" for own in by_capture)
        yield f"{name}: {sum(map(len, by_capture))} frames; worst joint of each capture {worst} mm"
