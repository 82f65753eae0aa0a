"""Keeps the user's folder names out of a stored capture, and finds its sources again when it is loaded.

A stored view has its source's file name, and a hint such as `/4f1/09c/e77`, with a short hash in place of each folder's
name. Many names share each hash, so the hint tells a recipient nothing, but it picks the right folders out of those
that exist. Its last part also finds a source that was moved together with the capture.
"""

import functools
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from kinetrace.core.capture import CaptureData, View
from kinetrace.core.files import cached_sha256

_HASH_DIGITS = 3
_MAX_DEPTH = 64  # folders
_HINT = re.compile(r"([A-Za-z]:)?((/[0-9a-f]+)*)/")
_FILE_SETTINGS = ("calibration", "lifter", "imu", "depth", "standing")
_HUB_NAME = re.compile(r"(?!.*\.onnx$)[\w:-][\w.:-]*/[\w.@-]+", re.IGNORECASE)  # such as "owner/model"


def hide_sources(capture: CaptureData) -> CaptureData:
    """The capture as it is stored: with no folder's name in its views, settings or notes."""
    capture = hide_setting_paths(capture)
    return replace(capture, views=tuple(map(_hide_source, capture.views)))


def hide_setting_paths(capture: CaptureData) -> CaptureData:
    """Reduces the paths in the settings and the notes to file names. The views still locate their sources."""
    paths = {
        name: _parse(value)
        for name, value in capture.settings.items()
        if isinstance(value, str)
        and (name in _FILE_SETTINGS or (name in ("model", "detector") and not _HUB_NAME.fullmatch(value)))
    }
    sources = [path for view in capture.views if (path := _parse(view.source)).is_absolute()]
    notes = tuple(hide_folders(note, (*paths.values(), *sources)) for note in capture.notes)
    return replace(capture, settings=capture.settings | {name: path.name for name, path in paths.items()}, notes=notes)


def hide_folders(text: str, paths: Iterable[PurePath]) -> str:
    """Removes the folders that hold these paths from a message that will be stored or shown on a page."""
    for path in sorted((path for path in paths if path.parent.name), key=str, reverse=True):
        text = re.sub(rf"(?<!\S){re.escape(str(path).removesuffix(path.name))}", "", text)
    return text


def locate_sources(capture: CaptureData, folder: Path) -> CaptureData:
    """Gives each view of a capture from this folder its source's path. A source that is not found keeps its name."""
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (it also removes "..")
    views = (replace(_locate_source(view, folder), capture_folder=str(folder)) for view in capture.views)
    return replace(capture, views=tuple(views))


def _parse(path: str) -> PurePath:
    """A capture may have been made on another operating system."""
    return PureWindowsPath(path) if os.name == "nt" or PureWindowsPath(path).is_absolute() else PurePosixPath(path)


def _hide_source(view: View) -> View:
    path = _parse(view.source)
    if not path.root:  # a live source, or one that was not found
        return view
    if Path(view.source).is_absolute():
        path = Path(os.path.realpath(path.parent), path.name) if path.name != ".." else Path(os.path.realpath(path))
    drive = path.drive if path.drive.endswith(":") else ""
    hint = "/".join([drive, *map(_hash_name, path.parts[1:-1]), ""])
    return replace(view, source=path.name, source_hint=hint)


def _locate_source(view: View, folder: Path) -> View:
    if Path(view.source).is_absolute() and os.path.exists(view.source):  # noqa: PTH110 (stored by an earlier release)
        return view
    hidden = _hide_source(view)
    hint = _HINT.fullmatch(hidden.source_hint)
    if not hint or Path(hidden.source).name != hidden.source:
        return view
    hashes = hint[2].split("/")[1:][-_MAX_DEPTH:]
    found = next(_find_source(hidden, Path(f"{hint[1] or ''}/"), hashes, folder), None)
    return replace(view, source=str(found.absolute()), source_hint="") if found else view


def _find_source(view: View, root: Path, hashes: list[str], folder: Path) -> Iterator[Path]:
    """Looks where the source was; then for ever shorter ends of that path, from the capture's folder upwards."""
    # On shared machines /home cannot be listed, so the home folder is a starting point of its own.
    starts = (folder, *folder.parents, Path(os.path.expanduser("~")))  # noqa: PTH111 (Path.home may raise)
    searches = [(root, hashes), *((start, hashes[n:]) for n in range(len(hashes)) for start in starts)]
    for start, remaining in searches:
        yield from filter(os.path.exists, (match / view.source for match in _match_folders(start, remaining)))
    for path in (start / view.source for start in starts):  # a name alone proves too little
        with suppress(OSError):
            if path.is_file() and cached_sha256(path) == view.sha256:
                yield path


def _match_folders(start: Path, hashes: Sequence[str]) -> list[Path]:
    folders = {start}
    for name_hash in hashes:
        folders = {folder / name for folder in folders for name in _subfolders(folder).get(name_hash, ())}
    return sorted(folders)


def _subfolders(folder: Path) -> dict[str, list[str]]:
    try:
        status = folder.stat()
        return _subfolders_by_hash(folder, (status.st_mtime_ns, status.st_nlink, status.st_ino))
    except OSError:
        return {}


@functools.lru_cache(maxsize=256)
def _subfolders_by_hash(folder: Path, signature: tuple[int, ...]) -> dict[str, list[str]]:
    """Cached until the folder changes, because every capture of a batch searches the same folders."""
    names: dict[str, list[str]] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                names.setdefault(_hash_name(entry.name), []).append(entry.name)
    return names


def _hash_name(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:_HASH_DIGITS]
