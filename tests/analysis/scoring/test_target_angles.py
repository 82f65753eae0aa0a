"""Scoring against target angles."""

import numpy as np
import pytest
from support.fitted_motions import hide_joints, motion_from_angles

import kinetrace
from kinetrace.body.angles import joint_angles
from kinetrace.core.capture import Person

TIMES = np.arange(120) / 30


def posed_person(degrees, hidden=()):
    motion = motion_from_angles(
        TIMES, {joint: (axes, np.broadcast_to(value, 120)) for joint, (axes, value) in degrees.items()}
    )
    motion = hide_joints(motion, slice(None), hidden) if hidden else motion
    return Person(1, (), motion, angles=joint_angles(motion))


def score_against(tmp_path, text, attempt):
    (tmp_path / "targets.toml").write_text(text)
    return kinetrace.score(attempt, tmp_path / "targets.toml")


def test_splits_are_scored_at_their_best_hold_and_standing_scores_low():
    opening = np.clip(80 * np.sin(TIMES * np.pi / 4) * 1.3, 0, 80)
    result = kinetrace.score(posed_person({"left_hip": ("Y", -opening), "right_hip": ("Y", opening)}), "splits")
    deviations = [bone.deviation_deg for bone in result.bones]
    assert deviations == pytest.approx([0, 20, 10, 10, 0, 0], abs=0.5)
    assert np.ptp(result.frames.times) == pytest.approx(0.5, abs=0.04) and 1 < result.frames.times[0] < 2.5
    assert kinetrace.score(posed_person({}), "splits").score < 50


def test_leaning_costs_a_tenth_of_a_mark_per_two_degrees():
    result = kinetrace.score(posed_person({"pelvis": ("Y", 12)}), "Upright", rubric="gymnastics")
    assert (result.deviation_deg, result.score) == pytest.approx((12, 9.4), abs=0.01)
    assert result.moments[0].note.endswith(", lean of the upper back is 12°, not 0°")


def test_a_headstand_is_not_upright():
    result = kinetrace.score(posed_person({"pelvis": ("Y", 180)}), "upright")
    assert (result.deviation_deg, result.score) == pytest.approx((180, 0), abs=0.01)


@pytest.mark.parametrize(
    ("target", "measured"),
    [
        ('joint = "left_knee_flexion"', 50),
        ('Joint = "Left Knee Flexion_deg"', 50),
        ('joint = ["left_hip", "left_knee", "left_ankle"]', 130),
        ('bone = "left_thigh"\nto = "floor"', 60),
        ('bone = ["left_knee", "left_hip"]\nto = "vertical"', 30),
        ('bone = "left_thigh"\nto = "up"', 150),
        ('bone = "left_thigh"\nto = "forward"', 60),
        ('bone = "left_thigh"\nto = "sideways"', 90),
        ('bone = "left_thigh"\nto = "x"', 90),
        ('bone = "left_thigh"\nto = "y"', 60),
    ],
)
def test_each_kind_of_target(tmp_path, target, measured):
    facing_y = posed_person({"pelvis": ("Z", 90), "left_hip": ("Y", -30), "left_knee": ("Y", 50)})
    result = score_against(tmp_path, f"[[target]]\n{target}\ndegrees = 5", facing_y)
    assert result.deviation_deg == pytest.approx(measured - 5, abs=0.01)


def test_unseen_targets_are_left_out_or_refused():
    legless = posed_person({}, hidden=["left_knee", "left_ankle", "right_knee", "right_ankle"])
    with pytest.raises(kinetrace.InputError, match="too little is visible"):
        kinetrace.score(legless, "splits")
    result = kinetrace.score(posed_person({}, hidden=["left_ankle"]), "splits")
    assert "Not visible, so not scored: ankle to ankle against the floor, left knee flexion." in result.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "0 .*tables"),
        ("[[target]\n", "not TOML"),
        ("target = [1]", "not a table"),
        ('[[target]]\njoint = "left_nee_flexion"\ndegrees = 0', "target 1: .*Did you mean left_knee_flexion"),
        ('[[target]]\njoint = "left_knee_flexion"\ndegree = 0', "Did you mean degrees"),
        ('[[target]]\njoint = "left_knee_flexion"\ndegrees = nan', "must be a number"),
        ('[[target]]\nbone = "neck"\ndegrees = 0', '"bone" and "to"'),
        ('[[target]]\nbone = "neck"\nto = "floor"\ndegrees = 120', "from 0 to 90"),
        ('[[target]]\nbone = ["head", "head"]\nto = "floor"\ndegrees = 0', "2 different joints"),
    ],
)
def test_errors_in_a_targets_file_are_explained(tmp_path, text, message):
    with pytest.raises(kinetrace.InputError, match=rf"targets\.toml: .*{message}"):
        score_against(tmp_path, text, posed_person({}))
