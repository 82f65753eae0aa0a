"""Identifies the dataset at a path, and locates its files and a user's result files."""

import re
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from types import ModuleType

from scipy.io.matlab import MatReadError

from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_sort_key
from kinetrace.formats.output_folder import is_in_backup

_PARSE_ERRORS = (
    *(OSError, EOFError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, MemoryError),
    *(RuntimeError, struct.error, MatReadError, zipfile.BadZipFile, zlib.error),
)


def identify_dataset(path: Path, datasets: Mapping[str, ModuleType], name: str | None) -> ModuleType:
    """Returns the module of the named dataset, or else of the only one whose files are at the path."""
    if name is not None and name.lower() not in datasets:
        raise InputError(f"`name` must be one of {', '.join(datasets)}; got {name!r}.")
    with translate_read_errors(path, "a dataset", "Check the name and the folder."):
        path.stat()
        names = [name.lower()] if name else [name for name, module in datasets.items() if module.recognises(path)]
    if len(names) > 1:
        raise InputError(f"{path}: it has files of {' and '.join(names)}. Choose one with `name`.")
    if not names:
        raise InputError(
            f"{path}: this is none of the datasets {', '.join(datasets)}. "
            "Give the dataset's own folder, or pass `name` to see which files that dataset needs."
        )
    return datasets[names[0]]


@contextmanager
def translate_read_errors(path: Path, description: str, hint: str) -> Iterator[None]:
    """Turns any parsing error into an `InputError` that names the file and gives the hint.

    Third-party files can be malformed in too many ways to diagnose each one.
    """
    try:
        yield
    except _PARSE_ERRORS as error:
        cause = error.strerror if isinstance(error, OSError) and error.filename == str(path) else None
        cause = cause or f"{type(error).__name__}: {error}"[:300]
        raise InputError(f"{path}: it cannot be read as {description} ({cause}). {hint}") from error


def find_files(path: Path, *patterns: str) -> list[Path]:
    """Returns the sorted matches of the first glob pattern that has any.

    If the path is itself a file, it is returned when its name fits a pattern.
    """
    if path.is_file():
        return [path] if any(path.match(pattern.rpartition("/")[2]) for pattern in patterns) else []
    for pattern in patterns:
        visible = (file for file in path.glob(pattern) if not file.name.startswith("."))
        if found := [file for file in visible if not is_in_backup(file, path)]:
            return sorted(found, key=lambda file: natural_sort_key(str(file)))
    return []


def normalise_name(name: str) -> str:
    """Converts a name to lower-case words joined by underscores: `S9/Posing 1` becomes `s9_posing_1`."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def find_result_files(path: Path, names: Iterable[str], patterns: tuple[str, ...]) -> dict[str, Path]:
    """Maps each name to its result file, which either has that name or lies in a folder that has.

    Two path components may form one name, as `S9/Videos/Posing` forms `S9_Posing`. Earlier patterns take priority.
    """
    wanted = {normalise_name(name): name for name in names}
    if path.is_file() and len(wanted) == 1:
        return dict.fromkeys(wanted.values(), path)
    root, found = path.absolute().parent if path.is_dir() else path.absolute().parent.parent, dict[str, Path]()
    for pattern in patterns:
        files: dict[str, Path] = {}
        for file in find_files(path, f"**/{pattern}"):
            parts = [normalise_name(part) for part in file.absolute().relative_to(root).with_suffix("").parts]
            matching = [key for key in (*parts, *map("_".join, combinations(parts, 2))) if key in wanted]
            name = wanted[max(reversed(matching), key=len)] if matching else None
            if name and name not in found and files.setdefault(name, file) != file:
                raise InputError(f"{files[name]} and {file} are both results for {name}. Give a folder with one.")
        found |= files
    return found
