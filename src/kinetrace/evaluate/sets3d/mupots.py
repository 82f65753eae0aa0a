"""MuPoTS-3D (Mehta et al., 3DV 2018): twenty scenes of two or three people."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.core.h36m import H36M
from kinetrace.evaluate.finding import files_in
from kinetrace.evaluate.matlab import read_mat
from kinetrace.evaluate.sets3d.cameras import fitted_lens
from kinetrace.evaluate.sets3d.mpi_inf_3dhp import AS_H36M, JOINTS, OUTDOORS, STUDIO, UNIVERSAL
from kinetrace.evaluate.sets3d.protocol import Protocol
from kinetrace.evaluate.sets3d.sequence import Sequence3D

PROTOCOL = Protocol(
    "MuPoTS-3D",
    "TS*/annot.mat",
    splits=("test",),
    own_order=JOINTS,
    by_action=True,
    pck_joints=JOINTS[:14],
    true_bones=tuple(("thorax" if child == "head" else parent, child) for parent, child in H36M.bones),
    crowds=True,
    notes=(UNIVERSAL,),
)
_LABELS = ("TS*/annot.mat", "*/TS*/annot.mat")
_INDOORS = ("TS1", "TS2", "TS3", "TS4", "TS5")


def recognises(path: Path) -> bool:
    return path.is_dir() and bool(files_in(path, *_LABELS))


def read(path: Path, split: str) -> list[Sequence3D]:
    """Named `TS1.p0` for a scene's first person. Each scene is an action."""
    return [person for file in files_in(path, *_LABELS) for person in _people(file)]


def _people(file: Path) -> Iterator[Sequence3D]:
    cells, take = read_mat(file, simplify=False)["annotations"].T, file.parent.name
    valid = np.array([[cell["isValidFrame"][0, 0].item() for cell in person] for person in cells], bool)

    def joints(field: str, axes: int) -> np.ndarray:
        values = np.full((*cells.shape, 17, axes), np.nan)
        values[valid] = [cell[field][0, 0].T[AS_H36M] for cell in cells[valid]]
        return values

    pixels, universal = joints("annot2", 2), joints("univ_annot3", 3) / 1000
    size, rate = (STUDIO, 30.0) if take in _INDOORS else (OUTDOORS, 60.0)
    camera = fitted_lens(joints("annot3", 3), pixels, size)
    for person in np.flatnonzero(valid.any(axis=1)):
        name, shared = f"{take}.p{person}", (take, rate, H36M, universal[person], camera, pixels[person])
        yield Sequence3D(name, name, *shared, video=file.parent, take=take)
