"""The app's HTTP API, served on loopback."""

import csv
import errno
import html
import io
import os
import shlex
import shutil
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.dances import squats, write_joints
from support.page_data import HOSTILE_NAMES
from support.rigs import cameras_around, write_view

import kinetrace
from benchmarks.support.app_client import AppClient, wait_until
from kinetrace.media.encode import browser
from kinetrace.pipeline import single_view
from kinetrace.report import capture_page
from kinetrace.web.app import AlreadyOpen, opened
from kinetrace.web.shortcut import write_shortcut
from kinetrace.web.store import RecordingStore


@pytest.fixture
def app(tmp_path):
    with opened(tmp_path / "app", max_upload_gb=0.002) as running:
        yield AppClient(running.address)


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    return [write_view(folder / f"{n}.csv", camera, seconds=4) for n, camera in enumerate(cameras_around(3))]


@pytest.fixture
def runs(monkeypatch):
    """The sources that were tracked."""
    sources, run = [], single_view.capture_view

    def record_source(source, *arguments, **keywords):
        sources.append(source)
        return run(source, *arguments, **keywords)

    monkeypatch.setattr(single_view, "capture_view", record_source)
    return sources


def track_endlessly(source, options, progress, video_cache):
    while not threading.Event().wait(0.01):
        progress("Tracking", 3, 10)


def capture_of(app, recording, folder):
    (folder / "got.npz").write_bytes(app.download(recording, "capture"))
    return kinetrace.load(folder / "got.npz")


def test_a_video_gives_thumbnails_a_report_and_the_same_capture_as_the_library(
    app, walking_clip, tmp_path, monkeypatch
):
    monkeypatch.setattr(browser, "MAX_COPY_BYTES", 0)
    recording = app.upload(walking_clip)
    (person,) = app.result(recording, "tracking")
    assert person["id"] == 1 and person["portrait"].startswith("data:image/jpeg")
    page, stored = app.result(recording, "report").decode(), app.recording(recording)["views"][0]["stored"]
    assert (
        "<h1>walking.mp4</h1>" in page
        and f'"../uploads/{stored}"' in page
        and "--height" not in page
        and "“Height”" in page
    )
    status, part = app.send("GET", f"recordings/{recording}/uploads/{stored}", Range="bytes=4-7")
    assert (status, part) == (206, b"ftyp")
    from_app, direct = capture_of(app, recording, tmp_path), kinetrace.capture(walking_clip)
    np.testing.assert_array_equal(from_app.people[0].motion.positions, direct.people[0].motion.positions)


def test_setting_a_height_does_not_track_again_and_agrees_with_doing_so(app, views, runs, tmp_path):
    recording = app.upload(views[0])
    app.ok("PATCH", f"recordings/{recording}", {"height": 1.4})
    assert b"1.40 m" in app.result(recording, "report")
    capture = capture_of(app, recording, tmp_path)
    assert len(runs) == 1
    (person,), (direct,) = capture.people, kinetrace.capture(views[0], height=1.4).people
    assert person.quality["stature_m"] == pytest.approx(1.4)
    difference = person.motion.positions - direct.motion.positions
    assert np.nanmean(np.linalg.norm(difference - difference[:, :1], axis=-1)) < 0.03
    knee = (person.motion.positions[:, person.motion.skeleton.index("left_knee")], person.keypoints)
    shown = knee[1].points[:, knee[1].skeleton.index("left_knee")]
    assert np.nanmedian(np.linalg.norm(capture.views[0].camera.project(knee[0]) - shown, axis=1)) < 12
    status, error = app.send("PATCH", f"recordings/{recording}", {"height": 170})
    assert status == 400 and error["detail"].startswith("“Height” is in metres")


def test_a_reference_gets_a_class_table_of_the_scores_on_one_scale(app, tmp_path):
    depths = {"teacher": 1, "full": 1, "half": 0.5, "legs": 1}
    ids = {name: app.upload(write_joints(tmp_path / f"{name}.csv", squats([depth]))) for name, depth in depths.items()}
    teacher = ids.pop("teacher")
    for name, pupil in ids.items():
        app.ok("PATCH", f"recordings/{pupil}", {"reference": teacher, "parts": "legs" if name == "legs" else None})
        assert app.wait_for_step(pupil, "score")["rubric"] == "movement"
    assert app.wait_for_step(ids["legs"], "score")["parts"] == ["left_leg", "right_leg"]
    with zipfile.ZipFile(io.BytesIO(app.download(teacher, "class"))) as archive:
        full, half, legs = csv.DictReader(archive.read("class.csv").decode("utf-8-sig").splitlines())
    assert float(full["score"]) > 95 and float(half["score"]) < 70 and "Body parts" in legs["error"]


def test_more_cameras_are_fused_and_a_reference_is_scored(app, views, tmp_path):
    recording, reference = app.upload(views[0], "pupil.csv"), app.upload(views[1], "teacher.csv")
    app.ok("PATCH", f"recordings/{recording}", {"reference": reference})
    assert (
        b"Compared with teacher.csv" in app.result(recording, "score")
        and app.recording(recording)["steps"]["score"]["score"] > 75
    )
    with zipfile.ZipFile(io.BytesIO(app.download(recording, "score"))) as archive:
        assert b"pupil.csv,teacher.csv" in archive.read("score.csv")
    app.ok("DELETE", f"recordings/{reference}")
    assert "score" not in app.recording(recording)["steps"]
    for view in views[1:]:
        app.upload(view, into=recording)
    assert [view.used for view in capture_of(app, recording, tmp_path).views] == [True] * 3
    assert app.download(recording, "bvh").startswith(b"HIERARCHY")


@pytest.mark.parametrize("name", [*HOSTILE_NAMES[2:], "../../up", "C:\\x\\..\\CON", "a\0b\n", "long" * 100])
def test_a_name_is_text_and_never_a_path(app, views, tmp_path, name):
    recording = app.upload(views[0], f"{name}.CSV")
    assert f"<h1>{html.escape(name)}.CSV</h1>".encode() in app.result(recording, "report")
    assert app.recording(recording)["views"][0]["name"] == f"{name}.CSV"
    (stored,) = (tmp_path / "app" / recording / "uploads").iterdir()
    assert len(stored.stem) == 16 and stored.stem.isalnum() and [path.name for path in tmp_path.iterdir()] == ["app"]


def test_requests_need_the_secret_and_a_local_host_and_origin(app, views):
    port = app.address.port
    assert app.address.hostname == "127.0.0.1"
    for host in (f"127.0.0.1:{port}", f"localhost:{port}"):
        assert app.send("GET", "state", Host=host, Origin=f"http://{host}")[0] == 200
    for headers in (
        {"Host": f"example.invalid:{port}"},
        {"Origin": "https://example.invalid"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
    ):
        assert (
            app.send("GET", "state", **headers)[0]
            == app.send("POST", "recordings?name=a.csv", b"1", **headers)[0]
            == 403
        )
    for path in ("/", "/state", "/wrong/state", "/%C3%A9/state", f"{app.address.path[:-2]}/state"):
        assert app.send("GET", path)[0] == 403
    assert app.ok("GET", "state")["recordings"] == []


def test_only_files_that_the_app_created_are_served(app, views, tmp_path):
    recording = app.upload(views[0])
    folder = app.wait_for_step(recording, "report")["url"].rpartition("/")[0]
    (tmp_path / "private.txt").write_text("private")
    (tmp_path / "app" / folder.removeprefix("recordings/") / "link.txt").symlink_to(tmp_path / "private.txt")
    for path in (
        f"{folder}/link.txt",
        f"{folder}/..%2F..%2F..%2Fprivate.txt",
        f"{folder}/../take.json",
        f"recordings/{recording}/./take.json",
        "recordings/../../private.txt",
        "assets/../server.py",
        "assets/web/server.py",
        "docs",
    ):
        assert app.send("GET", path)[0] == 404, path
    if os.name == "posix":
        assert [(tmp_path / "app" / name).stat().st_mode & 0o77 for name in (recording, "Open kinetrace.html")] == [
            0,
            0,
        ]


def test_an_upload_that_is_too_large_unsupported_or_interrupted_leaves_no_file(app, tmp_path):
    status, error = app.send("POST", "recordings?name=big.mp4", **{"Content-Length": "2000001"})
    assert status == 413 and "big.mp4" in error["detail"] and "0.002 GB" in error["detail"]
    assert app.send("POST", "recordings?name=notes.exe", b"1")[0] == 415

    incoming, start = tmp_path / "app" / ".incoming", f"POST {app.address.path}recordings?name=a.mp4 HTTP/1.1\r\n"
    for length in (2_000_001, 200_000):  # These uploads have no Content-Length.
        connection = app.connection()
        connection.send(
            f"{start}Host: {app.address.netloc}\r\nTransfer-Encoding: chunked\r\n\r\n{length:x}\r\n".encode()
        )
        connection.send(bytes(length))
        if length > 2_000_000:
            assert connection.sock.recv(12).endswith(b"413")
        else:
            wait_until(lambda: any(path.stat().st_size for path in incoming.iterdir()))  # It is streamed to disk.
        connection.close()
        wait_until(lambda: not list(incoming.iterdir()))
    assert app.ok("GET", "state")["recordings"] == []


def test_a_failure_is_reported_with_the_users_file_name_and_can_be_retried(app, views, tmp_path, monkeypatch):
    (tmp_path / "broken.mp4").write_bytes(b"no video" * 99)
    failure = app.wait_for_step(app.upload(tmp_path / "broken.mp4"), "report")["failure"]
    assert failure.startswith("broken.mp4: this is not a video")

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(capture_page, "write", full)
        recording = app.upload(views[0])
        assert "No space left" in app.wait_for_step(recording, "report")["failure"]
    app.ok("DELETE", f"recordings/{recording}/failures")
    assert b"<h1>0.csv" in app.result(recording, "report")


def test_a_step_reports_progress_stops_with_the_app_and_resumes_at_the_next_start(tmp_path, views, runs, monkeypatch):
    with monkeypatch.context() as patch, opened(tmp_path) as running:
        patch.setattr(single_view, "capture_view", track_endlessly)
        app = AppClient(running.address)
        deleted, recording = app.upload(views[1]), app.upload(views[0])
        wait_until(lambda: app.recording(deleted)["steps"]["tracking"] == {"progress": ["Tracking", 3, 10]})
        app.ok("DELETE", f"recordings/{deleted}")
        wait_until(lambda: "progress" in app.recording(recording)["steps"]["tracking"])
        with pytest.raises(AlreadyOpen), opened(tmp_path):
            pass
    assert not (tmp_path / deleted).exists() and not running.launch_file.exists()
    for _ in range(2):
        with opened(tmp_path) as again:
            assert again.address != running.address and AppClient(again.address).result(recording, "report")
    assert len(runs) == 1


def test_a_start_just_after_quit_waits_for_the_app_to_close(tmp_path):
    waiting, addresses = threading.Event(), []

    def start_again():
        with opened(tmp_path, on_wait=waiting.set) as again:
            addresses.append(again.address)

    with opened(tmp_path) as running:
        AppClient(running.address).ok("POST", "quit")
        (thread := threading.Thread(target=start_again)).start()
        assert waiting.wait(100) and not addresses
    thread.join()
    assert len(addresses) == 1


@pytest.mark.parametrize(("kills", "outcome"), [(1, "url"), (2, "failure")])
def test_a_step_that_was_killed_runs_again_but_not_for_ever(tmp_path, views, monkeypatch, kills, outcome):
    recording = RecordingStore(tmp_path).add_view(None, "a.csv", Path(shutil.copy(views[0], tmp_path))).id
    manifest = tmp_path / recording / "take.json"
    with monkeypatch.context() as patch:
        patch.setattr(single_view, "capture_view", track_endlessly)
        for _ in range(kills):
            with opened(tmp_path) as running:
                app = AppClient(running.address)
                wait_until(lambda app=app: "progress" in app.recording(recording)["steps"]["tracking"])
                when_killed = manifest.read_bytes()
            manifest.write_bytes(when_killed)
    with opened(tmp_path) as running:
        assert AppClient(running.address).wait_for_step(recording, "tracking")[outcome]


def test_a_shortcut_quotes_special_characters_in_the_folder_name(tmp_path):
    folder = tmp_path / "it's $HOME 50% 舞"
    mac, linux, windows = (write_shortcut(tmp_path, folder, name).read_text() for name in ("darwin", "linux", "win32"))
    assert shlex.split(mac.splitlines()[1])[1:] == [sys.executable, "-m", "kinetrace", "app", "--output", str(folder)]
    assert linux.endswith("it's \\\\$HOME 50%% 舞\"\n") and "it's $HOME 50%% 舞\" || pause" in windows
