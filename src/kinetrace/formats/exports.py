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
from kinetrace.core.capture import Capture
from kinetrace.core.errors import InputError
from kinetrace.core.files import staged
from kinetrace.core.options import Progress
from kinetrace.formats import capture_npz
from kinetrace.formats.writers import WRITERS

_RESULT_NAME = re.compile("|".join(writer.files for writer in WRITERS.values()))
SCRATCH, CHECKPOINTS = ".partial-result-", ".parts"  # hidden folders among the results


class DiskFull(InputError):
    """There is no room for a result."""


def chosen(formats: Iterable[str] | str) -> list[str]:
    """Checked names of formats, from a list or a comma-separated string."""
    names = [name.strip().lower() for name in (formats.split(",") if isinstance(formats, str) else formats)]
    if unknown := [name for name in names if name and name not in WRITERS]:
        raise InputError(f"{unknown[0]!r} is not a format. Choose from {', '.join(sorted(WRITERS))}.")
    if "mesh" in names:  # before the work, not after it
        extras.require("mesh", "--export mesh")
    return [name for name in WRITERS if name in names]


def write(
    capture: Capture,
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
    with writing(folder, SCRATCH) as stage:
        if with_capture:
            capture_npz.write(capture, stage / capture_npz.NAME)
        for name in formats:
            writer = importlib.import_module(f"kinetrace.formats.{WRITERS[name].module}")
            notes += writer.write(replace(capture, people=people), stage, progress)
        paths = [folder / path.name for path in sorted(stage.iterdir())]
        if clash := next((path for path in paths if path.resolve() in sources), None):
            raise InputError(f"{clash}: the result would overwrite its own source. Choose another folder.")
        if with_capture:
            notes += _set_aside_leftovers(folder, stage, sources)
    return paths, list(dict.fromkeys(notes))


def _set_aside_leftovers(folder: Path, stage: Path, sources: set[Path]) -> list[str]:
    """Files of another capture that this export does not replace would pass for this one's."""
    old, new = folder / capture_npz.NAME, stage / capture_npz.NAME
    if not old.is_file() or filecmp.cmp(old, new, shallow=False):
        return []
    results = (path for path in folder.iterdir() if _RESULT_NAME.fullmatch(path.name))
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
def writing(folder: Path, prefix: str = ".partial-") -> Iterator[Path]:
    """`staged`, with a message for a folder that cannot be written."""
    with writable(folder), staged(folder, prefix) as stage:
        yield stage


def sweep(folder: Path) -> None:
    """Removes what a killed run was writing. The caller holds the folder's lock."""
    for scratch in folder.glob(SCRATCH + "?" * 8):  # a longer name is an earlier sub-folder, which may be the only copy
        shutil.rmtree(scratch, ignore_errors=True)


def require_writable(folder: Path) -> None:
    """Finds out before the work, not after it, and leaves nothing behind."""
    with writable(folder):
        try_writing(folder)


def try_writing(folder: Path) -> None:
    """Raises OSError unless the folder, or the nearest above it that exists, takes new files."""
    with staged(next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())):
        pass


@contextmanager
def writable(folder: Path) -> Iterator[None]:
    """Puts a failure to write in this folder into words."""
    try:
        yield
    except OSError as error:
        shown = Path(*itertools.takewhile(lambda name: name != CHECKPOINTS, folder.parts))
        message = f"{shown}: results cannot be written here ({error.strerror})."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(f"{message} What is done so far is kept: make room, and run it again.") from error
        held = Path(error.filename2 or error.filename or "")
        if isinstance(error, PermissionError) and os.path.isfile(held):  # noqa: PTH113 (Path.is_file may raise again)
            raise InputError(
                f"{held}: it cannot be replaced ({error.strerror}). Close the program that has it open, "
                "or choose another folder."
            ) from error
        raise InputError(f"{message} Choose another folder.") from error
