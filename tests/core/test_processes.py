"""Calls in a worker process."""

import os
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import dask
import distributed  # noqa: F401 (adds its defaults to dask.config)
import psutil
import pytest

from kinetrace.core import processes
from kinetrace.core.processes import WorkerDiedError, WorkerProcess


def test_a_worker_does_not_inherit_the_malloc_setting_of_dasks_nanny(monkeypatch):
    assert "MALLOC_TRIM_THRESHOLD_" in dask.config.get("distributed.nanny.pre-spawn-environ")
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    assert "MALLOC_TRIM_THRESHOLD_" not in processes._worker_environment()


@pytest.fixture
def worker():
    with closing(WorkerProcess()) as process:
        yield process


def test_a_worker_keeps_its_state_and_what_it_prints_is_not_taken_for_a_reply(worker, tmp_path):
    assert worker.call(partial(print, "noise", flush=True)) is None
    worker.call(partial(os.chdir, tmp_path))
    assert Path(worker.call(os.getcwd)).samefile(tmp_path) and worker.call(os.getpid) != os.getpid()


def test_a_call_that_raises_ends_the_worker(worker):
    with pytest.raises(WorkerDiedError, match="exit 1"):
        worker.call(partial(int, "not a number"))
    assert not worker.is_alive


def test_a_busy_worker_exits_when_its_caller_is_killed():
    script = (
        "import os, time, functools; from kinetrace.core.processes import WorkerProcess; worker = WorkerProcess()\n"
    )
    script += "print(worker.call(os.getpid), flush=True); worker.call(functools.partial(time.sleep, 100))"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as caller:
        worker = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline and (alive := psutil.pid_exists(worker.pid) and worker.status() != "zombie"):
        time.sleep(0.02)
    assert not alive
