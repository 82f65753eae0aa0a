"""MuPoTS-3D (Mehta et al., 3DV 2018): twenty scenes of two or three people."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import H36M
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.files.matlab import read_mat
from kinetrace.evaluate.sets3d.camera_fit import fit_intrinsics
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D
from kinetrace.evaluate.sets3d.mpi_inf_3dhp import (
    H36M_ORDER,
    JOINTS,
    OUTDOOR_SIZE,
    STUDIO_SIZE,
    UNIVERSAL_SKELETON_NOTE,
)

PROTOCOL = DatasetProtocol(
    "MuPoTS-3D",
    "TS*/annot.mat",
    splits=("test",),
    file_joint_order=JOINTS,
    mean_over_actions=True,
    pck_joints=JOINTS[:14],
    rescaled_bones=tuple(("thorax" if child == "head" else parent, child) for parent, child in H36M.bones),
    multi_person=True,
    notes=(UNIVERSAL_SKELETON_NOTE,),
)
_LABEL_PATTERNS = ("TS*/annot.mat", "*/TS*/annot.mat")
_INDOOR_SCENES = ("TS1", "TS2", "TS3", "TS4", "TS5")


def recognises(path: Path) -> bool:
    return path.is_dir() and bool(find_files(path, *_LABEL_PATTERNS))


def read(path: Path, split: str) -> list[Sequence3D]:
    """Returns sequences named like `TS1.p0`, for a scene's first person. Each scene is reported as an action."""
    return [person for file in find_files(path, *_LABEL_PATTERNS) for person in _read_scene(file)]


def _read_scene(file: Path) -> Iterator[Sequence3D]:
    cells, take = read_mat(file, simplify=False)["annotations"].T, file.parent.name
    valid = np.array([[cell["isValidFrame"][0, 0].item() for cell in person] for person in cells], bool)

    def joints(field: str, axes: int) -> np.ndarray:
        values = np.full((*cells.shape, 17, axes), np.nan)
        values[valid] = [cell[field][0, 0].T[H36M_ORDER] for cell in cells[valid]]
        return values

    pixels, universal = joints("annot2", 2), joints("univ_annot3", 3) / 1000
    size, rate = (STUDIO_SIZE, 30.0) if take in _INDOOR_SCENES else (OUTDOOR_SIZE, 60.0)
    camera = fit_intrinsics(joints("annot3", 3), pixels, size)
    for person in np.flatnonzero(valid.any(axis=1)):
        name = f"{take}.p{person}"
        yield Sequence3D(
            name=name,
            subject=name,
            action=take,
            rate=rate,
            skeleton=H36M,
            world=universal[person],
            placed=camera,
            labels=pixels[person],
            video=file.parent,
            take=take,
        )
