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

import kinetrace
from kinetrace.cli.animation_options import CharacterOption
from kinetrace.cli.options import (
    DEFAULT_FORMATS,
    NETWORK_OPTIONS,
    BrowserOption,
    FormatsOption,
    JsonOption,
    MirrorOption,
    OutputOption,
    PartsOption,
    PortOption,
    ReferencePersonOption,
    RubricOption,
    with_capture_options,
)
from kinetrace.cli.printing import print_capture
from kinetrace.cli.progress import progress_bar
from kinetrace.core import extras
from kinetrace.core.errors import InputError, translate_to_flags
from kinetrace.core.options import DEFAULT_RUBRIC
from kinetrace.core.text import plural

if TYPE_CHECKING:
    from kinetrace.realtime.session import Live
    from kinetrace.web.live_page import LivePage


_SOURCE_HELP = "A camera's number, a stream's address, or a video."
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_STATUS_INTERVAL_S = 0.5
_STATUS_WIDTH = 60  # characters


@with_capture_options(("height", "fps", "start", "end", "calibration", "lifter", *NETWORK_OPTIONS))
def live(
    source: Annotated[str, typer.Argument(metavar="[SOURCE]", envvar="KINETRACE_SOURCE", help=_SOURCE_HELP)] = "0",
    output: OutputOption = Path("out/live"),
    export: FormatsOption = DEFAULT_FORMATS,
    reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A reference to score against, as for `kinetrace score`.")
    ] = None,
    rubric: RubricOption = DEFAULT_RUBRIC,
    parts: PartsOption = None,
    mirror: MirrorOption = None,
    reference_person: ReferencePersonOption = None,
    as_json: JsonOption = False,
    page: Annotated[
        bool | None, typer.Option(help="Whether to serve the live page. On by default, unless --json is given.")
    ] = None,
    browser: BrowserOption = True,
    port: PortOption = 0,
    every_frame: Annotated[
        bool, typer.Option("--every-frame", help="Process every frame of a video file, instead of dropping late ones.")
    ] = False,
    vmc: Annotated[
        str | None, typer.Option(metavar="HOST[:PORT]", help="Send bone rotations to a VMC receiver at this address.")
    ] = None,
    character: CharacterOption = None,
    **options: Any,
) -> None:
    """Track one person in real time, shown in the browser or as JSON lines. Stopping saves a capture."""
    from kinetrace.formats import exports

    formats = exports.parse_formats(export)
    if page:
        extras.require("app", "--page")
    with ExitStack() as stack:
        with progress_bar("Getting ready") as progress:
            session = kinetrace.live(
                source,
                reference=reference,
                rubric=rubric,
                parts=parts,
                mirror=mirror,
                reference_person=reference_person,
                output=output,
                every_frame=every_frame,
                vmc=vmc,
                character=character,
                progress=progress,
                **options,
            )
        stack.enter_context(session)
        stack.enter_context(_stop_on_signals(session))
        live_page = _serve_page(session, stack, port, browser) if (not as_json if page is None else page) else None
        try:
            _stream(session, live_page, as_json)
        finally:
            _save(session, formats, live_page, as_json, browser)


@contextmanager
def _stop_on_signals(session: "Live") -> Iterator[None]:
    """Stops the session on a signal. Only a second Ctrl-C aborts saving, as a supervisor may send two signals."""
    stopping = False

    def stop(number: int, _: object) -> None:
        nonlocal stopping
        if stopping and number == signal.SIGINT:
            raise KeyboardInterrupt
        stopping = True
        session.stop()

    # A signal that is ignored, as under nohup, stays ignored.
    previous = {
        number: signal.signal(number, stop) for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _serve_page(session: "Live", stack: ExitStack, port: int, browser: bool) -> "LivePage | None":
    if not extras.is_installed("app"):
        _log(extras.describe_missing("app", "The page"))
        return None
    from kinetrace.web.live_page import showing
    from kinetrace.web.server import launch_file, open_in_browser

    page = stack.enter_context(showing(session, port))
    _log(f"The page is at {page.address}")
    if browser and session.folder:
        open_in_browser(stack.enter_context(launch_file(page.address, session.folder / "Open live.html")))
    return page


def _stream(session: "Live", page: "LivePage | None", as_json: bool) -> None:
    _log(f"Tracking {Path(session.name).name}. Press Ctrl-C to stop and save in {session.folder}.")
    reported: list[str] = []
    next_status_time = 0.0 if sys.stderr.isatty() and not as_json else float("inf")
    for instant in session:
        if page:
            page.show(instant)
        if as_json and not _try_print(json.dumps(instant.as_dict(), separators=(",", ":")), sys.stdout):
            break
        for trouble in (trouble for trouble in session.troubles if trouble not in reported):
            _log(trouble)
            reported.append(trouble)
        if time.monotonic() >= next_status_time:
            running = instant.tally.score
            score = f", score {running.now:.1f}{' as a mirror image' * running.mirrored}" if running else ""
            status = plural(instant.tally.count, "repetition") + score if instant.motion else "nobody in view"
            _log(f"{instant.frame.time:.0f} s: {status}".ljust(_STATUS_WIDTH), end="\r")
            next_status_time = time.monotonic() + _STATUS_INTERVAL_S


def _save(session: "Live", formats: list[str], page: "LivePage | None", as_json: bool, browser: bool) -> None:
    _log("Stopped.".ljust(_STATUS_WIDTH))
    if page:
        page.set_phase("saving")
    try:
        with progress_bar("Saving") as progress:
            capture, files, notes = session.save(formats, progress)
    except InputError as error:
        if page:
            page.set_phase("failed", [translate_to_flags(str(error))])
        raise
    if page:
        page.set_phase("saved", [f"Saved in {files[0].parent.absolute()}.", *notes], _links(session, files))
        if browser and (report := next((path for path in files if path.name == "report.html"), None)):
            from kinetrace.web.server import open_in_browser

            open_in_browser(report).join(2)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        print_capture(session.name, capture, files, notes)


def _links(session: "Live", files: list[Path]) -> dict[str, Path]:
    """The saved files that the page links to, by their labels."""
    labels = {"report.html": "Open the report", "angles.csv": "Download the angles"}
    pages = {
        "Open the score" + f" of person {id_}" * (id_ > 1 or len(session.score_pages) > 1): page
        for id_, page in session.score_pages.items()
    }
    return pages | {label: path for name, label in labels.items() for path in files if path.name == name}


def _log(text: str, end: str = "\n") -> None:
    _try_print(text, sys.stderr, end)


def _try_print(text: str, stream: TextIO, end: str = "\n") -> bool:
    """Returns False if the pipe or the terminal has closed, which must not prevent saving."""
    try:
        print(text, file=stream, end=end, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True
