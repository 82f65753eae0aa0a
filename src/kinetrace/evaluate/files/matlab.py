"""Reads MATLAB files. SciPy's native code trusts their sizes and types, so these are validated first."""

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
_BYTE_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}  # The end of the header, in versions 5 to 7.
# Element types and array classes of the MAT-file format.
_MATRIX, _COMPRESSED, _NUMERIC_TYPES = 14, 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_COMPLEX_FLAG = 0x800
_INFLATE_CHUNK_BYTES = 2**24


def read_mat(path: Path, simplify: bool = True) -> dict[str, Any]:
    """Reads a file of versions 5 to 7. With `simplify`, structs become dictionaries and arrays are squeezed."""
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
    """Reads the named arrays from a file of version 7.3, which is HDF5."""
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
            raise ValueError("a variable is not an array")
        _check_array(path, data, order, 0)


def _iter_elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Yields the type and the data of each element."""
    offset = 0
    while offset < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, offset)
        if kind >> 16:  # A small element stores up to four bytes of data in its tag.
            kind, size, start, offset = kind & 0xFFFF, kind >> 16, offset + 4, offset + 8
            if size > 4 or kind not in _NUMERIC_TYPES:
                raise ValueError("a tag is unknown")
        else:
            start, offset = offset + 8, offset + 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        if start + size > len(content):
            raise ValueError("it is truncated")
        yield kind, content[start : start + size]


def _check_array(path: Path, content: memoryview, order: str, depth: int) -> None:
    """Checks that an array has the numeric elements and nested arrays that its class and shape require."""
    limits.require_within(limits.NESTING, depth, path)
    elements = list(_iter_elements(content, order))
    if not elements:
        return
    numeric = [data for kind, data in elements if kind in _NUMERIC_TYPES]
    arrays = [data for kind, data in elements[len(numeric) :] if kind == _MATRIX]
    if len(numeric) < 3 or len(numeric[0]) != 8 or len(numeric) + len(arrays) < len(elements):
        raise ValueError("an array has unknown parts")
    if (len(numeric), len(arrays)) != _expected_counts(numeric, order):
        raise ValueError("an array does not fill its shape")
    for array in arrays:
        _check_array(path, array, order, depth + 1)


def _expected_counts(numeric: list[memoryview], order: str) -> tuple[int, int]:
    """Returns how many numeric elements and nested arrays an array must have.

    Its first three numeric elements are its flags, shape and name.
    """
    (flags,) = struct.unpack_from(f"{order}I", numeric[0])
    kind, parts = flags & 0xFF, 2 if flags & _COMPLEX_FLAG else 1
    if not _CELL <= kind <= _OPAQUE:
        raise ValueError("an array has an unknown class")
    if kind == _OPAQUE:
        return 4, 1
    shape = struct.unpack(f"{order}{len(numeric[1]) // 4}I", numeric[1])
    count = math.prod(shape)
    if len(shape) < 2 or max(shape) >= 2**31:
        raise ValueError("an array has no shape")
    if kind in (_STRUCT, _OBJECT):
        (width,) = struct.unpack(f"{order}I", numeric[-2])  # The length of each field name.
        fields = len(numeric[-1]) // max(width, 1)
        return 5 + (kind == _OBJECT), count * fields if fields or count <= 1 else -1
    if kind in (_CELL, _FUNCTION):
        return 3, count if kind == _CELL else 1
    if kind == _SPARSE:
        return 5 + parts, 0
    # Some writers omit the data of a blank character.
    return 3 + (1 if kind == _CHAR else parts), 0 if count <= max(len(numeric[-1]), 1) else -1
