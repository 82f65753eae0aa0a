"""Runs our files through OpenSim, with Pose2Sim's model, marker set and setups. `setup_opensim.sh` installs it.

As a script, it measures the agreement on CMU motion: `PYTHONPATH=tests python tests/interop/pose2sim_model.py MOCAP`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from support.fitted_motions import capture_of

from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.fit import fit_motion
from kinetrace.body.model.pelvis import pelvis_rotations
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.motion import Motion
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.evaluate.cmu import read_clips
from kinetrace.formats.opensim import mot, trc
from kinetrace.models.catalog import Asset
from kinetrace.models.sources import WheelMember
from kinetrace.models.store import fetch

HERE = Path(__file__).parent
PYTHON = HERE.parents[1] / "build/interop/opensim/bin/python"
SETUP = {
    mot.MODEL_FILENAME: "0b25e3efb09f1a6e8c35dbc9a90afe7248895cc74263e3f4f0dbd29519034707",
    "Markers_Halpe26.xml": "8261886fcc028f60736a80e3aad80c81a83cb30c234823b46b9ae395363df3e2",
    "Scaling_Setup_Pose2Sim_Halpe26.xml": "cdabbae2e8346ffd942b30bd588e0e0f8341c8d4d9a55f8bb9b70e1c5c3fb2de",
    "IK_Setup_Pose2Sim_Halpe26.xml": "8dda7dce47fbde0c268cd1052213a0013b1240873d9e334dbf0a8515b3ed3769",
}
ASSETS = [
    Asset(
        name,
        name,
        sha256,
        "the OpenSim model that TRC and MOT files are for",
        "Pose2Sim, by David Pagnon and contributors; BSD-3-Clause",
        (WheelMember("pose2sim==0.10.49", f"Pose2Sim/OpenSim_Setup/{name}"),),
    )
    for name, sha256 in SETUP.items()
]


def through_opensim(motion, folder):
    """Writes the motion's TRC and MOT files, and returns the results of `in_opensim.py` for them."""
    for writer in (trc, mot):
        writer.write(capture_of(motion), folder, no_progress)
    command = [PYTHON, HERE / "in_opensim.py", *fetch(ASSETS), folder / "person1.trc", folder / "person1.mot"]
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stdout + process.stderr
    with np.load(folder / "opensim.npz") as results:
        return dict(results)


def agreement(motion, folder):
    """Returns the mean absolute difference in degrees between OpenSim's hip and knee flexion and ours.

    The motion must have no gaps. The stock setup holds the lumbar joint straight, so its hip flexion is relative to
    our root segment, which includes the lower back. Ours is converted to that.
    """
    results, ours = through_opensim(motion, folder), joint_angles(motion)
    rotations = rotation_from_quaternion(motion.rotations)
    root_in_pelvis = pelvis_rotations(rotations).swapaxes(1, 2) @ rotations[:, 0]
    lumbar_flexion = np.degrees(np.arctan2(root_in_pelvis[:, 0, 2], root_in_pelvis[:, 2, 2]))
    angles = {name: ours[name] for name in both_sides("knee_flexion")}
    angles |= {name: ours[name] + lumbar_flexion for name in both_sides("hip_flexion")}
    return [
        float(np.nanmean([np.abs(results[f"ik_{coordinate}_{side[0]}"] - angles[f"{side}_{name}"]) for side in SIDES]))
        for coordinate, name in (("hip_flexion", "hip_flexion"), ("knee_angle", "knee_flexion"))
    ]


def measure_on_cmu(mocap):
    """Prints the agreement on the first 3 s of every twelfth test clip."""
    errors = []
    for clip in read_clips(mocap, "test")[::12]:
        joints = dict(zip(BODY.joints, clip.positions[:90].astype(float).swapaxes(0, 1), strict=True))
        frames = np.arange(len(joints["pelvis"]))
        with tempfile.TemporaryDirectory() as folder:
            errors.append(agreement(fit_motion(Motion.from_joints(joints, frames, frames / 30)), Path(folder)))
        print(clip.name, np.round(errors[-1], 1))
    for summary in (np.median, np.mean, np.max):
        print(f"{summary.__name__} of {len(errors)} clips, hip and knee:", summary(errors, axis=0).round(1))


if __name__ == "__main__":
    measure_on_cmu(Path(sys.argv[1]))
