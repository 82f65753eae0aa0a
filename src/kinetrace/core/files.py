"""Atomic output of files and folders, file hashes, and natural sorting of names."""

import errno
import functools
import hashlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

RESULT_STAGING_PREFIX = ".partial-result-"  # of what is staged under a result folder's lock


@contextmanager
def staging_folder(folder: Path, prefix: str = ".partial-") -> Iterator[Path]:
    """Yields a scratch folder, whose contents move into `folder` only if the block raises no exception.

    A sub-folder replaces the existing one of that name. A hidden manifest beside it lists the files that we wrote, so
    that a later run removes only those and keeps any that the user added.
    """
    folder.mkdir(parents=True, exist_ok=True)
    # On Windows, tempfile's folders are private to their owner, and files stay private when moved out of them.
    scratch = staging_path(folder, prefix)
    scratch.mkdir()
    try:
        yield scratch
        with os.scandir(scratch) as entries:
            is_folder = {entry.name: entry.is_dir() for entry in entries}
        files = [scratch / name for name in sorted(is_folder) if not is_folder[name]]
        _start_writing_to_disk(files)
        for path in files:
            with path.open("rb+", buffering=0) as file:
                os.fsync(file.fileno())
            # If a file is open in Excel, fail before anything has been moved.
            if os.name == "nt" and (folder / path.name).exists():
                (folder / path.name).open("rb+").close()
        written = {scratch / name: set(_names_in(scratch / name)) for name in is_folder if is_folder[name]}
        for path, names in written.items():
            _copy_user_files(folder / path.name, path, names)
        for path, names in written.items():
            _swap_folder(folder / path.name, path, names)
        for path in files:
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def staging_path(folder: Path, prefix: str) -> Path:
    """Returns a new, random name in the folder, for a file or a folder that is still being written."""
    return folder / f"{prefix}{secrets.token_hex(4)}"


def _start_writing_to_disk(files: list[Path]) -> None:
    """Has Linux write all the files at once. They then share one commit of the journal, which each fsync waits for."""
    if sys.platform == "linux" and len(files) > 1:
        for path in files:
            with suppress(OSError), path.open("rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def published_folder(folder: Path) -> Path:
    """Returns the folder in which a result that is written into this one ends up."""
    return Path(*(part for part in folder.parts if not part.startswith(RESULT_STAGING_PREFIX)))


def natural_sort_key(name: str) -> tuple[str, str]:
    """Returns a key that sorts the numbers within names by value: 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name.lower()), name


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_signature(path: Path) -> tuple[int, ...]:
    """Returns values that change whenever the file does. Programs can reset the mtime, but not the ctime."""
    return _signature(path.stat())


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cached_sha256(path: Path) -> str:
    """Hashes a file once until it changes, because a run checks its source at several stages."""
    status = path.stat()
    return _sha256_for_signature(path.absolute(), (status.st_ino, *_signature(status)))


@functools.lru_cache(maxsize=128)
def _sha256_for_signature(path: Path, signature: tuple[int, ...]) -> str:
    return file_sha256(path)


def _copy_user_files(old: Path, new: Path, written: set[str]) -> None:
    """Copies the files that we did not write from the old folder to the new one. The old folder is unchanged."""
    user_files = set(_names_in(old)) - _read_manifest(old) if old.exists() else set()
    if clashes := user_files & written:
        raise FileExistsError(errno.EEXIST, f"{Path(old.name, min(clashes))} is not from an earlier run")
    for name in user_files:
        if (old / name).is_dir() and not (old / name).is_symlink():
            shutil.copytree(old / name, new / name, symlinks=True)
        else:
            shutil.copy2(old / name, new / name, follow_symlinks=False)


def _swap_folder(old: Path, new: Path, written: set[str]) -> None:
    """Replaces `old` with `new`.

    No system can rename over a folder that is not empty, so `old` is first moved aside. It is kept outside the scratch
    folder, where it survives a crash.
    """
    # This manifest is valid for whichever folder an interruption leaves.
    _write_manifest(old, _read_manifest(old) | written, new.parent)
    backup = old.with_name(f"{new.parent.name}-{old.name}")
    try:
        if os.path.lexists(old):
            old.rename(backup)
        new.rename(old)
    finally:
        if os.path.lexists(backup):
            backup.rename(old if new.exists() else new)
    _write_manifest(old, written, new.parent)


def written_names(folder: Path) -> set[str]:
    """The entries of a sub-folder that `staging_folder` put there, and that are still there."""
    return _read_manifest(folder) & set(_names_in(folder)) if folder.is_dir() else set()


def _names_in(folder: Path) -> Iterator[str]:
    return iter(os.listdir(folder))  # noqa: PTH208 (only the names are needed)


def manifest_path(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.written")


def _read_manifest(folder: Path) -> set[str]:
    path = manifest_path(folder)
    return set(os.fsdecode(path.read_bytes()).split("\0")) if path.exists() else set()


def _write_manifest(folder: Path, names: set[str], scratch: Path) -> None:
    draft = scratch / manifest_path(folder).name
    draft.write_bytes(os.fsencode("\0".join(sorted(names))))
    draft.replace(manifest_path(folder))


def combined_sha256(paths: list[Path]) -> str:
    """Returns one hash for these files, which depends on their order."""
    return hashlib.sha256("".join(map(file_sha256, paths)).encode()).hexdigest()
