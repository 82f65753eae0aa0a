"""The scoring job: its inputs, its cache of captures, and its output folder."""

import csv
import json
import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from support.dances import bend_left_elbow, dance, make_person, write_joints
from support.media.videos import write_video
from typer.testing import CliRunner

import kinetrace
from kinetrace.body.people import describe_swaps
from kinetrace.cli.main import app
from kinetrace.formats import readers
from kinetrace.pipeline import locks, score_inputs, single_view
from kinetrace.report import video_cache

CACHED_FILES = {"capture.npz", ".receipt.json", ".outputs.json"}
TIMES = np.arange(240) / 30
LONG_TIMES = np.arange(300) / 30

ROUTINE = dance(0, TIMES)


def record_calls(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **keywords: (calls.append(args), original(*args, **keywords))[1])
    return calls


def waits_for_lock(folder, write):
    """Whether `write(progress)` waits while another writer holds the folder's lock."""
    waiting = threading.Event()
    thread = threading.Thread(target=write, args=(lambda stage, *_: "Waiting" in stage and waiting.set(),))
    with locks.hold_lock(folder / locks.RESULT_LOCK, print):
        thread.start()
        while thread.is_alive() and not waiting.wait(0.05):
            pass
    thread.join()
    return waiting.is_set()


def test_hours_between_two_frames_are_refused():
    with pytest.raises(kinetrace.InputError, match="frames missing"):
        kinetrace.score(make_person(ROUTINE[:2], rate=1e-5), make_person(ROUTINE))


def test_a_file_that_needs_a_fit_is_read_once(tmp_path, monkeypatch):
    reads = record_calls(monkeypatch, readers, "read")
    kinetrace.score(write_joints(tmp_path / "a.csv", ROUTINE[:30]), "upright")
    assert len(reads) == 1


def test_a_video_is_tracked_once_until_it_changes_and_footage_is_cached_only_on_request(walking, tmp_path, monkeypatch):
    tracked, encoded = (
        record_calls(monkeypatch, single_view, "capture_view"),
        record_calls(monkeypatch, video_cache, "make_browser_video"),
    )
    clip = write_video(tmp_path / "a.avi", walking[:8], codec="mpeg4", bit_rate=3_000_000)
    kinetrace.score(clip, "upright", keep=tmp_path / "cached").export(tmp_path / "first")
    assert {path.name for path in tmp_path.glob("cached/*/*")} == CACHED_FILES
    result = kinetrace.score(clip, "upright", keep=tmp_path / "cached")
    for folder in ("second", "third"):
        replace(result, attempt=replace(result.attempt, video_cache=tmp_path / "videos")).export(tmp_path / folder)
    assert (len(tracked), len(encoded)) == (1, 2)
    for name in ("score.html", "score-attempt.mp4"):
        assert (tmp_path / "second" / name).read_bytes() == (tmp_path / "third" / name).read_bytes()
    write_video(clip, walking[10:16], codec="mpeg4", bit_rate=3_000_000)
    assert len(kinetrace.score(clip, clip, keep=tmp_path / "cached").attempt.capture.views[0].frames) == 6


def test_the_output_folder_keeps_nothing_from_an_earlier_score(walking, tmp_path, monkeypatch):
    monkeypatch.setattr(score_inputs, "cache_folder", lambda: tmp_path / "cache")
    out = tmp_path / "score"

    def score(attempt):
        done = CliRunner().invoke(app, ["score", str(attempt), "upright", "-o", str(out)], catch_exceptions=False)
        assert done.exit_code == 0
        return {path.name for path in out.rglob("*")}

    page = {"score.html", "score.json", "score.csv", ".outputs.json"}
    anna = write_video(tmp_path / "anna.avi", walking[:8], codec="mpeg4", bit_rate=3_000_000)
    assert score(anna) == {*page, "score-attempt.mp4"}
    assert not any(os.fsencode(tmp_path) in path.read_bytes() for path in out.iterdir())
    (cached,) = tmp_path.glob("cache/scored/anna-*")
    assert {path.name for path in cached.iterdir()} == CACHED_FILES

    (out / ".partial-result-0a1b2c3d").mkdir()  # A killed score leaves this behind.
    (out / "mine.mp4").touch()
    assert score(write_joints(tmp_path / "ben.csv", ROUTINE[:30])) == {*page, "mine.mp4"} and cached.exists()
    assert {path.name for path in (tmp_path / "score-earlier-1").iterdir()} == {*page, "score-attempt.mp4"}
    os.utime(cached, (0, 0))
    assert list(score_inputs.prepare_cache_folder().iterdir()) == []


def test_a_truncated_video_is_reported_in_the_notes(walking, tmp_path):
    clip = write_video(tmp_path / "cut.mp4", walking[:12], container={"movflags": "faststart"})
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 4 // 5])
    (note,) = kinetrace.score(clip, "upright").notes
    assert note.startswith("cut.mp4: ") and "breaks off" in note


def test_a_score_and_a_live_session_wait_for_the_folder_lock(walking_clip, tmp_path):
    result = kinetrace.score(make_person(ROUTINE[:60]), make_person(ROUTINE[:60]))
    assert waits_for_lock(tmp_path, lambda progress: result.export(tmp_path, progress))
    with kinetrace.live(walking_clip, every_frame=True, end=0.2, output=tmp_path) as session:
        list(session)
    assert waits_for_lock(tmp_path, lambda progress: session.save([], progress))
    assert {"score.html", "capture.npz"} <= {path.name for path in tmp_path.iterdir()}


def test_the_command_prints_one_json_object_and_escapes_names(tmp_path, command):
    reference = write_joints(tmp_path / "<script>.csv", dance(1, LONG_TIMES))
    attempt = write_joints(tmp_path / "=1+1.csv", bend_left_elbow(dance(1, LONG_TIMES), np.full(300, 32.0)))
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
    write_joints(tmp_path / "known" / "first.csv", dance(0, LONG_TIMES[:150]))
    kinetrace.load(write_joints(tmp_path / "b.csv", dance(1, LONG_TIMES[:150]))).export(tmp_path / "known" / "second")
    (tmp_path / "known" / "broken.bvh").write_text("HIERARCHY")
    done = command("score", tmp_path / "b.csv", tmp_path / "known", cwd=tmp_path)
    assert "Skipped" in done.stdout
    assert [
        candidate.name for candidate in kinetrace.recognise(tmp_path / "known/first.csv", tmp_path / "known").candidates
    ] == ["second"]
    assert float(done.stdout.split()[1]) > 99 and "recognised as second." in done.stdout
    assert (tmp_path / "out" / "score" / "score.html").exists()
    names = [candidate.name for candidate in kinetrace.recognise(tmp_path / "b.csv", tmp_path / "known").candidates]
    assert names == ["second", "first.csv"]


def test_errors_name_the_invalid_input(tmp_path):
    good = write_joints(tmp_path / "good.csv", dance(0, LONG_TIMES[:60]))
    empty = replace(kinetrace.load(good), people=())
    (tmp_path / "none").mkdir()
    for inputs, options, expected in (
        ((good, tmp_path / "gone.bvh"), {}, "gone.bvh: there is no such file"),
        ((empty, good), {}, "nobody was found"),
        ((good, good), {"reference_person": 2}, r"no person 2 for `reference_person`; the IDs are \[1\]"),
        ((good, tmp_path / "none"), {}, "no capture, video or motion file"),
        ((good, good), {"rubric": "ballet"}, "dance, gymnastics"),
    ):
        with pytest.raises(kinetrace.InputError, match=expected):
            kinetrace.score(*inputs, **options)


def test_notes_that_do_not_affect_a_score_are_left_out(walking_clip):
    capture = kinetrace.capture(walking_clip, end=0.4)
    assert any("--height" in note for note in capture.notes)
    capture = replace(capture, notes=(*capture.notes, describe_swaps(3), "The video is truncated."))
    assert kinetrace.score(capture, "upright").notes == ("walking.mp4: The video is truncated.",)
