"""The low-pass filter and differentiation, against SciPy and known derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import butter, filtfilt
from support.fitted_motions import hide_joints
from support.movements import exercise_motion, frame_times

from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.analysis.kinematics.filtering import differentiate, filter_person, low_pass
from kinetrace.body.angles import joint_angles
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import BODY


def person_of(motion):
    return Person(1, (), motion, angles=joint_angles(motion))


@pytest.mark.parametrize("seed", range(4))
def test_the_filter_is_scipys_two_pass_butterworth_with_its_cutoff_corrected(seed):
    rng = np.random.default_rng(seed)
    rate, cutoff, values = rng.choice([30, 60, 250]), rng.uniform(3, 10), rng.normal(size=(900, 2))
    design = np.arctan(np.tan(np.pi * cutoff / rate) / (np.sqrt(2) - 1) ** 0.25) * 2 / np.pi
    expected = filtfilt(*butter(2, design), values, axis=0, padlen=899)
    np.testing.assert_allclose(low_pass(values, np.arange(900), np.arange(900) / rate, cutoff), expected, atol=1e-6)


def test_a_sine_at_the_cutoff_loses_3_db_and_no_phase():
    times = frame_times(10, 100)
    sine = np.sin(2 * np.pi * 6 * times)[:, None]
    np.testing.assert_allclose(low_pass(sine, np.arange(1000), times, 6)[100:-100], sine[100:-100] / 2**0.5, atol=1e-3)


def test_derivatives_hold_at_uneven_times_and_where_an_angle_wraps():
    times = np.cumsum(np.random.default_rng(0).uniform(0.012, 0.02, 300))
    wrapped = (200 * times + 30 * np.sin(3 * times) + 180) % 360 - 180
    rates = differentiate(wrapped[:, None], np.arange(300), times, 6, period=360)[:, 0]
    np.testing.assert_allclose(rates, 200 + 90 * np.cos(3 * times), atol=8)


def test_nothing_reaches_across_a_missing_value_or_a_missing_frame():
    frames = np.r_[0:40, 50:70]
    levels = np.repeat([0.0, 50, 100], 20)[:, None]
    levels[20] = np.nan
    np.testing.assert_allclose(low_pass(levels, frames, frames / 30, 3), levels, atol=1e-9)
    np.testing.assert_allclose(differentiate(levels, frames, frames / 30, 3), levels * 0, atol=1e-9)


def test_a_cut_is_no_movement():
    times = frame_times(2)
    person = person_of(replace(exercise_motion(times, squat=1.0 * (times >= 1)), cuts=(1.0,)))
    np.testing.assert_allclose(derive_kinematics(person).velocities["left_knee_flexion_deg_s"], 0, atol=1e-6)
    np.testing.assert_allclose(filter_person(person, 3).motion.positions, person.motion.positions, atol=1e-9)


def test_a_filtered_person_loses_tremor_and_keeps_rigid_bones_and_unseen_joints():
    times = frame_times(4, 60)
    slow = 0.5 + 0.4 * np.sin(np.pi * times)
    motion = exercise_motion(times, left_curl=slow + 0.03 * np.sin(2 * np.pi * 15 * times))
    filtered = filter_person(person_of(hide_joints(motion, slice(100, 110), ["right_wrist"])), 4)
    expected = exercise_motion(times, left_curl=slow)
    np.testing.assert_allclose(filtered.angles["left_elbow_flexion"][15:-15], (10 + 120 * slow)[15:-15], atol=0.3)
    wrist, elbow = BODY.indices(["left_wrist", "left_elbow"])
    positions = filtered.motion.positions
    np.testing.assert_allclose(positions[15:-15, wrist], expected.positions[15:-15, wrist], atol=0.002)
    assert np.ptp(np.linalg.norm(positions[:, wrist] - positions[:, elbow], axis=1)) < 1e-9
    assert np.isnan(positions).any(axis=(1, 2)).sum() == 10
