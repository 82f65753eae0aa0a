"""File locks, so that one run at a time writes into a folder. The system releases a lock when its process dies."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kinetrace.core.options import Progress
from kinetrace.formats import exports

RESULT_LOCK = ".result.lock"  # in the folder of one result
BATCH_LOCK = ".batch.lock"  # in the top folder of a batch


@contextmanager
def hold_lock(path: Path, progress: Progress) -> Iterator[None]:
    """Waits for the lock and holds it. Afterwards removes the lock file, and any folder created only for it."""
    new_folders = [folder for folder in path.parents if not folder.exists()]
    lock = FileLock(path)
    with exports.translate_write_errors(path.parent):
        while not lock.is_locked:
            try:
                lock.acquire(timeout=1)
            except Timeout:
                progress(f"Waiting for another run into {path.parent}", 0, None)
            except FileNotFoundError:  # the previous holder has just removed the empty folder
                path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        # A waiting process finds that the file it opened is gone, and creates another. Windows removes it on release.
        with suppress(OSError):
            path.unlink()
        lock.release()
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
