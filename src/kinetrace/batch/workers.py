"""Pools of worker processes. Each clip runs in one, so that a clip that crashes its process harms no other."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.options import CORES_VARIABLE
from kinetrace.core.processes import WorkerDiedError, WorkerProcess

_MAX_ATTEMPTS = 2  # a process may also be killed for a reason that has nothing to do with its clip
_IDLE_TIMEOUT_S = 120
_PRELOADED_MODULES = ("kinetrace.batch.tasks", "kinetrace.pipeline.single_view")

# A pool is known by an ID, because a Dask worker receives only picklable arguments.
_lock = threading.Lock()
_idle: dict[str, list[WorkerProcess]] = {}
_started: dict[str, list[WorkerProcess]] = {}
_closed_pools: set[str] = set()
_prestarted: list[WorkerProcess] = []  # started, but not yet in a pool


@contextmanager
def start_early() -> Iterator[None]:
    """Starts a process for the next pool, so that it imports the library while this process does the same."""
    _prestarted.append(WorkerProcess(idle_timeout_s=_IDLE_TIMEOUT_S, preload=_PRELOADED_MODULES))
    try:
        yield
    finally:
        with _lock:
            if _prestarted:  # there was nothing for it to do
                (unused := _prestarted.pop()).kill()
                unused.close()


def call(pool_id: str, cores: int, work: Callable[[], Any]) -> Any:
    """Runs `work` in an idle process of the pool, or in a new one. Every failure is raised as a KinetraceError."""
    for _ in range(_MAX_ATTEMPTS):
        worker = _acquire(pool_id)
        try:
            result = worker.call(partial(_result_or_error, cores, work))
        except WorkerDiedError as error:
            cause = str(error)
            continue
        with _lock:
            _idle.get(pool_id, []).append(worker)
        if isinstance(result, KinetraceError):
            raise result
        return result
    raise InputError(f"the worker process died twice ({cause}). The input may be damaged, or need more memory.")


def shut_down(pool_id: str) -> None:
    """Ends the pool's processes, whether they are busy or idle."""
    with _lock:
        _closed_pools.add(pool_id)
        _idle.pop(pool_id, None)
        workers = _started.pop(pool_id, [])
    for worker in workers:  # all are stopped first, so that they clean up at the same time
        worker.stop()
    for worker in workers:
        worker.close()


def _acquire(pool_id: str) -> WorkerProcess:
    with _lock:
        if pool_id in _closed_pools:
            raise KinetraceError("the run has ended.")
        idle = _idle.setdefault(pool_id, [])
        while idle:
            if (worker := idle.pop()).is_alive:
                return worker
        is_ready = _prestarted and _prestarted[-1].is_alive
        worker = _prestarted.pop() if is_ready else WorkerProcess(idle_timeout_s=_IDLE_TIMEOUT_S)
        _started[pool_id] = [*(other for other in _started.get(pool_id, []) if other.is_alive), worker]
        return worker


def _result_or_error(cores: int, work: Callable[[], Any]) -> Any:
    """Runs in the worker, which would exit if an exception were raised."""
    os.environ[CORES_VARIABLE] = str(cores)  # not known yet when a process is started early
    try:
        return work()
    except KinetraceError as error:
        return error
    except Exception as error:
        return InputError(f"it could not be processed ({type(error).__name__}: {error}). Run it alone to see more.")
