"""Scoring an attempt against a reference, on synthetic performances and under the published rubrics."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import project_keypoints
from support.dances import bend_left_elbow, dance, make_person, mirror_positions, rotate_heading, squats

import kinetrace
from kinetrace.core.skeleton import BODY, both_sides

score = partial(kinetrace.score, rubric="dance")

TIMES = np.arange(300) / 30


def by_name(parts):
    return {part.name: part.deviation_deg for part in parts}


LEGS = BODY.indices(both_sides("knee", "ankle", "toe", "heel"))


@pytest.mark.parametrize(("seed", "rate"), [(0, 30), (1, 12), (2, 120)])
def test_a_slower_uneven_smaller_rotated_copy_loses_marks_only_for_timing(seed, rate):
    times = np.arange(0, 12.9, 1 / rate)
    copy = 0.7 * rotate_heading(dance(seed, times / 1.3 + 0.25 * np.sin(times * np.pi / 2.15)), 50 + 100 * seed) + [
        3,
        -2,
        0,
    ]
    result = score(make_person(copy, rate, start=5), make_person(dance(seed, TIMES)))
    assert result.score > 99.5 and result.matches and not result.moments and not result.notes
    assert result.timing.tempo == pytest.approx(1 / 1.3, abs=0.04)
    assert 55 < result.timing.score < 85
    assert result.timing.error_s == pytest.approx(0.25 * 1.3 * 2 / np.pi, rel=0.2)


def test_any_constant_tempo_gets_full_marks_for_timing():
    result = score(make_person(dance(0, np.arange(0, 10, 1 / 60))), make_person(dance(0, TIMES)))
    assert result.timing.score > 98 and result.timing.tempo == pytest.approx(0.5, abs=0.01)


def test_one_forearm_32_degrees_off_is_a_deviation_of_2_in_both_rubrics():
    reference = dance(1, TIMES)
    attempt = make_person(rotate_heading(bend_left_elbow(reference, np.full(300, 32.0)), 70))
    result = score(attempt, make_person(reference))
    assert (result.deviation_deg, result.score) == pytest.approx((2, 98), abs=0.02)
    assert by_name(result.bones)["left_forearm"] == pytest.approx(32, abs=0.1)
    assert by_name(result.parts)["left_arm"] == pytest.approx(16, abs=0.1)
    assert result.notes == ("The left forearm differs most, by 32° on average.",)
    assert score(attempt, make_person(reference), rubric="gymnastics").score == pytest.approx(9.9, abs=0.002)


def test_a_tilt_is_penalised_in_a_motion_file_but_removed_for_one_camera():
    reference = make_person(dance(3, TIMES))
    tilted = make_person(
        Rotation.from_euler("x", 8, degrees=True).apply(dance(3, TIMES).reshape(-1, 3)).reshape(300, -1, 3)
    )
    assert score(tilted, reference).deviation_deg > 5
    assert score(replace(tilted, views=(project_keypoints(dance(3, TIMES), TIMES),)), reference).deviation_deg < 1.5


def test_a_moving_camera_adds_little_deviation():
    reference = dance(3, TIMES)
    panned = make_person(np.stack([rotate_heading(pose, 9 * t) for pose, t in zip(reference, TIMES, strict=True)]))
    assert score(panned, make_person(reference)).deviation_deg > 5
    moving = replace(panned, motion=replace(panned.motion, origin="pelvis"))
    assert score(moving, make_person(reference)).deviation_deg < 2


def test_the_routine_is_found_inside_a_longer_attempt_or_reference():
    routine = make_person(dance(0, TIMES))
    longer = make_person(np.concatenate([dance(5, TIMES), rotate_heading(dance(0, TIMES), 90), dance(6, TIMES[:200])]))
    inside = score(longer, routine)
    assert inside.score > 99 and inside.frames.times[[0, -1]] == pytest.approx([10, 20], abs=0.15)
    assert "is not scored" in inside.notes[0]
    part = score(routine, longer)
    assert part.score > 99 and part.frames.reference_times[[0, -1]] == pytest.approx([10, 20], abs=0.15)
    assert "covers only" in part.notes[0]


@pytest.mark.parametrize("seed", range(4))
def test_unrelated_movements_score_low_and_are_not_warped(seed):
    attempt = dance(10 + seed, TIMES[: 300 - 50 * seed]) if seed else np.repeat(dance(0, TIMES[:1]), 200, axis=0)
    result = score(make_person(attempt), make_person(dance(0, TIMES)))
    assert not result.matches and result.score < 30 and "do not match" in result.notes[0]
    assert result.timing is None and np.ptp(np.diff(result.frames.reference_times)) < 1e-9


def test_a_mirror_image_is_scored_as_mirrored_unless_that_is_disabled():
    reference, attempt = make_person(dance(0, TIMES)), make_person(mirror_positions(dance(0, TIMES)))
    found = score(attempt, reference)
    assert found.score > 99.9 and found.mirrored and "--no-mirror" in found.notes[0]
    assert score(attempt, reference, mirror=False).score < 85
    partly_mirrored = make_person(np.concatenate([dance(0, TIMES[:220]), mirror_positions(dance(0, TIMES[220:]))]))
    assert not score(partly_mirrored, reference).mirrored
    assert score(attempt, reference, mirror=True).score > 99.9


@pytest.mark.parametrize("in_reference", [1, 3, 10, 14])
@pytest.mark.parametrize("spoiled", [(2, 5, 9), (1, 9, 10)])
def test_exactly_the_spoiled_repetitions_are_flagged(in_reference, spoiled):
    depths = [0.55 if n in spoiled[:2] else 1 for n in range(1, 11)]
    attempt = squats(depths, 2.3, arms=[30 * (n == spoiled[2]) for n in range(1, 11)])
    attempt += np.random.default_rng(0).normal(0, 0.002, attempt.shape)
    result = score(make_person(rotate_heading(attempt, 120)), make_person(squats([1] * in_reference)))
    assert len(result.repetitions) == 10
    assert tuple(rep.number for rep in result.repetitions if rep.spoiled) == spoiled
    assert "left" in result.repetitions[spoiled[2] - 1].note


@pytest.mark.parametrize(
    "depths", [(1, 1, 0.4, 1, 1, 0.4, 1, 1, 1, 0.4), (1, 1, 0.3, 1, 1, 0.3, 1, 1, 1, 0.3), (1, *[0.4] * 9)]
)
@pytest.mark.parametrize("in_reference", [1, 10])
def test_very_shallow_repetitions_are_scored_and_not_skipped(depths, in_reference):
    repetitions = score(make_person(squats(depths)), make_person(squats([1] * in_reference))).repetitions
    assert [rep.score < 97.5 for rep in repetitions] == [depth < 1 for depth in depths]


def test_varied_repetitions_get_full_marks_against_themselves():
    person = make_person(squats([1, 0.7, 0.9, 1], arms=[0, 20, 0, 30])[:-40])
    assert score(person, person).score > 99.9


def test_someone_who_freezes_halfway_loses_marks():
    result = score(make_person(dance(0, np.minimum(TIMES, 5))), make_person(dance(0, TIMES)))
    assert result.score < 90 and result.covered > 0.9


def test_noise_does_not_flag_good_repetitions():
    attempt = squats([1] * 8) + np.random.default_rng(1).normal(0, 0.006, (510, len(BODY), 3))
    repetitions = score(make_person(attempt), make_person(squats([1] * 8))).repetitions
    assert [rep.spoiled for rep in repetitions] == [False] * 8


def test_unseen_bones_are_not_scored():
    attempt = bend_left_elbow(dance(0, TIMES), np.full(300, 24.0))
    attempt[:, LEGS] = attempt[100:130] = np.nan
    result = score(make_person(attempt), make_person(dance(0, TIMES)))
    assert result.deviation_deg == pytest.approx(24 / 12, abs=0.05)
    assert by_name(result.parts)["left_leg"] is None and result.seen == pytest.approx(0.9 * 12 / 16, abs=0.01)
    assert "left thigh" in result.notes[-1]


def test_too_few_visible_bones_are_refused():
    arms, legs = dance(0, TIMES), np.full((300, len(BODY), 3), np.nan)
    shown = [*LEGS, *BODY.indices(both_sides("hip"))]
    legs[:, shown], arms[:, shown] = arms[:, shown], np.nan
    with pytest.raises(kinetrace.InputError, match="too little is visible in both"):
        score(make_person(legs), make_person(arms))
    with pytest.raises(kinetrace.InputError, match="too little of the attempt"):
        score(make_person(legs * np.nan), make_person(arms))


def test_a_static_pose_is_found_in_a_motion_and_compared_with_another_pose():
    pose = dance(0, TIMES[[150]])
    found = score(make_person(dance(0, TIMES)), make_person(pose))
    assert found.score > 99 and found.frames.times[0] == pytest.approx(5, abs=0.05) and found.timing is None
    other = score(make_person(bend_left_elbow(pose, np.array([32.0]))), make_person(pose))
    assert other.matches and other.score == pytest.approx(98, abs=0.05)
    assert not score(make_person(pose[..., ::-1]), make_person(pose)).matches


def test_recognition_names_the_routine_mirrored_or_not_or_else_none():
    references = {f"dance {seed}": make_person(dance(seed, TIMES)) for seed in range(4)}
    attempt = bend_left_elbow(dance(2, TIMES[:260] * 1.15), np.full(260, 20.0))
    assert kinetrace.recognise(make_person(attempt), references).name == "dance 2"
    result = score(make_person(mirror_positions(attempt)), references)
    assert result.mirrored and result.notes[0] == "The attempt was recognised as dance 2, mirrored."
    assert kinetrace.recognise(make_person(dance(9, TIMES)), references).name is None
