"""MPI-INF-3DHP (Mehta et al., 3DV 2017)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import H36M
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.files.matlab import read_hdf5, read_mat
from kinetrace.evaluate.sets3d.camera_fit import fit_intrinsics
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D

# Its head top, neck and head are the points that `H36M` calls head, thorax and neck.
JOINTS = (
    *("head", "thorax"),
    *(f"{side}_{part}" for side in ("right", "left") for part in ("shoulder", "elbow", "wrist")),
    *(f"{side}_{part}" for side in ("right", "left") for part in ("hip", "knee", "ankle")),
    *("pelvis", "spine", "neck"),
)
H36M_ORDER = [JOINTS.index(joint) for joint in H36M.joints]
UNIVERSAL_SKELETON_NOTE = (
    "As in the official evaluation, the ground truth is the universal skeleton, which has a fixed height."
)
PROTOCOL = DatasetProtocol(
    "MPI-INF-3DHP",
    "TS*/annot_data.mat for test, and S*/Seq*/annot.mat for train",
    file_joint_order=JOINTS,
    pck_joints=JOINTS[:14],
    absolute=False,
    notes=(UNIVERSAL_SKELETON_NOTE,),
)
STUDIO_SIZE, OUTDOOR_SIZE = (2048, 2048), (1920, 1080)
_INDICES_IN_28_JOINTS = np.array([7, 5, 14, 15, 16, 9, 10, 11, 23, 24, 25, 18, 19, 20, 4, 3, 6])[H36M_ORDER]
_TRAINING_CAMERAS = (0, 1, 2, 4, 5, 6, 7, 8)  # The chest-high cameras.
_TAKES_AT_50_FPS = ("S1_Seq2", "S3_Seq1", "S3_Seq2", "S5_Seq1", "S5_Seq2")
_ACTIONS = np.array(["", "standing", "exercising", "sitting", "crouching", "on the floor", "sports", "miscellaneous"])
_TEST_PATTERNS = ("TS*/annot_data.mat", "*/TS*/annot_data.mat", "*/*/TS*/annot_data.mat")
_TRAIN_PATTERNS = ("S*/Seq*/annot.mat", "*/S*/Seq*/annot.mat")


def recognises(path: Path) -> bool:
    return path.is_dir() and bool(find_files(path, *_TEST_PATTERNS, *_TRAIN_PATTERNS))


def read(path: Path, split: str) -> list[Sequence3D]:
    """Returns sequences named like `TS1` for testing, or `S1_Seq1.0`, with the camera, for training."""
    if split == "test":
        return [_read_test_sequence(file) for file in find_files(path, *_TEST_PATTERNS)]
    return [sequence for file in find_files(path, *_TRAIN_PATTERNS) for sequence in _read_training_sequences(file)]


def _read_test_sequence(file: Path) -> Sequence3D:
    pixels, *spatial = read_hdf5(file, "annot2", "annot3", "univ_annot3")
    pixels = pixels.reshape(-1, 17, 2)[:, H36M_ORDER]
    unscaled, universal = (millimetres.reshape(-1, 17, 3)[:, H36M_ORDER] / 1000 for millimetres in spatial)
    valid, actions = (np.ravel(column).astype(int) for column in read_hdf5(file, "valid_frame", "activity_annotation"))
    name, scored, video = file.parent.name, valid > 0, file.with_name("imageSequence")
    camera = fit_intrinsics(unscaled[scored], pixels[scored], OUTDOOR_SIZE if name in ("TS5", "TS6") else STUDIO_SIZE)
    return Sequence3D(
        name=name,
        subject=name,
        action="",
        rate=25.0,
        skeleton=H36M,
        world=universal,
        placed=camera,
        labels=pixels,
        scored=scored,
        video=video,
        subsets=(name,),
        actions=_ACTIONS[actions],
    )


def _read_training_sequences(file: Path) -> Iterator[Sequence3D]:
    labels, subject = read_mat(file), file.parts[-3]
    take = f"{subject}_{file.parent.name}"
    for view in _TRAINING_CAMERAS:
        pixels = labels["annot2"][view].reshape(-1, 28, 2)[:, _INDICES_IN_28_JOINTS].astype(np.float32)
        unscaled, universal = (
            labels[key][view].reshape(-1, 28, 3)[:, _INDICES_IN_28_JOINTS] / 1000 for key in ("annot3", "univ_annot3")
        )
        camera = fit_intrinsics(unscaled, pixels, STUDIO_SIZE)
        video = file.parent / "imageSequence" / f"video_{view}.avi"
        yield Sequence3D(
            name=f"{take}.{view}",
            subject=subject,
            action=file.parent.name,
            rate=50.0 if take in _TAKES_AT_50_FPS else 25.0,
            skeleton=H36M,
            world=universal.astype(np.float32),
            placed=camera,
            labels=pixels,
            video=video,
            take=take,
            view=str(view),
        )
