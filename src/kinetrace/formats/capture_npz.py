"""`capture.npz`: a whole Capture as NumPy arrays and one JSON header, with no pickle. See docs/files.md."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from kinetrace.core.angles import Angles
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Capture, Person, Repair, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.sensors import Worn
from kinetrace.core.skeleton import Skeleton

NAME = "capture.npz"
FORMAT_VERSION = 1
MAX_BYTES = 8 * 10**9  # unpacked; a day of one person at 60 frames/s is under half of that

# Field names are the format: renaming or removing one needs a new version and a migration.
_VALUES = (Capture, View, Camera, Person, Repair, Keypoints, Motion, Angles, Skeleton, Worn)
_Value = TypeVar("_Value")


def stored_at(path: Path) -> Path | None:
    """The capture file that a path stands for, if it stands for one."""
    return path if path.suffix.lower() == ".npz" else next(path.glob(NAME), None)


def write(capture: object, path: Path) -> None:
    """A capture, or any other tree of dataclasses, tuples and arrays."""
    header, arrays = _flattened(capture)
    np.savez(path, allow_pickle=False, format_version=FORMAT_VERSION, header=np.bytes_(header), **arrays)


def sha256_of_value(value: object) -> str:
    """Of what `write` would save."""
    header, arrays = _flattened(value)
    digest = hashlib.sha256(header.encode())
    for array in arrays.values():
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def read(path: Path) -> Capture:
    return read_value(path, Capture)


def read_value(path: Path, kind: type[_Value], *others: type) -> _Value:
    """`others` are the classes that it may hold, besides a capture's own. No other is ever made."""
    kinds = {one.__name__: one for one in (*_VALUES, kind, *others)}
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Give a {NAME}, or the folder that holds one.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: it unpacks to over {MAX_BYTES // 10**9} GB, the limit for a capture.")
        with np.load(path, allow_pickle=False) as file:
            if (version := int(file["format_version"])) > FORMAT_VERSION:
                raise InputError(f"{path}: it has format version {version}, from a later kinetrace. Upgrade.")
            capture = _unpack(json.loads(file["header"].item()), file, kinds)
        if not isinstance(capture, kind):
            raise ValueError("its header holds no capture")
    except _DAMAGE as error:
        raise InputError(f"{path}: this is not a whole kinetrace capture ({error}). Run the source again.") from error
    return capture


_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, MemoryError, RuntimeError)
_DAMAGE += (zipfile.BadZipFile, zlib.error)  # type: ignore[assignment]


def _flattened(value: object) -> tuple[str, dict[str, Any]]:
    arrays: dict[str, Any] = {}
    return json.dumps(_pack(value, "capture", arrays), default=lambda number: number.item()), arrays


def _pack(value: object, key: str, arrays: dict[str, Any]) -> object:
    if isinstance(value, np.ndarray):
        arrays[key] = value
        return {"array": key}
    if is_dataclass(value):
        packed = {f.name: _pack(getattr(value, f.name), f"{key}.{f.name}", arrays) for f in fields(value)}
        return {"kind": type(value).__name__, "fields": packed}
    if isinstance(value, tuple | list):
        return [_pack(item, f"{key}.{number}", arrays) for number, item in enumerate(value)]
    return {"values": value} if isinstance(value, dict) else value


def _unpack(packed: Any, file: Any, kinds: dict[str, type]) -> Any:
    if isinstance(packed, list):
        return tuple(_unpack(item, file, kinds) for item in packed)
    if not isinstance(packed, dict):
        return packed
    if "array" in packed:
        return file[packed["array"]]
    if "values" in packed:
        return packed["values"]
    return kinds[packed["kind"]](**{name: _unpack(item, file, kinds) for name, item in packed["fields"].items()})
