"""Who does a batch's work: this machine's cores, or a Dask cluster's."""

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
RESUME_HINT = "What is done is kept; run it again to go on."
_CLUSTER_HINT = "Give its address, such as tcp://127.0.0.1:8786, its scheduler file, or `local`."
_WORKER_BYTES = 1_200_000_000
_MIN_CORES_PER_WORKER = 2  # threads in a worker, so that the last clip of a batch does not leave a core idle
_WORKERS_PER_GPU = 2
_CONNECT_TIMEOUT_S = 10
_CGROUP_ROOT, _PROCESS_CGROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@dataclass(frozen=True)
class TaskExecutor:
    """`room` is how many pieces of work to have out at once, as things stand; 0 while there is no worker."""

    submit: Callable[[Callable[[], Any]], Future]
    capacity: Callable[[], int]


def default_workers(device: Device) -> int:
    """One for each core, as far as the memory goes. A container's or a job's limits count."""
    limits: list[float] = [allowed_cores(), _WORKERS_PER_GPU if device == "cuda" else math.inf]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / _WORKER_BYTES)
    for group in _control_groups():
        with suppress(ValueError, OSError):  # "max" is no limit
            limits.append(int((group / "memory.max").read_text()) / _WORKER_BYTES)
        with suppress(ValueError, OSError):
            quota, period = map(int, (group / "cpu.max").read_text().split())
            limits.append(math.ceil(quota / period))
    return max(1, int(min(limits)))


def _control_groups() -> list[Path]:
    """This process's and those above it. A container's limits are on the top one, and a Slurm job's part way down."""
    own = Path()
    with suppress(OSError):
        own = Path(_PROCESS_CGROUP.read_text().partition("0::/")[2].strip())
    return [_CGROUP_ROOT / group for group in (own, *own.parents)]


@contextmanager
def local_executor(count: int, clips: int) -> Iterator[TaskExecutor]:
    """Where the clips are fewer than the workers, each has more cores."""
    team, cores = uuid.uuid4().hex, max(_MIN_CORES_PER_WORKER, allowed_cores() // min(count, clips))
    with ThreadPoolExecutor(count, "worker") as pool:
        try:
            yield TaskExecutor(lambda work: pool.submit(workers.call, team, cores, work), lambda: count)
        finally:
            workers.shut_down(team)


@contextmanager
def cluster_executor(cluster: "str | Cluster", count: int) -> Iterator[TaskExecutor]:
    """`cluster` may be a scheduler's address, or its scheduler file, or "local" for a new one of `count` workers."""
    from distributed import Client, LocalCluster

    team = uuid.uuid4().hex
    with ExitStack() as stack:
        if cluster == LOCAL:
            # The work is in processes of its own already, so the workers can share this one.
            loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
            quiet = {"silence_logs": logging.CRITICAL, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
            cluster = LocalCluster(n_workers=count, threads_per_worker=1, processes=False, **loopback, **quiet)
            stack.enter_context(cluster)
        address = cluster if isinstance(cluster, str) else cluster.scheduler_address
        where = {"scheduler_file" if _is_scheduler_file(address) else "address": cluster}
        try:
            client = stack.enter_context(Client(**where, timeout=_CONNECT_TIMEOUT_S, set_as_default=False))
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"--cluster {address}: no Dask scheduler answers there ({error}). {_CLUSTER_HINT}"
            ) from error
        executor = client.get_executor(pure=False)

        def answered(call: Callable[..., Any], *arguments: Any) -> Any:
            try:
                return call(*arguments)
            except Exception as error:  # Dask has many ways to say so
                raise KinetraceError(f"--cluster {address}: the scheduler has gone. {RESUME_HINT}") from error

        try:
            # Twice its threads, so that none waits for the client, and an adaptive cluster sees a reason to grow.
            yield TaskExecutor(
                partial(answered, executor.submit, workers.call, team, _MIN_CORES_PER_WORKER),
                lambda: 2 * sum(answered(client.nthreads).values()),
            )
        finally:
            with suppress(Exception):  # workers that are out of reach let their processes go when those are idle
                if client.status == "running":
                    client.run(workers.shut_down, team, on_error="ignore", callback_timeout=_CONNECT_TIMEOUT_S)


def _is_scheduler_file(address: str) -> bool:
    """A job's script starts the scheduler a moment before. Dask itself would wait for the file for ever."""
    deadline = time.monotonic() + _CONNECT_TIMEOUT_S
    while not os.path.isfile(address):  # noqa: PTH113
        if "://" in address or address.rpartition(":")[2].isdecimal():
            return False
        if time.monotonic() > deadline:
            raise InputError(f"--cluster {address}: there is no such scheduler file. {_CLUSTER_HINT}")
        time.sleep(0.1)
    return True
