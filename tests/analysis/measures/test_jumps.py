"""Jump detection on synthetic jumps."""

from dataclasses import replace

import numpy as np
import pytest
from support.movements import (
    GRAVITY,
    LEG_JOINTS,
    drop_joints,
    drop_jump_positions,
    frame_times,
    jump_motion,
    measure_motion,
    transform_motion,
    unfitted_motion,
)

from kinetrace.analysis.measures.results import Measures
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY, both_sides


@pytest.mark.parametrize("rate", [30, 60, 120])
@pytest.mark.parametrize(("height", "onto"), [(0.12, 0), (0.45, 0), (0.15, -0.8), (0.5, 0.35)])
def test_jumps_on_level_ground_from_a_ledge_and_onto_a_box(rate, height, onto):
    motion, flight_s = jump_motion(frame_times(3, rate), height, onto=onto)
    found = measure_motion(transform_motion(motion, heading=1))
    assert found == Measures(jumps=found.jumps)
    (jump,) = found.jumps
    assert (jump.takeoff_s, jump.flight_s) == pytest.approx((1, flight_s), abs=0.002)
    assert jump.height_m == pytest.approx(height, abs=0.005)


@pytest.mark.parametrize("rate", [30, 60, 120])
@pytest.mark.parametrize(("box", "height", "contact_s"), [(0.3, 0.35, 0.3), (0.2, 0.15, 0.17), (0.45, 0.5, 0.25)])
def test_a_drop_jump_has_the_right_contact_time_flight_time_and_height(rate, box, height, contact_s):
    times = frame_times(3.5, rate)
    _, jump = measure_motion(unfitted_motion(drop_jump_positions(times, box, height, contact_s), times)).jumps
    assert (jump.contact_s, jump.flight_s) == pytest.approx((contact_s, np.sqrt(8 * height / GRAVITY)), abs=0.003)
    assert jump.height_m == pytest.approx(height, abs=0.005)


@pytest.mark.parametrize("unseen", [(), both_sides("toe", "heel")])
def test_rising_onto_the_toes_is_not_part_of_the_flight(unseen):
    times = frame_times(3, 60)
    motion, flight_s = jump_motion(times, 0.3)
    tiptoe = 0.1 * np.clip((flight_s / 2 + 0.1 - np.abs(times - 1 - flight_s / 2)) / 0.1, 0, 1)
    motion.positions[:, BODY.indices(both_sides("ankle", "heel")), 2] += tiptoe[:, None]
    (jump,) = measure_motion(drop_joints(motion, unseen)).jumps
    assert jump.flight_s == pytest.approx(flight_s, abs=0.03 if unseen else 0.002)


def test_no_jump_is_reported_if_it_is_unseen_has_no_global_position_or_contradicts_gravity():
    motion, _ = jump_motion(frame_times(3), 0.45)
    assert not measure_motion(drop_joints(motion, LEG_JOINTS, 1.05, 1.6)).jumps
    assert not measure_motion(replace(motion, origin="pelvis")).jumps
    assert not measure_motion(replace(motion, times=3 * motion.times)).jumps


def _drop_jump(start_s, after_landing_s):
    """The drop lasts from 1.2 to 1.447 s, and the rebound of 0.25 m from 1.747 to 2.199 s."""
    times = np.arange(start_s, 2.199 + after_landing_s, 1 / 60)
    return drop_jump_positions(times, 0.3, 0.25), times


@pytest.mark.parametrize("frames", [3, 5])
@pytest.mark.parametrize("drift_m", [0, -0.08])
def test_a_rebound_that_lands_just_before_the_end_is_measured(frames, drift_m):
    positions, times = _drop_jump(0, frames / 60)
    # With no later contact to hold it, a monocular path drifts during the last flight.
    positions[..., 2] += np.interp(times, [1.75, 2.2], [0, drift_m])[:, None]
    found = measure_motion(unfitted_motion(positions, times))
    jump = found.jumps[-1]
    assert (jump.contact_s, jump.flight_s, jump.height_m) == pytest.approx((0.3, 0.452, 0.25), abs=0.012)
    assert not found.notes


def test_a_flight_that_the_recording_cuts_off_gets_a_note():
    found = measure_motion(unfitted_motion(*_drop_jump(0, -0.05)))
    assert len(found.jumps) == 1 and found.notes == (
        "The jump at 1.7 s is not measured, because its landing is unseen.",
    )
    found = measure_motion(unfitted_motion(*_drop_jump(1.25, 0.5)))
    assert [jump.contact_s for jump in found.jumps] == pytest.approx([0.3], abs=0.005)
    assert "its take-off is unseen" in found.notes[0]


def test_a_height_that_contradicts_gravity_is_withheld_with_a_note():
    motion, _ = jump_motion(frame_times(3, 60), 0.45)
    found = measure_motion(replace(motion, times=0.75 * motion.times))
    assert found.jumps[0].height_m is None and "--fps" in found.notes[0]


def test_a_tracking_error_that_looks_like_a_load_does_not_delay_the_take_off():
    times = frame_times(2.5)
    motion, _ = jump_motion(times, 0.16)
    positions = motion.positions.copy()
    above_feet = [index for index, joint in enumerate(BODY.joints) if not joint.endswith(("ankle", "heel", "toe"))]
    positions[:, above_feet, 2] -= 0.03 * np.exp(-(((times - 1.06) / 0.05) ** 2))[:, None]
    (jump,) = measure_motion(replace(motion, positions=positions)).jumps
    assert jump.takeoff_s == pytest.approx(1, abs=0.035)


def test_feet_that_seem_to_rise_slowly_do_not_lengthen_the_flight():
    times = frame_times(2.5)
    motion, _ = jump_motion(times, 0.16)
    error = np.interp(times, [1.0, 1.034, 1.1, 1.2], [0, 0.02, -0.025, 0])
    motion.positions[:, BODY.indices(both_sides("ankle", "heel", "toe")), 2] += error[:, None]
    (jump,) = measure_motion(motion).jumps
    assert jump.height_m == pytest.approx(0.16, abs=0.01)


def test_poses_that_are_only_inferred_in_mid_flight_do_not_end_it():
    times = frame_times(3)
    motion, flight_s = jump_motion(times, 0.3, onto=-1.5)
    lost = (times > 1.12) & (times < 1.5)
    motion.positions[lost, :, 2] -= 0.32 * np.sin(np.linspace(0, np.pi, lost.sum()))[:, None] ** 2
    motion.states[lost] = State.FILLED
    (jump,) = measure_motion(motion).jumps
    assert (jump.takeoff_s, jump.flight_s) == pytest.approx((1, flight_s), abs=0.01)
