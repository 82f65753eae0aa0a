"""Decides what a new result may replace in its folder, and moves everything else to a backup folder.

Only kinetrace's own, unedited files of the same result are replaced. A hidden ledger in the folder records which result
each file belongs to, and its sha256, so a new kind of file needs no entry in any list.
"""

import hashlib
import itertools
import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from kinetrace.core import files

LEDGER_NAME = ".outputs.json"
NOTE_PREFIX = "Moved aside to "
_BACKUP_NAME = re.compile(r"(.+-)?earlier-\d+")
_VIDEO_SUFFIXES = (".mp4", ".webm")
_MAX_LISTED_FILES = 4


class ResultId(NamedTuple):
    """Which result a file belongs to.

    Attributes:
        kind: such as "capture" or "score". A folder holds one result of each kind.
        key: a hash that is equal only for the same result.
        subject: a hash of the recording that it describes.
    """

    kind: str
    key: str
    subject: str = ""


class LedgerEntry(NamedTuple):
    result: ResultId
    sha256: str


class PendingOutput(NamedTuple):
    """Write the new files into `staging`. `notes` says what was moved aside, once the block has ended."""

    staging: Path
    notes: list[str]


IsStale = Callable[[str, ResultId | None], bool]


@contextmanager
def replace_result(
    folder: Path,
    result: ResultId | None,
    is_stale: IsStale = lambda name, owner: False,
    sources: Collection[Path] = (),
    backup_beside: bool = False,
    replaceable: Collection[str] = (),
) -> Iterator[PendingOutput]:
    """Moves the staged files into `folder` if the block raises no exception. The caller holds the folder's lock.

    First, these move to a new `earlier-N` folder: every file of another result of this kind, and any file in the way
    that is edited or not ours.

    Args:
        result: None leaves no record in the folder, so any later, different file of the same name moves these aside.
        is_stale: whether another entry of the folder would be mistaken for part of the new result, and must move too.
            It is given the entry's name, and the result that it belongs to if the ledger has one.
        sources: resolved paths of inputs, which are never moved.
        backup_beside: put the backup beside `folder`, as `<name>-earlier-N`, if its parent can be written.
        replaceable: names that the caller knows to be of this result, whatever the ledger says.
    """
    notes: list[str] = []
    remove_staging_folders(folder)
    with ExitStack() as rollback:
        with files.staging_folder(folder, files.RESULT_STAGING_PREFIX) as staging:
            yield PendingOutput(staging, notes)
            ledger = read_ledger(folder)
            staged = {path.name: _content_sha256(path, _list_names(path)) for path in staging.iterdir()}
            outgoing = [
                name
                for name in _select_outgoing(folder, ledger, staged, result, is_stale)
                if name not in replaceable and (name in staged or not _holds_any(folder / name, sources))
            ]
            _link_identical_videos(folder, staging, {name: staged[name] for name in outgoing if name in staged})
            kept = {name: entry for name, entry in ledger.items() if name not in outgoing and name not in staged}
            if result:
                kept |= {name: LedgerEntry(result, sha256) for name, sha256 in staged.items()}
            if kept or ledger:
                _write_ledger(staging, kept)
            if paths := [path for name in outgoing for path in _paths_to_move(folder / name, staging / name)]:
                backup = _create_backup_folder(folder, backup_beside)
                rollback.callback(_restore, paths, folder, backup, _read_ledger_bytes(folder))
                _write_ledger(backup, {name: entry for name, entry in ledger.items() if name in outgoing})
                for path in paths:
                    _move(path, backup / path.relative_to(folder))
                notes.append(_describe_move(outgoing, backup, ledger, result))
        rollback.pop_all()


def remove_staging_folders(folder: Path) -> None:
    """Removes the partial output of a killed run. The caller must hold the folder's lock."""
    # A longer name is the backup of a subfolder that was being replaced, and may be its only copy.
    for staging in folder.glob(files.RESULT_STAGING_PREFIX + "?" * 8):
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            staging.unlink()  # the draft of a manifest is a file


def read_ledger(folder: Path) -> dict[str, LedgerEntry]:
    """The entries of the files that are still there. Without a readable ledger, no file counts as ours."""
    try:
        stored = json.loads(_read_ledger_bytes(folder))
        present = set(_list_names(folder))
        return {name: LedgerEntry(ResultId(*entry[0]), entry[1]) for name, entry in stored.items() if name in present}
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        return {}


def has_content(path: Path, sha256: str) -> bool:
    """Whether a file, or the part of a subfolder that kinetrace wrote, has this hash."""
    with suppress(OSError):
        return not path.is_symlink() and _content_sha256(path, files.written_names(path)) == sha256
    return False


def is_backup(folder: Path) -> bool:
    """Whether this folder holds files that were moved aside. Searches for inputs skip it."""
    return bool(_BACKUP_NAME.fullmatch(folder.name)) and (folder / LEDGER_NAME).exists()


def is_in_backup(path: Path, root: Path) -> bool:
    """Whether a path that was found under `root` lies in a backup folder below it."""
    return any(map(is_backup, path.parents[: max(len(path.parts) - len(root.parts) - 1, 0)]))


def log_moves(notes: Iterable[str]) -> None:
    """Reports what was moved aside, for calls that return no notes. By default, Python prints it to stderr."""
    for note in notes:
        if note.startswith(NOTE_PREFIX):
            logging.getLogger("kinetrace").warning("%s", note)


def _select_outgoing(
    folder: Path, ledger: dict[str, LedgerEntry], staged: dict[str, str], result: ResultId | None, is_stale: IsStale
) -> Iterator[str]:
    for name in sorted({*_list_names(folder), *staged}):
        entry = ledger.get(name)
        owner = entry.result if entry else None
        if not os.path.lexists(folder / name):
            continue
        if (owner and result and owner.kind == result.kind and owner.key != result.key) or is_stale(name, owner):
            yield name
        elif name in staged:
            expected = entry.sha256 if entry and owner == result else staged[name]
            if not has_content(folder / name, expected):
                yield name


def _holds_any(path: Path, sources: Collection[Path]) -> bool:
    return any(source.is_relative_to(os.path.realpath(path)) for source in sources)


def _paths_to_move(path: Path, staged: Path) -> list[Path]:
    """An entry moves whole, except a subfolder that is being rewritten, in which the user's own files stay."""
    listing = [manifest] if (manifest := files.manifest_path(path)).exists() else []
    if not (staged.is_dir() and path.is_dir()) or path.is_symlink():
        return [path, *listing]
    ours_or_in_the_way = files.written_names(path) | set(_list_names(staged))
    return [path / name for name in _list_names(path) if name in ours_or_in_the_way] + listing


def _create_backup_folder(folder: Path, beside: bool) -> Path:
    resolved = folder.resolve()
    beside = beside and bool(resolved.name) and not os.path.ismount(resolved) and os.access(resolved.parent, os.W_OK)
    for number in itertools.count(1):
        backup = resolved.with_name(f"{resolved.name}-earlier-{number}") if beside else folder / f"earlier-{number}"
        with suppress(FileExistsError):
            # The result may be private, and beside its folder it no longer has that folder's protection.
            backup.mkdir(mode=resolved.stat().st_mode & 0o777 if beside else 0o777)
            break
    return backup


def _move(path: Path, destination: Path) -> None:
    destination.parent.mkdir(exist_ok=True)
    path.rename(destination)


def _restore(paths: list[Path], folder: Path, backup: Path, earlier_ledger: bytes) -> None:
    """Puts the earlier files back after a failure, unless the new result has begun to take their place."""
    moved = [path for path in paths if os.path.lexists(backup / path.relative_to(folder))]
    if any(map(os.path.lexists, moved)) or _read_ledger_bytes(folder) != earlier_ledger:
        return
    with suppress(OSError):
        for path in moved:
            _move(backup / path.relative_to(folder), path)
        (backup / LEDGER_NAME).unlink(missing_ok=True)
        for emptied in (*backup.iterdir(), backup):
            emptied.rmdir()


def _link_identical_videos(folder: Path, staging: Path, staged: dict[str, str]) -> None:
    """A clip that is run again with other settings has the same video, which then takes its space only once."""
    for name, sha256 in staged.items():
        if name.endswith(_VIDEO_SUFFIXES) and has_content(folder / name, sha256):
            with suppress(OSError):  # the file system has no hard links
                if not (folder / name).samefile(staging / name):
                    (link := staging / f".{name}").hardlink_to(folder / name)
                    link.replace(staging / name)


def _describe_move(names: list[str], backup: Path, ledger: dict[str, LedgerEntry], result: ResultId | None) -> str:
    names = [name for name in names if not name.startswith(".")] or names
    listed = ", ".join(names[:_MAX_LISTED_FILES])
    if len(names) > _MAX_LISTED_FILES:
        listed += f" and {len(names) - _MAX_LISTED_FILES} more"
    edited = all(name in ledger and ledger[name].result == result for name in names)
    return f"{NOTE_PREFIX}{backup}, as {'edited' if edited else 'not part of this result'}: {listed}."


def _content_sha256(path: Path, names: Iterable[str]) -> str:
    """The hash of a file, or of these entries of a folder."""
    if not path.is_dir():
        return files.cached_sha256(path) if path.is_file() else ""
    hashes = [(name, _content_sha256(path / name, _list_names(path / name))) for name in sorted(names)]
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()


def _list_names(path: Path) -> list[str]:
    return [entry.name for entry in path.iterdir()] if path.is_dir() else []


def _read_ledger_bytes(folder: Path) -> bytes:
    with suppress(OSError):
        return (folder / LEDGER_NAME).read_bytes()
    return b""


def _write_ledger(folder: Path, ledger: dict[str, LedgerEntry]) -> None:
    (folder / LEDGER_NAME).write_text(json.dumps(ledger, sort_keys=True), encoding="ascii")
