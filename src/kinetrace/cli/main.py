"""The entry point, and the list of commands."""

import atexit
import os
import signal
import sys
import threading
from typing import Annotated

import typer

from kinetrace.cli import app as web_app
from kinetrace.cli import calibrate, export, live, models, run, score, sessions, train
from kinetrace.cli import eval as evaluate
from kinetrace.core.errors import KinetraceError, translate_to_flags
from kinetrace.core.processes import collect_garbage_rarely
from kinetrace.core.version import VERSION

app = typer.Typer(
    help="Markerless motion capture: video in, people in 3D out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(calibrate.calibrate)
app.command()(run.fuse)
app.command()(score.score)
app.command()(sessions.gait)
app.command()(sessions.compare)
app.command()(live.live)
app.command()(web_app.app)
app.command()(export.export)
app.command()(export.edit)
app.command()(export.merge)
app.command()(run.demo)
app.add_typer(models.app, name="models")
app.add_typer(train.app, name="train")
app.add_typer(evaluate.app, name="eval")


def _show_version(requested: bool) -> None:
    if requested:
        print(f"kinetrace {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    collect_garbage_rarely()
    # The matrices are small, and after each product OpenBLAS's other threads would spin on cores that have work to do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Exiting by an exception, unlike the default handler, removes the files that are still being written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for file names that the console lacks
    try:
        app(prog_name="kinetrace")
    except KinetraceError as error:
        print(f"error: {translate_to_flags(str(error))}", file=sys.stderr)
        sys.exit(2)


def run_script() -> None:
    """Runs `main` as a whole process, which then ends without destroying its networks and modules one by one."""
    succeeded = threading.Event()

    @atexit.register  # before any library's handler, so that it runs after them
    def exit_at_once() -> None:
        if succeeded.is_set():
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    try:
        main()
    except SystemExit as request:
        if not request.code:
            succeeded.set()
        raise
