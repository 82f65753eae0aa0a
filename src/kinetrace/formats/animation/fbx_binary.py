"""The container of a binary FBX 7.4 file: a tree of named records, each with a list of typed values."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

FBX_VERSION = 7400
_MAGIC = b"Kaydara FBX Binary  \0\x1a\0"
# Autodesk's SDK refuses a file unless its ID and its footer match its creation time, by a function that is not
# published. These three belong together.
CREATION_TIME = "1970-01-01 10:00:00:000"
FILE_ID = bytes.fromhex("28b32aebb624ccc2bfc8b02aa92bfcf1")
_FOOTER_ID = bytes.fromhex("fabcab09d0c8d466b176fb831cf7267e")
_FOOTER_MAGIC = bytes.fromhex("f85a8c6adef5d97eece90ce3758f290b")
_RECORD_HEADER = struct.Struct("<IIIB")  # where the record ends, its number of values, their size, the name's size
_END_OF_CHILDREN = bytes(_RECORD_HEADER.size)
_ARRAY_CODES = {"float32": b"f", "float64": b"d", "int32": b"i", "int64": b"l"}

FbxValue = bool | int | np.int64 | float | str | bytes | np.ndarray  # a plain int has 32 bits


@dataclass
class FbxRecord:
    name: str
    values: Sequence[FbxValue] = ()
    children: list["FbxRecord"] = field(default_factory=list)


def records(**fields: FbxValue) -> list[FbxRecord]:
    """A record with one value for each keyword."""
    return [FbxRecord(name, [value]) for name, value in fields.items()]


def encode_records(top_records: list[FbxRecord]) -> bytes:
    data = bytearray(_MAGIC + struct.pack("<I", FBX_VERSION))
    for record in top_records:
        _append_record(data, record)
    data += _END_OF_CHILDREN + _FOOTER_ID + bytes(4)
    data += bytes(16 - len(data) % 16)
    return bytes(data + struct.pack("<I", FBX_VERSION) + bytes(120) + _FOOTER_MAGIC)


def _append_record(data: bytearray, record: FbxRecord) -> None:
    start, values = len(data), b"".join(map(_encode_value, record.values))
    data += _END_OF_CHILDREN + record.name.encode() + values
    for child in record.children:
        _append_record(data, child)
    if record.children or not record.values:
        data += _END_OF_CHILDREN
    _RECORD_HEADER.pack_into(data, start, len(data), len(record.values), len(values), len(record.name))


def _encode_value(value: FbxValue) -> bytes:
    match value:
        case bool():
            return struct.pack("<c?", b"C", value)
        case np.integer():
            return struct.pack("<cq", b"L", value)
        case int():
            return struct.pack("<ci", b"I", value)
        case float():
            return struct.pack("<cd", b"D", value)
        case str():
            text = value.encode(errors="replace")
            return struct.pack("<cI", b"S", len(text)) + text
        case bytes():
            return struct.pack("<cI", b"R", len(value)) + value
    packed = zlib.compress(value.astype(value.dtype.newbyteorder("<")).tobytes(), 1)
    return struct.pack("<cIII", _ARRAY_CODES[value.dtype.name], value.size, 1, len(packed)) + packed
