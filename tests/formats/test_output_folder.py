"""kinetrace replaces only its own, unedited output of the same result."""

import errno
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.bodies import random_capture
from support.dances import dance, write_joints
from support.folder_history import FolderHistory
from support.formats.captures import exportable
from support.media.disc_video import disc_capture, disc_frames
from support.media.videos import write_video
from support.rigs import cameras_around

import kinetrace
from kinetrace.batch.discovery import find_inputs
from kinetrace.formats.output_folder import LEDGER_NAME, ResultId, replace_result
from kinetrace.pipeline.calibrate import Calibrated

STORED = Path(__file__).parents[1] / "stored" / "capture-v1.npz"


def contents(folder):
    """The bytes of each visible file, without those that were moved aside."""
    paths = (path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file())
    return {path.as_posix(): (folder / path).read_bytes() for path in paths if "earlier" not in str(path)}


def write(folder, key, files):
    with replace_result(folder, ResultId("test", key)) as (staging, notes):
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)
    return notes


@pytest.fixture
def clips(tmp_path):
    return [write_joints(tmp_path / f"{name}.csv", dance(seed, np.arange(20) / 30)) for seed, name in enumerate("ab")]


def test_files_of_any_name_move_with_their_result_and_only_edited_ones_otherwise(tmp_path):
    assert write(tmp_path, "a", {"new.csv": "1", "figures/knee.svg": "1"}) == []
    assert write(tmp_path, "a", {"new.csv": "2", "figures/knee.svg": "2", "more.txt": "2"}) == []
    (tmp_path / "figures/knee.svg").write_text("edited")
    (tmp_path / "figures/mine.svg").write_text("mine")
    (note,) = write(tmp_path, "a", {"new.csv": "3", "figures/knee.svg": "3"})
    assert note == f"Moved aside to {tmp_path / 'earlier-1'}, as edited: figures."
    assert contents(tmp_path / "earlier-1") == {"figures/knee.svg": b"edited"}
    write(tmp_path, "b", {"figures/hip.svg": "4"})
    assert contents(tmp_path / "earlier-2") == {"new.csv": b"3", "figures/knee.svg": b"3", "more.txt": b"2"}
    assert contents(tmp_path) == {"figures/hip.svg": b"4", "figures/mine.svg": b"mine"}


@pytest.mark.parametrize("ledger", ["", "[]", '{"a": 1}', '{"../outside": [["test", "x", ""], ""]}'])
def test_a_damaged_ledger_loses_nothing(tmp_path, ledger):
    write(out := tmp_path / "out", "a", {"a": "1"})
    (tmp_path / "outside").touch()
    (out / LEDGER_NAME).write_text(ledger)
    write(out, "a", {"a": "2"})
    assert contents(out / "earlier-1") == {"a": b"1"} and (tmp_path / "outside").exists()


def test_a_file_that_cannot_be_moved_leaves_the_earlier_result_in_place(tmp_path, monkeypatch):
    write(tmp_path, "a", dict.fromkeys("abc", "1"))
    rename = Path.rename

    def locked(path, target):
        if path.name == "c":
            raise PermissionError(errno.EACCES, "open in a spreadsheet")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", locked)
    with pytest.raises(PermissionError):
        write(tmp_path, "b", dict.fromkeys("abc", "2"))
    assert contents(tmp_path) == dict.fromkeys("abc", b"1") and len(list(tmp_path.iterdir())) == 4


def test_a_second_input_moves_the_whole_first_result_and_the_same_input_moves_nothing(clips, tmp_path):
    out = tmp_path / "out"
    for _ in range(2):
        kinetrace.run(clips[0], out, export="csv")
    kinetrace.export(out, "csv", person=1)
    kinetrace.score(out, "upright").export(out)
    kinetrace.load(out).export(out, "bvh")
    first = contents(out)
    assert {"person1/angles.csv", "score.csv", "person1.bvh"} < first.keys() and not list(out.glob("earlier*"))
    (outcome,) = kinetrace.run(clips[1], out, export="csv")
    assert contents(out / "earlier-1") == first and contents(out).keys() == set(outcome.files)
    assert str(out / "earlier-1") in outcome.notes[-1]
    assert kinetrace.load(out / "earlier-1").views[0].source == str(clips[0])
    assert [item.source for item in find_inputs([tmp_path], out)] == clips


def test_a_score_of_the_same_recording_stays_beside_its_new_capture(clips, tmp_path):
    kinetrace.score(clips[0], "upright").export(tmp_path / "out")
    kinetrace.run(clips[0], tmp_path / "out", export="")
    assert {"score.html", "capture.npz"} < contents(tmp_path / "out").keys()


def test_two_runs_at_once_both_survive(clips, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda clip: kinetrace.run(clip, tmp_path / "out", export="csv"), clips))
    assert {kinetrace.load(path).views[0].source for path in tmp_path.rglob("*.npz")} == set(map(str, clips))


def test_the_users_files_and_remarks_are_moved_aside_with_a_warning(tmp_path, caplog):
    mine = {"angles.csv": b"a", "report.html": b"b", "gait.csv": b"c"}
    for name, content in (mine | {"notes.txt": b"d"}).items():
        (tmp_path / name).write_bytes(content)
    capture = exportable(random_capture(0))
    capture.export(tmp_path, "csv")
    assert contents(tmp_path / "earlier-1") == mine and "gait.csv" in caplog.text and (tmp_path / "notes.txt").exists()
    with (tmp_path / "angles.csv").open("a") as file:
        file.write("my remark")
    capture.export(tmp_path, "csv")
    ((name, content),) = contents(tmp_path / "earlier-2").items()
    assert name == "angles.csv" and content.endswith(b"my remark")


def test_a_folder_of_the_first_release_keeps_its_files_until_another_capture_comes(tmp_path):
    shutil.copy(STORED, tmp_path / "capture.npz")
    for name in ("angles.csv", "person1.trc", "score.json"):
        (tmp_path / name).write_text("old")
    kinetrace.export(tmp_path, "bvh")
    kinetrace.load(tmp_path).export(tmp_path, "glb")
    before = contents(tmp_path)
    assert before["angles.csv"] == b"old" and not (tmp_path / "earlier-1").exists()
    exportable(random_capture(0)).export(tmp_path, [])
    assert contents(tmp_path / "earlier-1") == before and contents(tmp_path).keys() == {"capture.npz"}


def test_another_score_moves_beside_the_folder_which_may_be_sent_on(clips, tmp_path, monkeypatch):
    out, (first, second) = tmp_path / "score", (kinetrace.score(clip, "upright") for clip in clips)
    out.mkdir()
    (out / "score.csv").write_text("my marks")
    for result in (first, first, second):
        result.export(out)
    assert contents(tmp_path / "score-earlier-1") == {"score.csv": b"my marks"}
    assert json.loads((tmp_path / "score-earlier-2/score.json").read_text())["attempt"] == "a.csv"
    assert not any(b"a.csv" in path.read_bytes() for path in out.iterdir())
    monkeypatch.chdir(out)
    first.export(".")
    assert json.loads((out / "earlier-1/score.json").read_text())["attempt"] == "b.csv"


def test_a_different_calibration_is_moved_aside(tmp_path, caplog):
    first, second = (Calibrated({"cam": camera}, (0.5,), (1.0,), ()) for camera in cameras_around(2))
    for _ in range(2):
        first.save(tmp_path / "calibration.toml")
    before = contents(tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    second.save(tmp_path / "calibration.toml")
    assert contents(tmp_path / "earlier-1") == before != contents(tmp_path) and "earlier-1" in caplog.text


def test_a_clip_with_other_settings_keeps_both_results_and_one_copy_of_its_video(tmp_path):
    capture = disc_capture(write_video(tmp_path / "a.mp4", disc_frames(3)))
    capture.export(tmp_path / "out", "report")
    replace(capture, settings={"height": 1.6}).export(tmp_path / "out", "report")
    assert (tmp_path / "out/report-view1.mp4").samefile(tmp_path / "out/earlier-1/report-view1.mp4")


def test_nothing_is_lost_in_a_random_sequence_of_commands_edits_moves_and_kills(tmp_path):
    history = FolderHistory(tmp_path, seed=0, with_fuse=False)
    history.play(20)
    assert len(history.expected) > 10
