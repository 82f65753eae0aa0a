"""Reads pickles. Only arrays and plain containers are allowed, so a file cannot run code."""

import codecs
import io
import itertools
import math
import pickle
import pickletools
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.formats import archives

_OPCODES = {opcode.code.encode("latin1"): opcode for opcode in pickletools.opcodes}


class _SafeDtype:
    """Replaces `numpy.dtype`, whose own unpickling lets a file pass off arbitrary bytes as pointers."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSUO":
            raise pickle.UnpicklingError(f"it holds an array of type {self.dtype}")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _SafeArray(np.ndarray):
    """An array that checks the length of its data when it is unpickled."""

    def __setstate__(self, state: Any) -> None:
        version, shape, kind, fortran, data = state
        if len(data) != math.prod(shape) * (1 if kind.dtype.hasobject else kind.dtype.itemsize):
            raise pickle.UnpicklingError("an array is truncated")
        super().__setstate__((version, shape, kind.dtype, fortran, data))


def _load_scalar(kind: _SafeDtype, data: bytes | str) -> object:
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind.dtype)[0]


_ALLOWED_NUMPY_GLOBALS = {
    "dtype": _SafeDtype,
    "ndarray": None,  # It only appears as an argument of `_reconstruct`.
    "_reconstruct": lambda *_: _SafeArray(0),
    "_frombuffer": lambda data, kind, shape, order: np.frombuffer(data, kind.dtype).reshape(shape, order=order),
    "scalar": _load_scalar,
}
_ALLOWED_GLOBALS = {
    ("collections", "OrderedDict"): OrderedDict,
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),  # This is how bytes are pickled for Python 2.
    ("__builtin__", "bytes"): lambda: b"",
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _ALLOWED_NUMPY_GLOBALS:
            return _ALLOWED_NUMPY_GLOBALS[name]
        if (module, name) in _ALLOWED_GLOBALS:
            return _ALLOWED_GLOBALS[module, name]
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def read_pickle(path: Path) -> Any:
    limits.require_unpacked_size(path.stat().st_size, path)
    return unpickle(path, path.read_bytes())


def read_npz(path: Path) -> dict[str, Any]:
    """Reads an archive like `numpy.load`, but returns a pickled dictionary as a dictionary."""
    members = {}
    try:
        with archives.open_archive(path) as archive:
            for member in archive.infolist():
                with archive.open(member) as file:
                    pickled = archives.read_array_header(file)[1].hasobject
                    value = unpickle(path, file.read())[()] if pickled else archives.read_array(file, member.file_size)
                members[member.filename.removesuffix(".npy")] = value
    except FileNotFoundError:
        raise
    except archives.CORRUPTION_ERRORS as error:
        raise InputError(f"{path}: this is not a complete NumPy archive ({error}). Copy or save it again.") from error
    return members


def unpickle(path: Path, content: bytes) -> Any:
    try:
        _check_opcodes(content)
        return _RestrictedUnpickler(io.BytesIO(content), encoding="latin1").load()
    except (pickle.UnpicklingError, ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise InputError(
            f"{path}: this pickle was rejected because {error}. Only arrays, numbers, text, lists and dictionaries are "
            "loaded. Download the file again from its authors, or save it with only those types."
        ) from error


def _check_opcodes(content: bytes) -> None:
    """Validates lengths and memo indices, since the unpickler allocates whatever a file states."""
    stream = io.BytesIO(content)
    for count in itertools.count():
        if (opcode := _OPCODES.get(stream.read(1))) is None:
            raise pickle.UnpicklingError("it is damaged or truncated")
        if opcode.name == "STOP":
            return
        if opcode.name == "STRING":  # Python 2's bytes, which `pickletools` would decode as ASCII.
            stream.readline()
        elif opcode.arg:
            value = opcode.arg.reader(stream)
            if ("PUT" in opcode.name and value > count) or (opcode.name == "FRAME" and value > len(content)):
                raise pickle.UnpicklingError("it is damaged")
