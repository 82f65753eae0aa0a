"""Readers of datasets with 3D ground truth. The entry point is `read_set`.

Each entry of `SETS` is a module with `PROTOCOL`, `recognises(path)` and `read(path, split)`.
"""

from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.evaluate.files.discovery import identify_dataset, translate_read_errors
from kinetrace.evaluate.sets3d import (
    cmu_room,
    human36m,
    humaneva,
    mpi_inf_3dhp,
    mupots,
    panoptic,
    parkour,
    three_dpw,
    totalcapture,
)
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D

__all__ = ["SETS", "DatasetProtocol", "Sequence3D", "find_protocol", "read_set"]

SETS = {
    "cmu": cmu_room,
    "h36m": human36m,
    "3dhp": mpi_inf_3dhp,
    "mupots": mupots,
    "3dpw": three_dpw,
    "panoptic": panoptic,
    "humaneva": humaneva,
    "totalcapture": totalcapture,
    "parkour": parkour,
}


def find_protocol(path: Path, name: str | None = None) -> DatasetProtocol:
    return identify_dataset(path, SETS, name).PROTOCOL


def read_set(path: Path, split: str, name: str | None = None) -> list[Sequence3D]:
    """Returns the sequences of the train, val or test split.

    Unless `name`, a key of `SETS`, is given, the dataset is recognised from its files.
    """
    module = identify_dataset(path, SETS, name)
    protocol: DatasetProtocol = module.PROTOCOL
    if split not in protocol.splits:
        raise InputError(f"{path}: {protocol.title} has no split {split!r}. It has {', '.join(protocol.splits)}.")
    hint = f"It needs {protocol.layout}."
    with translate_read_errors(path, protocol.title, hint):
        sequences = module.read(path, split)
    if not any(sequence.counted.any() for sequence in sequences):
        raise InputError(f"{path}: no sequences of {protocol.title}'s split {split!r} were found. {hint}")
    return sequences
