"""OpenSim's MOT files."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import random_motion
from support.fitted_motions import capture_of, hide_joints, motion_from_angles, pelvis_tilt_from_root, stride_motion

from kinetrace.body.angles import joint_angles
from kinetrace.core.options import no_progress
from kinetrace.formats.opensim import mot


def write_and_parse_mot(folder, motion):
    capture = capture_of(motion)
    capture = replace(capture, people=(replace(capture.people[0], angles=joint_angles(motion)),))
    notes = mot.write(capture, folder, no_progress)
    lines = (folder / "person1.mot").read_text().splitlines()
    return lines[:6], dict(zip(lines[6].split("\t"), np.loadtxt(lines[7:], ndmin=2).T, strict=True)), notes


@pytest.mark.parametrize("heading", [0, 90, 180, -120])
def test_mot_has_the_known_flexion_at_any_heading(tmp_path, heading):
    motion, flexion = stride_motion(heading, squat=1)
    header, columns, _ = write_and_parse_mot(tmp_path, motion)
    assert mot.MODEL_FILENAME in header[0]
    assert header[1:] == ["version=1", "nRows=30", "nColumns=41", "inDegrees=yes", "endheader"]
    tilt = pelvis_tilt_from_root(motion, (flexion["hip_flexion_l"] + flexion["hip_flexion_r"]) / 2)
    for name, degrees in flexion.items():
        np.testing.assert_allclose(columns[name], degrees + tilt * name.startswith("hip"), atol=1e-4)
    assert np.abs(np.diff(columns["pelvis_rotation"])).max() < 5


def test_signs_follow_the_models_convention_on_both_sides(tmp_path):
    degrees = {"pelvis": ("Y", 10), "spine": ("Y", 15), "neck": ("Z", 25)}
    for side, sign in (("left", 1), ("right", -1)):
        degrees |= {f"{side}_hip": ("XZ", sign * 20, sign * 12), f"{side}_ankle": ("Y", -7)}
        degrees |= {f"{side}_shoulder": ("YX", -30, sign * 40), f"{side}_elbow": ("Y", -50)}
    motion = motion_from_angles(np.zeros(1), degrees, (1.0, 2.0, 0.9))
    (_, columns, notes), (tilt,) = write_and_parse_mot(tmp_path, motion), pelvis_tilt_from_root(motion)
    expected = {"pelvis_tilt": -10 - tilt, "L5_S1_Flex_Ext": -15 + tilt, "neck_rotation": 25, "pelvis_tz": -2}
    limbs = {"hip_flexion": tilt, "hip_adduction": -20, "hip_rotation": -12, "ankle_angle": 7, "subtalar_angle": 0}
    limbs |= {"arm_flex": 30, "arm_add": -40, "arm_rot": 0, "elbow_flex": 50, "pro_sup": 90}
    expected |= {f"{name}_{side}": value for name, value in limbs.items() for side in "lr"}
    assert {name: columns[name][0] for name in expected} == pytest.approx(expected, abs=1e-4)
    (note,) = notes
    assert "hip_rotation_l 100%" in note and "arm_rot" not in note


@pytest.mark.parametrize(("axis", "name", "sign"), [("X", "list", 1), ("Y", "tilt", -1), ("Z", "rotation", 1)])
def test_pelvis_angles_stay_continuous_through_full_turns(tmp_path, axis, name, sign):
    times = np.arange(73) / 36
    columns = write_and_parse_mot(tmp_path, motion_from_angles(times, {"pelvis": (axis, 350 * times)}))[1]
    np.testing.assert_allclose(columns[f"pelvis_{name}"], sign * 350 * times, atol=1e-3)


def test_missing_data_is_interpolated_and_reported(tmp_path):
    _, columns, notes = write_and_parse_mot(
        tmp_path, hide_joints(random_motion(3), slice(None), ("left_wrist",)).take(np.r_[0:9, 30:40])
    )
    assert len(columns["time"]) == 40 and np.isfinite(list(columns.values())).all()
    assert "interpolated or near neutral in 100% of frames" in notes[-1]


@pytest.mark.parametrize(("heading", "noted"), [(10, False), (90, True), (180, True)])
def test_a_note_says_when_the_pelvis_coordinates_are_not_anatomical(tmp_path, heading, noted):
    notes = write_and_parse_mot(tmp_path, stride_motion(heading)[0])[2]
    assert any("does not face +X" in note for note in notes) == noted
