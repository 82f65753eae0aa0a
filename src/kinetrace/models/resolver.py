"""From what `--model` or `--detector` says to a file.

Fetching ahead of time, for this machine or for one with no network.
"""

from collections.abc import Sequence
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.models import hub, store
from kinetrace.models.catalog import DEFAULT_ASSETS, OPTIONAL_MODELS, Asset, HubRepository

SHORT_NAMES: dict[str, Asset | HubRepository] = {**DEFAULT_ASSETS, **OPTIONAL_MODELS}


def find_local(entry: Asset | HubRepository) -> Path | None:
    return store.find(entry) if isinstance(entry, Asset) else hub.find(entry.address)


def resolve_model(name: str, progress: Progress = no_progress) -> Path:
    """A file, a short name, a folder of Hugging Face files, or a name on Hugging Face; in that order."""
    path, entry = Path(name).expanduser(), SHORT_NAMES.get(name.lower())
    if path.is_file():
        return path
    if isinstance(entry, Asset):
        return store.fetch([entry], progress)[0]
    if entry:
        return hub.fetch(entry.address, progress, entry.sha256)
    if name and path.is_dir():
        return hub.onnx_from_folder(path)
    # A mistyped path must not be sent anywhere.
    if (match := hub.NAME_PATTERN.fullmatch(name)) and not (
        _looks_like_a_file(match[1]) or Path(match[1]).parent.is_dir()
    ):
        return hub.fetch(name, progress)
    raise InputError(
        f"{name}: there is no such model or file. Give an ONNX file, a Hugging Face name such as "
        f"facebook/detr-resnet-50, or one of {', '.join(OPTIONAL_MODELS)}."
    )


def _looks_like_a_file(name: str) -> bool:
    return Path(name).suffix.lower() in (".onnx", ".pt", ".pth", ".safetensors", ".tflite", ".zip")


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
    paths = [resolve_model(name, progress) for name in names]
    if folder is not None or not names:
        paths = list(dict.fromkeys([*store.fetch(list(DEFAULT_ASSETS.values()), progress), *paths]))
    home = store.search_folders()[0] if folder is None else Path(folder).expanduser().absolute()
    # A file that was named by its path is found by that path, so a copy would be of no use.
    elsewhere = set(store.search_folders()) - {home}
    return [store.save(path.read_bytes(), home / path.name) if path.parent in elsewhere else path for path in paths]
