"""Fetching ahead of time, for this machine or for one with no network."""

from collections.abc import Sequence
from pathlib import Path

from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.models import naming, store
from kinetrace.models.catalog import CATALOG


def fetch_models(
    names: Sequence[str] = (), folder: PathLike | None = None, progress: Progress = no_progress
) -> list[Path]:
    """Downloads and verifies models, so that later runs need no network. Returns their files.

    Args:
        names: as `--model` and `--detector` take them. With none, BlazePose and the sample.
        folder: also copy them here, always with BlazePose and the sample. `KINETRACE_MODELS` can then name it.

    Raises:
        InputError: a name is no model's.
        ModelError: a file is out of reach, or cannot be written.
    """
    paths = [naming.fetch(name, progress) for name in names]
    if folder is not None or not names:
        paths = list(dict.fromkeys([*store.fetch(list(CATALOG.values()), progress), *paths]))
    home = store.folders()[0] if folder is None else Path(folder).expanduser().absolute()
    # A file that was named by its path is found by that path, so a copy would be of no use.
    elsewhere = set(store.folders()) - {home}
    return [store.save(path.read_bytes(), home / path.name) if path.parent in elsewhere else path for path in paths]
