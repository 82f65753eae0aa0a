import csv
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support.bodies import random_capture
from support.fitted_motions import capture_of
from support.movements import (
    GRAVITY,
    drop_joints,
    drop_jump_positions,
    exercise_motion,
    fall_motion,
    gait_motion,
    jump_motion,
    pulses,
    standing_positions,
    transform_motion,
    unfitted_motion,
)

from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.repetitions import find_repetitions
from kinetrace.analysis.measures.results import Measures
from kinetrace.analysis.measures.signals import find_prominent_peaks, first_crossing_below
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.formats.capture.csv_writer import _write_measures

UNEVEN = [(1, 2), (3, 1.5), (5, 3), (8, 2), (14, 1.2), (15.5, 2.4), (18, 2), (20, 2), (23, 1.6), (25, 2)]
TURNS = [start + seconds / 2 for start, seconds in UNEVEN]
LEGS = both_sides("hip", "knee", "ankle", "heel", "toe")


def clock(seconds, rate=30):
    return np.arange(round(seconds * rate)) / rate


def measured(motion):
    return measure(Person(1, (), motion))


def squats(rate=30, depths=None):
    times = clock(28, rate)
    return exercise_motion(times, squat=pulses(times, UNEVEN, depths))


def test_swells_ignore_ripples_and_need_a_way_down():
    assert find_prominent_peaks(np.array([0, 1, 0.8, 2, 0, 0.3, -0.1, 1.5, 0.2, 3]), 1) == [(0, 3, 6), (6, 7, 8)]
    assert find_prominent_peaks(np.zeros(5), 1) == []


def test_first_below_reads_between_samples_in_either_direction():
    signal = np.array([0.0, 4, 2, 0])
    assert [first_crossing_below(signal, 1, 1, stop) for stop in (3, 0, 2)] == [2.5, 0.25, None]


@pytest.mark.parametrize("rate", [5, 12, 30, 250])
def test_repetitions_keep_their_times_and_range_at_any_frame_rate(rate):
    found = find_repetitions(transform_motion(squats(rate)))
    assert {(one.set, one.angle.partition("_")[2]) for one in found} == {(1, "knee_flexion")}
    np.testing.assert_allclose([one.turn_s for one in found], TURNS, atol=0.11)
    np.testing.assert_allclose([one.duration_s for one in found], [seconds for _, seconds in UNEVEN], atol=0.3)
    np.testing.assert_allclose([one.range_deg for one in found], 100, atol=5)


@pytest.mark.parametrize("seed", range(8))
def test_any_set_is_counted_whatever_its_tempo_depth_heading_size_and_noise(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 15)
    seconds, rests = rng.uniform(1, 3, count), rng.choice([0, 0.3, 2], count)
    starts = 1 + np.cumsum(seconds + rests) - seconds
    times = clock(starts[-1] + 4, rng.choice([10, 25, 60]))
    amount = pulses(times, list(zip(starts, seconds, strict=True)), list(rng.uniform(0.5, 1, count)))
    motion = exercise_motion(times, **{("squat", "left_curl", "reach", "lean")[seed % 4]: amount})
    scale = rng.uniform(0.6, 1.2)
    found = find_repetitions(transform_motion(motion, rng.uniform(0, 6), scale, noise=0.004 * scale))
    np.testing.assert_allclose([one.turn_s for one in found], starts + seconds / 2, atol=0.25)
    assert {one.set for one in found} == {1}


def test_shallow_and_spoiled_repetitions_stay_in_their_set():
    times, depths = clock(28), [1, 1, 0.35, 1, 1, 1, 1, 0.6, 1, 1]
    spoiled = {"lean": pulses(times, UNEVEN[4:6]), "reach": 0.6 * pulses(times, UNEVEN[9:])}
    found = find_repetitions(exercise_motion(times, squat=pulses(times, UNEVEN, depths), **spoiled))
    assert [one.set for one in found] == [1] * 10
    np.testing.assert_allclose([one.range_deg for one in found], 100 * np.array(depths), atol=2)


def test_different_movements_are_different_sets_and_each_side_counts():
    times = clock(28)
    curls = {"left_curl": pulses(times, UNEVEN[6::2]), "right_curl": pulses(times, UNEVEN[7::2])}
    found = find_repetitions(
        exercise_motion(times, pulses(times, UNEVEN[:3]), reach=pulses(times, UNEVEN[3:6]), **curls)
    )
    assert [one.set for one in found] == [1, 1, 1, 2, 2, 2, 3, 3, 3, 3]
    assert found[3].angle.endswith("shoulder_elevation")
    assert [one.angle for one in found[6:]] == ["left_elbow_flexion", "right_elbow_flexion"] * 2


def test_a_set_that_rests_with_the_arms_up_turns_with_them_down():
    times = clock(28)
    found = find_repetitions(exercise_motion(times, reach=1 - pulses(times, UNEVEN)))
    np.testing.assert_allclose([one.turn_s for one in found], TURNS, atol=0.1)


def test_a_long_set_is_one_set():
    times = clock(200, 10)
    found = find_repetitions(exercise_motion(times, squat=pulses(times, [(1 + 2 * n, 2) for n in range(99)])))
    assert [one.set for one in found] == [1] * 99


@pytest.mark.parametrize("joints", [BODY.joints, LEGS])
def test_no_repetition_spans_a_long_gap_but_a_short_one_is_bridged(joints):
    found = find_repetitions(drop_joints(drop_joints(squats(), joints, 5.8, 7.2), joints, 18.3, 18.6))
    np.testing.assert_allclose([one.turn_s for one in found], TURNS[:2] + TURNS[3:], atol=0.1)


def test_repetitions_need_only_the_limbs_that_move():
    times = clock(28)
    assert len(find_repetitions(drop_joints(exercise_motion(times, left_curl=pulses(times, UNEVEN)), LEGS))) == 10
    assert len(find_repetitions(drop_joints(squats(), set(BODY.joints) - set(LEGS)))) == 10


def test_stillness_and_movements_made_once_have_no_measures():
    times = clock(20)
    once = {name: pulses(times, [(1 + 4 * n, 3)]) for n, name in enumerate(("squat", "reach", "lean", "left_curl"))}
    assert measured(exercise_motion(times, **once)) == Measures()
    assert measured(transform_motion(exercise_motion(times), noise=0.01)) == Measures()


@pytest.mark.parametrize("frames", [0, 1, 2, 3, 14])
def test_a_photo_or_a_moment_has_no_measures(frames):
    assert measured(squats().take(slice(frames))) == Measures()


@pytest.mark.parametrize("seed", range(20))
def test_nonsense_and_any_part_of_a_body_are_measured_without_error(seed):
    rng = np.random.default_rng(seed)
    motion = (squats(), gait_motion(clock(6)), jump_motion(clock(3), 0.3)[0], fall_motion(clock(3), 0.8))[seed % 4]
    motion = drop_joints(motion, rng.choice(BODY.joints, rng.integers(1, 23), replace=False))
    for first in rng.uniform(0, 4, 3):
        motion = drop_joints(motion, rng.choice(BODY.joints, 12, replace=False), first, first + rng.random())
    with np.errstate(all="raise", under="ignore"):
        results = [measured(motion), *map(measure, random_capture(seed).people)]
    assert "nan" not in repr(results) and "inf" not in repr(results)


@pytest.mark.parametrize(
    ("rate", "heading", "scale", "how"),
    [(30, 0, 1, {}), (250, 2, 0.6, {}), (12, 4, 1.1, {}), (60, 1, 1, {"belt": True}), (30, 0, 1, {"radius": 2.5})],
)
def test_a_walk_on_the_floor_on_a_treadmill_and_round_a_bend(rate, heading, scale, how):
    found = measured(transform_motion(gait_motion(clock(9, rate) + 0.2, lengths=(0.7, 0.56), **how), heading, scale))
    assert found == Measures(gait=found.gait)
    steps, slack = found.gait.steps, max(0.02, 0.6 / rate)
    assert [step.side for step in steps] == ["right", "left"] * 8
    np.testing.assert_allclose([step.strike_s for step in steps], 0.55 * np.arange(1, 17), atol=slack)
    np.testing.assert_allclose([step.off_s - step.strike_s for step in steps[:-1]], 0.66, atol=2 * slack)
    assert found.gait.cadence_per_min == pytest.approx(60 / 0.55, rel=0.01)
    assert found.gait.step_length_m == pytest.approx(0.63 * scale, rel=0.03)
    assert found.gait.speed_m_s == pytest.approx(0.63 * scale / 0.55, rel=0.03)
    assert found.gait.time_symmetry_pct > 96
    assert found.gait.length_symmetry_pct == pytest.approx(80, abs=7 if "radius" in how else 2)


@pytest.mark.parametrize("belt", [False, True])
def test_a_run_is_gait_and_its_strides_are_no_jumps(belt):
    found = measured(gait_motion(clock(6, 60), step_s=0.38, lengths=(1.3, 1.3), stance=0.22, belt=belt))
    assert found == Measures(gait=found.gait)
    assert found.gait.cadence_per_min == pytest.approx(60 / 0.38, rel=0.01)
    assert found.gait.speed_m_s == pytest.approx(1.3 / 0.38, rel=0.04)


def test_without_travel_a_walk_has_cadence_but_no_length_or_speed():
    gait = measured(replace(gait_motion(clock(6), belt=True), origin="pelvis")).gait
    assert gait.cadence_per_min == pytest.approx(60 / 0.55, rel=0.01)
    assert (gait.step_length_m, gait.speed_m_s, gait.length_symmetry_pct) == (None, None, None)


def test_gait_from_the_feet_alone_and_from_one_leg():
    walk = gait_motion(clock(9))
    feet = measured(drop_joints(walk, set(BODY.joints) - set(both_sides("heel", "toe")))).gait
    assert (feet.cadence_per_min, feet.step_length_m) == pytest.approx((60 / 0.55, 0.7), rel=0.02)
    leg = measured(drop_joints(walk, [f"right_{part}" for part in ("knee", "ankle", "heel", "toe")])).gait
    assert leg.cadence_per_min == pytest.approx(60 / 0.55, rel=0.01)
    assert leg.time_symmetry_pct is None and {step.side for step in leg.steps} == {"left"}


@pytest.mark.parametrize("joints", [BODY.joints, LEGS])
def test_no_step_spans_a_gap(joints):
    gait = measured(drop_joints(gait_motion(clock(12)), joints, 5, 6)).gait
    assert not [step for step in gait.steps if 5 < step.strike_s < 6]
    assert [step.duration_s for step in gait.steps].count(None) == 2
    assert gait.cadence_per_min == pytest.approx(60 / 0.55, rel=0.01)


@pytest.mark.parametrize("rate", [30, 60, 120])
@pytest.mark.parametrize(("height", "onto"), [(0.12, 0), (0.45, 0), (0.15, -0.8), (0.5, 0.35)])
def test_a_jump_on_the_level_from_a_ledge_and_onto_a_box(rate, height, onto):
    motion, flight_s = jump_motion(clock(3, rate), height, onto=onto)
    found = measured(transform_motion(motion, heading=1))
    assert found == Measures(jumps=found.jumps)
    (jump,) = found.jumps
    assert (jump.takeoff_s, jump.flight_s) == pytest.approx((1, flight_s), abs=0.002)
    assert jump.height_m == pytest.approx(height, abs=0.005)


@pytest.mark.parametrize("rate", [30, 60, 120])
@pytest.mark.parametrize(("box", "height", "contact_s"), [(0.3, 0.35, 0.3), (0.2, 0.15, 0.17), (0.45, 0.5, 0.25)])
def test_a_drop_jump_has_its_contact_flight_and_height(rate, box, height, contact_s):
    times = clock(3.5, rate)
    _, jump = measured(unfitted_motion(drop_jump_positions(times, box, height, contact_s), times)).jumps
    assert (jump.contact_s, jump.flight_s) == pytest.approx((contact_s, np.sqrt(8 * height / GRAVITY)), abs=0.003)
    assert jump.height_m == pytest.approx(height, abs=0.005)


@pytest.mark.parametrize("unseen", [(), both_sides("toe", "heel")])
def test_a_rise_onto_the_toes_is_no_part_of_the_flight(unseen):
    times = clock(3, 60)
    motion, flight_s = jump_motion(times, 0.3)
    tiptoe = 0.1 * np.clip((flight_s / 2 + 0.1 - np.abs(times - 1 - flight_s / 2)) / 0.1, 0, 1)
    motion.positions[:, BODY.indices(both_sides("ankle", "heel")), 2] += tiptoe[:, None]
    (jump,) = measured(drop_joints(motion, unseen)).jumps
    assert jump.flight_s == pytest.approx(flight_s, abs=0.03 if unseen else 0.002)


def test_no_jump_is_claimed_unseen_without_travel_or_against_gravity():
    motion, _ = jump_motion(clock(3), 0.45)
    assert not measured(drop_joints(motion, LEGS, 1.05, 1.6)).jumps
    assert not measured(replace(motion, origin="pelvis")).jumps
    assert not measured(replace(motion, times=3 * motion.times)).jumps


def test_hops_are_repetitions():
    times = clock(8)
    hops = sum(jump_motion(times, 0.1, takeoff=1 + 0.9 * n)[0].positions - standing_positions(times) for n in range(7))
    found = measured(unfitted_motion(standing_positions(times) + hops, times))
    assert len(found.jumps) == len(found.repetitions) == 7


@pytest.mark.parametrize(("rate", "scale"), [(10, 1), (30, 0.6), (250, 1.1)])
def test_a_fall_is_found_and_lying_down_slowly_is_none(rate, scale):
    (fall,) = measured(transform_motion(fall_motion(clock(4, rate), 0.9), 2, scale)).falls
    assert fall.impact_s == pytest.approx(1.9, abs=0.06)
    assert fall.drop_m == pytest.approx(scale, rel=0.1)  # the mid-trunk, from 1.18 m to the length of a foot
    assert not measured(transform_motion(fall_motion(clock(9, rate), 6), 2, scale)).falls


def test_a_fall_is_not_claimed_across_a_gap_nor_for_a_quick_deep_squat():
    assert not measured(drop_joints(fall_motion(clock(4), 0.9), first=1.3, last=2)).falls
    times = clock(4)
    assert not measured(exercise_motion(times, squat=1.45 * np.clip((times - 1) / 0.5, 0, 1))).falls


def test_tables_are_written_only_where_there_are_rows(tmp_path):
    _write_measures(capture_of(squats(), gait_motion(clock(4)), jump_motion(clock(3), 0.45)[0]).people, tmp_path)
    tables = {path.stem: list(csv.DictReader(path.read_text().splitlines())) for path in tmp_path.iterdir()}
    assert {name: {row["person"] for row in rows} for name, rows in tables.items()} == {
        "repetitions": {"1"},
        "steps": {"2"},
        "gait": {"2"},
        "jumps": {"3"},
    }
    assert [row["repetition"] for row in tables["repetitions"]] == [str(n) for n in range(1, 11)]
    assert tables["steps"][0]["length_m"] == ""
    assert int(tables["gait"][0]["step_count"]) == len(tables["steps"])
    assert float(tables["gait"][0]["step_length_m"]) == pytest.approx(0.7, abs=0.02)
    assert float(tables["jumps"][0]["height_m"]) == pytest.approx(0.45, abs=0.005)


def test_measuring_imports_nothing_slow():
    slow = "{'scipy.signal', 'scipy.optimize', 'scipy.stats', 'scipy.ndimage', 'numba'}"
    code = f"import sys, kinetrace.formats.csv_tables; sys.exit(bool({slow} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
