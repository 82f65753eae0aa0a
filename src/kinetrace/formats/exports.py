"""Writes a capture in the chosen formats atomically, and reports output folders that cannot be written."""

import errno
import filecmp
import importlib
import itertools
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kinetrace.core import extras
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.files import staging_folder
from kinetrace.core.options import Progress
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.writers import WRITERS

_EXPORTED_FILENAME = re.compile("|".join(writer.filename_pattern for writer in WRITERS.values()))
STAGING_PREFIX, CHECKPOINT_FOLDER = ".partial-result-", ".parts"  # hidden folders inside a result folder


class DiskFullError(InputError):
    """The disk or the user's quota has no room for a result."""


def parse_formats(formats: Iterable[str] | str) -> list[str]:
    """Validates format names, given as a list or a comma-separated string, and returns them in the table's order."""
    names = [name.strip().lower() for name in (formats.split(",") if isinstance(formats, str) else formats)]
    if unknown := [name for name in names if name and name not in WRITERS]:
        raise InputError(f"{unknown[0]!r} is not a format. Choose from {', '.join(sorted(WRITERS))}.")
    if "mesh" in names:  # fail before the capture is computed
        extras.require("mesh", "Exporting a mesh")
    return [name for name in WRITERS if name in names]


def write(
    capture: CaptureData,
    folder: Path,
    formats: list[str],
    progress: Progress,
    person: int | None = None,
    with_capture: bool = True,
) -> tuple[list[Path], list[str]]:
    """Writes the formats, replacing earlier files only once all the new ones are complete.

    Returns:
        The paths written, and notes for the user. A writer's note is one sentence that starts with the name of the file
            that it concerns, as in "person1.trc: ...".
    """
    sources = {Path(view.source).resolve() for view in capture.views}
    people = tuple(candidate for candidate in capture.people if person in (None, candidate.id))
    if person is not None and not people:
        ids = [candidate.id for candidate in capture.people]
        raise InputError(f"`person`: there is no person {person}; the IDs are {ids}.")
    notes = []
    with atomic_output(folder, STAGING_PREFIX) as staging:
        if with_capture:
            capture_npz.write(capture, staging / capture_npz.FILENAME)
        for name in formats:
            writer = importlib.import_module(WRITERS[name].module)
            notes += writer.write(replace(capture, people=people), staging, progress)
        paths = [folder / path.name for path in sorted(staging.iterdir())]
        if clash := next((path for path in paths if path.resolve() in sources), None):
            raise InputError(f"{clash}: the result would overwrite its own source. Choose another folder.")
        if with_capture:
            notes += _move_stale_files(folder, staging, sources)
    return paths, list(dict.fromkeys(notes))


def _move_stale_files(folder: Path, staging: Path, sources: set[Path]) -> list[str]:
    """Moves a different capture's remaining exports to a backup folder, so that they are not mistaken for new ones."""
    old, new = folder / capture_npz.FILENAME, staging / capture_npz.FILENAME
    if not old.is_file() or filecmp.cmp(old, new, shallow=False):
        return []
    exported = (path for path in folder.iterdir() if _EXPORTED_FILENAME.fullmatch(path.name))
    stale = [path for path in exported if not (staging / path.name).exists() and path.resolve() not in sources]
    if not stale:
        return []
    backup = next(path for n in itertools.count(1) if not (path := folder / f"earlier-{n}").exists())
    backup.mkdir()
    shutil.copy2(old, backup)
    for path in stale:
        path.rename(backup / path.name)
    return [f"The previous capture's other files were moved to {backup.name}."]


@contextmanager
def atomic_output(folder: Path, prefix: str = ".partial-") -> Iterator[Path]:
    """Yields a staging folder whose files move into `folder` on success. Write errors become InputError."""
    with translate_write_errors(folder), staging_folder(folder, prefix) as staging:
        yield staging


def remove_staging_folders(folder: Path) -> None:
    """Removes the partial output of a killed run. The caller must hold the folder's lock."""
    for staging in folder.glob(
        STAGING_PREFIX + "?" * 8
        # A longer name is the backup of a sub-folder that was being replaced, and may be its only copy.
    ):
        shutil.rmtree(staging, ignore_errors=True)


def require_writable(folder: Path) -> None:
    """Raises InputError if the folder cannot be written. It leaves nothing behind, so call it before long work."""
    with translate_write_errors(folder):
        probe_writable(folder)


def probe_writable(folder: Path) -> None:
    """Raises OSError unless files can be created in the folder, or in its nearest existing ancestor."""
    with staging_folder(next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())):
        pass


@contextmanager
def translate_write_errors(folder: Path) -> Iterator[None]:
    """Converts an OSError from writing in this folder to an InputError that gives the cause and the fix."""
    try:
        yield
    except OSError as error:
        result_folder = Path(*itertools.takewhile(lambda name: name != CHECKPOINT_FOLDER, folder.parts))
        message = f"{result_folder}: results cannot be written here ({error.strerror})."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(f"{message} Finished work is kept. Free some space and run it again.") from error
        locked_file = Path(error.filename2 or error.filename or "")
        if isinstance(error, PermissionError) and os.path.isfile(locked_file):  # noqa: PTH113 (Path.is_file may raise again)
            raise InputError(
                f"{locked_file}: it cannot be replaced ({error.strerror}). Close the program that has it open, "
                "or choose another folder."
            ) from error
        raise InputError(f"{message} Choose another folder.") from error
