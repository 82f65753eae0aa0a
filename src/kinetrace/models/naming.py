"""From what `--model` or `--detector` says to a file."""

import os
from contextlib import suppress
from pathlib import Path

from kinetrace.core.errors import InputError, ModelError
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


def within_reach(name: str, progress: Progress = no_progress) -> bool:
    """Fetches a short name that no one asked for. A failure is noted on disk, so that no later run waits again."""
    if find(SHORT_NAMES[name]):
        return True
    failed = store.folders()[0] / f"{name}.out-of-reach"
    with suppress(OSError):
        failed.parent.mkdir(parents=True, exist_ok=True)
        if os.access(failed.parent, os.W_OK) and not failed.exists():
            with suppress(ModelError):
                return bool(fetch(name, progress))
            failed.touch()
    return False


def _looks_like_a_file(name: str) -> bool:
    return Path(name).suffix.lower() in (".onnx", ".pt", ".pth", ".safetensors", ".tflite", ".zip")
