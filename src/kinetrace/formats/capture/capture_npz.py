"""Reads and writes `capture.npz`: a whole capture as NumPy arrays and one JSON header, without pickle."""

import functools
import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from kinetrace.core import limits
from kinetrace.core.camera import BackgroundMotion, Camera, CameraPath
from kinetrace.core.capture import CaptureData, Edit, FitContext, Person, Recording, Repair, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Angles, Motion
from kinetrace.core.parts.values import PartKeypoints, TrackedPart
from kinetrace.core.sensors import ImuCalibration
from kinetrace.core.skeleton import Skeleton
from kinetrace.formats import archives
from kinetrace.formats.capture import source_paths, validation

FILENAME = "capture.npz"
FORMAT_VERSION = 1
_MAX_BUFFERED_BYTES = 2**20
_UPGRADE_ADVICE = "from a later kinetrace. Upgrade kinetrace to open it."
_CORRUPTION_ERRORS = (*archives.CORRUPTION_ERRORS, KeyError, TypeError, AttributeError)

# Field names are the format: renaming or removing one needs a new version and a migration.
_STORED_CLASSES = (
    CaptureData,
    View,
    Camera,
    CameraPath,
    FitContext,
    Recording,
    BackgroundMotion,
    Edit,
    Person,
    Repair,
    Keypoints,
    Motion,
    Angles,
    Skeleton,
    ImuCalibration,
    TrackedPart,
    PartKeypoints,
)
# A value's "kind" in the header is its class name, except for these.
_STORED_KINDS = {"CaptureData": "Capture", "ImuCalibration": "Worn"}
_Value = TypeVar("_Value")


def find(path: Path) -> Path | None:
    """Returns the path itself if it is a capture file, the capture file in it if it is a result folder, or None."""
    return path if path.suffix.lower() == ".npz" and not archives.is_amass(path) else next(path.glob(FILENAME), None)


def write(capture: object, path: Path) -> None:
    """Saves a capture, or any other tree of dataclasses, tuples and arrays. A capture's paths are hidden."""
    header, arrays = _serialize(source_paths.hide_sources(capture) if isinstance(capture, CaptureData) else capture)
    save = functools.partial(np.savez, allow_pickle=False, format_version=FORMAT_VERSION, header=np.bytes_(header))
    if sum(array.nbytes for array in arrays.values()) > _MAX_BUFFERED_BYTES:
        save(path, **arrays)
    else:  # zipfile seeks and flushes several times for each array, which is most of the time for small ones
        save(buffer := io.BytesIO(), **arrays)
        path.write_bytes(buffer.getbuffer())


def sha256_of_value(value: object) -> str:
    """Returns the SHA-256 of the header and arrays that `write` would save."""
    header, arrays = _serialize(value)
    digest = hashlib.sha256(header.encode())
    for array in arrays.values():
        digest.update(f"{_dtype_name(array.dtype)}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def read(path: Path) -> CaptureData:
    with _translate_read_errors(path):
        capture = _read(path, CaptureData, (), validate=True)
        validation.require_valid(capture)
    limits.require_within(limits.CAMERAS, len(capture.views), path)
    timelines = [(view.frames, view.times) for view in capture.views]
    timelines += [(rows.frames, rows.times) for person in capture.people for rows in (*person.views, person.motion)]
    for frames, times in timelines:
        if len(frames):
            limits.require_length(np.ptp(frames) + 1, np.ptp(times), path)
    return source_paths.locate_sources(capture, path.parent)


def read_value(path: Path, kind: type[_Value], *other_classes: type) -> _Value:
    """Loads a value of class `kind` without validating it.

    It may contain a capture's classes and `other_classes`. No other class is ever instantiated.
    """
    with _translate_read_errors(path):
        return _read(path, kind, other_classes, validate=False)


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Give a {FILENAME}, or the folder that holds one.")
    try:
        yield
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            f"{path}: this is not a valid kinetrace capture ({error}). Process the source again."
        ) from error


def _read(path: Path, kind: type[_Value], other_classes: tuple[type, ...], validate: bool) -> _Value:
    classes = {_stored_kind(cls): cls for cls in (*_STORED_CLASSES, kind, *other_classes)}

    def unpack(packed: Any) -> Any:
        if isinstance(packed, list):
            return tuple(map(unpack, packed))
        if not isinstance(packed, dict):
            return packed
        if "array" in packed:
            return array(packed["array"])
        if "values" in packed:
            return packed["values"]
        stored_class = classes[packed["kind"]]
        if unknown := packed["fields"].keys() - {field.name for field in fields(stored_class)}:
            raise InputError(f"{path}: it has a field {min(unknown)!r:.60}, {_UPGRADE_ADVICE}")
        values = {name: unpack(item) for name, item in packed["fields"].items()}
        if validate:
            validation.require_types(stored_class, values)
        return stored_class(**values)

    with archives.open_archive(path) as archive:
        array = functools.cache(functools.partial(archives.read_member, archive))
        if (version := array("format_version").item()) > FORMAT_VERSION:
            raise InputError(f"{path}: it has format version {version}, {_UPGRADE_ADVICE}")
        value = unpack(json.loads(array("header").item()))
        # `unpack` is in a reference cycle, which would keep every array alive until a garbage collection.
        array.cache_clear()
    if not isinstance(value, kind):
        raise ValueError("its header holds no capture")
    return value


def _stored_kind(cls: type) -> str:
    return _STORED_KINDS.get(cls.__name__, cls.__name__)


def _serialize(value: object) -> tuple[str, dict[str, Any]]:
    arrays: dict[str, Any] = {}
    return json.dumps(_pack(value, "capture", arrays), default=lambda number: number.item()), arrays


@functools.cache
def _dtype_name(dtype: np.dtype) -> str:
    return str(dtype)  # NumPy works this out in Python each time


@functools.cache
def _stored_fields(cls: type) -> list[str] | None:
    """None unless it is a dataclass. The fields that are not compared are not part of the value."""
    return [field.name for field in fields(cls) if field.compare] if is_dataclass(cls) else None


def _pack(value: object, key: str, arrays: dict[str, Any]) -> object:
    if isinstance(value, np.ndarray):
        arrays[key] = value
        return {"array": key}
    cls: type = type(value)
    if (names := _stored_fields(cls)) is not None:
        packed = {name: _pack(getattr(value, name), f"{key}.{name}", arrays) for name in names}
        return {"kind": _stored_kind(cls), "fields": packed}
    if isinstance(value, tuple | list):
        return [
            item if type(item) is str else _pack(item, f"{key}.{number}", arrays) for number, item in enumerate(value)
        ]
    return {"values": value} if isinstance(value, dict) else value
