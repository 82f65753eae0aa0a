"""HumanEva-I (Sigal et al., IJCV 2010), as VideoPose3D converts it. The original files hold only markers."""

from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import SIDES
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.sets3d.camera_fit import fit_camera
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D, skeleton_from_parents
from kinetrace.formats.pickles import read_npz

PROTOCOL = DatasetProtocol(
    "HumanEva-I",
    "data_3d_humaneva15.npz and data_2d_humaneva15_gt.npz",
    views=("C1", "C2", "C3"),
    mean_over_actions=True,
    notes=("The test labels are not public, so the Validate partition is used. Published results give PA-MPJPE.",),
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
    """Returns sequences named like `Validate_S1_Walking_1_chunk0.C1`.

    Actions are named like `Walking S1`, because results are published for each subject.
    """
    sequences = []
    for file in find_files(path, "data_3d_humaneva15.npz"):
        pixels = read_npz(file.with_name("data_2d_humaneva15_gt.npz"))["positions_2d"]
        for part, chunks in read_npz(file)["positions_3d"].items():
            if not (part.startswith(_SPLIT_PREFIXES[split]) and chunks):
                continue
            subject, all_world = part.partition("/")[2], np.concatenate(list(chunks.values()))
            for number, view in enumerate(PROTOCOL.views):
                view_pixels = [pixels[part][chunk][number] for chunk in chunks]
                camera = fit_camera(all_world, np.concatenate(view_pixels), _IMAGE_SIZE)
                for (chunk, world), labels in zip(chunks.items(), view_pixels, strict=True):
                    take, action = f"{part} {chunk}".replace("/", "_").replace(" ", "_"), chunk.split()[0]
                    sequence = Sequence3D(
                        name=f"{take}.{view}",
                        subject=subject,
                        action=f"{action} {subject}",
                        rate=_RATE,
                        skeleton=SKELETON,
                        world=np.asarray(world),
                        placed=camera,
                        labels=labels,
                        take=take,
                        view=view,
                    )
                    sequences.append(sequence)
    return sequences
