"""Writes a capture in some formats, whole or not at all."""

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
STAGING_PREFIX, CHECKPOINT_FOLDER = ".partial-result-", ".parts"  # hidden folders among the results


class DiskFullError(InputError):
    """There is no room for a result."""


def parse_formats(formats: Iterable[str] | str) -> list[str]:
    """Checked names of formats, from a list or a comma-separated string."""
    names = [name.strip().lower() for name in (formats.split(",") if isinstance(formats, str) else formats)]
    if unknown := [name for name in names if name and name not in WRITERS]:
        raise InputError(f"{unknown[0]!r} is not a format. Choose from {', '.join(sorted(WRITERS))}.")
    if "mesh" in names:  # before the work, not after it
        extras.require("mesh", "--export mesh")
    return [name for name in WRITERS if name in names]


def write(
    capture: CaptureData,
    folder: Path,
    formats: list[str],
    progress: Progress,
    person: int | None = None,
    with_capture: bool = True,
) -> tuple[list[Path], list[str]]:
    """Returns the files and notes on them. Earlier files are replaced only once all the new ones are whole."""
    sources = {Path(view.source).resolve() for view in capture.views}
    people = tuple(one for one in capture.people if person in (None, one.id))
    if person is not None and not people:
        raise InputError(f"--person: there is no person {person}; the IDs are {[one.id for one in capture.people]}.")
    notes = []
    with atomic_output(folder, STAGING_PREFIX) as stage:
        if with_capture:
            capture_npz.write(capture, stage / capture_npz.FILENAME)
        for name in formats:
            writer = importlib.import_module(f"kinetrace.formats.{WRITERS[name].module}")
            notes += writer.write(replace(capture, people=people), stage, progress)
        paths = [folder / path.name for path in sorted(stage.iterdir())]
        if clash := next((path for path in paths if path.resolve() in sources), None):
            raise InputError(f"{clash}: the result would overwrite its own source. Choose another folder.")
        if with_capture:
            notes += _move_stale_files(folder, stage, sources)
    return paths, list(dict.fromkeys(notes))


def _move_stale_files(folder: Path, stage: Path, sources: set[Path]) -> list[str]:
    """Files of another capture that this export does not replace would pass for this one's."""
    old, new = folder / capture_npz.FILENAME, stage / capture_npz.FILENAME
    if not old.is_file() or filecmp.cmp(old, new, shallow=False):
        return []
    results = (path for path in folder.iterdir() if _EXPORTED_FILENAME.fullmatch(path.name))
    leftovers = [path for path in results if not (stage / path.name).exists() and path.resolve() not in sources]
    if not leftovers:
        return []
    aside = next(path for n in itertools.count(1) if not (path := folder / f"earlier-{n}").exists())
    aside.mkdir()
    shutil.copy2(old, aside)
    for path in leftovers:
        path.rename(aside / path.name)
    return [f"The other files of the capture that was here before are now in {aside.name}."]


@contextmanager
def atomic_output(folder: Path, prefix: str = ".partial-") -> Iterator[Path]:
    """`staging_folder`, with a message for a folder that cannot be written."""
    with translate_write_errors(folder), staging_folder(folder, prefix) as stage:
        yield stage


def remove_staging_folders(folder: Path) -> None:
    """Removes what a killed run was writing. The caller holds the folder's lock."""
    for scratch in folder.glob(
        STAGING_PREFIX + "?" * 8
    ):  # a longer name is an earlier sub-folder, which may be the only copy
        shutil.rmtree(scratch, ignore_errors=True)


def require_writable(folder: Path) -> None:
    """Finds out before the work, not after it, and leaves nothing behind."""
    with translate_write_errors(folder):
        probe_writable(folder)


def probe_writable(folder: Path) -> None:
    """Raises OSError unless the folder, or the nearest above it that exists, takes new files."""
    with staging_folder(next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())):
        pass


@contextmanager
def translate_write_errors(folder: Path) -> Iterator[None]:
    """Puts a failure to write in this folder into words."""
    try:
        yield
    except OSError as error:
        shown = Path(*itertools.takewhile(lambda name: name != CHECKPOINT_FOLDER, folder.parts))
        message = f"{shown}: results cannot be written here ({error.strerror})."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(f"{message} What is done so far is kept: make room, and run it again.") from error
        held = Path(error.filename2 or error.filename or "")
        if isinstance(error, PermissionError) and os.path.isfile(held):  # noqa: PTH113 (Path.is_file may raise again)
            raise InputError(
                f"{held}: it cannot be replaced ({error.strerror}). Close the program that has it open, "
                "or choose another folder."
            ) from error
        raise InputError(f"{message} Choose another folder.") from error
