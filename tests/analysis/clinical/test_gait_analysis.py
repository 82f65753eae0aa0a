"""Gait phases and cycle-normalised curves of synthetic walks, and the normal band."""

from dataclasses import replace

import numpy as np
import pytest
from support.movements import frame_times, gait_motion

from kinetrace.analysis.clinical.gait_analysis import pool_gait
from kinetrace.analysis.clinical.normal_gait import normal_gait
from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.capture import Person
from kinetrace.core.motion import Angles

PHASE = np.linspace(0, 2 * np.pi, 101)


def walker(seconds=6, step_s=0.55, knees=(30, 30), **gait):
    """Each knee follows a cosine of its own foot's cycle, with these amplitudes and an SD of 4 degrees."""
    times = frame_times(seconds, 100) + 0.3
    degrees = np.full((len(times), len(ANGLE_NAMES)), np.nan)
    for side, amplitude, sign in zip(("left", "right"), knees, (1, -1), strict=True):
        degrees[:, ANGLE_NAMES.index(f"{side}_knee_flexion")] = amplitude * (1 - sign * np.cos(np.pi * times / step_s))
    return Person(1, (), gait_motion(times, step_s, **gait), angles=Angles(ANGLE_NAMES, degrees, degrees * 0 + 4))


@pytest.mark.parametrize(("stance", "step_s", "support"), [(0.6, 0.55, 20), (0.68, 0.7, 36), (0.35, 0.35, 0)])
def test_stance_swing_and_double_support(stance, step_s, support):
    analysis = pool_gait([walker(step_s=step_s, stance=stance, lengths=(0.7, 0.7) if support else (1.1, 1.1))])
    values = {name: estimate.value for name, estimate in analysis.parameters.items()}
    for side in ("left", "right"):
        assert values[f"{side}_stance_pct"] == pytest.approx(100 * stance, abs=100 * 0.025 / (2 * step_s))
        assert values[f"{side}_swing_s"] == pytest.approx(2 * step_s * (1 - stance), abs=0.025)
        assert values[f"{side}_stride_time_s"] == pytest.approx(2 * step_s, abs=0.005)
    assert values["double_support_pct"] == pytest.approx(support, abs=4)
    assert analysis.is_walking == bool(support)


def test_trials_at_different_cadences_pool_into_one_curve_with_their_spread():
    analysis = pool_gait([walker(5.5, 0.5, knees=(28, 10)), walker(6.6, 0.6, knees=(32, 10))])
    left = analysis.curves["left_knee_flexion"]
    np.testing.assert_allclose(left.mean, 30 * (1 - np.cos(PHASE)), atol=2)
    assert left.spread[50] == pytest.approx(4.3, abs=0.3) and left.count[50] == analysis.cycle_counts["left"] >= 6
    peak = analysis.parameters["left_knee_flexion_max_deg"]
    assert peak.value == pytest.approx(60, abs=1) and 4 < peak.sd < 4.5  # The measurement error does not average out.
    assert analysis.sides_differ("knee_flexion_max_deg") and not analysis.sides_differ("stance_pct")


def test_a_side_without_a_complete_cycle_gets_partial_ones_only_while_no_trial_has_a_complete_one():
    short = walker(1.7)
    analysis = pool_gait([short])
    assert analysis.cycle_counts == {"left": 0, "right": 1}
    np.testing.assert_allclose(analysis.curves["left_knee_flexion"].mean, 30 * (1 - np.cos(PHASE)), atol=2.5)
    pooled = pool_gait([short, walker(knees=(10, 10))])
    assert pooled.parameters["left_knee_flexion_max_deg"].value == pytest.approx(20, abs=0.1)


def test_an_angle_that_is_unseen_in_part_of_every_cycle_stays_empty_there_and_has_no_peak():
    person = walker()
    degrees = np.where(person.angles.degrees > 50, np.nan, person.angles.degrees)
    analysis = pool_gait([replace(person, angles=replace(person.angles, degrees=degrees))])
    assert np.isnan(analysis.curves["left_knee_flexion"].mean[45:55]).all()
    assert "left_knee_flexion_max_deg" not in analysis.parameters


def test_the_normal_band_has_the_textbook_shape():
    normal = normal_gait()
    knee, hip = normal.curves["knee_flexion"][0], normal.curves["hip_flexion"][0]
    assert 68 <= knee.argmax() <= 78 and 55 < knee.max() < 70 and 48 <= hip.argmin() <= 58
    assert normal.parameter("left_stance_pct")[0] == pytest.approx(60, abs=2.5)
    assert normal.subjects >= 15 and all((sd > 1).all() for _, sd in normal.curves.values())
