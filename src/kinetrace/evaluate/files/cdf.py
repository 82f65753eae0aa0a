"""NASA's Common Data Format. cdflib takes a file's counts and offsets on trust, so those are checked first."""

import math
import struct
from pathlib import Path

import numpy as np

from kinetrace.core import extras, limits
from kinetrace.core.errors import InputError

_V3_MAGIC = bytes.fromhex("cdf300010000ffff")  # version 3, and not compressed as a whole
_UNCHECKED_MAGICS = tuple(map(bytes.fromhex, ("cdf30001cccc0001", "cdf26002", "0000ffff")))
_INDEX_RECORD, _Z_VARIABLE_RECORD, _COMPRESSED_FLAG = 6, 8, 4  # two types of record, and a variable's flag
_MAX_AXES = 10


def read_cdf(path: Path, name: str) -> np.ndarray:
    """One variable."""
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
    """Gives the record at an offset, each only once, so that no chain of them can loop."""

    def __init__(self, content: bytes) -> None:
        if not content.startswith(_V3_MAGIC):
            raise ValueError("it does not start as one")
        self._content, self._visited = memoryview(content), set[int]()

    def at(self, offset: int) -> memoryview:
        fresh = 0 < offset < len(self._content) and offset not in self._visited
        size = struct.unpack_from(">Q", self._content, offset)[0] if fresh else 0
        if not 12 <= size <= len(self._content) - offset:
            raise ValueError("a record is not where it is said to be")
        self._visited.add(offset)
        return self._content[offset : offset + size]


def _check_variables(path: Path, records: _CdfRecords) -> None:
    """Offsets within records are those of the CDF Internal Format Description, version 3."""
    summary = records.at(len(_V3_MAGIC) + len(records.at(len(_V3_MAGIC))))
    first_r, first_z, r_count, r_axes, z_count = struct.unpack_from(">12xQQ16xI8xII", summary)
    shared_shape = _read_shape(summary, 84, r_axes)
    for offset, count in ((first_r, r_count), (first_z, z_count)):
        for _ in range(count):
            variable = records.at(offset)
            kind, offset, last, index, flags, width, packing = struct.unpack_from(">8xiQ4xiQ8xI16xI4xQ", variable)
            own = kind == _Z_VARIABLE_RECORD
            shape = _read_shape(variable, 344, *struct.unpack_from(">I", variable, 340)) if own else shared_shape
            limits.require_unpacked_size(8 * max(last + 1, 1) * width * math.prod(shape), path)
            if flags & _COMPRESSED_FLAG:
                records.at(packing)
            _check_index(records, [index] if last >= 0 else [])


def _read_shape(record: memoryview, start: int, axes: int) -> tuple[int, ...]:
    if axes > _MAX_AXES:
        raise ValueError("a variable has no shape")
    return struct.unpack_from(f">{axes}I", record, start)


def _check_index(records: _CdfRecords, offsets: list[int]) -> None:
    """An index points to the next, and to blocks of values or to further indexes."""
    while offsets:
        record = records.at(offsets.pop())
        if struct.unpack_from(">i", record, 8)[0] == _INDEX_RECORD:
            following, room, used = struct.unpack_from(">QII", record, 12)
            offsets += [*struct.unpack_from(f">{used}Q", record, 28 + 8 * room), *[following] * bool(following)]
