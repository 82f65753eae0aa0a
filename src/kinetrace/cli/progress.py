"""Progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kinetrace.core.options import Progress

_LOG_EVERY_S = 10


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line at each stage and every few seconds."""
    if not sys.stderr.isatty():
        yield _lines(title)
        return
    from rich import progress as rich
    from rich.console import Console

    label = rich.TextColumn("{task.description}", markup=False)
    columns = (label, rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn())
    # What is printed meanwhile goes above the bar, unless it is meant for a file.
    console, above = Console(stderr=True), sys.stdout.isatty()
    with rich.Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=above) as bar:
        task, shown = bar.add_task(title, total=None), ""

        def update(stage: str, done: int, total: int | None) -> None:
            nonlocal shown
            if stage != shown:
                bar.reset(task, description=f"{title}: {stage}")
                shown = stage
            bar.update(task, completed=done, total=total and max(total, done))

        yield update


def _lines(title: str) -> Progress:
    shown, due = "", 0.0

    def update(stage: str, done: int, total: int | None) -> None:
        nonlocal shown, due
        if stage != shown or time.monotonic() >= due:
            print(f"{title}: {stage} {done}/{total or '?'}", file=sys.stderr, flush=True)
            shown, due = stage, time.monotonic() + _LOG_EVERY_S

    return update
