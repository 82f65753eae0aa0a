"""Worker processes and Dask clusters, all on this machine."""

import os
import signal
import struct
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import distributed
import psutil
import pytest
from support.batches import INPUT_NAMES, read_results

import kinetrace
from kinetrace.batch import executors, runner, tasks, workers
from kinetrace.batch.discovery import BatchInput
from kinetrace.core.options import allowed_cores
from kinetrace.pipeline import locks
from kinetrace.pipeline.options import CaptureOptions


def test_a_clip_that_kills_its_worker_is_listed_and_the_rest_finish(folder, tmp_path, monkeypatch):
    def call(pool_id, cores, work, call=workers.call):
        crashes = work.args[0].input.name == INPUT_NAMES[0]
        return call(pool_id, cores, partial(signal.raise_signal, signal.SIGKILL) if crashes else work)

    monkeypatch.setattr(workers, "call", call)
    failed, *rest = runner.run(folder, tmp_path / "out", export="", workers=1)
    assert failed.error.startswith(f"{INPUT_NAMES[0]}: the worker process died") and "Killed" in failed.error
    assert [outcome.status for outcome in rest] == ["done", "done"]


def test_a_worker_that_was_started_early_joins_the_next_pool_with_its_share_of_the_cores():
    with workers.start_early(), executors.local_executor(1, 1) as executor:
        (early,) = workers._prestarted
        assert executor.submit(os.getpid).result() == early._process.pid
        assert executor.submit(allowed_cores).result() == max(2, allowed_cores())


def test_a_worker_that_was_started_early_and_not_needed_is_ended():
    with workers.start_early():
        (early,) = workers._prestarted
    assert not early.is_alive and not workers._prestarted


def test_a_worker_that_does_not_share_the_disk_or_the_weights_says_so(folder, tmp_path):
    item = BatchInput("c.csv", (folder / "c.csv",), tmp_path / "c")
    task = tasks.Task(item, CaptureOptions(), (), "another key", tmp_path / locks.BATCH_LOCK)
    with pytest.raises(kinetrace.KinetraceError, match="does not see"):
        tasks.start_task(task)
    task.lock_file.touch()
    with pytest.raises(kinetrace.KinetraceError, match="another version of kinetrace, or other weights"):
        tasks.start_task(task)


def test_a_local_cluster_listens_only_on_loopback_and_a_chunked_video_gives_the_same_files(walking_clip, tmp_path):
    listening, totals = set(), set()

    def watch(stage, done, total):
        totals.add(total)
        listening.update(
            connection.laddr.ip for connection in psutil.Process().net_connections() if connection.status == "LISTEN"
        )

    runner.run(walking_clip, tmp_path / "shared", export="csv", part=0.5, cluster="local", workers=1, progress=watch)
    runner.run(walking_clip, tmp_path / "local", export="csv", part=0.5)
    assert listening == {"127.0.0.1"} and max(totals) == 3
    assert read_results(tmp_path / "shared") == read_results(tmp_path / "local")


def test_the_worker_count_respects_the_memory_limit_of_a_slurm_job(tmp_path, monkeypatch):
    (job := tmp_path / "slurm" / "job_7" / "step_0").mkdir(parents=True)
    (job / "memory.max").write_text("max\n")
    (job.parent / "memory.max").write_text(f"{4 * 2**30}\n")
    (tmp_path / "cgroup").write_text("0::/slurm/job_7/step_0\n")
    for name, value in {
        "_CGROUP_ROOT": tmp_path,
        "_PROCESS_CGROUP": tmp_path / "cgroup",
        "allowed_cores": lambda: 16,
    }.items():
        monkeypatch.setattr(executors, name, value)
    assert executors.default_workers("cpu") == 3


def test_a_missing_scheduler_file_is_not_mistaken_for_a_host_name(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_TIMEOUT_S", 0)
    with pytest.raises(kinetrace.InputError, match="no such scheduler file"):
        runner.run(folder, tmp_path / "out", cluster=str(tmp_path / "scheduler.json"))


def test_a_batch_survives_the_death_of_a_dask_worker_with_another_working_directory(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=0, processes=False, dashboard_address=None, **loopback) as cluster:
        command_line = [
            sys.executable,
            "-m",
            "dask",
            "worker",
            cluster.scheduler_address,
            "--host",
            "127.0.0.1",
            "--nthreads",
        ]
        command_line += ["1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with subprocess.Popen(command_line, cwd="elsewhere", stderr=subprocess.DEVNULL) as worker:
            finished_names = []

            def replace_worker(outcome):
                finished_names.append(outcome.name)
                if len(finished_names) == 1:
                    worker.kill()
                    cluster.scale(1)

            try:
                runner.run("in", "shared", export="csv", cluster=cluster.scheduler_address, finished=replace_worker)
            finally:
                worker.kill()
    monkeypatch.setattr(workers, "call", lambda pool_id, cores, work: work())
    runner.run("in", "local", export="csv")
    assert sorted(finished_names) == sorted(INPUT_NAMES) and read_results(tmp_path / "shared") == read_results(
        tmp_path / "local"
    )


@pytest.mark.parametrize(("gibibytes", "quota", "expected"), [(4, -1, 3), (2**33 - 1, 150_000, 2)])
def test_the_worker_count_respects_the_limits_of_cgroup_v1(tmp_path, monkeypatch, gibibytes, quota, expected):
    (tmp_path / "memory/slurm/job_7").mkdir(parents=True)
    (tmp_path / "memory/slurm/job_7/memory.limit_in_bytes").write_text(f"{gibibytes * 2**30}\n")
    (tmp_path / "cpu").mkdir()  # a container sees its own cgroup at the root
    (tmp_path / "cpu/cpu.cfs_quota_us").write_text(f"{quota}\n")
    (tmp_path / "cpu/cpu.cfs_period_us").write_text("100000\n")
    (tmp_path / "cgroup").write_text("5:cpu,cpuacct:/docker/1f\n4:memory:/slurm/job_7/step_0\n0::/\n")
    monkeypatch.setattr(executors, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(executors, "_PROCESS_CGROUP", tmp_path / "cgroup")
    monkeypatch.setattr(executors, "allowed_cores", lambda: 16)
    monkeypatch.setattr(executors, "_physical_memory_bytes", lambda: 2**40)
    assert executors.default_workers("cpu") == expected


def test_the_worker_count_respects_the_memory_of_windows(tmp_path, monkeypatch):
    def global_memory_status(status):
        assert struct.unpack_from("I", status) == (len(bytes(status)),) == (64,)
        struct.pack_into("IQ", status, 0, 64, 4 * 2**30)
        return 1

    kernel32 = SimpleNamespace(GlobalMemoryStatusEx=global_memory_status)
    monkeypatch.setattr(executors.ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
    monkeypatch.setattr(executors, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(executors, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(executors, "allowed_cores", lambda: 16)
    assert executors.default_workers("cpu") == 3
