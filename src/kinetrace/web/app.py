"""`kinetrace app` as a library: the same jobs as the commands, from a local web page."""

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
    """Another app is at work in the folder."""


@dataclass(frozen=True)
class RunningApp:
    """`doorway` is a file that leads a browser to `address`. `quit` is set when the page's Quit is pressed."""

    address: str
    launch_file: Path
    quit: threading.Event


@contextmanager
def opened(folder: PathLike, port: int = 0, max_upload_gb: float = DEFAULT_UPLOAD_GB) -> Iterator[RunningApp]:
    """Serves the takes that are kept in this folder, until the block ends.

    Raises:
        InputError: the folder cannot be written or is in use, or the port is taken.
    """
    folder = Path(folder)
    if not 0 < max_upload_gb < 1e6:
        raise InputError(f"--max-upload is in gigabytes, and more than 0; got {max_upload_gb:g}.")
    exports.require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise AlreadyOpen(f"{folder}: the app is already open here. Open {LAUNCH_FILE} in that folder.") from None
    with lock:
        uploads.clear_incoming(folder)
        library, quit_ = RecordingStore(folder), threading.Event()
        jobs = StepRunner(library)
        with (
            serve(create_routes(library, jobs, round(max_upload_gb * 1e9), quit_.set), port) as address,
            launch_file(address, folder / LAUNCH_FILE) as door,
            jobs.running(),
        ):
            yield RunningApp(address, door, quit_)
