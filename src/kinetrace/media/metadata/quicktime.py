"""Keyed tags of a MOV or MP4 file. FFmpeg gives only the movie's, and an iPhone puts its lens in the video track's."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_ByteRange = tuple[int, int]  # offsets in the file at which a box's content starts and ends

_CONTAINER_BOXES = (b"moov", b"trak", b"udta")
_MAX_BOXES = 1000  # in one parent
_MAX_READ_BYTES = 256
_UTF8, _INTEGERS = 1, (21, 22)  # types of data


def read_tag(path: Path, key: str) -> str | None:
    """The first text or integer under this key. Only boxes' headers are read on the way, so size costs nothing."""
    with path.open("rb") as file:
        metas = _meta_boxes(file, (0, path.stat().st_size), depth=len(_CONTAINER_BOXES))
        return next(filter(None, (_read_value(file, meta, key.encode()) for meta in metas)), None)


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(min(max(end - start, 0), _MAX_READ_BYTES))


def _boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, _ByteRange]]:
    """The type and content of each box in a span, up to the first that does not fit in it."""
    for _ in range(_MAX_BOXES):
        header = _read(file, start, min(start + 16, end))
        size, content = int.from_bytes(header[:4]) or end - start, start + 8  # a size of 0 reaches the end
        if size == 1:  # the true size follows, in 64 bits
            size, content = int.from_bytes(header[8:]), start + 16
        if not content <= start + size <= end:
            return
        yield header[4:8], (content, start + size)
        start += size


def _meta_boxes(file: BinaryIO, span: _ByteRange, depth: int) -> Iterator[_ByteRange]:
    for kind, (start, end) in _boxes(file, *span):
        if kind == b"meta":  # MP4's has a version and flags before its boxes; QuickTime's has not
            yield start + (4 if _read(file, start, start + 4) == bytes(4) else 0), end
        elif kind in _CONTAINER_BOXES and depth:
            yield from _meta_boxes(file, (start, end), depth - 1)


def _read_value(file: BinaryIO, meta: _ByteRange, key: bytes) -> str | None:
    """`keys` lists the names, after a version and a count. An item of `ilst` has its name's place as its type."""
    parts = dict(_boxes(file, *meta))
    if b"keys" not in parts or b"ilst" not in parts:
        return None
    names = _boxes(file, parts[b"keys"][0] + 8, parts[b"keys"][1])
    places = [place.to_bytes(4) for place, (_, name) in enumerate(names, start=1) if _read(file, *name) == key]
    items = (_boxes(file, *item) for place, item in _boxes(file, *parts[b"ilst"]) if place in places)
    for kind, span in itertools.chain.from_iterable(items):
        data = _read(file, *span)  # a type, a locale and the value
        if kind == b"data" and (form := int.from_bytes(data[:4])) in (_UTF8, *_INTEGERS):
            return data[8:].decode(errors="replace") if form == _UTF8 else str(int.from_bytes(data[8:]))
    return None
