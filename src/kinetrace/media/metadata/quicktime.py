"""Reads keyed metadata from a MOV or MP4 file.

FFmpeg exposes only the movie's metadata, and an iPhone writes its focal length in the video track's.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_ByteRange = tuple[int, int]  # offsets in the file at which a box's content starts and ends

_CONTAINER_BOXES = (b"moov", b"trak", b"udta")
_MAX_BOXES = 1000  # in one parent
_MAX_READ_BYTES = 256
_UTF8, _INTEGERS = 1, (21, 22)  # data type codes


def read_tag(path: Path, key: str) -> str | None:
    """Returns the first text or integer under this key. Only box headers are read, so file size does not matter."""
    with path.open("rb") as file:
        metas = _meta_boxes(file, (0, path.stat().st_size), depth=len(_CONTAINER_BOXES))
        return next(filter(None, (_read_value(file, meta, key.encode()) for meta in metas)), None)


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(min(max(end - start, 0), _MAX_READ_BYTES))


def _boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, _ByteRange]]:
    """Yields the type and content range of each box in a byte range, stopping at the first that does not fit."""
    for _ in range(_MAX_BOXES):
        header = _read(file, start, min(start + 16, end))
        size, content = int.from_bytes(header[:4]) or end - start, start + 8  # size 0 means up to the end
        if size == 1:  # the true size follows, in 64 bits
            size, content = int.from_bytes(header[8:]), start + 16
        if not content <= start + size <= end:
            return
        yield header[4:8], (content, start + size)
        start += size


def _meta_boxes(file: BinaryIO, byte_range: _ByteRange, depth: int) -> Iterator[_ByteRange]:
    for kind, (start, end) in _boxes(file, *byte_range):
        if kind == b"meta":  # in MP4, but not in QuickTime, it starts with a version and flags
            yield start + (4 if _read(file, start, start + 4) == bytes(4) else 0), end
        elif kind in _CONTAINER_BOXES and depth:
            yield from _meta_boxes(file, (start, end), depth - 1)


def _read_value(file: BinaryIO, meta: _ByteRange, key: bytes) -> str | None:
    """Looks up a key in a `meta` box.

    The `keys` box lists the names, after a version and a count. The type of each `ilst` item is the index of its name.
    """
    parts = dict(_boxes(file, *meta))
    if b"keys" not in parts or b"ilst" not in parts:
        return None
    names = _boxes(file, parts[b"keys"][0] + 8, parts[b"keys"][1])
    key_indices = [index.to_bytes(4) for index, (_, name) in enumerate(names, start=1) if _read(file, *name) == key]
    items = (_boxes(file, *item) for index, item in _boxes(file, *parts[b"ilst"]) if index in key_indices)
    for kind, byte_range in itertools.chain.from_iterable(items):
        data = _read(file, *byte_range)  # a type, a locale and the value
        if kind == b"data" and (data_type := int.from_bytes(data[:4])) in (_UTF8, *_INTEGERS):
            return data[8:].decode(errors="replace") if data_type == _UTF8 else str(int.from_bytes(data[8:]))
    return None
