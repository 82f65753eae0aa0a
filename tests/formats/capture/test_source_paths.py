"""Results name none of the user's folders, and still find their sources."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.dances import squats, write_joints
from support.formats.characters import write_character
from support.media.disc_video import disc_capture, disc_frames
from support.media.videos import write_video
from support.rigs import cameras_around, write_view

import kinetrace
from kinetrace.formats.calibration import write_calibration
from kinetrace.formats.capture.source_paths import hide_sources


@pytest.fixture
def capture(tmp_path):
    (tmp_path / "project/patient-x").mkdir(parents=True)
    return disc_capture(write_video(tmp_path / "project/patient-x/a.mp4", disc_frames(3)))


def test_no_file_of_a_batch_names_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("kinetrace.batch.workers.call", lambda pool_id, cores, work: work())
    private, (camera,) = tmp_path / "patient-x", cameras_around(1)
    write_view(private / "a.csv", camera, seconds=0.3)
    (private / "empty.mp4").touch()
    write_calibration(private / "rig.toml", {"a": camera}, [0.0])
    formats = "csv,report,trc,mot,c3d,bvh,glb,coco,openpose,fbx,scene,dlc"
    options = {"calibration": private / "rig.toml", "character": write_character(private)}
    kinetrace.run(private, tmp_path / "out", export=formats, **options)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not [path for path in files if b"patient-x" in path.read_bytes() or bytes(tmp_path) in path.read_bytes()]
    loaded = kinetrace.load(tmp_path / "out/a")
    assert (loaded.views[0].source, loaded.settings["calibration"]) == (str(private / "a.csv"), "rig.toml")


def test_settings_and_notes_keep_only_file_names_from_any_system(capture):
    settings = {"model": "owner/vitpose", "detector": "models/d.onnx", "imu": r"C:\Users\ann\imu.txt", "lifter": None}
    view = replace(capture.views[0], source=r"D:\ann\a.mp4")
    hidden = hide_sources(replace(capture, views=(view,), settings=settings, notes=(r"D:\ann\a.mp4: it ends early.",)))
    assert hidden.settings == {"model": "owner/vitpose", "detector": "d.onnx", "imu": "imu.txt", "lifter": None}
    assert (hidden.views[0].source, hidden.notes) == ("a.mp4", ("a.mp4: it ends early.",))


def test_the_source_is_found_from_a_moved_capture_after_a_joint_move_and_beside_it(capture, tmp_path):
    capture.export(tmp_path / "project/out", [])
    copy = shutil.copy(tmp_path / "project/out/capture.npz", tmp_path / "sent.npz")
    assert kinetrace.load(copy).views[0].source == capture.views[0].source
    project = (tmp_path / "project").rename(tmp_path / "renamed")
    assert kinetrace.load(project / "out").views[0].source == str(project / "patient-x/a.mp4")
    (project / "patient-x/a.mp4").rename(project / "out/a.mp4")
    assert kinetrace.load(project / "out").views[0].source == str(project / "out/a.mp4")
    (project / "out/a.mp4").write_bytes(b"another file")
    assert kinetrace.load(project / "out").views[0].source == "a.mp4"


def test_saving_while_the_source_is_away_does_not_forget_where_it_was(capture, tmp_path):
    capture.export(tmp_path / "first", [])
    (tmp_path / "project").rename(tmp_path / "unplugged")
    kinetrace.load(tmp_path / "first").export(tmp_path / "second", [])
    (tmp_path / "unplugged").rename(tmp_path / "project")
    assert kinetrace.load(tmp_path / "second").views[0].source == capture.views[0].source


def test_an_absolute_path_from_the_first_release_follows_a_joint_move(capture, tmp_path):
    capture.export(tmp_path / "project", [])
    with np.load(tmp_path / "project/capture.npz") as stored:
        header = stored["header"].item().replace(b'"a.mp4"', b'"%s"' % capture.views[0].source.encode())
        entries = {**stored, "header": header.replace(b'"source_hint": "/', b'"source_hint": "unused/')}
    np.savez(tmp_path / "project/capture.npz", **entries)
    project = (tmp_path / "project").rename(tmp_path / "renamed")
    assert kinetrace.load(project).views[0].source == str(project / "patient-x/a.mp4")


def test_a_capture_of_nobody_does_not_keep_the_standing_trials_path(capture):
    assert hide_sources(replace(capture, settings={"standing": "/ann/stand.mp4"})).settings == {"standing": "stand.mp4"}


def test_the_files_that_could_not_be_scored_are_named_without_their_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (private := Path("school/patient-x")).mkdir(parents=True)
    good = write_joints(private / "good.csv", squats([1]))
    (private / "broken.bvh").write_text("HIERARCHY")
    (private / "empty.mp4").touch()
    kinetrace.score_class(private, write_joints(tmp_path / "teacher.csv", squats([1]))).export("out/class")
    kinetrace.score(tmp_path / "teacher.csv", good.parent).export("out/score")
    for table in ("out/class/class.json", "out/score/score.html"):
        assert b"broken.bvh" in Path(table).read_bytes() and b"empty.mp4" in Path(table).read_bytes()
    assert not [path for path in Path("out").rglob("*.*") if b"patient-x" in path.read_bytes()]
