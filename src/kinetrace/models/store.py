"""The local cache of weights and samples, and the download of missing ones."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from kinetrace.core.errors import ModelError
from kinetrace.core.files import cached_sha256, staging_folder
from kinetrace.core.options import Progress, no_progress
from kinetrace.models.catalog import DEFAULT_ASSETS, Asset
from kinetrace.models.sources import DOWNLOAD_ERRORS


def cache_folder() -> Path:
    return platformdirs.user_cache_path("kinetrace", appauthor=False)


def search_folders() -> list[Path]:
    """Returns the folders that are searched for assets, in order. Downloads go to the first."""
    chosen = os.environ.get("KINETRACE_MODELS")
    return [Path(chosen).expanduser().absolute(), cache_folder()] if chosen else [cache_folder()]


def find(asset: Asset) -> Path | None:
    """Returns a local copy with the correct checksum, if there is one."""
    for path in (folder / asset.filename for folder in search_folders()):
        try:
            if cached_sha256(path) == asset.sha256:
                return path
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise ModelError(
                f"{path}: it cannot be read ({error.strerror}). Change its permissions, or delete it."
            ) from error
    return None


def fetch(assets: Sequence[Asset], progress: Progress = no_progress) -> list[Path]:
    """Returns verified local paths, downloading only the missing assets. One failure does not stop the others."""
    local = [find(asset) for asset in assets]
    if missing := [asset for asset, path in zip(assets, local, strict=True) if path is None]:
        _download_all(missing, progress)
    return [path or search_folders()[0] / asset.filename for asset, path in zip(assets, local, strict=True)]


def save(content: bytes, target: Path) -> Path:
    """Writes a file atomically, and returns its path."""
    try:
        with staging_folder(target.parent) as stage:
            (stage / target.name).write_bytes(content)
    except OSError as error:
        if not (os.access(target, os.R_OK) and target.is_file() and target.read_bytes() == content):
            # Otherwise another process saved it first, and Windows cannot replace a file in use.
            raise ModelError(
                f"{target}: it cannot be written ({error.strerror}). Free some space, or set KINETRACE_MODELS to a "
                "writable folder."
            ) from error
    return target


def offline_hint(names: Sequence[str]) -> str:
    """Explains how to copy these models to a machine with no network."""
    command = " ".join(["kinetrace models fetch -o weights", *(name for name in names if name not in DEFAULT_ASSETS)])
    return (
        f"Run `{command}` on a machine with a network. Copy its files to {search_folders()[0]}, "
        "or copy the folder anywhere and set KINETRACE_MODELS to it."
    )


def _download_all(assets: Sequence[Asset], progress: Progress) -> None:
    failures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for done, asset in enumerate(assets):
            progress("Downloading", done, len(assets))
            if failure := _download(asset, Path(scratch)):
                failures[asset.name] = failure
    if failures:
        raise ModelError("\n".join([*failures.values(), offline_hint(list(failures))]))
    progress("Downloading", len(assets), len(assets))


def _download(asset: Asset, scratch: Path) -> str | None:
    """Saves the asset from the first source that works. Returns an error message if none does."""
    target, failures = search_folders()[0] / asset.filename, []
    for source in asset.sources:
        try:
            content = source.read(scratch)
            if hashlib.sha256(content).hexdigest() != asset.sha256:
                raise OSError("the checksum is wrong")
        except DOWNLOAD_ERRORS as error:
            failures.append(f"  {source}: {str(error)[:200]}")
        else:
            save(content, target)
            return None
    problem = "has the wrong checksum" if target.exists() else "is missing"
    return "\n".join([f"{asset.filename} {problem} and could not be fetched:", *failures])
