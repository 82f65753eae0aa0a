"""What `score` does when it is told nothing: lead-ins, other people, hidden limbs, and work that is done once."""

import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses
from support.dances import bend_left_elbow, dance, make_person, mirror_positions, rotate_heading, squats, write_joints
from support.fitted_motions import motion_from_angles
from support.videos import write_video
from typer.testing import CliRunner

import kinetrace
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.cli.main import app
from kinetrace.core.capture import CaptureData
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.formats import readers
from kinetrace.pipeline import locks, score_inputs, single_view
from kinetrace.report import video_cache

TIMES = np.arange(240) / 30
ROUTINE = dance(0, TIMES)


def standing(seconds, elbows=0, heading=0):
    times = np.arange(round(30 * seconds)) / 30
    degrees = {"pelvis": ("ZY", heading + 8 * np.sin(times), 2 * np.sin(2 * times))}
    return motion_from_angles(times, degrees | dict.fromkeys(both_sides("elbow"), ("Y", -elbows))).positions


def walking(seconds, heading=0.7):
    """Up to where the routine is done."""
    times = np.arange(round(30 * seconds)) / 30
    way = np.outer(1.2 * (times - seconds), [np.cos(heading), np.sin(heading), 0])
    return walking_poses(times, heading) + way[:, None] + [0, 0, 0.94]


def take(*parts):
    return make_person(np.concatenate(parts))


def crowd(*positions):
    return CaptureData((), tuple(replace(make_person(one), id=id_) for id_, one in enumerate(positions, start=1)))


LEAD_INS = {
    "standing": [standing(5, elbows=90, heading=60)],
    "walking": [walking(4), standing(2)],
    "pressing the button": [dance(4, TIMES[:25]), walking(3), standing(2, elbows=60)],
}


@pytest.mark.parametrize("lead_in", LEAD_INS)
@pytest.mark.parametrize("before", [[], [standing(6)], [walking(3, heading=3), standing(1, heading=-70)]])
def test_a_references_lead_in_and_ending_are_not_scored(lead_in, before):
    reference = take(*LEAD_INS[lead_in], ROUTINE, standing(3, elbows=100))
    result = kinetrace.score(take(*before, ROUTINE, standing(2 * len(before))), reference)
    assert result.score > 99 and result.covered > 0.95 and result.timing.score > 95
    start = sum(map(len, LEAD_INS[lead_in])) / 30
    assert result.frames.reference_times[[0, -1]] == pytest.approx([start, start + 8], abs=0.5)
    assert "the rest of it is standing or walking" in result.notes[-1]


def test_standing_about_together_wins_no_marks():
    bent = bend_left_elbow(ROUTINE, np.full(240, 32.0))
    result = kinetrace.score(take(standing(12), bent), take(standing(12), ROUTINE))
    assert result.deviation_deg == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(
    "parts",
    [
        [walking(6)],
        [standing(4)],
        [squats([0.3] * 3), squats([1] * 2)],
        [np.repeat(squats([1])[[45]], 90, axis=0), ROUTINE],
    ],
    ids=["a walk", "a stance", "small repetitions", "an opening pose"],
)
def test_what_is_no_lead_in_is_kept(parts):
    result = kinetrace.score(take(*parts), take(*parts))
    assert np.ptp(result.frames.reference_times) > 0.9 * (sum(map(len, parts)) / 30) or len(parts) == 1
    assert not any("standing or walking" in note for note in result.notes)


GESTURE = dance(4, TIMES[:36])


def tai_chi(seconds):
    """The forearms rise once, through 110 degrees, and the rest is as in someone who stands."""
    times = np.arange(30 * seconds) / 30
    return motion_from_angles(times, dict.fromkeys(both_sides("elbow"), ("Y", -110 * times / seconds))).positions


@pytest.mark.parametrize(
    "parts",
    [
        [walking(8), GESTURE, walking(8)],
        [walking(10), squats([1])],
        [standing(8), GESTURE, standing(8)],
        [squats([1])[30:60], standing(10)],
        [standing(15), squats([1])[25:65], standing(15)],
        [tai_chi(10), dance(0, TIMES / 6), tai_chi(12)[::-1]],
    ],
    ids=["walk and gesture", "walk and bend", "stance and gesture", "button and stance", "wobble", "tai chi"],
)
def test_a_moment_of_something_else_does_not_cut_away_the_routine(parts):
    routine = Routine.from_motion(take(*parts).motion)
    assert routine.bones.duration > 0.9 * routine.untrimmed_bones.duration


def test_a_single_squat_is_still_told_from_the_wait_for_it():
    routine = Routine.from_motion(take(standing(5), squats([1]), standing(4)).motion)
    assert routine.bones.times[[0, -1]] == pytest.approx([5.7, 7.3], abs=0.5)


def test_against_a_walk_with_a_gesture_the_pupil_who_walks_is_the_better():
    reference = take(walking(8), GESTURE, walking(8))
    walks, waves = (
        kinetrace.score(one, reference) for one in (take(walking(17)), take(standing(8), GESTURE, standing(8)))
    )
    assert walks.matches and walks.score > 90 and waves.score < walks.score - 5


def test_the_pupil_is_whoever_does_the_routine():
    poor = bend_left_elbow(mirror_positions(ROUTINE), np.full(240, 48.0))
    people = crowd(standing(8), dance(7, TIMES), poor, ROUTINE)
    result = kinetrace.score(people, make_person(ROUTINE))
    assert result.attempt.person.id == 3 and result.score == pytest.approx(97, abs=0.2)
    assert "4 people. Person 3 is used" in result.notes[0] and result.as_dict()["person"] == 3
    assert not kinetrace.score(people, make_person(ROUTINE), person=1).matches
    assert kinetrace.recognise(people, {"it": make_person(ROUTINE), "other": make_person(dance(3, TIMES))}).name == "it"


def test_two_spotters_are_not_scored_against_each_other():
    result = kinetrace.score(crowd(standing(8), ROUTINE), crowd(standing(8), walking(8), rotate_heading(ROUTINE, 40)))
    assert (result.attempt.person.id, result.reference.person.id) == (2, 3) and result.score > 99.9


def test_a_held_target_is_not_scored_on_the_spotter(tmp_path):
    splits = motion_from_angles(TIMES, {"left_hip": ("Y", -80), "right_hip": ("Y", 80)}).positions
    (tmp_path / "open.toml").write_text(
        'hold_s = 1\n[[target]]\njoint = ["left_knee", "pelvis", "right_knee"]\ndegrees = 180'
    )
    assert kinetrace.score(crowd(standing(8), splits), tmp_path / "open.toml").attempt.person.id == 2


@pytest.mark.parametrize("mirror", [False, True])
def test_no_advice_rests_on_a_hidden_limb(mirror):
    astray = make_person(bend_left_elbow(ROUTINE, 60 * np.exp(-(((TIMES - 4) / 0.2) ** 2))))
    states = astray.motion.states.copy()
    states[105:135, BODY.index("left_wrist")] = State.FILLED
    hidden = replace(astray, motion=replace(astray.motion, states=states))
    other = make_person(mirror_positions(ROUTINE) if mirror else ROUTINE)
    assert kinetrace.score(astray, other).moments
    for result in (kinetrace.score(hidden, other), kinetrace.score(other, hidden)):
        assert not result.moments and result.inferred == pytest.approx(36 / 240 / 16, rel=0.1)


def test_frames_that_were_skipped_leave_the_advice_on_the_others():
    astray = make_person(bend_left_elbow(ROUTINE, 60 * np.exp(-(((TIMES - 4) / 0.2) ** 2))))
    astray.motion.states[1::2] = State.FILLED
    assert "left elbow" in kinetrace.score(astray, make_person(ROUTINE)).moments[0].note


def test_what_one_camera_cannot_tell_is_no_worst_moment():
    slight = make_person(bend_left_elbow(ROUTINE, 12 * np.exp(-(((TIMES - 4) / 0.4) ** 2))))
    assert kinetrace.score(slight, make_person(ROUTINE)).moments
    assert not kinetrace.score(
        replace(slight, views=(project_keypoints(ROUTINE, TIMES),)), make_person(ROUTINE)
    ).moments


def test_hours_between_two_frames_are_refused():
    with pytest.raises(kinetrace.InputError, match="frames missing"):
        kinetrace.score(make_person(ROUTINE[:2], rate=1e-5), make_person(ROUTINE))


def counting(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: (calls.append(given), real(*given))[1])
    return calls


def test_a_file_that_needs_a_fit_is_read_once(tmp_path, monkeypatch):
    reads = counting(monkeypatch, readers, "read")
    kinetrace.score(write_joints(tmp_path / "a.csv", ROUTINE[:30]), "upright")
    assert len(reads) == 1


def test_a_video_is_tracked_once_until_it_changes_and_its_footage_is_kept_only_if_asked(walking, tmp_path, monkeypatch):
    tracked, encoded = (
        counting(monkeypatch, single_view, "capture_view"),
        counting(monkeypatch, video_cache, "make_browser_video"),
    )
    clip = write_video(tmp_path / "a.avi", walking[:8], codec="mpeg4", bit_rate=3_000_000)
    kinetrace.score(clip, "upright", keep=tmp_path / "kept").export(tmp_path / "first")
    assert {path.name for path in tmp_path.glob("kept/*/*")} == {"capture.npz", ".receipt.json"}
    result = kinetrace.score(clip, "upright", keep=tmp_path / "kept")
    for folder in ("second", "third"):
        replace(result, attempt=replace(result.attempt, video_cache=tmp_path / "videos")).export(tmp_path / folder)
    assert (len(tracked), len(encoded)) == (1, 2)
    for name in ("score.html", "score-attempt.mp4"):
        assert (tmp_path / "second" / name).read_bytes() == (tmp_path / "third" / name).read_bytes()
    write_video(clip, walking[10:16], codec="mpeg4", bit_rate=3_000_000)
    assert len(kinetrace.score(clip, clip, keep=tmp_path / "kept").attempt.capture.views[0].frames) == 6


def test_a_scores_folder_holds_nothing_of_an_earlier_pupil(walking, tmp_path, monkeypatch):
    monkeypatch.setattr(score_inputs, "cache_folder", lambda: tmp_path / "cache")
    out = tmp_path / "score"

    def score(attempt):
        done = CliRunner().invoke(app, ["score", str(attempt), "upright", "-o", str(out)], catch_exceptions=False)
        assert done.exit_code == 0
        return {path.name for path in out.rglob("*")}

    page = {"score.html", "score.json", "score.csv"}
    anna = write_video(tmp_path / "anna.avi", walking[:8], codec="mpeg4", bit_rate=3_000_000)
    assert score(anna) == {*page, "score-attempt.mp4"}
    assert not any(os.fsencode(tmp_path) in path.read_bytes() for path in out.iterdir())
    (kept,) = tmp_path.glob("cache/scored/anna-*")
    assert {path.name for path in kept.iterdir()} == {"capture.npz", ".receipt.json"}

    (out / ".partial-result-0a1b2c3d").mkdir()  # as a killed score leaves it
    (out / "mine.mp4").touch()
    assert score(write_joints(tmp_path / "ben.csv", ROUTINE[:30])) == {*page, "mine.mp4"} and kept.exists()
    os.utime(kept, (0, 0))
    assert list(score_inputs.prepare_cache_folder().iterdir()) == []


def test_a_video_that_breaks_off_is_named_in_the_score(walking, tmp_path):
    clip = write_video(tmp_path / "cut.mp4", walking[:12], container={"movflags": "faststart"})
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 4 // 5])
    (note,) = kinetrace.score(clip, "upright").notes
    assert note.startswith("cut.mp4: ") and "breaks off" in note


def waits_for_the_folder(folder, write):
    """Whether `write(progress)` writes nothing until another writer has let go."""
    waiting = threading.Event()
    thread = threading.Thread(target=write, args=(lambda stage, *_: "Waiting" in stage and waiting.set(),))
    with locks.hold_lock(folder / locks.RESULT_LOCK, print):
        thread.start()
        while thread.is_alive() and not waiting.wait(0.05):
            pass
    thread.join()
    return waiting.is_set()


def test_a_score_and_a_live_session_wait_for_their_folder(walking_clip, tmp_path):
    result = kinetrace.score(make_person(ROUTINE[:60]), make_person(ROUTINE[:60]))
    assert waits_for_the_folder(tmp_path, lambda progress: result.export(tmp_path, progress))
    with kinetrace.live(walking_clip, every_frame=True, end=0.2, output=tmp_path) as session:
        list(session)
    assert waits_for_the_folder(tmp_path, lambda progress: session.save([], progress))
    assert {"score.html", "capture.npz"} <= {path.name for path in tmp_path.iterdir()}
