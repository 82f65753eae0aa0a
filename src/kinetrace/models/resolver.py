"""Resolves model names and paths to local files, and downloads models in advance for offline use."""

from collections.abc import Sequence
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.models import hub, store
from kinetrace.models.catalog import DEFAULT_ASSETS, OPTIONAL_MODELS, Asset, HubRepository

SHORT_NAMES: dict[str, Asset | HubRepository] = {**DEFAULT_ASSETS, **OPTIONAL_MODELS}
_MODEL_SUFFIXES = (".onnx", ".pt", ".pth", ".safetensors", ".tflite", ".zip")


def find_local(entry: Asset | HubRepository) -> Path | None:
    """Returns the file of a catalogue entry, if it has been downloaded."""
    return store.find(entry) if isinstance(entry, Asset) else hub.find(entry.address)


def resolve_model(name: str, progress: Progress = no_progress) -> Path:
    """Returns the local file for a value of `model` or `detector`, downloading it if necessary.

    The value is tried as a file, a short name, a folder of Hugging Face files, and a Hugging Face name, in that order.
    """
    path, entry = Path(name).expanduser(), SHORT_NAMES.get(name.lower())
    if path.is_file():
        return path
    if isinstance(entry, Asset):
        return store.fetch([entry], progress)[0]
    if entry:
        return hub.fetch(entry.address, progress, entry.sha256)
    if name and path.is_dir():
        return hub.onnx_from_folder(path)
    # A mistyped local path must not be sent to the hub.
    match = hub.NAME_PATTERN.fullmatch(name)
    if match and not _looks_like_a_path(match[1]):
        return hub.fetch(name, progress)
    raise InputError(
        f"{name}: there is no such model or file. Give an ONNX file, a Hugging Face name such as "
        f"facebook/detr-resnet-50, or one of {', '.join(OPTIONAL_MODELS)}."
    )


def _looks_like_a_path(name: str) -> bool:
    return Path(name).suffix.lower() in _MODEL_SUFFIXES or Path(name).parent.is_dir()


def fetch_models(
    names: Sequence[str] = (), folder: PathLike | None = None, progress: Progress = no_progress
) -> list[Path]:
    """Downloads and verifies models, so that later runs need no network. Returns their files.

    Args:
        names: values that `model` and `detector` accept. The default is BlazePose and the sample video.
        folder: a folder to copy them to, always with BlazePose and the sample, for use as `KINETRACE_MODELS`.

    Raises:
        InputError: a name is not that of a model.
        ModelError: a file cannot be downloaded or written.
    """
    paths = [resolve_model(name, progress) for name in names]
    if folder is not None or not names:
        paths = list(dict.fromkeys([*store.fetch(list(DEFAULT_ASSETS.values()), progress), *paths]))
    destination = store.search_folders()[0] if folder is None else Path(folder).expanduser().absolute()
    # A file that was given by its path is looked up by that path, so copying it would not help.
    other_folders = set(store.search_folders()) - {destination}
    return [
        store.save(path.read_bytes(), destination / path.name) if path.parent in other_folders else path
        for path in paths
    ]
