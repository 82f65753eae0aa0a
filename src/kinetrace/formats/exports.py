"""Writes a capture in the chosen formats atomically, and reports output folders that cannot be written."""

import errno
import importlib
import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kinetrace.core import extras
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.files import staging_folder
from kinetrace.core.options import DEFAULT_ANIMATION, AnimationOptions, Progress
from kinetrace.formats.capture import capture_npz, identity, source_paths
from kinetrace.formats.output_folder import ResultId, replace_result
from kinetrace.formats.writers import WRITERS

CHECKPOINT_FOLDER = ".parts"  # a hidden folder inside a result folder


class DiskFullError(InputError):
    """The disk or the user's quota has no room for a result."""


def parse_formats(formats: Iterable[str] | str, animation: AnimationOptions = DEFAULT_ANIMATION) -> list[str]:
    """Validates format names, given as a list or a comma-separated string, and returns them in the table's order.

    An `animation` option that none of them obeys adds GLB, which obeys all.
    """
    names = [name.strip().lower() for name in (formats.split(",") if isinstance(formats, str) else formats)]
    if unknown := [name for name in names if name and name not in WRITERS]:
        raise InputError(f"{unknown[0]!r} is not a format. Choose from {', '.join(sorted(WRITERS))}.")
    if "mesh" in names:  # fail before the capture is computed
        extras.require("mesh", "Exporting a mesh")
    if animation.character:
        from kinetrace.formats.animation.character import read_character

        read_character(animation.character)
    obeyed = {option for name in names if name for option in WRITERS[name].animation_options}
    if any(value and option not in obeyed for option, value in vars(animation).items()):
        names.append("glb")
    return [name for name in WRITERS if name in names]


def write(
    capture: CaptureData,
    folder: Path,
    formats: list[str],
    progress: Progress,
    person: int | None = None,
    with_capture: bool = True,
    animation: AnimationOptions = DEFAULT_ANIMATION,
    video_cache: Path | None = None,
) -> tuple[list[Path], list[str]]:
    """Writes the formats, replacing earlier files only once all the new ones are complete.

    What is edited, the user's or another capture's is moved aside. The caller holds the folder's lock. Without
    `with_capture`, any `capture.npz` in the folder must be this capture's, or the one that it was converted from.
    The report may find its video ready in `video_cache`.

    Returns:
        The paths written, and notes for the user. A writer's note is one sentence that starts with the name of the file
            that it concerns, as in "person1.trc: ...".
    """
    capture, sources = source_paths.hide_setting_paths(capture), resolve_sources(capture)
    sources |= {animation.character.resolve()} if animation.character else set()
    people = tuple(candidate for candidate in capture.people if person in (None, candidate.id))
    if person is not None and not people:
        ids = [candidate.id for candidate in capture.people]
        raise InputError(f"`person`: there is no person {person}; the IDs are {ids}.")
    with translate_write_errors(folder):
        previous = identity.identify_stored_capture(folder)
        result = previous if previous and not with_capture else identity.identify_capture(capture)
    replacement = identity.CaptureReplacement(folder, previous, result, formats if person is None else [], with_capture)
    # A page that embeds a photo is the only copy of it once the source has gone.
    lost_photo = any(view.kind == "photo" and not os.path.exists(view.source) for view in capture.views)  # noqa: PTH110

    def is_stale(name: str, owner: ResultId | None) -> bool:
        return replacement.is_stale(name, owner) or (lost_photo and "report" in formats and name == "report.html")

    notes, same_capture = [], [capture_npz.FILENAME] if previous == result else []
    with (
        translate_write_errors(folder),
        replace_result(folder, result, is_stale, sources, replaceable=same_capture) as (staging, moves),
    ):
        if with_capture:
            capture_npz.write(capture, staging / capture_npz.FILENAME)
        for name in formats:
            writer = importlib.import_module(WRITERS[name].module)
            options = [animation] if WRITERS[name].animation_options else [video_cache] if name == "report" else []
            notes += writer.write(replace(capture, people=people), staging, progress, *options)
        paths = [folder / path.name for path in sorted(staging.iterdir())]
        if clash := next((path for path in paths if os.path.lexists(path) and path.resolve() in sources), None):
            raise InputError(f"{clash}: the result would overwrite its own source. Choose another folder.")
    return paths, list(dict.fromkeys([*notes, *moves]))


def resolve_sources(*captures: CaptureData) -> set[Path]:
    """The resolved paths of the captures' sources. A live source has none, nor has one that was not found."""
    paths = (Path(view.source) for capture in captures for view in capture.views)
    return {path.resolve() for path in paths if path.is_absolute()}


@contextmanager
def atomic_output(folder: Path, prefix: str = ".partial-") -> Iterator[Path]:
    """Yields a staging folder whose files move into `folder` on success. Write errors become InputError."""
    with translate_write_errors(folder), staging_folder(folder, prefix) as staging:
        yield staging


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
