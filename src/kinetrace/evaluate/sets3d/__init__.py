"""Sets of 3D motion seen by cameras. One set is one module, and one entry of `SETS`."""

from pathlib import Path
from typing import Literal

from kinetrace.core.errors import InputError
from kinetrace.evaluate.sets3d import cmu_room
from kinetrace.evaluate.sets3d.sequence import Sequence3D

__all__ = ["Sequence3D", "read_set"]

SETS = {"cmu": cmu_room}


def read_set(path: Path, split: Literal["train", "val", "test"]) -> list[Sequence3D]:
    """Every sequence of a split. The set is recognised from its files."""
    for module in SETS.values():
        if module.recognises(path):
            return module.read(path, split)
    raise InputError(f"{path}: this is none of the sets {', '.join(SETS)}.")
