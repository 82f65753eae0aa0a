"""Repetition counting on synthetic exercises."""

import numpy as np
import pytest
from support.movements import (
    LEG_JOINTS,
    UNEVEN_SPANS,
    drop_joints,
    exercise_motion,
    frame_times,
    jump_motion,
    measure_motion,
    pulses,
    standing_positions,
    transform_motion,
    uneven_squats,
    unfitted_motion,
)

from kinetrace.analysis.measures.repetitions import find_repetitions
from kinetrace.core.skeleton import BODY

TURN_TIMES = [start + seconds / 2 for start, seconds in UNEVEN_SPANS]


@pytest.mark.parametrize("rate", [5, 12, 30, 250])
def test_repetitions_keep_their_times_and_range_at_any_frame_rate(rate):
    found = find_repetitions(transform_motion(uneven_squats(rate)))
    assert {(rep.set, rep.angle.partition("_")[2]) for rep in found} == {(1, "knee_flexion")}
    np.testing.assert_allclose([rep.turn_s for rep in found], TURN_TIMES, atol=0.11)
    np.testing.assert_allclose([rep.duration_s for rep in found], [seconds for _, seconds in UNEVEN_SPANS], atol=0.3)
    np.testing.assert_allclose([rep.range_deg for rep in found], 100, atol=5)


@pytest.mark.parametrize("seed", range(8))
def test_sets_are_counted_at_any_tempo_depth_heading_size_and_noise(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 15)
    seconds, rests = rng.uniform(1, 3, count), rng.choice([0, 0.3, 2], count)
    starts = 1 + np.cumsum(seconds + rests) - seconds
    times = frame_times(starts[-1] + 4, rng.choice([10, 25, 60]))
    amount = pulses(times, list(zip(starts, seconds, strict=True)), list(rng.uniform(0.5, 1, count)))
    motion = exercise_motion(times, **{("squat", "left_curl", "reach", "lean")[seed % 4]: amount})
    scale = rng.uniform(0.6, 1.2)
    found = find_repetitions(transform_motion(motion, rng.uniform(0, 6), scale, noise=0.004 * scale))
    np.testing.assert_allclose([rep.turn_s for rep in found], starts + seconds / 2, atol=0.25)
    assert {rep.set for rep in found} == {1}


def test_shallow_and_poor_repetitions_stay_in_their_set():
    times, depths = frame_times(28), [1, 1, 0.35, 1, 1, 1, 1, 0.6, 1, 1]
    spoiled = {"lean": pulses(times, UNEVEN_SPANS[4:6]), "reach": 0.6 * pulses(times, UNEVEN_SPANS[9:])}
    found = find_repetitions(exercise_motion(times, squat=pulses(times, UNEVEN_SPANS, depths), **spoiled))
    assert [rep.set for rep in found] == [1] * 10
    np.testing.assert_allclose([rep.range_deg for rep in found], 100 * np.array(depths), atol=2)


def test_different_movements_are_different_sets_and_each_side_counts():
    times = frame_times(28)
    curls = {"left_curl": pulses(times, UNEVEN_SPANS[6::2]), "right_curl": pulses(times, UNEVEN_SPANS[7::2])}
    found = find_repetitions(
        exercise_motion(times, pulses(times, UNEVEN_SPANS[:3]), reach=pulses(times, UNEVEN_SPANS[3:6]), **curls)
    )
    assert [rep.set for rep in found] == [1, 1, 1, 2, 2, 2, 3, 3, 3, 3]
    assert found[3].angle.endswith("shoulder_elevation")
    assert [rep.angle for rep in found[6:]] == ["left_elbow_flexion", "right_elbow_flexion"] * 2


def test_a_set_that_rests_with_the_arms_up_has_its_turning_points_with_them_down():
    times = frame_times(28)
    found = find_repetitions(exercise_motion(times, reach=1 - pulses(times, UNEVEN_SPANS)))
    np.testing.assert_allclose([rep.turn_s for rep in found], TURN_TIMES, atol=0.1)


def test_a_long_set_is_not_split():
    times = frame_times(200, 10)
    found = find_repetitions(exercise_motion(times, squat=pulses(times, [(1 + 2 * n, 2) for n in range(99)])))
    assert [rep.set for rep in found] == [1] * 99


@pytest.mark.parametrize("joints", [BODY.joints, LEG_JOINTS])
def test_no_repetition_spans_a_long_gap_but_a_short_one_is_bridged(joints):
    found = find_repetitions(drop_joints(drop_joints(uneven_squats(), joints, 5.8, 7.2), joints, 18.3, 18.6))
    np.testing.assert_allclose([rep.turn_s for rep in found], TURN_TIMES[:2] + TURN_TIMES[3:], atol=0.1)


def test_repetitions_need_only_the_limbs_that_move():
    times = frame_times(28)
    assert (
        len(find_repetitions(drop_joints(exercise_motion(times, left_curl=pulses(times, UNEVEN_SPANS)), LEG_JOINTS)))
        == 10
    )
    assert len(find_repetitions(drop_joints(uneven_squats(), set(BODY.joints) - set(LEG_JOINTS)))) == 10


def test_hops_are_repetitions():
    times = frame_times(8)
    hops = sum(jump_motion(times, 0.1, takeoff=1 + 0.9 * n)[0].positions - standing_positions(times) for n in range(7))
    found = measure_motion(unfitted_motion(standing_positions(times) + hops, times))
    assert len(found.jumps) == len(found.repetitions) == 7


@pytest.mark.parametrize(("risen", "count"), [(0.1, 2), (0.35, 3), (0.5, 3)])
def test_a_last_repetition_that_is_cut_off_counts_once_it_has_clearly_turned(risen, count):
    times = frame_times(8 + 2 / np.pi * np.arcsin(np.sqrt(risen)))
    assert len(find_repetitions(exercise_motion(times, squat=pulses(times, [(1, 2), (4, 2), (7, 2)])))) == count
