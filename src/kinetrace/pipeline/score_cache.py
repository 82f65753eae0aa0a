"""Where `kinetrace score` keeps the captures of its videos: apart from the page, which is sent on, and not for long."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from kinetrace.batch import manifests
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.models.store import cache_folder

MAX_AGE_DAYS = 7


def prepare_cache_folder() -> Path | None:
    """The folder, less the captures that no score has used lately. None if it cannot be written."""
    folder = cache_folder() / "scored"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        exports.probe_writable(folder)
    except OSError:
        return None
    for kept in folder.iterdir():
        with suppress(OSError):
            if time.time() - kept.stat().st_mtime > MAX_AGE_DAYS * 86400:  # each use writes its receipt anew
                for name in (capture_npz.FILENAME, manifests.MANIFEST_NAME):
                    (kept / name).unlink(missing_ok=True)
                exports.remove_staging_folders(kept)
                shutil.rmtree(kept / exports.CHECKPOINT_FOLDER, ignore_errors=True)
                kept.rmdir()  # unless the user has merged or exported into it
    return folder
