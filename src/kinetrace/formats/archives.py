"""Opens NumPy's `.npz` and `.npy` files, checking their declared sizes before any memory is allocated."""

import io
import lzma
import math
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from kinetrace.core import limits

# RuntimeError covers an encrypted member, an unknown compression method and excessive nesting.
CORRUPTION_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_MAX_HEADER_BYTES = 2**14
AMASS_MEMBERS = ("poses", "trans")


def is_amass(path: Path) -> bool:
    """Whether this is an `.npz` file of AMASS's motion. Any other is taken to be a capture."""
    if path.suffix.lower() != ".npz":
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return {f"{name}.npy" for name in AMASS_MEMBERS} <= set(archive.namelist())
    except CORRUPTION_ERRORS:
        return False


def open_archive(path: Path) -> zipfile.ZipFile:
    """Opens a zip file, unless its directory declares more bytes than the limits allow.

    zipfile never returns more bytes for a member than the directory declares, so the check bounds every later read.
    """
    with ExitStack() as close_on_error:
        archive = close_on_error.enter_context(zipfile.ZipFile(path))
        limits.require_unpacked_size(sum(member.file_size for member in archive.infolist()), path)
        close_on_error.pop_all()
    return archive


def read_array_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Returns the shape and dtype of an `.npy` file, and leaves the file positioned at its data."""
    # NumPy would allocate whatever length the header declares.
    header = io.BytesIO(file.read(_MAX_HEADER_BYTES))
    parse_header = npy.read_array_header_1_0 if npy.read_magic(header) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, _, dtype = parse_header(header)
    except (SyntaxError, TokenError) as error:  # raised when NumPy retries it as a Python 2 header
        raise ValueError("an array's header is damaged") from error
    file.seek(header.tell())
    return shape, dtype


def read_array(file: IO[bytes], size: int) -> np.ndarray:
    """Reads an `.npy` file of `size` bytes.

    The shape is checked first, because NumPy allocates the declared array before it finds that the data is missing.
    """
    file.seek(0)
    shape, dtype = read_array_header(file)
    # An empty array can declare huge other axes at no cost in bytes, and later loops would still run along them.
    if math.prod(shape) * max(dtype.itemsize, 1) > size or max(shape, default=0) > max(size, limits.JOINTS.maximum):
        raise ValueError("an array is truncated")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as file:
        return read_array(file, archive.getinfo(f"{name}.npy").file_size)
