"""OpenSim itself scales a model on our TRC files, runs inverse kinematics, and poses the model by our MOT files."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from pose2sim_model import ASSETS, PYTHON, agreement, through_opensim
from support.fitted_motions import capture_of, hide_joints, motion_from_angles, stride_motion

from kinetrace.core.geometry import TO_ISB
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.formats.opensim import trc
from kinetrace.models.store import fetch


def posed_errors(results, motion, joints):
    """Returns the mean distance in metres from each of our joints to the model's."""
    positions = motion.positions @ TO_ISB.T
    return {
        joint: np.nanmean(np.linalg.norm(results[f"posed_{joint}"] - positions[:, BODY.index(joint)], axis=1))
        for joint in joints
    }


def flexion_errors(results, flexion):
    return {name: np.abs(results[f"ik_{name}"] - degrees).mean() for name, degrees in flexion.items()}


@pytest.mark.parametrize(("heading", "squat", "stature"), [(0, 0, 1.8), (90, 1, 1.55), (200, 0.5, 1.95)])
def test_inverse_kinematics_on_the_trc_and_the_model_posed_by_the_mot_agree_with_us(tmp_path, heading, squat, stature):
    motion, flexion = stride_motion(heading, squat, stature)
    results = through_opensim(motion, tmp_path)

    errors = flexion_errors(results, flexion)
    assert max(errors.values()) < 3, errors
    legs = posed_errors(results, motion, both_sides("hip", "knee", "ankle"))
    assert max(legs.values()) < 0.025, legs
    # The model's trunk bends lower than ours, and its feet and elbows have another shape.
    rest = posed_errors(results, motion, both_sides("toe", "heel", "shoulder", "elbow", "wrist"))
    assert max(rest.values()) < 0.08, rest


def test_unseen_markers_stop_neither_scaling_nor_inverse_kinematics(tmp_path):
    motion, flexion = stride_motion(-40)
    results = through_opensim(hide_joints(motion, slice(5, 12), ("left_elbow", "left_wrist", "right_toe")), tmp_path)
    assert max(flexion_errors(results, flexion).values()) < 3


def test_the_posed_model_follows_a_cartwheel_through_gimbal_lock(tmp_path):
    times = np.arange(41) / 20
    degrees = {"pelvis": ("X", 180 * times), "left_shoulder": ("X", 80 * times), "right_hip": ("X", -20 * times)}
    motion = motion_from_angles(times, degrees | {"left_knee": ("Y", 30), "right_elbow": ("Y", -60)})
    errors = posed_errors(through_opensim(motion, tmp_path), motion, both_sides("knee", "ankle", "elbow", "wrist"))
    assert max(errors.values()) < 0.08, errors


def test_inverse_kinematics_agrees_on_the_sample_clip(sample_capture, tmp_path):
    for person in sample_capture.people:
        hip, knee = agreement(person.motion, tmp_path)
        print(f"person {person.id}: hip {hip:.1f}, knee {knee:.1f} degrees")
        assert max(hip, knee) < 3


@pytest.mark.parametrize("mass", [81.5, None])
def test_the_scale_tool_runs_our_setup_unchanged(tmp_path, mass):
    motion = hide_joints(stride_motion(stature=1.9)[0], slice(0, 4), ("left_wrist",))
    trc.write(replace(capture_of(motion), settings={"mass": mass}), tmp_path, no_progress)
    script = """
import sys, opensim
model = opensim.Model(sys.argv[1])
model.set_MarkerSet(opensim.MarkerSet(sys.argv[2]))
model.initSystem()
tool = opensim.ScaleTool("person1_scale.xml")
assert tool.getModelScaler().processModel(model, "", tool.getSubjectMass())
model = opensim.Model("person1.osim")
state = model.initSystem()
knee, ankle = (model.getMarkerSet().get(name).getLocationInGround(state).to_numpy() for name in ("LKnee", "LAnkle"))
print(model.getTotalMass(state), sum((knee - ankle) ** 2) ** 0.5)
"""
    line = [PYTHON, "-c", script, *fetch(ASSETS)[:2]]
    process = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=100, check=True)
    model_mass, shank = map(float, process.stdout.splitlines()[-1].split())
    assert model_mass == pytest.approx(mass) if mass else 60 < model_mass < 130
    assert shank == pytest.approx(motion.bone_lengths["left_knee", "left_ankle"], abs=0.005)
