"""The executors of a batch: worker processes on this machine, or on a Dask cluster."""

import logging
import math
import os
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
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / _MEMORY_PER_WORKER_BYTES)
    for group in _control_groups():
        with suppress(ValueError, OSError):  # "max" means no limit
            limits.append(int((group / "memory.max").read_text()) / _MEMORY_PER_WORKER_BYTES)
        with suppress(ValueError, OSError):
            quota, period = map(int, (group / "cpu.max").read_text().split())
            limits.append(math.ceil(quota / period))
    return max(1, int(min(limits)))


def _control_groups() -> list[Path]:
    """This process's cgroup and its ancestors. A container's limits are on the root, and a Slurm job's lower down."""
    relative = Path()
    with suppress(OSError):
        relative = Path(_PROCESS_CGROUP.read_text().partition("0::/")[2].strip())
    return [_CGROUP_ROOT / group for group in (relative, *relative.parents)]


@contextmanager
def local_executor(worker_count: int, task_count: int) -> Iterator[TaskExecutor]:
    """With fewer tasks than workers, each worker gets more cores."""
    pool_id, cores = uuid.uuid4().hex, max(_MIN_CORES_PER_WORKER, allowed_cores() // min(worker_count, task_count))
    with ThreadPoolExecutor(worker_count, "worker") as threads:
        try:
            yield TaskExecutor(lambda work: threads.submit(workers.call, pool_id, cores, work), lambda: worker_count)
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
