"""HumanEva-I (Sigal et al., IJCV 2010), as VideoPose3D converts it. Its own files hold markers, and no joints."""

from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import SIDES
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.files.pickles import read_npz
from kinetrace.evaluate.sets3d.camera_fit import fit_camera
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D, skeleton_from_parents

PROTOCOL = DatasetProtocol(
    "HumanEva-I",
    "data_3d_humaneva15.npz and data_2d_humaneva15_gt.npz",
    views=("C1", "C2", "C3"),
    mean_over_actions=True,
    notes=("The makers keep their test labels, so the test split is their Validate. PA-MPJPE is what is published.",),
)
_JOINTS = (
    *("pelvis", "thorax"),
    *(f"{side}_{part}" for side in SIDES for part in ("shoulder", "elbow", "wrist")),
    *(f"{side}_{part}" for side in SIDES for part in ("hip", "knee", "ankle")),
    "head",
)
SKELETON = skeleton_from_parents(_JOINTS, (0, 1, 2, 3, 1, 5, 6, 0, 8, 9, 0, 11, 12, 1))
_SPLIT_PREFIXES = {"train": "Train/", "test": "Validate/"}
_RATE, _IMAGE_SIZE = 60.0, (640, 480)


def recognises(path: Path) -> bool:
    return bool(find_files(path, "data_3d_humaneva15.npz"))


def read(path: Path, split: str) -> list[Sequence3D]:
    """Named `Validate_S1_Walking_1_chunk0.C1`. An action is `Walking S1`, since each subject is published apart."""
    sequences = []
    for file in find_files(path, "data_3d_humaneva15.npz"):
        pixels = read_npz(file.with_name("data_2d_humaneva15_gt.npz"))["positions_2d"]
        for part, chunks in read_npz(file)["positions_3d"].items():
            if not (part.startswith(_SPLIT_PREFIXES[split]) and chunks):
                continue
            subject, everything = part.partition("/")[2], np.concatenate(list(chunks.values()))
            for number, view in enumerate(PROTOCOL.views):
                seen = [pixels[part][chunk][number] for chunk in chunks]
                camera = fit_camera(everything, np.concatenate(seen), _IMAGE_SIZE)
                for (chunk, world), labels in zip(chunks.items(), seen, strict=True):
                    take, action = f"{part} {chunk}".replace("/", "_").replace(" ", "_"), chunk.split()[0]
                    shared = subject, f"{action} {subject}", _RATE, SKELETON, np.asarray(world), camera, labels
                    sequences.append(Sequence3D(f"{take}.{view}", *shared, take=take, view=view))
    return sequences
