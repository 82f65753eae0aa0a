"""Pickled data sets. Only arrays and plain containers are let in, so a file can run nothing."""

import codecs
import math
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from kinetrace.core.errors import InputError


class _Type:
    """Stands in for a dtype, whose own unpickling lets a file pass off its bytes as pointers."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSUO":
            raise pickle.UnpicklingError(f"it holds an array of type {self.dtype}")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        version, shape, kind, fortran, data = state
        if kind.dtype.hasobject and len(data) != math.prod(shape):
            raise pickle.UnpicklingError("an array is cut short")
        super().__setstate__((version, shape, kind.dtype, fortran, data))


def _scalar(kind: _Type, data: bytes | str) -> object:
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind.dtype)[0]


_OF_NUMPY = {
    "dtype": _Type,
    "ndarray": None,  # only ever an argument of the next
    "_reconstruct": lambda *_: _Array(0),
    "_frombuffer": lambda data, kind, shape, order: np.frombuffer(data, kind.dtype).reshape(shape, order=order),
    "scalar": _scalar,
}
_OTHERS = {
    ("collections", "OrderedDict"): OrderedDict,
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),  # how bytes are pickled for Python 2
    ("__builtin__", "bytes"): lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _OF_NUMPY:
            return _OF_NUMPY[name]
        if (module, name) in _OTHERS:
            return _OTHERS[module, name]
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def read_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _unpickled(path, file)


def read_npz(path: Path) -> dict[str, Any]:
    """As `numpy.load`, with a pickled dictionary given as the dictionary."""
    members = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as file:
                header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
                if header(file)[2].hasobject:
                    value = _unpickled(path, file)[()]
                else:
                    file.seek(0)
                    value = npy.read_array(file, allow_pickle=False)
            members[name.removesuffix(".npy")] = value
    return members


def _unpickled(path: Path, file: IO[bytes]) -> Any:
    try:
        return _Unpickler(file, encoding="latin1").load()
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path}: this pickle is refused, as {error}. Only arrays, numbers, text, lists and dictionaries are "
            "loaded. Fetch the file again from its makers, or save it with those alone."
        ) from error
