"""Models from Hugging Face. Only configuration, safetensors and ONNX files are read, never code or pickles."""

import importlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from kinetrace.core import extras
from kinetrace.core.errors import InputError, ModelError
from kinetrace.core.files import combined_sha256, file_sha256
from kinetrace.core.options import Progress, no_progress
from kinetrace.models import store

NAME_PATTERN = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w./-]*\.onnx))?")  # A repository, and optionally a file.
_CONVERTIBLE_TYPES = ("detr", "vitpose")  # Values of `model_type`, and modules of `conversion`.
_CONFIG, _WEIGHTS, _DEFAULT_ONNX_FILES = "config.json", "model.safetensors", ("model.onnx", "onnx/model.onnx")
_EXPECTED_FILES = f"{' or '.join(_DEFAULT_ONNX_FILES)}, or the {_CONFIG} and {_WEIGHTS} of DETR or ViTPose"


def find(name: str) -> Path | None:
    """Returns the ONNX file of a model that was downloaded earlier."""
    return next((path for folder in store.search_folders() if (path := folder / _filename(name)).is_file()), None)


def fetch(name: str, progress: Progress = no_progress, sha256: str | None = None) -> Path:
    """Returns the ONNX file of `owner/repository` or `owner/repository:file.onnx`, downloading it if necessary.

    `sha256` is the expected checksum of its safetensors weights.
    """
    if path := find(name):
        return path
    extras.require("hub", f"{name}: a model from Hugging Face")
    from huggingface_hub import errors, hf_hub_download  # It is slow to import.

    disable_telemetry()
    repository, _, chosen = name.partition(":")
    connection_error = _connection_error(repository)

    def get(file: str) -> Path | None:
        try:
            path = Path(hf_hub_download(repository, file, local_files_only=bool(connection_error)))
        except errors.RemoteEntryNotFoundError:
            return None
        except (OSError, ValueError) as error:
            cause = str(connection_error or error.__cause__ or error).strip().partition("\n")[0][:200]
            raise ModelError(
                f"{name}: there is no such file, and Hugging Face did not serve it ({cause}). Check the name.\n"
                f"Without a network, {_filename(name)} must be copied here. {store.offline_hint([name])}"
            ) from error
        if sha256 and file == _WEIGHTS and file_sha256(path) != sha256:
            raise ModelError(f"{name}: {path} has the wrong checksum. Delete it and try again.")
        return path

    progress("Downloading", 0, None)
    return store.save(
        _load_as_onnx(name, get, (chosen,) if chosen else None), store.search_folders()[0] / _filename(name)
    )


def onnx_from_folder(folder: Path) -> Path:
    """Returns the ONNX file of a local copy of a repository, converting its weights if necessary."""

    def get(file: str) -> Path | None:
        return folder / file if (folder / file).is_file() else None

    if onnx_file := next(filter(None, map(get, _DEFAULT_ONNX_FILES)), None):
        return onnx_file
    digest = combined_sha256(list(filter(None, map(get, (_CONFIG, _WEIGHTS)))))
    target = store.cache_folder() / "rebuilt" / digest[:32] / f"{folder.resolve().name}.onnx"
    if target.is_file():
        return target
    extras.require("hub", f"{folder}: a model from Hugging Face")
    return store.save(_load_as_onnx(str(folder), get), target)


def disable_telemetry() -> None:
    """Turns off the hub client's telemetry. Call it before any request."""
    from huggingface_hub import constants

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # For its native downloader.
    constants.HF_HUB_DISABLE_TELEMETRY = True  # The variable is read on import, which may have happened already.


def _connection_error(repository: str) -> str | None:
    """Returns why the hub is unreachable, or None. It asks once, whereas a download retries for minutes."""
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(repository, _CONFIG), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except errors.HfHubHTTPError as error:
        return None if error.response.status_code < 500 else repr(error)
    except Exception as error:  # The exception types depend on its HTTP client, which varies between versions.
        return repr(error)
    return None


def _filename(name: str) -> str:
    return re.sub("[/:]", "--", name).removesuffix(".onnx") + ".onnx"


def _load_as_onnx(name: str, get: Callable[[str], Path | None], files: tuple[str, ...] | None = None) -> bytes:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from kinetrace.models.conversion.graph import OnnxGraphBuilder

    try:
        config = json.loads(path.read_bytes()) if not files and (path := get(_CONFIG)) else {}
        if (kind := config.get("model_type")) in _CONVERTIBLE_TYPES and (weights := get(_WEIGHTS)):
            build = importlib.import_module(f"kinetrace.models.conversion.{kind}").build
            return build(OnnxGraphBuilder(load_file(weights)), config).SerializeToString()
    except (KeyError, ValueError, TypeError, AttributeError, SafetensorError) as error:
        raise InputError(f"{name}: this variant cannot be read ({error!r:.200}). Export it as ONNX.") from error
    if path := next(filter(None, map(get, files or _DEFAULT_ONNX_FILES)), None):
        return path.read_bytes()
    raise InputError(
        f"{name}: it holds no {files[0] if files else _EXPECTED_FILES}. Name a file as owner/name:file.onnx."
    )
