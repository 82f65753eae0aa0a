"""Starts the app, which runs the same jobs as the commands from a local web page."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike
from kinetrace.formats import exports
from kinetrace.web import DEFAULT_UPLOAD_GB, uploads
from kinetrace.web.jobs import StepRunner
from kinetrace.web.routes import create_routes
from kinetrace.web.server import launch_file, serve
from kinetrace.web.store import RecordingStore

LAUNCH_FILE = "Open kinetrace.html"
_MAX_CLOSING_S = 300  # An app that is closing first ends its current stage, such as a download.


class AlreadyOpen(InputError):
    """Another instance of the app is using the folder."""


@dataclass(frozen=True)
class RunningApp:
    """The app while it is served.

    Attributes:
        launch_file: an HTML file that redirects a browser to `address`.
        quit: is set when the user presses Quit on the page.
    """

    address: str
    launch_file: Path
    quit: threading.Event


@contextmanager
def opened(
    folder: PathLike,
    port: int = 0,
    max_upload_gb: float = DEFAULT_UPLOAD_GB,
    on_wait: Callable[[], None] = lambda: None,
) -> Iterator[RunningApp]:
    """Serves the app until the block ends. Uploads and results are stored in `folder`.

    If another app on that folder is still closing, this calls `on_wait` and waits for it.

    Raises:
        InputError: the folder is not writable or is in use, or the port is unavailable.
    """
    folder = Path(folder)
    if not 0 < max_upload_gb < 1e6:
        raise InputError(f"`max_upload_gb` is in gigabytes, and must be above 0; got {max_upload_gb:g}.")
    exports.require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _lock_folder(folder, on_wait):
        uploads.clear_incoming(folder)
        store, quit_event = RecordingStore(folder), threading.Event()
        runner = StepRunner(store)

        def on_quit() -> None:
            (folder / LAUNCH_FILE).unlink(missing_ok=True)
            quit_event.set()

        with (
            serve(create_routes(store, runner, round(max_upload_gb * 1e9), on_quit), port) as address,
            runner.running(),
            launch_file(address, folder / LAUNCH_FILE) as launch_path,
        ):
            yield RunningApp(address, launch_path, quit_event)


def _lock_folder(folder: Path, on_wait: Callable[[], None]) -> filelock.AcquireReturnProxy:
    """An app that holds the lock but has no launch file is either starting or closing."""
    lock, deadline, waiting = filelock.FileLock(folder / ".lock"), time.monotonic() + _MAX_CLOSING_S, False
    while time.monotonic() < deadline:
        with suppress(filelock.Timeout):
            return lock.acquire(timeout=0.1)
        if (folder / LAUNCH_FILE).exists():
            raise AlreadyOpen(f"{folder}: the app is already running here. Open {LAUNCH_FILE} in that folder.")
        if not waiting:
            on_wait()
        waiting = True
    raise InputError(f"{folder}: another app is using this folder, and has not closed. End it, or use another folder.")
