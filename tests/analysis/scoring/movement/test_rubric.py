"""The default rubric, on synthetic performances whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest
from support.dances import bend_left_elbow, dance, make_person, mirror_positions, rotate_heading, squats, standing
from support.movements import exercise_motion

import kinetrace
from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.motion import Angles, State
from kinetrace.core.skeleton import BODY, both_sides

TIMES = np.arange(180) / 30
ROUTINE = dance(0, TIMES)
LEG_JOINTS = ("knee", "ankle", "toe", "heel")


def score(attempt, reference, **options):
    people = (side if isinstance(side, kinetrace.Person) else make_person(side) for side in (attempt, reference))
    return kinetrace.score(*people, **options)


def with_sd(positions, degrees):
    """A person all of whose joint angles have this SD."""
    sd = np.full((len(positions), len(ANGLE_NAMES)), float(degrees))
    return replace(make_person(positions), angles=Angles(ANGLE_NAMES, np.zeros_like(sd), sd))


def with_filled(positions, rows, *joints):
    person = make_person(positions)
    person.motion.states[rows, BODY.indices(joints)] = State.FILLED
    return person


def part_scores(result):
    return {part.name: part.score for part in result.parts}


@pytest.mark.parametrize("mirror", [False, True])
def test_a_slower_smaller_turned_copy_gets_full_marks_and_no_advice(mirror):
    copy = 0.7 * rotate_heading(dance(0, np.arange(234) / 39), 130)
    result = score(mirror_positions(copy) if mirror else copy, ROUTINE)
    assert result.rubric == "movement" and result.score > 99.5 and result.mirrored == mirror
    assert not result.advice and not result.moments


@pytest.mark.parametrize("count", [1, 3])
def test_a_squats_score_follows_its_depth_whichever_is_the_reference(count):
    full = squats([1] * 2)
    results = [score(squats([depth] * count, 1.5), full) for depth in (1, 0.75, 0.5, 0.25)]
    scores = np.array([result.score for result in results])
    assert scores[0] > 99 and (np.diff(scores) < -10).all() and scores[-1] < 40
    half = results[2]
    assert half.matches and "Moves less than the reference" in half.advice[0] and "knee" in half.moments[0].note
    assert half.parts[-1].range_ratio == pytest.approx(0.5, abs=0.06)
    assert half.interval[0] < half.score < half.interval[1]
    assert score(full, squats([0.5] * count, 1.5)).score == pytest.approx(half.score, abs=5)


def test_one_shallow_squat_is_not_taken_for_the_start_of_a_perfect_one():
    result = score(squats([0.25], 0.8), squats([1]))
    assert result.covered > 0.99 and result.score < 45 and part_scores(result)["left_leg"] < 40


def test_only_a_shallow_repetition_is_spoiled():
    result = score(squats([1, 1, 0.6, 1]), squats([1] * 2))
    assert [repetition.spoiled for repetition in result.repetitions] == [False, False, True, False]
    noisy = squats([1] * 3) + np.random.default_rng(0).normal(0, 0.006, (210, len(BODY), 3))
    assert [repetition.spoiled for repetition in score(noisy, squats([1] * 3)).repetitions] == [False] * 3


def test_a_jump_that_stays_on_the_ground_loses_marks():
    jumps = squats([0.4] * 2)
    jumps[..., 2] += 0.5 * np.sin(np.linspace(0, 2 * np.pi, len(jumps)))[:, None] ** 2
    result = score(squats([0.4] * 2), jumps)
    assert result.score < 70 and "hips rise and fall only" in result.advice[-1]


def test_the_missing_half_of_a_routine_gets_no_marks():
    result = score(ROUTINE[:90], ROUTINE)
    assert result.covered == pytest.approx(0.5, abs=0.12) and result.score == pytest.approx(
        result.covered / 0.009, abs=1
    )
    assert "gets no marks" in result.advice[0] and not result.moments
    assert score(dance(0, np.minimum(TIMES, 3)), ROUTINE).score < 70


def test_a_missing_lift_of_the_whole_body_costs_more_than_the_arms_alone_suggest():
    times, reach = np.arange(150) / 30, [0, 1, 1, 0.5, 1, 1]
    hanging = exercise_motion(times, reach=np.interp(times, [0, 1.5, 2.5, 3.5, 4.5, 5], reach)).positions
    pull_up = hanging + np.interp(times, [2.5, 3.5, 4.5], [0, 0.5, 0])[:, None, None] * [0, 0, 1]
    result = score(pull_up[:75], pull_up)
    assert result.score < 40 and "gets no marks" in result.advice[0]


@pytest.mark.parametrize("attempt", [standing(6), dance(11, TIMES)], ids=["standing", "another dance"])
def test_another_movement_scores_low_and_gets_no_advice(attempt):
    result = score(attempt, ROUTINE)
    assert result.score < 35 and not result.matches and not result.advice and not result.moments


def test_a_difference_within_the_uncertainty_costs_nothing():
    bent = bend_left_elbow(ROUTINE, np.full(180, 20.0))
    uncertain, precise = (score(with_sd(bent, sd), with_sd(ROUTINE, sd), parts="left arm") for sd in (15, 2))
    assert uncertain.score == pytest.approx(100) and not uncertain.advice and not uncertain.moments
    assert uncertain.bones[1].tolerance_deg == pytest.approx(30, abs=1)
    assert precise.score < 90 and "left elbow 20° more bent" in precise.moments[0].note


def test_no_advice_comes_from_a_filled_joint_or_a_brief_tracking_error():
    faulty = bend_left_elbow(ROUTINE, 80 * (np.abs(TIMES - 3) < 0.5))
    assert "left elbow" in score(faulty, ROUTINE).moments[0].note
    hidden = with_filled(faulty, slice(72, 108), "left_wrist")
    brief = bend_left_elbow(ROUTINE, 80 * (np.abs(TIMES - 3) < 0.06))
    for result in (score(hidden, ROUTINE), score(ROUTINE, hidden), score(brief, ROUTINE)):
        assert not result.moments and not result.advice and result.score > 95


def test_a_body_that_is_filled_in_while_the_tracker_has_lost_it_is_not_graded():
    rows, faulty = slice(84, 96), ROUTINE.copy()
    faulty[rows] = ROUTINE[rows] * [1, -1, -1]
    assert score(faulty, ROUTINE).score < 97
    result = score(with_filled(faulty, rows, *BODY.joints), ROUTINE)
    assert result.score > 99 and result.seen < 0.97 and not result.moments


def test_legs_that_one_camera_may_have_confused_are_accepted_either_way():
    left, right = (BODY.indices(f"{side}_{joint}" for joint in LEG_JOINTS) for side in ("left", "right"))
    reference = ROUTINE.copy()
    reference[:, left] += [0.35, 0, 0.2]
    shift = np.subtract(*(reference[:, [BODY.index(hip)]] for hip in both_sides("hip")))
    swapped = reference.copy()
    swapped[60:100, left], swapped[60:100, right] = (
        (reference[:, right] + shift)[60:100],
        (reference[:, left] - shift)[60:100],
    )
    assert score(swapped, reference).moments
    result = score(with_filled(swapped, slice(55, 105), "left_ankle"), reference)
    assert result.score > 98 and not result.moments and "cannot tell the left leg" in result.notes[-1]


@pytest.mark.parametrize("rubric", ["movement", "dance"])
def test_only_the_chosen_parts_count(rubric):
    attempt, reference = squats([1] * 2, arms=[80, 80]), squats([1] * 2)
    whole, legs, arm = (
        score(attempt, reference, rubric=rubric, parts=parts) for parts in (None, "Legs, trunk", ["left_arm"])
    )
    assert legs.score > 99.5 and arm.score < whole.score < 99 and not legs.moments
    assert list(part_scores(legs)) == ["trunk", "left_leg", "right_leg"] and legs.seen == 1
    assert [bone.name for bone in arm.bones] == ["left_upper_arm", "left_forearm"]


@pytest.mark.parametrize(("reference", "parts"), [(None, "knees"), (None, ""), (None, []), ("upright", "legs")])
def test_parts_that_cannot_be_scored_are_refused(reference, parts):
    with pytest.raises(kinetrace.InputError, match="`parts`"):
        kinetrace.score(make_person(ROUTINE), reference or make_person(ROUTINE), parts=parts)


def test_legs_that_are_out_of_view_get_no_marks():
    reference, attempt = squats([1] * 2), squats([1] * 2)
    attempt[:, BODY.indices(both_sides(*LEG_JOINTS))] = np.nan
    result = score(attempt, reference)
    assert result.score < 60 and any("legs are out of view" in note for note in result.notes)
    assert score(attempt, reference, parts="arms,trunk").score > 99 and score(reference, attempt).score > 99


def test_another_skeletons_spine_costs_nothing():
    other = ROUTINE.copy()
    other[:, BODY.indices(("pelvis", "thorax"))] += [0, 0, 0.09]
    result = score(other, ROUTINE)
    assert result.deviation_deg > 5 and result.score > 99 and not result.moments


def test_a_held_pose_is_graded_by_posture():
    pose = ROUTINE[[90]]
    assert score(pose, pose).score == pytest.approx(100)
    result = score(bend_left_elbow(pose, np.array([50.0])), pose)
    assert 80 < result.score < 93 and "left elbow 50° more bent" in result.moments[0].note


@pytest.mark.parametrize(("sd", "expected"), [(15, 100), (0, 50)])
def test_a_target_within_the_uncertainty_gets_full_marks(tmp_path, sd, expected):
    (tmp_path / "knee.toml").write_text('[[target]]\njoint = "left_knee_flexion"\ndegrees = 20')
    result = kinetrace.score(with_sd(standing(1), sd), tmp_path / "knee.toml")
    assert result.score == pytest.approx(expected) and bool(result.moments) == (expected < 100)


def test_one_cameras_drift_in_height_during_travel_costs_nothing_but_a_missing_jump_does():
    def filmed(path):
        frames, points = np.arange(len(path)), np.zeros((len(path), len(BODY), 2))
        view = kinetrace.Keypoints(BODY, frames, frames / 30, points, np.ones(points.shape[:2]), np.ones(len(path)))
        return replace(make_person(standing(3)[: len(path)] + path[:, None]), views=(view,))

    progress = np.linspace(0, 1, 90)[:, None]
    assert score(filmed(progress * [2, 0, 0.3]), filmed(progress * [2, 0, 0])).score > 99
    assert score(filmed(0 * progress * [1, 1, 1]), filmed(np.sin(np.pi * progress) * [0, 0, 0.3])).score < 60
