"""Which data set a path holds, and where its files and a user's results are."""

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

_PARSE_ERRORS = (
    *(OSError, EOFError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, MemoryError),
    *(RuntimeError, struct.error, MatReadError, zipfile.BadZipFile, zlib.error),
)


def identify_dataset(path: Path, sets: Mapping[str, ModuleType], name: str | None) -> ModuleType:
    """The set of that name, or else the only one whose files are there."""
    if name is not None and name.lower() not in sets:
        raise InputError(f"--set is one of {', '.join(sets)}; got {name!r}.")
    with translate_read_errors(path, "a data set", "Check the name and the folder."):
        path.stat()
        names = [name.lower()] if name else [name for name, module in sets.items() if module.recognises(path)]
    if len(names) > 1:
        raise InputError(f"{path}: it has files of {' and '.join(names)}. Choose with --set.")
    if not names:
        raise InputError(
            f"{path}: this is none of the data sets {', '.join(sets)}. "
            "Give the set's own folder; with --set NAME, the message says which files that needs."
        )
    return sets[names[0]]


@contextmanager
def translate_read_errors(path: Path, what: str, fix: str) -> Iterator[None]:
    """Others' files can be wrong in more ways than are worth telling apart."""
    try:
        yield
    except _PARSE_ERRORS as error:
        cause = error.strerror if isinstance(error, OSError) and error.filename == str(path) else None
        cause = cause or f"{type(error).__name__}: {error}"[:300]
        raise InputError(f"{path}: it cannot be read as {what} ({cause}). {fix}") from error


def find_files(path: Path, *patterns: str) -> list[Path]:
    """The matches of the first pattern that has any, in order. A file is its own match if its name fits."""
    if path.is_file():
        return [path] if any(path.match(pattern.rpartition("/")[2]) for pattern in patterns) else []
    for pattern in patterns:
        if found := [file for file in path.glob(pattern) if not file.name.startswith(".")]:
            return sorted(found, key=lambda file: natural_sort_key(str(file)))
    return []


def normalise_name(name: str) -> str:
    """In lower case, with one underscore between words: `S9/Posing 1` is `s9_posing_1`."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def find_result_files(path: Path, names: Iterable[str], patterns: tuple[str, ...]) -> dict[str, Path]:
    """The file of results for each name that has one: a file so named, or one in a folder so named.

    Two levels may make up a name, as `S9/Videos/Posing` does `S9_Posing`. Earlier patterns win.
    """
    wanted = {normalise_name(name): name for name in names}
    if path.is_file() and len(wanted) == 1:
        return dict.fromkeys(wanted.values(), path)
    top, found = path.absolute().parent if path.is_dir() else path.absolute().parent.parent, dict[str, Path]()
    for pattern in patterns:
        files: dict[str, Path] = {}
        for file in find_files(path, f"**/{pattern}"):
            parts = [normalise_name(part) for part in file.absolute().relative_to(top).with_suffix("").parts]
            fitting = [key for key in (*parts, *map("_".join, combinations(parts, 2))) if key in wanted]
            name = wanted[max(reversed(fitting), key=len)] if fitting else None
            if name and name not in found and files.setdefault(name, file) != file:
                raise InputError(f"{files[name]} and {file} are both results for {name}. Give a folder with one.")
        found |= files
    return found
