"""Starts the app, which runs the same jobs as the commands from a local web page."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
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
def opened(folder: PathLike, port: int = 0, max_upload_gb: float = DEFAULT_UPLOAD_GB) -> Iterator[RunningApp]:
    """Serves the app until the block ends. Uploads and results are stored in `folder`.

    Raises:
        InputError: the folder is not writable or is in use, or the port is unavailable.
    """
    folder = Path(folder)
    if not 0 < max_upload_gb < 1e6:
        raise InputError(f"`max_upload_gb` is in gigabytes, and must be above 0; got {max_upload_gb:g}.")
    exports.require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise AlreadyOpen(f"{folder}: the app is already running here. Open {LAUNCH_FILE} in that folder.") from None
    with lock:
        uploads.clear_incoming(folder)
        store, quit_event = RecordingStore(folder), threading.Event()
        runner = StepRunner(store)
        with (
            serve(create_routes(store, runner, round(max_upload_gb * 1e9), quit_event.set), port) as address,
            launch_file(address, folder / LAUNCH_FILE) as launch_path,
            runner.running(),
        ):
            yield RunningApp(address, launch_path, quit_event)
