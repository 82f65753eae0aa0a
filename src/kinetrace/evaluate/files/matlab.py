"""MATLAB's files. SciPy takes their sizes and types on trust in native code, so those are checked first."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from kinetrace.core import extras, limits
from kinetrace.core.errors import InputError

_HEADER_BYTES = 128
_BYTE_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}  # the header's end, in versions 5 to 7
# Types of element, and classes of array.
_MATRIX, _COMPRESSED, _NUMERIC_TYPES = 14, 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_COMPLEX_FLAG = 0x800
_INFLATE_CHUNK_BYTES = 2**24


def read_mat(path: Path, simplify: bool = True) -> dict[str, Any]:
    """With `simplify`, structs are dictionaries, and axes of length one are dropped."""
    limits.require_unpacked_size(path.stat().st_size, path)
    content = memoryview(stored := path.read_bytes())
    order = _BYTE_ORDERS.get(bytes(content[_HEADER_BYTES - 4 : _HEADER_BYTES]))
    if order is None or 0 in content[:4]:
        raise InputError(f"{path}: this is not a MATLAB file of versions 5 to 7. Save it with the option -v7.")
    try:
        _check_variables(path, content[_HEADER_BYTES:], order)
    except (ValueError, struct.error, zlib.error) as error:
        raise InputError(f"{path}: this MATLAB file is damaged ({error}). Copy or save it again.") from error
    return loadmat(io.BytesIO(stored), simplify_cells=simplify)


def read_hdf5(path: Path, *names: str) -> list[np.ndarray]:
    """These arrays of a file of version 7.3."""
    extras.require("eval", f"{path}: HDF5")
    import h5py  # type: ignore[import-untyped]

    with h5py.File(path) as file:
        limits.require_unpacked_size(sum(file[name].nbytes for name in names), path)
        return [file[name][()] for name in names]


def _check_variables(path: Path, content: memoryview, order: str) -> None:
    unpacked = 0
    for kind, data in _iter_elements(content, order):
        if kind == _COMPRESSED:
            stream, parts = zlib.decompressobj(), list[bytes]()
            while part := stream.decompress(stream.unconsumed_tail if parts else data, _INFLATE_CHUNK_BYTES):
                parts.append(part)
                limits.require_unpacked_size(unpacked := unpacked + len(part), path)
            ((kind, data),) = _iter_elements(memoryview(b"".join(parts)), order)
        if kind != _MATRIX:
            raise ValueError("a variable is no array")
        _check_array(path, data, order, 0)


def _iter_elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and data of each."""
    at = 0
    while at < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, at)
        if kind >> 16:  # up to four bytes of data share the tag
            kind, size, start, at = kind & 0xFFFF, kind >> 16, at + 4, at + 8
            if size > 4 or kind not in _NUMERIC_TYPES:
                raise ValueError("a tag is unknown")
        else:
            start, at = at + 8, at + 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        if start + size > len(content):
            raise ValueError("it is cut short")
        yield kind, content[start : start + size]


def _check_array(path: Path, content: memoryview, order: str, depth: int) -> None:
    """Its elements must be those that its class and shape call for: some of numbers, then some arrays."""
    limits.require_within(limits.NESTING, depth, path)
    elements = list(_iter_elements(content, order))
    if not elements:
        return
    plain = [data for kind, data in elements if kind in _NUMERIC_TYPES]
    arrays = [data for kind, data in elements[len(plain) :] if kind == _MATRIX]
    if len(plain) < 3 or len(plain[0]) != 8 or len(plain) + len(arrays) < len(elements):
        raise ValueError("an array has unknown parts")
    if (len(plain), len(arrays)) != _expected_counts(plain, order):
        raise ValueError("an array does not fill its shape")
    for array in arrays:
        _check_array(path, array, order, depth + 1)


def _expected_counts(plain: list[memoryview], order: str) -> tuple[int, int]:
    """Of the elements of numbers and of the arrays that belong. The first are its flags, shape and name."""
    (flags,) = struct.unpack_from(f"{order}I", plain[0])
    kind, parts = flags & 0xFF, 2 if flags & _COMPLEX_FLAG else 1
    if not _CELL <= kind <= _OPAQUE:
        raise ValueError("an array has an unknown class")
    if kind == _OPAQUE:
        return 4, 1
    shape = struct.unpack(f"{order}{len(plain[1]) // 4}I", plain[1])
    count = math.prod(shape)
    if len(shape) < 2 or max(shape) >= 2**31:
        raise ValueError("an array has no shape")
    if kind in (_STRUCT, _OBJECT):
        (width,) = struct.unpack(f"{order}I", plain[-2])  # of each field's name
        fields = len(plain[-1]) // max(width, 1)
        return 5 + (kind == _OBJECT), count * fields if fields or count <= 1 else -1
    if kind in (_CELL, _FUNCTION):
        return 3, count if kind == _CELL else 1
    if kind == _SPARSE:
        return 5 + parts, 0
    # Some writers leave out the data of a blank character.
    return 3 + (1 if kind == _CHAR else parts), 0 if count <= max(len(plain[-1]), 1) else -1
