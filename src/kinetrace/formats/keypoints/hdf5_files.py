"""Reads an `.h5` file of keypoints: SLEAP's analysis file, or the pandas table that DeepLabCut writes.

pandas is not used, because `read_hdf` unpickles a table's column names without restriction.
"""

from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core import extras
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.formats import hdf5
from kinetrace.formats.frame_numbers import frame_number_in_name, to_whole_numbers
from kinetrace.formats.keypoints import deeplabcut, sleap
from kinetrace.formats.pickles import unpickle

_DEEPLABCUT_KEYS = ("df_with_missing", "tracks", "keypoints", "df")  # by its version, and the step that wrote it
_Table = tuple[list[Any], dict[tuple[str, ...], np.ndarray]]  # the index, and each (N,) column by its labels


def read(path: Path, fps: float | None) -> Recording:
    with hdf5.open_hdf5(path) as file:
        if "node_names" in file:
            return sleap.read_analysis(path, file, fps)
        if (group := _find_table(file)) is None:
            raise InputError(f"{path}: this HDF5 file is neither SLEAP's analysis file nor DeepLabCut's table.")
        index, labelled = _read_table_format(path, group) if "table" in group else _read_fixed_format(path, group)
        # The labels are the scorer, the individual if there are several, the body part, and the coordinate.
        columns = {(labels[1] if len(labels) > 3 else "", *labels[-2:]): data for labels, data in labelled.items()}
        numbers = np.array([frame_number_in_name(item) if isinstance(item, str) else item for item in index], float)
    if any(coord == "z" for *_, coord in columns):
        raise InputError(f"{path}: {deeplabcut.NOT_2D}")
    rows = list(range(1, len(index) + 1))
    return deeplabcut.recording_from_columns(path, columns, to_whole_numbers(path, numbers, rows, "frame"), rows, fps)


def holds_keypoints(path: Path) -> bool:
    """Tells these files from other HDF5, such as IMU data. False if they cannot be read here."""
    try:
        extras.require("hdf5", "Reading HDF5")
        with hdf5.open_hdf5(path) as file:
            return "node_names" in file or _find_table(file) is not None
    except InputError:
        return False


def _find_table(file: Any) -> Any:
    return next((file[key] for key in _DEEPLABCUT_KEYS if key in file and "pandas_type" in file[key].attrs), None)


def _read_table_format(path: Path, group: Any) -> _Table:
    """The format of predictions: records with an index and a block of values for each data type."""
    records = hdf5.read_dataset(path, group["table"])
    columns: dict[tuple[str, ...], np.ndarray] = {}
    for block in (name for name in records.dtype.names or () if name.startswith("values_block")):
        labels = unpickle(path, bytes(group["table"].attrs[f"{block}_kind"]))
        columns |= {
            tuple(map(str, key)): data for key, data in zip(labels, records[block].astype(float).T, strict=True)
        }
    return [item.decode() if isinstance(item, bytes) else item for item in records["index"].tolist()], columns


def _read_fixed_format(path: Path, group: Any) -> _Table:
    """The format of labels, and of files that other programs write: an array for each block and each index level."""

    def read_level(axis: str, level: int) -> list[str]:
        names = hdf5.read_names(path, group[f"{axis}_level{level}"])
        return [names[code] for code in hdf5.read_dataset(path, group[f"{axis}_label{level}"])]

    columns: dict[tuple[str, ...], np.ndarray] = {}
    for block in (f"block{number}" for number in range(group.attrs["nblocks"])):
        levels = (read_level(f"{block}_items", level) for level in range(group.attrs[f"{block}_items_nlevels"]))
        values = hdf5.read_dataset(path, group[f"{block}_values"]).astype(float)
        columns |= dict(zip(zip(*levels, strict=True), values.T, strict=True))
    if "axis1" not in group:  # an image's path, split over several levels
        return read_level("axis1", group.attrs["axis1_nlevels"] - 1), columns
    index = hdf5.read_dataset(path, group["axis1"]).tolist()
    return [item.decode() if isinstance(item, bytes) else item for item in index], columns
