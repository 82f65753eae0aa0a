"""NumPy's archives, opened only once their sizes are known to be within the limits."""

import io
import lzma
import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from kinetrace.core import limits

# RuntimeError is for a member that claims a password or an unknown packing, and for nesting too deep.
CORRUPTION_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_MAX_HEADER_BYTES = 2**14  # bytes


def open_archive(path: Path) -> zipfile.ZipFile:
    """A member never gives more bytes than the archive's list says that it has."""
    with zipfile.ZipFile(path) as archive:
        limits.require_unpacked_size(sum(member.file_size for member in archive.infolist()), path)
    return zipfile.ZipFile(path)


def read_array_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and type of an `.npy`, which is left at the start of its data."""
    start = io.BytesIO(file.read(_MAX_HEADER_BYTES))  # NumPy would take the memory for any length that it states
    read = npy.read_array_header_1_0 if npy.read_magic(start) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, _, kind = read(start)
    except (SyntaxError, TokenError) as error:  # from NumPy's second try, as a header of Python 2
        raise ValueError("an array's header is damaged") from error
    file.seek(start.tell())
    return shape, kind


def read_array(file: IO[bytes], size: int) -> np.ndarray:
    """From an `.npy` of `size` bytes. NumPy would take the memory that its header asks for before it finds less."""
    file.seek(0)
    shape, kind = read_array_header(file)
    # An axis of length 0 makes the others free of cost to the file, and not to whoever counts along them.
    if math.prod(shape) * max(kind.itemsize, 1) > size or max(shape, default=0) > max(size, limits.JOINTS.maximum):
        raise ValueError("an array is cut short")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as file:
        return read_array(file, archive.getinfo(f"{name}.npy").file_size)
