"""Where `kinetrace score` keeps the captures of its videos: apart from the page, which is sent on, and not for long."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from kinetrace.formats import capture_npz, exports
from kinetrace.models.store import cache_folder
from kinetrace.pipeline import receipts

KEPT_DAYS = 7


def cache() -> Path | None:
    """The folder, less the captures that no score has used lately. None if it cannot be written."""
    folder = cache_folder() / "scored"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        exports.try_writing(folder)
    except OSError:
        return None
    for kept in folder.iterdir():
        with suppress(OSError):
            if time.time() - kept.stat().st_mtime > KEPT_DAYS * 86400:  # each use writes its receipt anew
                for name in (capture_npz.NAME, receipts.NAME):
                    (kept / name).unlink(missing_ok=True)
                exports.sweep(kept)
                shutil.rmtree(kept / exports.CHECKPOINTS, ignore_errors=True)
                kept.rmdir()  # unless the user has merged or exported into it
    return folder
