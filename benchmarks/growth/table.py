"""Every command and its library call, on a small input and on one of ten times the usual size."""

import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.growth.jobs import JOBS, Case, Job
from benchmarks.scale import _scratch
from kinetrace import KinetraceError

_COLUMNS = ("Job", "Small", "Large", "Command, small (s)", "Command, large (s)", "Library, small (s)")
_COLUMNS += ("Library, large (s)", "Peak, large (MB)", "Growth")


def table(data: Path, jobs: Iterable[str] = tuple(JOBS), times: float = 10) -> Iterator[str]:
    """In Markdown, by the clock on the wall. The large input is so many `times` the usual size.

    Growth is the library's time for each unit of the large input over that of the small one: 1 or less is linear.
    The peak is that of the command's largest process.
    """
    chosen = {name: JOBS[name] for name in jobs}
    yield _row(_COLUMNS)
    yield "|---" * len(_COLUMNS) + "|"
    for name, job in chosen.items():
        try:
            cells = _measured(data, job, times)
        except (KinetraceError, subprocess.CalledProcessError) as error:  # the rest are still worth having
            cells = [f"failed: {error if isinstance(error, KinetraceError) else 'the command'}"]
        yield _row([name, *cells])


def _measured(data: Path, job: Job, times: float) -> list[str]:
    sizes = [job.small, max(round(times * job.usual), job.small)] if job.unit else [job.small]
    with ExitStack() as stack:

        def fresh(size: int) -> Case:
            """With a folder of its own, so that it meets no result or checkpoint."""
            return job.case(data, size, stack.enter_context(_scratch()))

        calls = []
        if warming := fresh(job.small).call:
            _seconds_of(warming)  # fills this process's caches, and those on disk
            calls = [_seconds_of(fresh(size).call) for size in sizes]
        cases = [fresh(size) for size in sizes]
        commands = [case.command() for case in cases]
    amounts = [case.size or size for case, size in zip(cases, sizes, strict=True)]
    return [
        *_pair(f"{amount:.0f} {job.unit}" for amount in amounts if job.unit),
        *_pair(f"{command.seconds:.2f}" for command in commands),
        *_pair(f"{seconds:.2f}" for seconds in calls),
        f"{commands[-1].peak_mb:.0f}",
        f"{calls[1] / calls[0] / (amounts[1] / amounts[0]):.2f}" if job.unit else "",
    ]


def _seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    if isinstance(result, ExitStack):
        result.close()
    return seconds


def _pair(cells: Iterable[str]) -> list[str]:
    return [*cells, "", ""][:2]


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
