"""The commands, each in a process of its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest
from support.media.videos import numbered, write_video
from support.rigs import cameras_around, write_view

import kinetrace
from kinetrace.models.catalog import DEFAULT_ASSETS
from kinetrace.models.store import fetch


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".outputs.json")


def test_run_writes_the_default_files_whatever_characters_the_paths_have(command, walking_clip, tmp_path):
    source = shutil.copy(walking_clip, tmp_path / "http: café 舞蹈 [bold] %d.mp4")
    done = command("run", source.name, "-o", "résultat %03d [1]", cwd=tmp_path)
    assert done.returncode == 0 and f"{source.name}: 1 person in 30 frames" in done.stdout and "Tracking" in done.stderr
    tables = {"angles.csv", "angles_sd.csv", "capture.npz", "joints3d.csv", "keypoints2d.csv"}
    tables |= {"angles2d.csv", "kinematics.csv", "velocities.csv"}
    measures = {"repetitions.csv", "steps.csv", "gait.csv", "jumps.csv", "falls.csv"}
    measures |= {"gait_parameters.csv", "gait_curves.csv"}
    assert set(names_in(tmp_path / "résultat %03d [1]")) - measures == tables | {"report.html", "report-view1.mp4"}
    assert kinetrace.load(tmp_path / "résultat %03d [1]").views[0].source == str(source)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--people", "0"), "--people must be all, tallest"),
        (("--fps", "nan"), "--fps is the true capture rate"),
        (("--start", "2", "--end", "1"), "start < end"),
        (("--export", "csv,pdf"), "'pdf' is not a format"),
        (("--height", "178"), "--height is in metres"),
        (("--calibration", "gone.toml"), "gone.toml"),
        (("--quality", "superb"), "superb"),
    ],
)
def test_bad_options_exit_2_before_any_work(command, walking_clip, tmp_path, options, cause):
    done = command("run", walking_clip, "-o", tmp_path / "out", *options)
    assert done.returncode == 2 and cause in done.stderr and names_in(tmp_path) == []


def test_a_missing_input_or_an_unusable_output_exits_2(command, walking_clip, tmp_path):
    done = command("run", tmp_path / "gone.mp4", "-o", tmp_path / "out")
    assert done.returncode == 2 and "gone.mp4: there is no such file" in done.stderr and names_in(tmp_path) == []
    done = command("run", walking_clip, "-o", walking_clip)
    assert done.returncode == 2 and "cannot be written here" in done.stderr


def test_a_batch_continues_past_bad_files_and_lists_them(command, walking, tmp_path):
    (tmp_path / "in" / "day 2").mkdir(parents=True)
    (tmp_path / "in" / "bad.mp4").touch()
    write_video(tmp_path / "in" / "day 2" / "nobody.mov", numbered(3))
    cut = write_video(tmp_path / "in" / "cut.mp4", walking, container={"movflags": "faststart"})
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    done = command("run", tmp_path / "in", "-o", tmp_path / "out")
    assert done.returncode == 1
    assert "1 of 3 inputs failed" in done.stderr and "bad.mp4: the file is empty" in done.stderr
    assert "breaks off" in done.stdout and "Nobody was found" in done.stdout
    assert 10 < len(kinetrace.load(tmp_path / "out" / "cut").people[0].keypoints.frames) < 30
    assert kinetrace.load(tmp_path / "out" / "day 2" / "nobody").people == ()


@pytest.mark.parametrize(
    ("stop", "stage"), [(signal.SIGINT, "Tracking"), (signal.SIGTERM, "Overlay"), (signal.SIGKILL, "Overlay")]
)
def test_an_interrupted_run_leaves_the_earlier_result_as_it_was(sample, sample_capture, tmp_path, stop, stage):
    hidden = "." if stop == signal.SIGKILL else ".parts"

    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if not path.name.startswith(hidden)}

    sample_capture.export(tmp_path)
    before = contents()
    command_line = [
        sys.executable,
        "-m",
        "kinetrace",
        "run",
        sample,
        "-o",
        tmp_path,
        "--end",
        "1.5",
        "--export",
        "csv,overlay",
    ]
    with subprocess.Popen(command_line, stderr=subprocess.PIPE, text=True) as process:
        assert any(stage in printed for printed in process.stderr)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert contents() == before


WATCHED_RUN = """
import atexit, os, socket, sys

def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen", "os.fork"):
        os.write(1, f"FORBIDDEN {event}\\n".encode())
        raise OSError("forbidden")

sys.addaudithook(forbid)
atexit.register(lambda: print("telemetry:", [name for name in sys.modules if "telemetry" in name]))
if sys.argv[1] == "control":
    socket.create_connection(("127.0.0.1", int(sys.argv[2])))
from kinetrace.cli.main import main
main()
"""


def test_a_run_with_cached_weights_opens_no_connection(sample, walking_clip, tmp_path):
    # OpenVINO sends no telemetry if CI is set or the home folder has opted out, which would hide a failure.
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", "XDG_CACHE_HOME")}
    environment |= {"HOME": str(tmp_path), "KINETRACE_MODELS": str(sample.parent)}

    def watched(*arguments):
        return subprocess.run(
            [sys.executable, "-c", WATCHED_RUN, *arguments], capture_output=True, text=True, env=environment
        )

    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "FORBIDDEN" in watched("control", str(server.getsockname()[1])).stdout
    done = watched("run", walking_clip, "-o", tmp_path / "out", "--export", "csv,report,overlay")
    assert done.returncode == 0 and "FORBIDDEN" not in done.stdout and "telemetry: []" in done.stdout


def test_export_adds_formats_and_exported_files_can_be_read_back(command, sample_capture, tmp_path):
    sample_capture.export(tmp_path)
    stored = (tmp_path / "capture.npz").stat().st_mtime_ns
    assert command("export", tmp_path, "--to", "trc,mot,c3d,bvh,glb", "--person", 2).returncode == 0
    assert [name for name in names_in(tmp_path) if "person" in name] == [
        f"person2{suffix}" for suffix in (".bvh", ".c3d", ".glb", ".mot", ".trc", "_scale.xml")
    ]
    assert command("export", tmp_path / "joints3d.csv", "--to", "overlay", "-o", tmp_path).returncode == 2
    assert (tmp_path / "capture.npz").stat().st_mtime_ns == stored
    assert "no person 9" in command("export", tmp_path, "--to", "trc", "--person", 9).stderr
    assert command("run", tmp_path / "keypoints2d.csv", "-o", tmp_path / "again").returncode == 0
    knee = sample_capture.people[1].angles["left_knee_flexion"][10:150]
    for name, max_error_deg in (
        ("joints3d.csv", 0.5),
        ("person2.trc", 1),
        ("person2.c3d", 1),
        ("person2.bvh", 1),
        ("again", 3),
    ):
        read = kinetrace.load(tmp_path / name).people[-1].angles["left_knee_flexion"][10:150]
        assert abs(read - knee).mean() < max_error_deg, name


def test_help_loads_no_numerical_library(command):
    done = command("run", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "--quality" in done.stdout and "typer" in done.stderr and "numpy" not in done.stderr


def test_models_lists_licences_and_paths(command, sample):
    listing = command("models").stdout
    assert "Apache-2.0" in listing and all(str(path) in listing for path in fetch(list(DEFAULT_ASSETS.values())))
    assert command("models", "fetch", "nothing").returncode == 2


def test_a_failed_input_of_a_batch_is_explained_with_flags(command, tmp_path):
    write_view(tmp_path / "in" / "a.csv", cameras_around(1)[0], seconds=0.4)
    done = command("run", tmp_path / "in", "-o", tmp_path / "out", "--start", 5)
    assert done.returncode == 2 and "between --start and --end" in done.stderr
