"""Every command and its library call, on a small input and on one of ten times the usual size."""

import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.growth.jobs import JOBS, Case, Job
from benchmarks.scale import scratch_folder
from kinetrace import KinetraceError

_COLUMNS = ("Job", "Small", "Large", "Command, small (s)", "Command, large (s)", "Library, small (s)")
_COLUMNS += ("Library, large (s)", "Peak, large (MB)", "Growth")


def table(data: Path, jobs: Iterable[str] = tuple(JOBS), factor: float = 10) -> Iterator[str]:
    """A Markdown table of wall-clock times. The large input is `factor` times the usual size.

    Growth is the library's time for each unit of the large input over that of the small one: 1 or less is linear.
    The peak is that of the command's largest process.
    """
    chosen = {name: JOBS[name] for name in jobs}
    yield _row(_COLUMNS)
    yield "|---" * len(_COLUMNS) + "|"
    for name, job in chosen.items():
        try:
            cells = _measure_job(data, job, factor)
        except (KinetraceError, subprocess.CalledProcessError) as error:  # the other jobs still run
            cells = [f"failed: {error if isinstance(error, KinetraceError) else 'the command'}"]
        yield _row([name, *cells])


def _measure_job(data: Path, job: Job, factor: float) -> list[str]:
    sizes = [job.small, max(round(factor * job.usual), job.small)] if job.unit else [job.small]
    with ExitStack() as stack:

        def new_case(size: int) -> Case:
            """Each case has its own folder, so that it finds no earlier result or checkpoint."""
            return job.case(data, size, stack.enter_context(scratch_folder()))

        calls = []
        if warmup := new_case(job.small).call:
            _time_call(warmup)  # fills this process's caches, and those on disk
            calls = [_time_call(new_case(size).call) for size in sizes]
        cases = [new_case(size) for size in sizes]
        commands = [case.command() for case in cases]
    amounts = [case.size or size for case, size in zip(cases, sizes, strict=True)]
    return [
        *_two_cells(f"{amount:.0f} {job.unit}" for amount in amounts if job.unit),
        *_two_cells(f"{command.seconds:.2f}" for command in commands),
        *_two_cells(f"{seconds:.2f}" for seconds in calls),
        f"{commands[-1].peak_mb:.0f}",
        f"{calls[1] / calls[0] / (amounts[1] / amounts[0]):.2f}" if job.unit else "",
    ]


def _time_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    if isinstance(result, ExitStack):
        result.close()
    return seconds


def _two_cells(cells: Iterable[str]) -> list[str]:
    return [*cells, "", ""][:2]


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
