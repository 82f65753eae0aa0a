"""One run at a time in a folder. The system lets go of a lock when its process dies."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kinetrace.core.options import Progress
from kinetrace.formats import exports

RESULT_LOCK, BATCH_LOCK = ".result.lock", ".batch.lock"


@contextmanager
def hold_lock(path: Path, progress: Progress) -> Iterator[None]:
    """Waits for any other holder. Leaves behind neither the file, nor a folder that was made only for it."""
    made = [folder for folder in path.parents if not folder.exists()]
    lock = FileLock(path)
    with exports.translate_write_errors(path.parent):
        while not lock.is_locked:
            try:
                lock.acquire(timeout=1)
            except Timeout:
                progress(f"Waiting for another run into {path.parent}", 0, None)
            except FileNotFoundError:  # the last holder has just taken the empty folder away
                path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        # Whoever waits finds that the file it opened has gone, and makes another. Windows removes it on release.
        with suppress(OSError):
            path.unlink()
        lock.release()
        with suppress(OSError):
            for folder in made:
                folder.rmdir()
