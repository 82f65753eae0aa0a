"""`kinetrace live`."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from kinetrace.cli import options as shared
from kinetrace.cli import scoring_options as scored
from kinetrace.cli.app import Browser, Port
from kinetrace.cli.jobs import print_result
from kinetrace.cli.json_option import AsJson
from kinetrace.cli.progress import progress_bar
from kinetrace.core import extras
from kinetrace.core.errors import InputError, translate_to_flags
from kinetrace.core.options import DEFAULT_QUALITY

if TYPE_CHECKING:
    from kinetrace.realtime.session import Live
    from kinetrace.web.live_page import LivePage


_SOURCE_HELP = "A camera's number, a stream's address, or a video."
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_STATUS_EVERY_S, _STATUS_WIDTH = 0.5, 60


def live(
    source: Annotated[str, typer.Argument(metavar="[SOURCE]", envvar="KINETRACE_SOURCE", help=_SOURCE_HELP)] = "0",
    output: shared.Output = Path("out/live"),
    reference: Annotated[Path | None, typer.Option(metavar="FILE", help="To score against, as for `score`.")] = None,
    rubric: scored.Rubric = "dance",
    mirror: scored.Mirror = None,
    reference_person: scored.ReferencePerson = None,
    as_json: AsJson = False,
    page: Annotated[bool | None, typer.Option(help="Whether to serve the page. Else only without --json.")] = None,
    browser: Browser = True,
    port: Port = 0,
    every_frame: Annotated[bool, typer.Option("--every-frame", help="A video waits, and drops no frame.")] = False,
    quality: shared.Quality = DEFAULT_QUALITY,
    height: shared.Height = None,
    fps: shared.Fps = None,
    start: shared.Start = None,
    end: shared.End = None,
    calibration: shared.Calibration = None,
    lifter: shared.Lifter = None,
    model: shared.Model = None,
    detector: shared.Detector = None,
    device: shared.Device = "cpu",
    decoder: shared.Decoder = None,
    flip_test: shared.FlipTest = None,
    colour_order: shared.ColourOrder = None,
    export: shared.Formats = shared.DEFAULT_FORMATS,
) -> None:
    """Follow one person as they move, in the browser or as JSON lines. Stopping saves a capture."""
    from kinetrace.formats import exports
    from kinetrace.realtime import session as sessions

    options: dict[str, Any] = vars(shared.checked(locals()))
    formats = exports.parse_formats(export)
    if page:
        extras.require("app", "--page")
    with ExitStack() as stack:
        with progress_bar("Getting ready") as progress:
            session = sessions.live(
                source,
                reference=reference,
                rubric=rubric,
                mirror=mirror,
                reference_person=reference_person,
                output=output,
                every_frame=every_frame,
                progress=progress,
                **options,
            )
        stack.enter_context(session)
        stack.enter_context(_stopping_on_signals(session))
        shown = _page(session, stack, port, browser) if (not as_json if page is None else page) else None
        try:
            _follow(session, shown, as_json)
        finally:
            _save(session, formats, shown, as_json, browser)


@contextmanager
def _stopping_on_signals(session: "Live") -> Iterator[None]:
    """Only a second Ctrl-C gives up on saving: a supervisor or a closing terminal may well send two signals."""
    stopping = False

    def stop(number: int, _: object) -> None:
        nonlocal stopping
        if stopping and number == signal.SIGINT:
            raise KeyboardInterrupt
        stopping = True
        session.stop()

    # One that is ignored, as under nohup, stays so.
    before = {number: signal.signal(number, stop) for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _page(session: "Live", stack: ExitStack, port: int, browser: bool) -> "LivePage | None":
    if not extras.is_installed("app"):
        _say(extras.describe_missing("app", "The page"))
        return None
    from kinetrace.web.live_page import showing
    from kinetrace.web.server import launch_file, open_in_browser

    page = stack.enter_context(showing(session, port))
    _say(f"The page is at {page.address}")
    if browser and session.folder:
        open_in_browser(stack.enter_context(launch_file(page.address, session.folder / "Open live.html")))
    return page


def _follow(session: "Live", page: "LivePage | None", as_json: bool) -> None:
    _say(f"Following {Path(session.name).name}. Ctrl-C stops, and saves in {session.folder}.")
    told: list[str] = []
    due = 0.0 if sys.stderr.isatty() and not as_json else float("inf")
    for instant in session:
        if page:
            page.show(instant)
        if as_json and not _printed(json.dumps(instant.as_dict(), separators=(",", ":")), sys.stdout):
            break
        for trouble in (trouble for trouble in session.troubles if trouble not in told):
            _say(trouble)
            told.append(trouble)
        if time.monotonic() >= due:
            running = instant.tally.score
            score = f", score {running.now:.1f}{' as a mirror image' * running.mirrored}" if running else ""
            what = f"{instant.tally.count} repetitions{score}" if instant.motion else "nobody in view"
            _say(f"{instant.frame.time:.0f} s: {what}".ljust(_STATUS_WIDTH), end="\r")
            due = time.monotonic() + _STATUS_EVERY_S


def _save(session: "Live", formats: list[str], page: "LivePage | None", as_json: bool, browser: bool) -> None:
    _say("Stopped.".ljust(_STATUS_WIDTH))
    if page:
        page.set_phase("saving")
    try:
        with progress_bar("Saving") as progress:
            capture, written, notes = session.save(formats, progress)
    except InputError as error:
        if page:
            page.set_phase("failed", [translate_to_flags(str(error))])
        raise
    if page:
        page.set_phase("saved", [f"Saved in {written[0].parent.absolute()}.", *notes])
        if browser and (report := next((path for path in written if path.name == "report.html"), None)):
            from kinetrace.web.server import open_in_browser

            open_in_browser(report).join(2)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        print_result(session.name, capture, written, notes)


def _say(text: str, end: str = "\n") -> None:
    _printed(text, sys.stderr, end)


def _printed(text: str, stream: TextIO, end: str = "\n") -> bool:
    """False once the pipe's reader or the terminal has gone, which must not stop the saving."""
    try:
        print(text, file=stream, end=end, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True
