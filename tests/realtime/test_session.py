"""Live sessions. No test here depends on the speed of the machine."""

import errno
import json
import signal
import socket
import tempfile
import time
import traceback
from contextlib import ExitStack

import cv2
import numpy as np
import pytest
from support import toy_networks
from support.media.videos import stage, write_video
from support.media.webcam import PASSWORD
from typer.testing import CliRunner

import kinetrace
from kinetrace.cli.main import app
from kinetrace.core import extras
from kinetrace.core.motion import Motion, State
from kinetrace.evaluate.metrics.errors3d import aligned_joint_errors
from kinetrace.formats.capture import capture_npz, csv_writer
from kinetrace.media.live import sources
from kinetrace.pipeline import locks
from kinetrace.realtime import journal
from kinetrace.realtime.instant import Instant


@pytest.fixture(scope="module")
def finished_session(walking_clip, tmp_path_factory):
    with kinetrace.live(walking_clip, every_frame=True, output=tmp_path_factory.mktemp("live")) as session:
        return session, list(session)


def test_live_poses_are_close_to_offline_ones_and_the_saved_capture_loads(finished_session, walking_clip):
    session, instants = finished_session
    (offline,), motion = kinetrace.capture(walking_clip).people, Motion.join([instant.motion for instant in instants])
    assert motion.frames.tolist() == list(range(30)) and instants[-1].dropped == 0
    complete = ~np.isnan(motion.positions + offline.motion.positions).any(axis=(1, 2))
    assert (
        complete.sum() > 20
        and aligned_joint_errors(motion.positions[complete], offline.motion.positions[complete]).mean() < 0.06
    )
    assert np.nanmin(motion.positions[..., 2]) == pytest.approx(0.02) and np.nanmean(motion.positions[:, 4, 2]) > 1.35
    knees = [instant.angles["left_knee_flexion"] for instant in instants]
    assert np.nanmean(np.abs(knees - offline.angles["left_knee_flexion"])) < 10

    (from_journal,) = kinetrace.capture(session.folder / journal.JOURNAL_NAME).people  # as after `kill -9`
    assert from_journal.keypoints.frames.tolist() == list(range(30))
    _, written, _ = session.save()
    assert {"report.html", "report-view1.mp4", "angles.csv"} < {path.name for path in written}
    assert not (session.folder / journal.JOURNAL_NAME).exists()
    (saved,) = kinetrace.load(session.folder).people
    assert np.nanmedian(np.linalg.norm(saved.keypoints.points - offline.keypoints.points, axis=-1)) < 2
    assert journal.choose_output_folder(session.folder).parent == session.folder


def test_no_pose_depends_on_a_later_frame_and_ctrl_c_saves(finished_session, walking_clip, tmp_path, monkeypatch):
    as_dict = Instant.as_dict

    def interrupted(instant):
        if instant.frame.index == 11:
            signal.raise_signal(signal.SIGINT)
        return as_dict(instant)

    earlier = [json.loads(json.dumps(instant.as_dict())) for instant in finished_session[1][:12]]
    monkeypatch.setattr(Instant, "as_dict", interrupted)
    monkeypatch.setattr(extras, "is_installed", lambda _: False)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it in a background job
    done = CliRunner().invoke(app, ["live", str(walking_clip), "--every-frame", "--json", "-o", str(tmp_path)])
    signal.signal(signal.SIGINT, before)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.exit_code == 0 and [line["joints_m"] for line in lines] == [line["joints_m"] for line in earlier]
    assert kinetrace.load(tmp_path).views[0].frames.tolist() == list(range(12))
    assert (tmp_path / "report-view1.mp4").exists()


def test_errors_about_a_source_do_not_reveal_its_password(sample, tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        host = f"me:{PASSWORD}@127.0.0.1:{not_listening.getsockname()[1]}"
        for source, cause in (
            (f"rtsp://{host}/a", "no frame arrived.*refused"),
            (f"ftp://{host}", "starts with one of"),
            (f"rtsp:/{host}", "not a file"),
        ):
            with pytest.raises(kinetrace.InputError, match=cause) as raised:
                kinetrace.live(source, output=tmp_path / "out")
            assert PASSWORD not in "".join(traceback.format_exception(raised.value))
    assert not list(tmp_path.iterdir())


def test_unplugging_the_camera_keeps_what_was_captured(walking, monkeypatch):
    class Camera:
        plugged, released = True, False

        def grab(self):
            time.sleep(1 / 60)
            return self.plugged

        def release(self):
            self.released = True

        isOpened, set = (lambda *_: True,) * 2

        def retrieve(self):
            return True, np.ascontiguousarray(walking[10][..., ::-1])

    camera = Camera()
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: camera)
    monkeypatch.setattr(sources, "_CAMERA_TIMEOUT_S", 0.2)
    with kinetrace.live(0) as session:
        for count, instant in enumerate(session, start=1):
            camera.plugged = count < 12 or instant.frame.time < 0.5
            time.sleep(0.04)
    capture = session.capture()
    assert camera.released and "camera 0: it stopped sending frames" in capture.notes[0]
    assert len(capture.people[0].keypoints.frames) == count == len(capture.views[0].frames) - instant.dropped
    states = capture.people[0].motion.states[:, 0]
    assert (states == State.MEASURED).sum() <= count  # a dropped frame is never marked as measured


def test_save_waits_for_another_run_that_is_writing_to_the_folder(walking_clip, tmp_path):
    with kinetrace.live(walking_clip, every_frame=True, end=0.3, output=tmp_path) as session:
        assert len(list(session)) > 5
    files_while_waiting = []

    with ExitStack() as other_run:

        def progress(stage, *_):
            if stage.startswith("Waiting for another run"):
                files_while_waiting.append({path.name for path in tmp_path.iterdir()})
                other_run.close()

        other_run.enter_context(locks.hold_lock(tmp_path / locks.RESULT_LOCK, progress))
        session.save("csv", progress)
    assert files_while_waiting == [{locks.RESULT_LOCK, journal.JOURNAL_NAME}]
    assert len(kinetrace.load(tmp_path).people) == 1


def test_a_full_disk_keeps_what_was_captured(walking_clip, tmp_path, monkeypatch):
    folder, write = tmp_path / "full", capture_npz.write

    def write_partial_row(path, *_, **__):
        with path.open("a") as file:
            file.write("7,0.23,1,10")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("kinetrace.realtime.session._HOUSEKEEPING_INTERVAL_S", 0.35)
    with kinetrace.live(walking_clip, every_frame=True, output=folder) as session:
        for instant in session:
            if instant.frame.index == 1:
                monkeypatch.setattr(journal, "write_keypoints", write_partial_row)
    assert "No space left" in session.troubles[0] and (folder / journal.JOURNAL_NAME).read_text().count("\n") == 2
    assert (folder / journal.JOURNAL_NAME).read_text().endswith("\n")

    monkeypatch.setattr(csv_writer, "write", lambda _, stage, __: write_partial_row(stage / "angles.csv"))
    monkeypatch.setattr(
        capture_npz,
        "write",
        lambda capture, path: write_partial_row(path) if folder in path.parents else write(capture, path),
    )
    with pytest.raises(kinetrace.InputError, match=r"No space left.*The capture is saved in"):
        session.save()
    (fallback,) = tmp_path.glob("kinetrace-*")
    assert len(kinetrace.load(fallback).people[0].keypoints.frames) == 12 and (folder / journal.JOURNAL_NAME).exists()


def test_another_model_and_detector_work_live(tmp_path):
    figures = [toy_networks.FIGURE * 190 + (60 + 2 * index, 25) for index in range(12)]
    clip = write_video(tmp_path / "a.mp4", [toy_networks.draw_people([points], radius=6) for points in figures])
    networks = {
        "model": toy_networks.heatmaps(tmp_path / "maps.onnx"),
        "detector": toy_networks.detector(tmp_path / "boxes.onnx"),
    }
    with kinetrace.live(clip, every_frame=True, **networks) as session:
        instants = list(session)
    assert np.median(np.abs([instant.keypoints.points[0] for instant in instants] - np.array(figures))) < 1.5
    assert instants[-1].as_dict()["joints_m"]["left_knee"][3] == "measured"
    assert instants[-1].as_dict()["joints_m"]["left_toe"] is None and len(session.capture().people) == 1


def test_a_click_on_another_person_in_the_same_clothes_starts_their_own_track_and_score(cutout, tmp_path):
    twins = [lambda _, x=x: (cutout(0), x, 180) for x in (250, 390)]
    clip = write_video(tmp_path / "twins.mp4", stage(twins, 1) * 21, times=np.arange(21) / 10)
    with kinetrace.live(clip, every_frame=True, reference="upright", output=tmp_path / "out") as session:
        for instant in session:
            x = float(np.nanmean(instant.keypoints.points[..., 0]))
            if instant.frame.index in (4, 8):  # the first click is on the person who is already tracked
                session.turn_to(x if instant.frame.index == 4 else 640 - x, 170)
    assert len(kinetrace.capture(session.folder / journal.JOURNAL_NAME).people) == 2  # as after `kill -9`
    capture, *_ = session.save("")
    assert [person.keypoints.frames.tolist() for person in capture.people] == [[*range(9)], [*range(9, 21)]]
    assert all(np.ptp(np.nanmean(person.keypoints.points[..., 0], axis=1)) < 20 for person in capture.people)
    assert session.score_pages == {1: session.folder / "score.html", 2: session.folder / "person2" / "score.html"}
    assert json.loads((session.folder / "person2" / "score.json").read_text())["person"] == 2
