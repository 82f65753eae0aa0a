"""Shows progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kinetrace.core.options import Progress

_LOG_INTERVAL_S = 10


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Draws a bar on a terminal. Elsewhere it logs a line at the start of each stage, and every few seconds."""
    if not sys.stderr.isatty():
        yield _log_progress(title)
        return
    from rich import progress as rich
    from rich.console import Console

    label = rich.TextColumn("{task.description}", markup=False)
    columns = (label, rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn())
    # Standard output appears above the bar, unless it is redirected to a file.
    console, redirect = Console(stderr=True), sys.stdout.isatty()
    with rich.Progress(
        *columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=redirect
    ) as bar:
        task, current_stage = bar.add_task(title, total=None), ""

        def update(stage: str, done: int, total: int | None) -> None:
            nonlocal current_stage
            if stage != current_stage:
                bar.reset(task, description=f"{title}: {stage}")
                current_stage = stage
            bar.update(task, completed=done, total=total and max(total, done))

        yield update


def _log_progress(title: str) -> Progress:
    current_stage, next_log_time = "", 0.0

    def update(stage: str, done: int, total: int | None) -> None:
        nonlocal current_stage, next_log_time
        if stage != current_stage or time.monotonic() >= next_log_time:
            print(f"{title}: {stage} {done}/{total or '?'}", file=sys.stderr, flush=True)
            current_stage, next_log_time = stage, time.monotonic() + _LOG_INTERVAL_S

    return update
