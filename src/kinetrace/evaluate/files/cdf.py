"""Reads NASA's Common Data Format. cdflib trusts a file's counts and offsets, so they are validated first."""

import math
import struct
from pathlib import Path

import numpy as np

from kinetrace.core import extras, limits
from kinetrace.core.errors import InputError

_V3_MAGIC = bytes.fromhex("cdf300010000ffff")  # Version 3, without whole-file compression.
_UNCHECKED_MAGICS = tuple(map(bytes.fromhex, ("cdf30001cccc0001", "cdf26002", "0000ffff")))
_INDEX_RECORD, _Z_VARIABLE_RECORD, _COMPRESSED_FLAG = 6, 8, 4  # Two record types, and a flag of a variable.
_MAX_AXES = 10


def read_cdf(path: Path, name: str) -> np.ndarray:
    """Reads one variable."""
    extras.require("eval", f"{path}: CDF")
    import cdflib  # type: ignore[import-untyped]

    limits.require_unpacked_size(path.stat().st_size, path)
    content = path.read_bytes()
    try:
        if not content.startswith(_UNCHECKED_MAGICS):
            _check_variables(path, _CdfRecords(content))
    except (ValueError, struct.error) as error:
        raise InputError(f"{path}: this CDF file is damaged ({error}). Copy it again.") from error
    return np.asarray(cdflib.CDF(path)[name])


class _CdfRecords:
    """Returns the record at an offset. Each may be read only once, so that a linked list cannot loop."""

    def __init__(self, content: bytes) -> None:
        if not content.startswith(_V3_MAGIC):
            raise ValueError("it has no CDF signature")
        self._content, self._visited = memoryview(content), set[int]()

    def at(self, offset: int) -> memoryview:
        valid = 0 < offset < len(self._content) and offset not in self._visited
        size = struct.unpack_from(">Q", self._content, offset)[0] if valid else 0
        if not 12 <= size <= len(self._content) - offset:
            raise ValueError("a record has an invalid offset or size")
        self._visited.add(offset)
        return self._content[offset : offset + size]


def _check_variables(path: Path, records: _CdfRecords) -> None:
    """Validates each variable. Offsets follow the CDF Internal Format Description, version 3."""
    descriptor = records.at(len(_V3_MAGIC) + len(records.at(len(_V3_MAGIC))))
    first_r, first_z, r_count, r_axes, z_count = struct.unpack_from(">12xQQ16xI8xII", descriptor)
    shared_shape = _read_shape(descriptor, 84, r_axes)
    for offset, count in ((first_r, r_count), (first_z, z_count)):
        for _ in range(count):
            variable = records.at(offset)
            kind, offset, last, index, flags, width, compression = struct.unpack_from(">8xiQ4xiQ8xI16xI4xQ", variable)
            shape = shared_shape
            if kind == _Z_VARIABLE_RECORD:
                shape = _read_shape(variable, 344, *struct.unpack_from(">I", variable, 340))
            limits.require_unpacked_size(8 * max(last + 1, 1) * width * math.prod(shape), path)
            if flags & _COMPRESSED_FLAG:
                records.at(compression)
            _check_index(records, [index] if last >= 0 else [])


def _read_shape(record: memoryview, start: int, axes: int) -> tuple[int, ...]:
    if axes > _MAX_AXES:
        raise ValueError("a variable has too many axes")
    return struct.unpack_from(f">{axes}I", record, start)


def _check_index(records: _CdfRecords, offsets: list[int]) -> None:
    """Follows index records, each of which points to the next, and to value blocks or nested indexes."""
    while offsets:
        record = records.at(offsets.pop())
        if struct.unpack_from(">i", record, 8)[0] == _INDEX_RECORD:
            next_offset, capacity, used = struct.unpack_from(">QII", record, 12)
            offsets += [*struct.unpack_from(f">{used}Q", record, 28 + 8 * capacity), *[next_offset] * bool(next_offset)]
