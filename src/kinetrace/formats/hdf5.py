"""Reads arrays and names from users' HDF5 files, within the size limits. It needs the extra `hdf5`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core import extras, limits
from kinetrace.core.errors import InputError

_CORRUPTION_ERRORS = (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Yields the `h5py.File`. An error that a damaged or unexpected file causes in the block becomes an InputError."""
    h5py = extras.import_module("h5py", "hdf5", f"{path}: reading HDF5")
    try:
        with h5py.File(path, "r") as file:
            file.visititems_links(lambda name, link: _refuse_other_files(path, isinstance(link, h5py.ExternalLink)))
            yield file
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            f"{path}: this is not an HDF5 file of SLEAP or DeepLabCut, or it is damaged ({error}). Export it again."
        ) from error


def check_dataset(path: Path, dataset: Any) -> None:
    """Raises InputError if the dataset is too large to read, or is stored in another file."""
    _refuse_other_files(path, dataset.external or dataset.is_virtual)
    limits.require_unpacked_size(dataset.nbytes, path)


def read_dataset(path: Path, dataset: Any) -> np.ndarray:
    check_dataset(path, dataset)
    return np.asarray(dataset[()])


def read_names(path: Path, dataset: Any) -> list[str]:
    return [name.decode() if isinstance(name, bytes) else str(name) for name in read_dataset(path, dataset).tolist()]


def _refuse_other_files(path: Path, refers_to_one: bool) -> None:
    if refers_to_one:
        raise InputError(f"{path}: it refers to data in other files. Export it again, as one file.")
