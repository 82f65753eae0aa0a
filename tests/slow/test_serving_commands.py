"""`kinetrace live` and `kinetrace app`, each in a process of its own."""

import json
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from support.media.webcam import PASSWORD, serve_mjpeg

import kinetrace
from benchmarks.support.app_client import AppClient, wait_until


def test_sigterm_saves_a_stream_and_its_password_is_neither_printed_nor_stored(walking, sample, tmp_path):
    with serve_mjpeg(walking[10]) as address:
        command_line = [sys.executable, "-m", "kinetrace", "live", address, "--json", "-o", tmp_path]
        with subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                printed = [process.stdout.readline() for _ in range(15)]
                process.terminate()
                printed += process.communicate(timeout=150)
            finally:
                process.kill()
    assert process.returncode == 0, printed[-1]
    capture = kinetrace.load(tmp_path)
    assert len(capture.people) == 1 and capture.views[0].source == address.split("/video")[0].replace(
        f"coach:{PASSWORD}@", ""
    )
    assert np.median(np.diff(capture.views[0].times[10:])) != pytest.approx(1 / 25, abs=1e-6)  # FFmpeg's default rate
    assert PASSWORD not in "".join(printed)
    assert not [path for path in tmp_path.iterdir() if PASSWORD.encode() in path.read_bytes()]


def test_the_app_serves_until_quit_is_pressed(tmp_path):
    command_line = [sys.executable, "-m", "kinetrace", "app", "-o", tmp_path, "--no-browser"]
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            app = AppClient(process.stdout.readline().split()[-1])
            assert b"Drop videos here" in app.ok("GET", "")
            app.ok("POST", "quit")
            assert process.communicate(timeout=100)[1] == "" and process.returncode == 0
        finally:
            process.kill()


def test_closing_the_terminal_leaves_the_running_recording_to_resume(sample, tmp_path):
    command_line = [sys.executable, "-m", "kinetrace", "app", "-o", tmp_path, "--no-browser"]
    restore_hangup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, text=True, preexec_fn=restore_hangup) as process:
        try:
            app = AppClient(process.stdout.readline().split()[-1])
            recording = app.upload(sample)
            wait_until(lambda: "progress" in app.recording(recording)["steps"]["tracking"])
            process.send_signal(signal.SIGHUP)
            assert process.wait(timeout=100) == 0
        finally:
            process.kill()
    manifest = json.loads((tmp_path / recording / "take.json").read_bytes())
    assert manifest["failures"] == manifest["starts"] == {} and not (tmp_path / "Open kinetrace.html").exists()
