import csv
import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import project_keypoints
from support.dances import bend_left_elbow, dance, make_person, mirror_positions, rotate_heading, squats, write_joints

import kinetrace
from kinetrace.analysis.scoring.dtw import SubsequenceDtw
from kinetrace.analysis.scoring.feedback import format_time
from kinetrace.core.skeleton import BODY, both_sides

TIMES = np.arange(300) / 30
LEGS = BODY.indices(both_sides("knee", "ankle", "toe", "heel"))


def by_name(parts):
    return {part.name: part.deviation_deg for part in parts}


@pytest.mark.parametrize("seed", range(5))
def test_the_warp_is_the_cheapest_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    costs, penalties, least = rng.random((5, 6)), rng.random(3), int(rng.integers(-1, 1))

    def total(path):
        steps = np.diff(path) - least
        return costs[range(5), path].sum() + penalties[steps].sum() if set(steps) <= {0, 1, 2} else np.inf

    assert SubsequenceDtw(costs, least, penalties).best_path().tolist() == list(
        min(itertools.product(range(6), repeat=5), key=total)
    )


@pytest.mark.parametrize(("seed", "rate"), [(0, 30), (1, 12), (2, 120)])
def test_a_slower_uneven_smaller_turned_copy_has_full_marks_for_shape_and_not_for_timing(seed, rate):
    own = np.arange(0, 12.9, 1 / rate)
    copy = 0.7 * rotate_heading(dance(seed, own / 1.3 + 0.25 * np.sin(own * np.pi / 2.15)), 50 + 100 * seed) + [
        3,
        -2,
        0,
    ]
    result = kinetrace.score(make_person(copy, rate, start=5), make_person(dance(seed, TIMES)))
    assert result.score > 99.5 and result.matches and not result.moments and not result.notes
    assert result.timing.tempo == pytest.approx(1 / 1.3, abs=0.04)
    assert 55 < result.timing.score < 85
    assert result.timing.error_s == pytest.approx(0.25 * 1.3 * 2 / np.pi, rel=0.2)


def test_a_steady_tempo_is_good_timing_however_slow():
    result = kinetrace.score(make_person(dance(0, np.arange(0, 10, 1 / 60))), make_person(dance(0, TIMES)))
    assert result.timing.score > 98 and result.timing.tempo == pytest.approx(0.5, abs=0.01)


def test_one_forearm_32_degrees_off_is_a_deviation_of_2_in_both_rubrics():
    reference = dance(1, TIMES)
    attempt = make_person(rotate_heading(bend_left_elbow(reference, np.full(300, 32.0)), 70))
    result = kinetrace.score(attempt, make_person(reference))
    assert (result.deviation_deg, result.score) == pytest.approx((2, 98), abs=0.02)
    assert by_name(result.bones)["left_forearm"] == pytest.approx(32, abs=0.1)
    assert by_name(result.parts)["left_arm"] == pytest.approx(16, abs=0.1)
    assert result.notes == ("The left forearm differs most, by 32° on average.",)
    assert kinetrace.score(attempt, make_person(reference), rubric="gymnastics").score == pytest.approx(9.9, abs=0.002)


@pytest.mark.parametrize(("degrees", "words"), [(20, "20° more bent"), (-20, "20° straighter")])
def test_the_worst_moment_is_put_in_words(degrees, words):
    reference = dance(2, TIMES)
    attempt = bend_left_elbow(reference, degrees * np.exp(-(((TIMES - 6.5) / 0.4) ** 2)))
    (moment,) = kinetrace.score(make_person(attempt), make_person(reference)).moments
    assert (moment.note, moment.joints) == (f"0:06, left elbow {words}", ("left_elbow",))
    assert moment.start_s < 6.5 < moment.end_s and moment.reference_time_s == pytest.approx(6.5, abs=0.05)


def test_facing_the_wrong_way_for_a_while_is_named_as_a_turn():
    reference = dance(2, TIMES)
    attempt = np.stack(
        [rotate_heading(pose, 40 * np.exp(-(((t - 3.5) / 0.4) ** 2))) for pose, t in zip(reference, TIMES, strict=True)]
    )
    note = kinetrace.score(make_person(attempt), make_person(reference)).moments[0].note
    assert note.startswith("0:03, body turned") and note.endswith("further left")


def test_a_tilt_counts_against_a_file_and_not_against_one_camera():
    reference = make_person(dance(3, TIMES))
    tilted = make_person(
        Rotation.from_euler("x", 8, degrees=True).apply(dance(3, TIMES).reshape(-1, 3)).reshape(300, -1, 3)
    )
    assert kinetrace.score(tilted, reference).deviation_deg > 5
    assert (
        kinetrace.score(replace(tilted, views=(project_keypoints(dance(3, TIMES), TIMES),)), reference).deviation_deg
        < 1.5
    )


def test_a_moving_camera_costs_little():
    reference = dance(3, TIMES)
    panned = make_person(np.stack([rotate_heading(pose, 9 * t) for pose, t in zip(reference, TIMES, strict=True)]))
    assert kinetrace.score(panned, make_person(reference)).deviation_deg > 5
    moving = replace(panned, motion=replace(panned.motion, origin="pelvis"))
    assert kinetrace.score(moving, make_person(reference)).deviation_deg < 2


def test_the_routine_is_found_inside_a_longer_take_on_either_side():
    routine = make_person(dance(0, TIMES))
    take = make_person(np.concatenate([dance(5, TIMES), rotate_heading(dance(0, TIMES), 90), dance(6, TIMES[:200])]))
    inside = kinetrace.score(take, routine)
    assert inside.score > 99 and inside.frames.times[[0, -1]] == pytest.approx([10, 20], abs=0.15)
    assert "is not scored" in inside.notes[0]
    part = kinetrace.score(routine, take)
    assert part.score > 99 and part.frames.reference_times[[0, -1]] == pytest.approx([10, 20], abs=0.15)
    assert "holds only" in part.notes[0]


@pytest.mark.parametrize("seed", range(4))
def test_unrelated_movements_score_low_with_no_warp(seed):
    attempt = dance(10 + seed, TIMES[: 300 - 50 * seed]) if seed else np.repeat(dance(0, TIMES[:1]), 200, axis=0)
    result = kinetrace.score(make_person(attempt), make_person(dance(0, TIMES)))
    assert not result.matches and result.score < 30 and "do not match" in result.notes[0]
    assert result.timing is None and np.ptp(np.diff(result.frames.reference_times)) < 1e-9


def test_a_mirror_image_is_scored_as_one_unless_that_is_forbidden():
    reference, attempt = make_person(dance(0, TIMES)), make_person(mirror_positions(dance(0, TIMES)))
    found = kinetrace.score(attempt, reference)
    assert found.score > 99.9 and found.mirrored and "--no-mirror" in found.notes[0]
    assert kinetrace.score(attempt, reference, mirror=False).score < 85
    one_slip = make_person(np.concatenate([dance(0, TIMES[:220]), mirror_positions(dance(0, TIMES[220:]))]))
    assert not kinetrace.score(one_slip, reference).mirrored
    assert kinetrace.score(attempt, reference, mirror=True).score > 99.9


@pytest.mark.parametrize("in_reference", [1, 3, 10, 14])
@pytest.mark.parametrize("spoiled", [(2, 5, 9), (1, 9, 10)])
def test_exactly_the_spoiled_repetitions_are_named(in_reference, spoiled):
    depths = [0.55 if n in spoiled[:2] else 1 for n in range(1, 11)]
    attempt = squats(depths, 2.3, arms=[30 * (n == spoiled[2]) for n in range(1, 11)])
    attempt += np.random.default_rng(0).normal(0, 0.002, attempt.shape)
    result = kinetrace.score(make_person(rotate_heading(attempt, 120)), make_person(squats([1] * in_reference)))
    assert len(result.repetitions) == 10
    assert tuple(one.number for one in result.repetitions if one.spoiled) == spoiled
    assert "left" in result.repetitions[spoiled[2] - 1].note


@pytest.mark.parametrize(
    "depths", [(1, 1, 0.4, 1, 1, 0.4, 1, 1, 1, 0.4), (1, 1, 0.3, 1, 1, 0.3, 1, 1, 1, 0.3), (1, *[0.4] * 9)]
)
@pytest.mark.parametrize("in_reference", [1, 10])
def test_very_shallow_repetitions_are_scored_and_not_skipped(depths, in_reference):
    repetitions = kinetrace.score(make_person(squats(depths)), make_person(squats([1] * in_reference))).repetitions
    assert [one.score < 97.5 for one in repetitions] == [depth < 1 for depth in depths]


def test_unlike_repetitions_have_full_marks_against_themselves():
    take = make_person(squats([1, 0.7, 0.9, 1], arms=[0, 20, 0, 30])[:-40])
    assert kinetrace.score(take, take).score > 99.9


def test_someone_who_freezes_halfway_loses_marks():
    result = kinetrace.score(make_person(dance(0, np.minimum(TIMES, 5))), make_person(dance(0, TIMES)))
    assert result.score < 90 and result.covered > 0.9


def test_good_repetitions_are_not_spoiled_by_noise():
    attempt = squats([1] * 8) + np.random.default_rng(1).normal(0, 0.006, (510, len(BODY), 3))
    repetitions = kinetrace.score(make_person(attempt), make_person(squats([1] * 8))).repetitions
    assert [one.spoiled for one in repetitions] == [False] * 8


def test_what_was_unseen_is_not_scored():
    attempt = bend_left_elbow(dance(0, TIMES), np.full(300, 24.0))
    attempt[:, LEGS] = attempt[100:130] = np.nan
    result = kinetrace.score(make_person(attempt), make_person(dance(0, TIMES)))
    assert result.deviation_deg == pytest.approx(24 / 12, abs=0.05)
    assert by_name(result.parts)["left_leg"] is None and result.seen == pytest.approx(0.9 * 12 / 16, abs=0.01)
    assert "left thigh" in result.notes[-1]


def test_too_little_seen_is_refused():
    arms, legs = dance(0, TIMES), np.full((300, len(BODY), 3), np.nan)
    shown = [*LEGS, *BODY.indices(both_sides("hip"))]
    legs[:, shown], arms[:, shown] = arms[:, shown], np.nan
    with pytest.raises(kinetrace.InputError, match="too little is seen of both"):
        kinetrace.score(make_person(legs), make_person(arms))
    with pytest.raises(kinetrace.InputError, match="too little of the attempt"):
        kinetrace.score(make_person(legs * np.nan), make_person(arms))


def test_a_held_pose_is_found_in_a_take_and_against_another_pose():
    pose = dance(0, TIMES[[150]])
    found = kinetrace.score(make_person(dance(0, TIMES)), make_person(pose))
    assert found.score > 99 and found.frames.times[0] == pytest.approx(5, abs=0.05) and found.timing is None
    other = kinetrace.score(make_person(bend_left_elbow(pose, np.array([32.0]))), make_person(pose))
    assert other.matches and other.score == pytest.approx(98, abs=0.05)
    assert not kinetrace.score(make_person(pose[..., ::-1]), make_person(pose)).matches


def test_recognition_names_the_routine_on_either_side_or_none():
    references = {f"dance {seed}": make_person(dance(seed, TIMES)) for seed in range(4)}
    attempt = bend_left_elbow(dance(2, TIMES[:260] * 1.15), np.full(260, 20.0))
    assert kinetrace.recognise(make_person(attempt), references).name == "dance 2"
    result = kinetrace.score(make_person(mirror_positions(attempt)), references)
    assert result.mirrored and result.notes[0] == "It is dance 2, with left and right exchanged."
    assert kinetrace.recognise(make_person(dance(9, TIMES)), references).name is None


def test_the_clock_reads_as_a_player_does():
    assert [format_time(seconds) for seconds in (0, 12.9, 61, 3725)] == ["0:00", "0:12", "1:01", "1:02:05"]


def test_the_command_prints_one_object_and_keeps_names_as_text(tmp_path, command):
    reference = write_joints(tmp_path / "<script>.csv", dance(1, TIMES))
    attempt = write_joints(tmp_path / "=1+1.csv", bend_left_elbow(dance(1, TIMES), np.full(300, 32.0)))
    done = command("score", attempt, reference, "--json", "--rubric", "Gymnastics", "-o", tmp_path / "out")
    printed = json.loads(done.stdout)
    assert (printed["score"], printed["deviation_deg"]) == pytest.approx((9.9, 2), abs=0.05)
    assert printed == json.loads((tmp_path / "out" / "score.json").read_text())
    rows = list(csv.DictReader((tmp_path / "out" / "score.csv").open(encoding="utf-8-sig")))
    assert {(row["attempt"], row["reference"]) for row in rows} == {("'=1+1.csv", "<script>.csv")}
    assert float(next(row for row in rows if row["name"] == "left_forearm")["deviation_deg"]) == pytest.approx(
        32, abs=0.5
    )
    assert (tmp_path / "out" / "score.html").exists()


def test_a_folder_of_files_and_captures_is_a_set_of_references(tmp_path, command):
    (tmp_path / "known").mkdir()
    write_joints(tmp_path / "known" / "first.csv", dance(0, TIMES[:150]))
    kinetrace.load(write_joints(tmp_path / "b.csv", dance(1, TIMES[:150]))).export(tmp_path / "known" / "second")
    (tmp_path / "known" / "broken.bvh").write_text("HIERARCHY")
    done = command("score", tmp_path / "b.csv", tmp_path / "known", cwd=tmp_path)
    assert "Passed over" in done.stdout
    assert [one.name for one in kinetrace.recognise(tmp_path / "known/first.csv", tmp_path / "known").candidates] == [
        "second"
    ]
    assert float(done.stdout.split()[1]) > 99 and "It is second." in done.stdout
    assert (tmp_path / "out" / "score" / "score.html").exists()
    names = [one.name for one in kinetrace.recognise(tmp_path / "b.csv", tmp_path / "known").candidates]
    assert names == ["second", "first.csv"]


def test_bad_sides_are_named(tmp_path):
    good = write_joints(tmp_path / "good.csv", dance(0, TIMES[:60]))
    empty = replace(kinetrace.load(good), people=())
    (tmp_path / "none").mkdir()
    for sides, options, words in (
        ((good, tmp_path / "gone.bvh"), {}, "gone.bvh: there is no such file"),
        ((empty, good), {}, "nobody was found"),
        ((good, good), {"reference_person": 2}, r"no person 2 for --reference-person; the IDs are \[1\]"),
        ((good, tmp_path / "none"), {}, "no capture, video or motion file"),
        ((good, good), {"rubric": "ballet"}, "dance or gymnastics"),
    ):
        with pytest.raises(kinetrace.InputError, match=words):
            kinetrace.score(*sides, **options)
