"""The table of formats that a capture can be written in."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from kinetrace.core.capture import Capture
from kinetrace.core.errors import InputError
from kinetrace.core.files import staged
from kinetrace.core.options import Progress
from kinetrace.formats import capture_npz, csv_tables, overlay

Writer = Callable[[Capture, Path, Progress], None]  # writes its files into the folder

WRITERS: dict[str, Writer] = {"csv": csv_tables.write, "overlay": overlay.write}


def chosen(formats: Iterable[str] | str) -> list[str]:
    """Checked names of formats, from a list or a comma-separated string."""
    names = [name.strip().lower() for name in (formats.split(",") if isinstance(formats, str) else formats)]
    if unknown := [name for name in names if name and name not in WRITERS]:
        raise InputError(f"--export: {unknown[0]!r} is not a format. Choose from {', '.join(WRITERS)}.")
    return [name for name in WRITERS if name in names]


def write(capture: Capture, folder: Path, formats: list[str], progress: Progress) -> list[Path]:
    """Earlier files in the folder are replaced only once all the new ones are whole."""
    sources = {Path(view.source).resolve() for view in capture.views}
    try:
        with staged(folder) as stage:
            capture_npz.write(capture, stage / capture_npz.NAME)
            for name in formats:
                WRITERS[name](capture, stage, progress)
            paths = [folder / path.name for path in sorted(stage.iterdir())]
            if clash := next((path for path in paths if path.resolve() in sources), None):
                raise InputError(f"{clash}: the result would overwrite its own source. Choose another folder.")
    except OSError as error:
        raise _unwritable(folder, error) from error
    return paths


def require_writable(folder: Path) -> None:
    """Finds out before the work, not after it, and leaves nothing behind."""
    try:
        nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise _unwritable(folder, error) from error


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"{folder}: results cannot be written here ({error.strerror}). Choose another folder.")
