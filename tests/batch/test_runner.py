"""Folders, second runs, workers and clusters. Keypoint files stand in for videos wherever they can, being quicker."""

import csv
import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask
import distributed
import psutil
import pytest
from support.rigs import cameras_around, write_view

import kinetrace
from kinetrace.batch import cache_keys, executors, runner, tasks, workers
from kinetrace.batch.discovery import find_inputs
from kinetrace.formats.capture import csv_writer, summary_csv
from kinetrace.pipeline import locks, networks, single_view
from kinetrace.pipeline.options import CaptureOptions

NAMES = ("=1+1 <b>é.csv", "day 2/b.csv", "c.csv")


@pytest.fixture
def folder(tmp_path):
    for start, name in enumerate(NAMES):
        write_view(tmp_path / "in" / name, cameras_around(1)[0], start, seconds=0.4)
    return tmp_path / "in"


@pytest.fixture
def captured(monkeypatch):
    """The names of the inputs that are captured, by workers that are threads of this process."""
    names, run = [], single_view.capture_view
    monkeypatch.setattr(
        workers, "call", lambda team, cores, work: cache_keys.cached_settings_key.cache_clear() or work()
    )
    monkeypatch.setattr(
        single_view, "capture_view", lambda source, *rest: names.append(source.name) or run(source, *rest)
    )
    return names


def summary(output):
    with (output / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(output):
    paths = (path for path in output.rglob("*") if path.is_file() and path.name not in (".receipt.json", "index.html"))
    return {path.relative_to(output): path.read_bytes() for path in paths}


def test_the_summary_has_a_row_for_each_clip_and_names_stay_text(folder, tmp_path, captured):
    (folder / "@bad.mp4").touch()
    outcomes = runner.run(folder, tmp_path / "out")
    assert [one.status for one in outcomes] == ["done", "failed", "done", "done"]
    rows = summary(tmp_path / "out")
    assert [(row["clip"], row["person"], row["status"]) for row in rows] == [
        ("./=1+1 <b>é.csv", "1", "ok"),
        ("./@bad.mp4", "", "failed"),
        ("c.csv", "1", "ok"),
        ("day 2/b.csv", "1", "ok"),
    ]
    knee = kinetrace.load(tmp_path / "out" / rows[0]["folder"]).people[0].angles["left_knee_flexion"]
    assert float(rows[0]["left_knee_flexion_range_deg"]) == pytest.approx(knee.max() - knee.min(), abs=1e-3)
    assert (rows[0]["duration_s"], rows[0]["frames"]) == ("0.400", "12") and "is empty" in rows[1]["notes"]
    page = (tmp_path / "out" / "index.html").read_text(encoding="utf-8")
    assert '<a href="%3D1%2B1%20%3Cb%3E%C3%A9/report.html">=1+1 &lt;b&gt;é.csv</a>' in page
    assert "@bad.mp4: the file is empty" in page and str(tmp_path) not in page


@pytest.mark.parametrize("name", ["=a", "+a", "-a", "@a", "\t=a", "\r=a", " =a", '"=a', "3-4", "007", "1e5", "1.5"])
def test_no_name_is_a_formula_or_a_number(tmp_path, name):
    summary_csv.write([{"clip": name}], tmp_path / "summary.csv")
    assert summary(tmp_path)[0]["clip"] == f"./{name}"


def test_a_second_run_redoes_only_what_changed(folder, tmp_path, captured, monkeypatch):
    output = tmp_path / "out"

    def again(inputs=folder, **options):
        captured.clear()
        outcomes = runner.run(inputs, output, **{"export": "csv"} | options)
        return sorted(captured), [one.name for one in outcomes if one.status != "unchanged"]

    again()
    before = contents(output)
    (folder / "c.csv").touch()
    assert again() == ([], []) and contents(output) == before

    (output / "c" / "angles.csv").unlink()
    (output / "day 2" / "b" / "capture.npz").write_bytes(b"")
    assert again() == (["b.csv"], ["c.csv", "day 2/b.csv"]) and before.items() <= contents(output).items()

    status = (folder / "c.csv").stat()
    (folder / "c.csv").write_bytes((folder / "c.csv").read_bytes().replace(b"7,", b"6,", 1))
    os.utime(folder / "c.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert again() == (["c.csv"], ["c.csv"]), "the same size and date"

    shutil.rmtree(folder / "day 2")
    (folder / NAMES[0]).unlink()
    assert again(export="trc") == ([], ["c.csv"]) and (output / "c" / "person1.trc").exists()
    assert again(export="csv,trc") == ([], []) and len(summary(output)) == 1

    folder = folder.rename(tmp_path / "moved")
    assert again(folder) == ([], ["c.csv"]) and kinetrace.load(output / "c").views[0].source == str(folder / "c.csv")
    assert again(folder, height=1.9)[0] == ["c.csv"] and summary(output)[0]["stature_m"] == "1.900"
    monkeypatch.setattr(cache_keys, "VERSION", "99")
    assert again(folder, height=1.9)[0] == ["c.csv"]


def test_the_key_follows_the_weights_and_what_the_named_files_hold(tmp_path, sample, monkeypatch):
    def key(**options):
        return cache_keys.settings_key(CaptureOptions.from_keywords(**options), "video", print)

    for name in ("intri.yml", "extri.yml"):
        (tmp_path / name).write_text("one")
    first = key(calibration=tmp_path / "intri.yml")
    (tmp_path / "extri.yml").write_text("two")
    assert key(calibration=tmp_path / "intri.yml") != first
    plain, find = key(), cache_keys.store.find
    assert (
        cache_keys._hash_networks(CaptureOptions(), print) == networks.load_pose_backend(CaptureOptions(), print).hashes
    )
    monkeypatch.setattr(networks, "_loaded_backends", {})
    monkeypatch.setattr(cache_keys.store, "find", lambda asset: None if "heavy" in asset.filename else find(asset))
    assert key() != plain


def test_another_recording_of_the_same_name_does_not_replace_a_result(folder, tmp_path, captured):
    runner.run(folder, tmp_path / "out", export="csv")
    before = contents(tmp_path / "out" / "c")
    for start, name in enumerate(("c.csv", "d.csv"), start=5):
        write_view(tmp_path / "later" / name, cameras_around(1)[0], start, seconds=0.4)
    clash, other = runner.run(tmp_path / "later", tmp_path / "out", export="csv")
    assert (clash.status, other.status) == ("failed", "done") and "holds the result of" in clash.error
    assert contents(tmp_path / "out" / "c") == before


def test_a_clip_that_has_failed_since_does_not_come_back_as_ok(folder, tmp_path, captured):
    runner.run(folder, tmp_path / "out", export="csv")
    (folder / "c.csv").write_text((folder / "c.csv").read_text().replace("\n1,", "\nbroken,"))
    assert [one.name for one in runner.run(folder, tmp_path / "out", export="csv") if one.error] == ["c.csv"]
    write_view(tmp_path / "later" / "d.csv", cameras_around(1)[0], 5, seconds=0.4)
    runner.run(tmp_path / "later", tmp_path / "out", export="csv")
    assert not [row for row in summary(tmp_path / "out") if row["clip"] == "c.csv" and row["status"] == "ok"]


def test_each_recording_has_the_sensors_beside_it_among_its_inputs(folder):
    for name in ("imu.txt", "day 2/imu.txt"):
        (folder / name).write_text("readings")
    for job in find_inputs([folder], folder):
        order = tasks.Task(
            job, cache_keys.with_absolute_paths(CaptureOptions.from_keywords(imu="imu.txt"), job.source), ()
        )
        assert order.input_files == [job.source, job.source.with_name("imu.txt")]


def test_results_among_the_inputs_are_no_inputs_and_other_files_are_not_replaced(folder, captured):
    (folder / "index.html").write_text("mine")
    with pytest.raises(kinetrace.InputError, match=r"index\.html: this is not from an earlier run"):
        runner.run(folder, folder)
    (folder / "index.html").unlink()
    shutil.copy(folder / "c.csv", folder / "summary.csv.csv")
    assert {one.status for one in runner.run(folder, folder, export="csv")} == {"done"}
    assert [one.status for one in runner.run(folder, folder, export="csv")] == ["unchanged"] * 4


def test_two_runs_into_one_folder_take_turns_and_share_the_summary(folder, tmp_path, captured):
    inputs, output, stages = [folder / name for name in NAMES], tmp_path / "out", []
    run = partial(runner.run, output=output, export="csv", progress=lambda stage, *_: stages.append(stage))
    with ThreadPoolExecutor(2) as pool:
        with locks.hold_lock(output / locks.BATCH_LOCK, print):
            runs = [pool.submit(run, inputs[:2]), pool.submit(run, inputs[1:])]
            while not stages:
                time.sleep(0.01)
            assert stages[0].startswith("Waiting for another run") and not captured
        assert sorted(one.status for run in runs for one in run.result()) == ["done"] * 3 + ["unchanged"]
    assert len(captured) == len(summary(output)) == 3 and not list(output.rglob("*.lock"))


def test_a_full_disk_stops_the_batch_and_keeps_the_capture(folder, tmp_path, captured, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(kinetrace.InputError, match=r"No space left.*is kept"):
        patch.setattr(csv_writer, "write", full)
        runner.run(folder, tmp_path / "out", workers=1)
    assert len(kinetrace.load(tmp_path / "out" / "=1+1 <b>é").people) == 1
    runner.run(folder, tmp_path / "out", export="csv")
    assert len(captured) == len(list(tmp_path.glob("out/**/angles.csv"))) == 3


def test_a_clip_that_kills_its_worker_is_listed_and_the_rest_finish(folder, tmp_path, monkeypatch):
    def call(team, cores, work, call=workers.call):
        deadly = work.args[0].input.name == NAMES[0]
        return call(team, cores, partial(signal.raise_signal, signal.SIGKILL) if deadly else work)

    monkeypatch.setattr(workers, "call", call)
    failed, *rest = runner.run(folder, tmp_path / "out", export="", workers=1)
    assert failed.error.startswith(f"{NAMES[0]}: the process that worked on it died") and "Killed" in failed.error
    assert [one.status for one in rest] == ["done", "done"]


def test_a_worker_ends_with_a_caller_that_is_killed():
    script = "import os, time, functools; from kinetrace.batch.workers import call\n"
    script += "print(call('', 1, os.getpid), flush=True); call('', 1, functools.partial(time.sleep, 100))"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as caller:
        worker = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline and (alive := psutil.pid_exists(worker.pid) and worker.status() != "zombie"):
        time.sleep(0.02)
    assert not alive


def test_a_worker_that_does_not_share_the_disk_or_the_weights_says_so(folder, tmp_path):
    job = tasks.BatchInput("c.csv", (folder / "c.csv",), tmp_path / "c")
    order = tasks.Task(job, CaptureOptions(), (), "another key", tmp_path / locks.BATCH_LOCK)
    with pytest.raises(kinetrace.KinetraceError, match="does not see"):
        tasks.start_task(order)
    order.lock_file.touch()
    with pytest.raises(kinetrace.KinetraceError, match="another version of kinetrace, or other weights"):
        tasks.start_task(order)


def test_a_local_cluster_keeps_to_loopback_and_its_split_video_equals_the_local_one(walking_clip, tmp_path):
    listening, totals = set(), set()

    def watch(stage, done, total):
        totals.add(total)
        listening.update(one.laddr.ip for one in psutil.Process().net_connections() if one.status == "LISTEN")

    runner.run(walking_clip, tmp_path / "shared", export="csv", part=0.5, cluster="local", workers=1, progress=watch)
    runner.run(walking_clip, tmp_path / "local", export="csv", part=0.5)
    assert listening == {"127.0.0.1"} and max(totals) == 3
    assert contents(tmp_path / "shared") == contents(tmp_path / "local")


def test_workers_keep_to_the_memory_of_a_job_within_a_machine(tmp_path, monkeypatch):
    (job := tmp_path / "slurm" / "job_7" / "step_0").mkdir(parents=True)
    (job / "memory.max").write_text("max\n")
    (job.parent / "memory.max").write_text(f"{4 * 2**30}\n")
    (tmp_path / "own").write_text("0::/slurm/job_7/step_0\n")
    for name, value in {"_CGROUP": tmp_path, "_OWN_CGROUP": tmp_path / "own", "allowed_cores": lambda: 16}.items():
        monkeypatch.setattr(executors, name, value)
    assert executors.default_workers("cpu") == 3


def test_a_worker_does_not_inherit_the_nannys_malloc_setting(monkeypatch):
    assert "MALLOC_TRIM_THRESHOLD_" in dask.config.get("distributed.nanny.pre-spawn-environ")
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    assert "MALLOC_TRIM_THRESHOLD_" not in workers._environment(2)


def test_a_scheduler_file_that_never_comes_is_not_taken_for_a_host(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_TIMEOUT_S", 0)
    with pytest.raises(kinetrace.InputError, match="no such scheduler file"):
        runner.run(folder, tmp_path / "out", cluster=str(tmp_path / "scheduler.json"))


def test_a_dask_worker_with_another_working_folder_is_killed_midway(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=0, processes=False, dashboard_address=None, **loopback) as cluster:
        line = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, "--host", "127.0.0.1", "--nthreads"]
        line += ["1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with subprocess.Popen(line, cwd="elsewhere", stderr=subprocess.DEVNULL) as worker:
            told = []

            def replace_worker(outcome):
                told.append(outcome.name)
                if len(told) == 1:
                    worker.kill()
                    cluster.scale(1)

            try:
                runner.run("in", "shared", export="csv", cluster=cluster.scheduler_address, finished=replace_worker)
            finally:
                worker.kill()
    monkeypatch.setattr(workers, "call", lambda team, cores, work: work())
    runner.run("in", "local", export="csv")
    assert sorted(told) == sorted(NAMES) and contents(tmp_path / "shared") == contents(tmp_path / "local")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"workers": 0}, "--workers is a number"),
        ({"part": 0}, "--part is the seconds"),
        ({"cluster": "tcp://127.0.0.1:no port"}, "no Dask scheduler answers"),
        ({"calibration": "gone.toml"}, "gone.toml: it cannot be opened"),
    ],
)
def test_bad_options_are_refused_before_any_work(folder, tmp_path, options, cause):
    with pytest.raises(kinetrace.InputError, match=cause):
        runner.run(folder, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
