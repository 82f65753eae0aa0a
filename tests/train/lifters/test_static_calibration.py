"""Removing a motion capture subject's constant offsets at the knees and ankles."""

import numpy as np
import pytest
from support.fitted_motions import motion_from_angles

from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.evaluate.cmu import CmuClip
from kinetrace.train.lifters.static_calibration import calibrate_subjects, straightening_shift

TIMES = np.arange(40) / 30


def clip(name, knee=0, ankle=0):
    """A subject who stands still, with these degrees of flexion in the left knee and plantarflexion in both ankles."""
    degrees = {"left_hip": ("Y", -knee), "left_knee": ("Y", knee)} | dict.fromkeys(both_sides("ankle"), ("Y", ankle))
    return CmuClip(name, motion_from_angles(TIMES, degrees).positions, 120)


def flexion(upper, lower):
    return np.degrees(np.arccos(np.clip((unit_vector(upper) * unit_vector(lower)).sum(axis=-1), -1, 1)))


def left_knee(clip):
    return flexion(*np.diff(clip.positions[0, BODY.indices(("left_hip", "left_knee", "left_ankle"))], axis=0))


def test_each_subjects_straightest_knee_becomes_straight_and_deep_flexion_is_kept():
    clips = [clip("01_01", 15), clip("02_01", 0), clip("01_02", 110), clip("02_02", 15)]
    before = clips[0].positions.copy()
    knees = {calibrated.name: left_knee(calibrated) for calibrated in calibrate_subjects(clips)}
    assert knees.pop("01_01") < 4.5
    assert knees == pytest.approx({"01_02": 110, "02_01": 0, "02_02": 15}, abs=0.1)
    np.testing.assert_array_equal(clips[0].positions, before)


@pytest.mark.parametrize("ankle", [-12, 0, 12])
def test_planted_feet_become_flat(ankle):
    (calibrated,) = calibrate_subjects([clip("01_01", ankle=ankle)])
    np.testing.assert_allclose(calibrated.positions, clip("01_01").positions, atol=0.001)


def test_a_hinge_is_never_straightened_past_zero():
    upper, lower = np.array([0.05, 0, -0.4]), np.array([-0.05, 0, -0.4])
    shift = straightening_shift(upper, lower, np.array(1.0))
    assert flexion(upper + shift, lower - shift) == pytest.approx(0, abs=0.01)
