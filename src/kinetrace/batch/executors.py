"""The executors of a batch: worker processes on this machine, or on a Dask cluster."""

import ctypes
import itertools
import logging
import math
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinetrace.batch import workers
from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.options import Device, allowed_cores

if TYPE_CHECKING:
    from distributed.deploy import Cluster


LOCAL = "local"
RESUME_HINT = "Finished work is kept; run it again to resume."
CLUSTER_HINT = 'Give a scheduler\'s address, such as tcp://127.0.0.1:8786, its scheduler file, or "local".'
_MEMORY_PER_WORKER_BYTES = 1_200_000_000
_MIN_CORES_PER_WORKER = 2  # so that the last clip of a batch does not leave a core idle
_WORKERS_PER_GPU = 2
_CONNECT_TIMEOUT_S = 10
_CGROUP_ROOT, _PROCESS_CGROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@dataclass(frozen=True)
class TaskExecutor:
    """Runs picklable functions in worker processes.

    Attributes:
        capacity: returns how many functions to have submitted at a time, which is 0 while a cluster has no worker.
    """

    submit: Callable[[Callable[[], Any]], Future]
    capacity: Callable[[], int]


def default_workers(device: Device) -> int:
    """One per core, as far as the memory allows. The limits of a container or a Slurm job are respected."""
    limits: list[float] = [allowed_cores(), _WORKERS_PER_GPU if device == "cuda" else math.inf]
    memory_limits = [_physical_memory_bytes()]
    for group in _control_groups(""):
        memory_limits += _read_integers(group / "memory.max")
        limits += _cores_in_quota(_read_integers(group / "cpu.max"))
    for group in _control_groups("memory"):
        memory_limits += _read_integers(group / "memory.limit_in_bytes")
    for group in _control_groups("cpu"):
        limits += _cores_in_quota(_read_integers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"))
    return max(1, int(min(*limits, min(memory_limits) / _MEMORY_PER_WORKER_BYTES)))


def _physical_memory_bytes() -> float:
    if sys.platform == "win32":
        # MEMORYSTATUSEX is 64 bytes: its length and the memory load in 32 bits each, and then the physical total.
        status = (ctypes.c_uint64 * 8)(64)
        return status[1] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else math.inf
    with suppress(ValueError, OSError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return math.inf


def _control_groups(controller: str) -> list[Path]:
    """This process's cgroup and its ancestors. A container's limits are on the root, and a Slurm job's lower down.

    In cgroup v1, each controller has a hierarchy of its own. The single hierarchy of v2 has the controller "".
    """
    relative = Path()
    with suppress(OSError, ValueError):
        for _, controllers, group in (line.split(":", 2) for line in _PROCESS_CGROUP.read_text().splitlines()):
            if controller in controllers.split(","):
                relative = Path(group.lstrip("/"))
    return [_CGROUP_ROOT / controller / group for group in (relative, *relative.parents)]


def _read_integers(*paths: Path) -> list[int]:
    """Empty if a file is missing, or says "max" for no limit."""
    with suppress(ValueError, OSError):
        return [int(word) for path in paths for word in path.read_text().split()]
    return []


def _cores_in_quota(quota_and_period: list[int]) -> list[int]:
    """Empty if there is no quota, which cgroup v1 writes as -1."""
    match quota_and_period:
        case [quota, period] if quota > 0:
            return [math.ceil(quota / period)]
    return []


@contextmanager
def local_executor(worker_count: int, task_count: int, brief_tasks: bool = False) -> Iterator[TaskExecutor]:
    """With fewer tasks than workers, each worker gets more cores.

    While other tasks are waiting, a worker does without a second thread and its copy of each network. It never needs
    them for `brief_tasks`, which leave no core idle for long. Those are also queued in advance.
    """
    pool_id, share = uuid.uuid4().hex, max(1, allowed_cores() // min(worker_count, task_count))
    waiting = itertools.count(task_count - 1, -1)  # the chunks of a long video only make it reach 0 sooner

    def submit(work: Callable[[], Any]) -> Future:
        is_among_last = next(waiting) < worker_count and not brief_tasks
        cores = max(share, _MIN_CORES_PER_WORKER) if is_among_last else share
        return threads.submit(workers.call, pool_id, cores, work)

    with ThreadPoolExecutor(worker_count, "worker") as threads:
        try:
            yield TaskExecutor(submit, lambda: 2 * worker_count if brief_tasks else worker_count)
        finally:
            workers.shut_down(pool_id)


@contextmanager
def cluster_executor(cluster: "str | Cluster", worker_count: int) -> Iterator[TaskExecutor]:
    """`cluster` is a Dask cluster, a scheduler's address or scheduler file, or "local" to start `worker_count` here."""
    from distributed import Client, LocalCluster

    pool_id = uuid.uuid4().hex
    with ExitStack() as stack:
        if cluster == LOCAL:
            # The work runs in separate processes anyway, so Dask's workers can be threads of this one.
            loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
            quiet = {"silence_logs": logging.CRITICAL, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
            cluster = LocalCluster(n_workers=worker_count, threads_per_worker=1, processes=False, **loopback, **quiet)
            stack.enter_context(cluster)
        address = cluster if isinstance(cluster, str) else cluster.scheduler_address
        connection = {"scheduler_file" if _is_scheduler_file(address) else "address": cluster}
        try:
            client = stack.enter_context(Client(**connection, timeout=_CONNECT_TIMEOUT_S, set_as_default=False))
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{address}: no Dask scheduler answers there ({error}). {CLUSTER_HINT}") from error
        executor = client.get_executor(pure=False)

        def call_scheduler(call: Callable[..., Any], *arguments: Any) -> Any:
            try:
                return call(*arguments)
            except Exception as error:  # Dask raises many types for a lost connection
                raise KinetraceError(f"{address}: the scheduler has gone. {RESUME_HINT}") from error

        try:
            # The capacity is twice the cluster's threads, so that none waits for us and an adaptive cluster grows.
            yield TaskExecutor(
                partial(call_scheduler, executor.submit, workers.call, pool_id, _MIN_CORES_PER_WORKER),
                lambda: 2 * sum(call_scheduler(client.nthreads).values()),
            )
        finally:
            with suppress(Exception):  # the processes of an unreachable Dask worker exit by their idle timeout
                if client.status == "running":
                    client.run(workers.shut_down, pool_id, on_error="ignore", callback_timeout=_CONNECT_TIMEOUT_S)


def _is_scheduler_file(address: str) -> bool:
    """Waits briefly for the file, as a job script may have just started the scheduler. Dask would wait for ever."""
    deadline = time.monotonic() + _CONNECT_TIMEOUT_S
    while not os.path.isfile(address):  # noqa: PTH113
        if "://" in address or address.rpartition(":")[2].isdecimal():
            return False
        if time.monotonic() > deadline:
            raise InputError(f"{address}: there is no such scheduler file. {CLUSTER_HINT}")
        time.sleep(0.1)
    return True
