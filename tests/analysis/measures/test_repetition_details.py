"""Each repetition's extremes, depth and tempo; single and cut-off repetitions; reactive strength."""

import numpy as np
import pytest
from support.movements import drop_jump_positions, exercise_motion, frame_times, measure_motion, pulses, unfitted_motion

from kinetrace.analysis.measures.measure import measure
from kinetrace.body.angles import joint_angles
from kinetrace.core.capture import Person


def measure_exercise(times, **amounts):
    motion = exercise_motion(times, **amounts)
    return measure(Person(1, (), motion, angles=joint_angles(motion))), motion


def test_each_repetition_has_its_own_extremes_depth_and_lean():
    times, depths = frame_times(10), [1, 0.6, 0.9]
    measures, motion = measure_exercise(times, squat=pulses(times, [(1, 2), (4, 2), (7, 2)], depths))
    hips = motion.positions[:, 0, 2]
    for repetition, depth, deepest_s in zip(measures.repetitions, depths, (2, 5, 8), strict=True):
        assert (repetition.status, repetition.deepest_s) == ("complete", pytest.approx(deepest_s))
        assert repetition.values["left_knee_flexion_max_deg"] == pytest.approx(100 * depth)
        assert repetition.values["right_knee_flexion_min_deg"] == pytest.approx(0, abs=2)
        assert repetition.values["trunk_lean_deg"] == pytest.approx(20 * depth)
        assert repetition.values["depth_m"] == pytest.approx(hips[0] - hips[30 * deepest_s], abs=0.005)
        assert repetition.values["peak_velocity_deg_s"] == pytest.approx(50 * np.pi * depth, rel=0.02)
        assert repetition.values["left_elbow_pronation_max_deg"] is None and repetition.sd["trunk_lean_deg"] == 3


def test_the_tempo_tells_the_strokes_from_the_hold():
    times = frame_times(12)
    measures, _ = measure_exercise(times, squat=np.interp(times % 6, [1, 3, 4, 5], [0, 1, 1, 0]))
    tempos = [[each.values[name] for name in ("outward_s", "hold_s", "return_s")] for each in measures.repetitions]
    np.testing.assert_allclose(tempos, [[2.5, 1, 1.5]] * 2, atol=0.15)


@pytest.mark.parametrize(("movement", "angle"), [("squat", "knee_flexion"), ("left_curl", "left_elbow_flexion")])
def test_a_single_repetition_is_marked(movement, angle):
    times = frame_times(5)
    (only,) = measure_exercise(times, **{movement: pulses(times, [(1.5, 2)])})[0].repetitions
    assert only.status == "single" and only.angle.endswith(angle)
    np.testing.assert_allclose([only.start_s, only.turn_s, only.end_s], [1.5, 2.5, 3.5], atol=0.12)


@pytest.mark.parametrize(("squat", "works_the_arms"), [(0.9, False), (0.1, True)])
def test_a_squat_with_swinging_arms_is_reported_as_a_squat(squat, works_the_arms):
    times = frame_times(5)
    pulse = pulses(times, [(1.5, 2)])
    (only,) = measure_exercise(times, squat=squat * pulse, reach=pulse)[0].repetitions
    assert only.angle.endswith("shoulder_elevation") and only.works_the_arms == works_the_arms


def test_a_small_preparation_before_a_change_of_pose_is_no_repetition():
    times = frame_times(5)
    assert measure_exercise(times, squat=np.interp(times, [0.5, 1.5, 3], [0.7, 1, 0]))[0].repetitions == ()


def test_single_frames_of_slow_video_make_no_repetitions():
    times = frame_times(3, 3)
    assert measure_exercise(times, squat=0.6 * (np.arange(len(times)) % 2))[0].repetitions == ()


def test_a_movement_that_does_not_return_is_no_repetition():
    times = frame_times(5)
    assert measure_exercise(times, squat=np.clip(times - 2, 0, 1))[0].repetitions == ()


@pytest.mark.parametrize(
    ("first_s", "last_s", "statuses", "has_note"),
    [
        (0, 7, "complete complete complete", False),
        (1, 7, "complete complete complete", False),
        (0, 6.6, "complete complete cut_off", False),
        (0, 6.33, "complete complete cut_off", False),
        (1.4, 7, "cut_off complete complete", False),
        (0, 6, "complete complete", True),
        (0, 2.6, "cut_off", False),
    ],
)
def test_a_repetition_that_the_recording_cuts_off_is_marked_or_noted(first_s, last_s, statuses, has_note):
    times = first_s + frame_times(last_s - first_s)
    measures, _ = measure_exercise(times, squat=pulses(times, [(1, 2), (3, 2), (5, 2)]))
    assert [repetition.status for repetition in measures.repetitions] == statuses.split()
    assert any("ends during another repetition" in note for note in measures.notes) == has_note


def test_a_drop_jump_has_a_reactive_strength_index_within_its_sd():
    times = frame_times(4, 100)
    *_, rebound = measure_motion(unfitted_motion(drop_jump_positions(times, 0.3, 0.36, 0.3), times)).jumps
    assert abs(rebound.reactive_strength_m_s - 1.2) < rebound.reactive_strength_sd_m_s < 0.15
