"""Where weights and samples are kept, and fetching those that are missing."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from kinetrace.core.errors import ModelError
from kinetrace.core.files import sha256_of, staged
from kinetrace.core.options import Progress, no_progress
from kinetrace.models.catalog import Asset
from kinetrace.models.sources import FAILURES


def cache_folder() -> Path:
    return platformdirs.user_cache_path("kinetrace", appauthor=False)


def folders() -> list[Path]:
    """Where assets are looked for, in order. Downloads go to the first."""
    chosen = os.environ.get("KINETRACE_MODELS")
    return [Path(chosen).expanduser().absolute(), cache_folder()] if chosen else [cache_folder()]


def find(asset: Asset) -> Path | None:
    """A local copy with the right checksum, if there is one."""
    paths = (folder / asset.filename for folder in folders())
    return next((path for path in paths if path.is_file() and sha256_of(path) == asset.sha256), None)


def fetch(assets: Sequence[Asset], progress: Progress = no_progress) -> list[Path]:
    """Verified local paths of the assets. The network is used only for those that are missing."""
    found = [find(asset) for asset in assets]
    if all(found):
        return [path for path in found if path]
    paths = []
    with tempfile.TemporaryDirectory() as scratch:
        for done, (asset, path) in enumerate(zip(assets, found, strict=True)):
            progress("Downloading", done, len(assets))
            paths.append(path or _download(asset, Path(scratch)))
    progress("Downloading", len(assets), len(assets))
    return paths


def _download(asset: Asset, scratch: Path) -> Path:
    target = folders()[0] / asset.filename
    failures = []
    for source in asset.sources:
        try:
            content = source.read(scratch)
            if hashlib.sha256(content).hexdigest() != asset.sha256:
                raise OSError("the checksum is wrong")
            with staged(target.parent) as stage:
                (stage / target.name).write_bytes(content)
            return target
        except FAILURES as error:
            failures.append(f"  {source}: {str(error)[:200]}")
    problem = "has the wrong checksum" if target.exists() else "is missing"
    raise ModelError(
        f"{asset.filename} {problem} and could not be fetched:\n" + "\n".join(failures) + "\n"
        f"Run `kinetrace models fetch {asset.name}` on a machine with a network, and copy the file to "
        f"{target.parent} or to a folder that KINETRACE_MODELS names."
    )
