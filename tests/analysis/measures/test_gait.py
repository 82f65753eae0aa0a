"""Gait analysis on synthetic walking and running."""

from dataclasses import replace

import numpy as np
import pytest
from support.movements import (
    LEG_JOINTS,
    drop_joints,
    frame_times,
    gait_motion,
    measure_motion,
    transform_motion,
    unfitted_motion,
)

from kinetrace.analysis.measures.results import Measures
from kinetrace.core.skeleton import BODY, both_sides


@pytest.mark.parametrize(
    ("rate", "heading", "scale", "options"),
    [(30, 0, 1, {}), (250, 2, 0.6, {}), (12, 4, 1.1, {}), (60, 1, 1, {"belt": True}), (30, 0, 1, {"radius": 2.5})],
)
def test_gait_over_ground_on_a_treadmill_and_around_a_bend(rate, heading, scale, options):
    found = measure_motion(
        transform_motion(gait_motion(frame_times(9, rate) + 0.2, lengths=(0.7, 0.56), **options), heading, scale)
    )
    assert found == Measures(gait=found.gait)
    steps, tolerance = found.gait.steps, max(0.02, 0.6 / rate)
    assert [step.side for step in steps] == ["right", "left"] * 8
    np.testing.assert_allclose([step.strike_s for step in steps], 0.55 * np.arange(1, 17), atol=tolerance)
    np.testing.assert_allclose([step.off_s - step.strike_s for step in steps[:-1]], 0.66, atol=2 * tolerance)
    assert found.gait.cadence_per_min == pytest.approx(60 / 0.55, rel=0.01)
    assert found.gait.step_length_m == pytest.approx(0.63 * scale, rel=0.03)
    assert found.gait.speed_m_s == pytest.approx(0.63 * scale / 0.55, rel=0.03)
    assert found.gait.time_symmetry_pct > 96
    assert found.gait.length_symmetry_pct == pytest.approx(80, abs=7 if "radius" in options else 2)


@pytest.mark.parametrize("belt", [False, True])
def test_running_is_gait_and_its_flights_are_not_jumps(belt):
    found = measure_motion(gait_motion(frame_times(6, 60), step_s=0.38, lengths=(1.3, 1.3), stance=0.22, belt=belt))
    assert found == Measures(gait=found.gait)
    assert found.gait.cadence_per_min == pytest.approx(60 / 0.38, rel=0.01)
    assert found.gait.speed_m_s == pytest.approx(1.3 / 0.38, rel=0.04)


def test_without_global_position_gait_has_cadence_but_no_length_or_speed():
    gait = measure_motion(replace(gait_motion(frame_times(6), belt=True), origin="pelvis")).gait
    assert gait.cadence_per_min == pytest.approx(60 / 0.55, rel=0.01)
    assert (gait.step_length_m, gait.speed_m_s, gait.length_symmetry_pct) == (None, None, None)


def test_gait_from_the_feet_alone_and_from_one_leg():
    walk = gait_motion(frame_times(9))
    feet = measure_motion(drop_joints(walk, set(BODY.joints) - set(both_sides("heel", "toe")))).gait
    assert (feet.cadence_per_min, feet.step_length_m) == pytest.approx((60 / 0.55, 0.7), rel=0.02)
    leg = measure_motion(drop_joints(walk, [f"right_{part}" for part in ("knee", "ankle", "heel", "toe")])).gait
    assert leg.cadence_per_min == pytest.approx(60 / 0.55, rel=0.01)
    assert leg.time_symmetry_pct is None and {step.side for step in leg.steps} == {"left"}


@pytest.mark.parametrize("joints", [BODY.joints, LEG_JOINTS])
def test_no_step_spans_a_gap(joints):
    gait = measure_motion(drop_joints(gait_motion(frame_times(12)), joints, 5, 6)).gait
    assert not [step for step in gait.steps if 5 < step.strike_s < 6]
    assert [step.duration_s for step in gait.steps].count(None) == 2
    assert gait.cadence_per_min == pytest.approx(60 / 0.55, rel=0.01)


def test_a_walk_that_ends_in_standing_keeps_its_last_step():
    times = frame_times(6, 60)
    # The person walks from 1 s, slows down after the fourth strike, and settles slightly while standing.
    walked = np.interp(times, [0, 1, 3, 3.35, 6], [0.29, 0.3, 2.3, 2.52, 2.55])
    positions = gait_motion(walked).positions - np.outer(times, [0, 0, 0.003])[:, None]
    steps = measure_motion(unfitted_motion(positions, times)).gait.steps
    np.testing.assert_allclose([step.strike_s for step in steps], 0.7 + 0.55 * np.arange(1, 5), atol=0.03)
    assert steps[-1].off_s is None


@pytest.mark.parametrize(("start", "strikes"), [(0.2, [0.55, 1.1]), (0.45, [0.55, 1.1, 1.65])])
def test_a_trial_of_a_second_or_so_has_steps(start, strikes):
    found = measure_motion(gait_motion(np.arange(start, strikes[-1] + 0.3, 1 / 60)))
    np.testing.assert_allclose([step.strike_s for step in found.gait.steps], strikes, atol=0.02)
    assert found.gait.step_length_m == pytest.approx(0.7, abs=0.02)
    assert ["symmetry" in note for note in found.notes] == [True] * (len(strikes) == 2)


def test_an_error_in_travel_does_not_delay_a_strike():
    walk = gait_motion(frame_times(4, 60))
    expected = [step.strike_s for step in measure_motion(walk).gait.steps]
    walk.positions[..., 0] += np.clip(walk.times - expected[2] + 0.05, 0, 0.2)[:, None]
    np.testing.assert_allclose([step.strike_s for step in measure_motion(walk).gait.steps], expected, atol=0.04)


def test_a_hidden_leg_that_is_put_on_the_other_one_takes_no_step():
    walk = gait_motion(np.arange(0.25, 4, 1 / 60))
    steps = measure_motion(walk).gait.steps
    hidden, seen = (BODY.indices(f"{step.side}_{part}" for part in ("ankle", "heel", "toe")) for step in steps[1::-1])
    share = np.interp(walk.times - steps[0].strike_s, [0.06, 0.12], [1, 0])[:, None, None]
    walk.positions[:, hidden] += share * (walk.positions[:, seen] - walk.positions[:, hidden])
    assert [step.side for step in measure_motion(walk).gait.steps] == [step.side for step in steps]


def test_a_few_short_steps_are_no_trial():
    walk = gait_motion(np.arange(0.3, 1.95, 1 / 60))
    assert measure_motion(walk).gait.step_count == 3
    walk.positions[..., 0] *= 0.25
    assert measure_motion(walk).gait is None


def test_a_few_steps_in_a_longer_recording_get_a_note():
    times = frame_times(8)
    found = measure_motion(
        unfitted_motion(gait_motion(np.interp(times, [0, 2.3, 3.95, 8], [0.29, 0.3, 1.95, 1.96])).positions, times)
    )
    assert found.gait is None and found.notes[0].startswith("The 3 foot strikes from 2.")


def test_jitter_of_a_planted_foot_is_not_a_toe_off():
    walk = gait_motion(frame_times(4, 60))
    walk.positions[np.searchsorted(walk.times, 1.5) :, BODY.indices(("left_heel", "left_toe")), 1] += 0.03
    step = next(step for step in measure_motion(walk).gait.steps if step.side == "left")
    assert step.contact_s == pytest.approx(0.66, abs=0.04)


@pytest.mark.parametrize("step_s", [1.0, 2.0])
def test_a_slow_belt_is_measured_under_a_pelvis_that_surges_and_rotates(step_s):
    times = frame_times(10 * step_s)
    positions = gait_motion(times, step_s, (0.4, 0.4), stance=0.8, belt=True).positions
    above_feet = [index for index, joint in enumerate(BODY.joints) if not joint.endswith(("ankle", "heel", "toe"))]
    positions[:, above_feet, 0] += 0.05 * np.sin(2 * np.pi * times / step_s)[:, None]
    positions[:, BODY.indices(both_sides("hip")), 0] += np.outer(np.cos(np.pi * times / step_s), [0.03, -0.03])
    gait = measure_motion(unfitted_motion(positions, times)).gait
    assert len(gait.steps) >= 8
    assert (gait.step_length_m, gait.speed_m_s) == pytest.approx((0.4, 0.4 / step_s), rel=0.02)


def test_step_lengths_follow_a_belt_that_speeds_up():
    times = frame_times(30)
    positions = gait_motion(times + times**2 / 40, 1.0, (0.4, 0.4), stance=0.7, belt=True).positions
    steps = measure_motion(unfitted_motion(positions, times)).gait.steps
    assert len(steps) > 45 and [step.length_m for step in steps[4:-4]] == pytest.approx(
        [0.4] * (len(steps) - 8), abs=0.02
    )
