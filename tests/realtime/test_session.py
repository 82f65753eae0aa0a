"""Live sessions. Nothing here depends on how fast the machine is."""

import errno
import json
import signal
import socket
import tempfile
import threading
import time
import traceback
from dataclasses import asdict

import cv2
import numpy as np
import pytest
from support import toy_networks
from support.app_client import wait_until
from support.dances import dance, make_person, mirror_positions, squats
from support.movements import exercise_motion, pulses
from support.videos import stage, write_video
from support.webcam import PASSWORD
from typer.testing import CliRunner

import kinetrace
from kinetrace.cli.main import app
from kinetrace.core import extras
from kinetrace.core.motion import Motion, State
from kinetrace.evaluate.metrics.errors3d import aligned_joint_errors
from kinetrace.formats.capture import capture_npz, csv_writer
from kinetrace.formats.scoring import targets_toml
from kinetrace.media.frame import Frame
from kinetrace.media.live import sources
from kinetrace.media.live.feed import FrameFeed, ReceivedFrame
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.tracking.online import OnlineTracker
from kinetrace.realtime import journal
from kinetrace.realtime.instant import Instant
from kinetrace.realtime.pose_filter import OneEuroFilter
from kinetrace.realtime.scoring import LiveScorer


@pytest.fixture(scope="module")
def played(walking_clip, tmp_path_factory):
    with kinetrace.live(walking_clip, every_frame=True, output=tmp_path_factory.mktemp("live")) as session:
        return session, list(session)


def test_late_frames_are_dropped_and_never_queued():
    go = threading.Semaphore(0)

    def arrivals():
        for index in range(9):
            yield ReceivedFrame(Frame.from_rgb(np.zeros((2, 2, 3), np.uint8), index, index / 10), 0.0)
            go.acquire()

    feed, taken = FrameFeed(arrivals()), []
    for arrival in feed:
        taken.append(arrival.frame.index)
        go.release(4)  # four come while this one is dealt with
        wait_until(lambda: len(feed.times) == min(taken[-1] + 5, 9))
    assert taken == [0, 4, 8] and list(feed.times) == [index / 10 for index in range(9)]


def test_a_file_plays_no_faster_than_its_own_rate(walking_clip):
    frames = sources.replay_video(sources.Video(walking_clip, end=0.3))
    _, second, *rest = [(arrival.received_at, time.perf_counter()) for arrival in frames]
    np.testing.assert_allclose([due - second[0] for due, _ in rest], np.arange(1, 8) / 30, atol=1e-6)
    assert all(given >= due - 0.02 for due, given in rest)


def test_live_poses_are_near_the_offline_ones_and_the_capture_is_an_ordinary_one(played, walking_clip):
    session, instants = played
    (offline,), motion = kinetrace.capture(walking_clip).people, Motion.join([one.motion for one in instants])
    assert motion.frames.tolist() == list(range(30)) and instants[-1].dropped == 0
    whole = ~np.isnan(motion.positions + offline.motion.positions).any(axis=(1, 2))
    assert (
        whole.sum() > 20
        and aligned_joint_errors(motion.positions[whole], offline.motion.positions[whole]).mean() < 0.06
    )
    assert np.nanmin(motion.positions[..., 2]) == pytest.approx(0.02) and np.nanmean(motion.positions[:, 4, 2]) > 1.35
    knees = [one.angles["left_knee_flexion"] for one in instants]
    assert np.nanmean(np.abs(knees - offline.angles["left_knee_flexion"])) < 10

    (from_journal,) = kinetrace.capture(session.folder / journal.JOURNAL_NAME).people  # as after `kill -9`
    assert from_journal.keypoints.frames.tolist() == list(range(30))
    _, written, _ = session.save()
    assert {"report.html", "report-view1.mp4", "angles.csv"} < {path.name for path in written}
    assert not (session.folder / journal.JOURNAL_NAME).exists()
    (saved,) = kinetrace.load(session.folder).people
    assert np.nanmedian(np.linalg.norm(saved.keypoints.points - offline.keypoints.points, axis=-1)) < 2
    assert journal.choose_output_folder(session.folder).parent == session.folder


def test_no_pose_depends_on_a_later_frame_and_ctrl_c_saves(played, walking_clip, tmp_path, monkeypatch):
    as_dict = Instant.as_dict

    def interrupted(instant):
        if instant.frame.index == 11:
            signal.raise_signal(signal.SIGINT)
        return as_dict(instant)

    earlier = [json.loads(json.dumps(instant.as_dict())) for instant in played[1][:12]]
    monkeypatch.setattr(Instant, "as_dict", interrupted)
    monkeypatch.setattr(extras, "is_installed", lambda _: False)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it in a background job
    done = CliRunner().invoke(app, ["live", str(walking_clip), "--every-frame", "--json", "-o", str(tmp_path)])
    signal.signal(signal.SIGINT, before)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.exit_code == 0 and [line["joints_m"] for line in lines] == [line["joints_m"] for line in earlier]
    assert kinetrace.load(tmp_path).views[0].frames.tolist() == list(range(12))
    assert (tmp_path / "report-view1.mp4").exists()


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://me:pw@cam.invalid:554/h264?token=pw", "rtsp://cam.invalid:554"),
        ("rtsp://me:p@w@cam.invalid", "rtsp://cam.invalid"),
        ("rtsp://me:p/w@cam.invalid/a", "rtsp://..."),
        ("rtmp://cam.invalid/live/key", "rtmp://cam.invalid"),
        ("srt://cam.invalid:9000?passphrase=p@w", "srt://..."),
    ],
)
def test_only_the_host_of_an_address_is_shown(address, shown):
    assert sources.redact_url(address) == shown


def test_a_source_that_cannot_be_used_is_explained_without_its_password(sample, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"me:{PASSWORD}@127.0.0.1:{deaf.getsockname()[1]}"
        for source, cause in (
            (f"rtsp://{host}/a", "no frame arrived.*refused"),
            (f"ftp://{host}", "starts with one of"),
            (f"rtsp:/{host}", "not a file"),
        ):
            with pytest.raises(kinetrace.InputError, match=cause) as raised:
                kinetrace.live(source, output=tmp_path / "out")
            assert PASSWORD not in "".join(traceback.format_exception(raised.value))
    assert not list(tmp_path.iterdir())


def test_a_camera_that_is_unplugged_keeps_what_was_captured(walking, monkeypatch):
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
    assert (states == State.MEASURED).sum() <= count  # a dropped frame is never passed off as measured


def test_a_full_disk_keeps_what_was_captured(walking_clip, tmp_path, monkeypatch):
    folder, write = tmp_path / "full", capture_npz.write

    def half_a_row(path, *_, **__):
        with path.open("a") as file:
            file.write("7,0.23,1,10")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("kinetrace.realtime.session._HOUSEKEEPING_INTERVAL_S", 0.35)
    with kinetrace.live(walking_clip, every_frame=True, output=folder) as session:
        for instant in session:
            if instant.frame.index == 1:
                monkeypatch.setattr(journal, "write_keypoints", half_a_row)
    assert "No space left" in session.troubles[0] and (folder / journal.JOURNAL_NAME).read_text().count("\n") == 2
    assert (folder / journal.JOURNAL_NAME).read_text().endswith("\n")

    monkeypatch.setattr(csv_writer, "write", lambda _, stage, __: half_a_row(stage / "angles.csv"))
    monkeypatch.setattr(
        capture_npz, "write", lambda one, path: half_a_row(path) if folder in path.parents else write(one, path)
    )
    with pytest.raises(kinetrace.InputError, match=r"No space left.*The capture is saved in"):
        session.save()
    (spare,) = tmp_path.glob("kinetrace-*")
    assert len(kinetrace.load(spare).people[0].keypoints.frames) == 12 and (folder / journal.JOURNAL_NAME).exists()


def test_a_bystander_does_not_take_the_place_of_someone_hidden_until_asked_for(cutout):
    def subject(index):
        return None if 3 <= index < 8 else (cv2.resize(cutout(0), None, fx=1.4, fy=1.4), 160, 180)

    def bystander(index):
        return np.dstack([cutout(0)[..., :3] * np.float32([0.3, 0.6, 1.9]), cutout(0)[..., 3]]).clip(0, 255), 480, 180

    pursuit, sides = OnlineTracker(BlazePoseBackend.load("balanced", lambda *_: None), (640, 360), waits=True), ""
    for index, picture in enumerate(stage([subject, bystander], 13)):
        if index == 11:
            pursuit.turn_to((480, 170))
        pose = pursuit.update(Frame.from_rgb(picture, index, index / 6))
        sides += "-" if pose is None else "LR"[pose.roi.x > 320]
    pursuit.close()
    assert sides in ("LLL-----LLLRR", "LLL------LLRR")


def test_another_model_and_detector_work_live(tmp_path):
    figures = [toy_networks.FIGURE * 190 + (60 + 2 * index, 25) for index in range(12)]
    clip = write_video(tmp_path / "a.mp4", [toy_networks.draw_people([points], radius=6) for points in figures])
    networks = {
        "model": toy_networks.heatmaps(tmp_path / "maps.onnx"),
        "detector": toy_networks.detector(tmp_path / "boxes.onnx"),
    }
    with kinetrace.live(clip, every_frame=True, **networks) as session:
        instants = list(session)
    assert np.median(np.abs([one.keypoints.points[0] for one in instants] - np.array(figures))) < 1.5
    assert instants[-1].as_dict()["joints_m"]["left_knee"][3] == "measured"
    assert instants[-1].as_dict()["joints_m"]["left_toe"] is None and len(session.capture().people) == 1


def tallies(judge, motion, every):
    for end in range(every, len(motion.times) + 1, every):
        yield judge.update([motion.take(slice(end - every, end))], float(motion.times[end - 1]))


def test_each_repetition_is_counted_once_though_old_motion_is_let_go():
    times = np.arange(1500) / 15
    starts = [*np.arange(1, 40, 3.0), *np.arange(70, 95, 2.5)]
    judge = LiveScorer(None, "dance", False)
    counts = [
        one.count for one in tallies(judge, exercise_motion(times, squat=pulses(times, [(s, 2) for s in starts])), 75)
    ]
    done = [sum(start + 2 < now for start in starts) for now in times[74::75]]
    assert counts[-1] == len(starts) and np.abs(np.subtract(counts, done)[1:]).max() <= 1
    assert len(judge._motion.times) <= 45 * 15 + 1


def test_the_running_score_falls_when_the_routine_is_left():
    times = np.arange(360) / 30
    reference = make_person(dance(3, np.arange(900) / 30)).motion
    attempt = make_person(np.concatenate([dance(3, times[:180] + 9), dance(4, times[180:])])).motion
    kept, left = (one.score for one in tallies(LiveScorer(reference, "dance", False), attempt, 180))
    assert kept.matches and kept.now > 97 and kept.parts["left_leg"] > 97 and left.now < 70
    json.dumps([asdict(kept), asdict(left)], allow_nan=False)
    (upright,) = tallies(
        LiveScorer(targets_toml.read(targets_toml.BUILT_IN["upright"]), "gymnastics", False),
        exercise_motion(times),
        360,
    )
    assert upright.score.full_marks == 10 and upright.score.now > 9.5


@pytest.mark.parametrize("mirror", [False, True])
def test_the_side_holds_once_it_is_plain_so_that_a_half_on_the_other_costs_marks(mirror):
    times = np.arange(180) / 30
    both, first, second = squats([1, 1])[:150], dance(0, times), dance(2, times)
    reference = make_person(np.concatenate([both, first, second])).motion
    attempt = np.concatenate([both, first, mirror_positions(second)])
    attempt = make_person(mirror_positions(attempt) if mirror else attempt).motion
    scores = [one.score for one in tallies(LiveScorer(reference, "dance", None), attempt, 30)]
    assert scores[10].now > 97 and scores[-1].now < 85
    assert not scores[4].mirrored and {one.mirrored for one in scores[10:]} == {mirror}


def test_the_filter_calms_a_still_joint_and_keeps_up_with_a_fast_one():
    times = np.arange(90) / 30
    truth = np.stack([np.zeros((90, 3)), np.outer(2 * times, [1, 0, 0])], axis=1)
    steadier, noisy = OneEuroFilter(), truth + np.random.default_rng(0).normal(0, 0.005, truth.shape)
    errors = np.array([steadier.update(points, time) for points, time in zip(noisy, times, strict=True)]) - truth
    assert errors[15:, 0].std() < 0.003 and np.abs(errors[15:, 1]).max() < 2 / 30 / 2  # under half a frame behind
