"""From what `--model` or `--detector` says to a file."""

from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress, no_progress
from kinetrace.models import hub, store
from kinetrace.models.catalog import CATALOG, OFFERED, Asset, Repository

SHORT_NAMES: dict[str, Asset | Repository] = {**CATALOG, **OFFERED}


def find(entry: Asset | Repository) -> Path | None:
    return store.find(entry) if isinstance(entry, Asset) else hub.find(entry.address)


def fetch(name: str, progress: Progress = no_progress) -> Path:
    """A file, a short name, a folder of Hugging Face files, or a name on Hugging Face; in that order."""
    path, entry = Path(name).expanduser(), SHORT_NAMES.get(name.lower())
    if path.is_file():
        return path
    if isinstance(entry, Asset):
        return store.fetch([entry], progress)[0]
    if entry:
        return hub.fetch(entry.address, progress, entry.sha256)
    if name and path.is_dir():
        return hub.from_folder(path)
    # A mistyped path must not be sent anywhere.
    if (match := hub.NAME.fullmatch(name)) and not (_looks_like_a_file(match[1]) or Path(match[1]).parent.is_dir()):
        return hub.fetch(name, progress)
    raise InputError(
        f"{name}: there is no such model or file. Give an ONNX file, a Hugging Face name such as "
        f"facebook/detr-resnet-50, or one of {', '.join(OFFERED)}."
    )


def _looks_like_a_file(name: str) -> bool:
    return Path(name).suffix.lower() in (".onnx", ".pt", ".pth", ".safetensors", ".tflite", ".zip")
