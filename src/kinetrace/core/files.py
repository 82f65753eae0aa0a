"""Files that appear whole or not at all, and their hashes."""

import errno
import functools
import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staging_folder(folder: Path, prefix: str = ".partial-") -> Iterator[Path]:
    """Yields a scratch folder whose files and sub-folders move into `folder` only if the block ends well.

    A sub-folder replaces the earlier one whole. A hidden list beside it says which files were written there,
    so that those go and any others stay.
    """
    folder.mkdir(parents=True, exist_ok=True)
    # On Windows, tempfile's folders are for their owner alone, and files stay so when they are moved out.
    scratch = folder / f"{prefix}{secrets.token_hex(4)}"
    scratch.mkdir()
    try:
        yield scratch
        files = sorted(path for path in scratch.iterdir() if path.is_file())
        for path in files:
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            if os.name == "nt" and (folder / path.name).exists():  # one that is open in Excel fails before any moves
                (folder / path.name).open("rb+").close()
        written = {path: set(_names_in(path)) for path in scratch.iterdir() if path.is_dir()}
        for path, names in written.items():
            _copy_user_files(folder / path.name, path, names)
        for path, names in written.items():
            _swap_folder(folder / path.name, path, names)
        for path in files:
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def natural_sort_key(name: str) -> tuple[str, str]:
    """A key that sorts names with their numbers in order: 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name.lower()), name


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_signature(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does. No program can set the last of these back."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cached_sha256(path: Path) -> str:
    """Read once for each version of the file, since a run checks its source at several stages."""
    return _sha256_for_signature(path.absolute(), (path.stat().st_ino, *file_signature(path)))


@functools.lru_cache(maxsize=128)
def _sha256_for_signature(path: Path, version: tuple[int, ...]) -> str:
    return file_sha256(path)


def _copy_user_files(old: Path, new: Path, written: set[str]) -> None:
    """Gives the new folder whatever someone else put in the old one, which is left as it is."""
    strangers = set(_names_in(old)) - _read_manifest(old) if old.exists() else set()
    if clashes := strangers & written:
        raise FileExistsError(errno.EEXIST, f"{Path(old.name, min(clashes))} is not from an earlier run")
    for name in strangers:
        if (old / name).is_dir() and not (old / name).is_symlink():
            shutil.copytree(old / name, new / name, symlinks=True)
        else:
            shutil.copy2(old / name, new / name, follow_symlinks=False)


def _swap_folder(old: Path, new: Path, written: set[str]) -> None:
    """No system renames over a full folder. The earlier one waits outside the scratch, where a crash leaves it."""
    _write_manifest(old, _read_manifest(old) | written, new.parent)  # true of whichever folder an interruption leaves
    aside = old.with_name(f"{new.parent.name}-{old.name}")
    try:
        if os.path.lexists(old):
            old.rename(aside)
        new.rename(old)
    finally:
        if os.path.lexists(aside):
            aside.rename(old if new.exists() else new)
    _write_manifest(old, written, new.parent)


def _names_in(folder: Path) -> Iterator[str]:
    return (path.name for path in folder.iterdir())


def _manifest_path(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.written")


def _read_manifest(folder: Path) -> set[str]:
    return (
        set(os.fsdecode(_manifest_path(folder).read_bytes()).split("\0")) if _manifest_path(folder).exists() else set()
    )


def _write_manifest(folder: Path, names: set[str], scratch: Path) -> None:
    draft = scratch / _manifest_path(folder).name
    draft.write_bytes(os.fsencode("\0".join(sorted(names))))
    draft.replace(_manifest_path(folder))


def combined_sha256(paths: list[Path]) -> str:
    """One hash for the files of a folder, in this order."""
    return hashlib.sha256("".join(map(file_sha256, paths)).encode()).hexdigest()
