"""3DPW (von Marcard et al., ECCV 2018): people outdoors, from a moving phone, with SMPL's 24 joints."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import LIMB_JOINTS, both_sides
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.sets3d.camera_fit import camera_at_origin
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D, skeleton_from_parents
from kinetrace.formats.pickles import read_pickle

PROTOCOL = DatasetProtocol(
    "3DPW",
    "sequenceFiles/test/*.pkl, and likewise validation and train",
    splits=("train", "val", "test"),
    pck_joints=LIMB_JOINTS,
    pck_mm=50,
    auc_mm=range(200),
    multi_person=True,
    notes=("These are SMPL's joints, as in the 3DPW challenge, and not the 14 that mesh papers regress from SMPL.",),
)
_JOINTS = (
    *("pelvis", *both_sides("hip"), "lower_spine", *both_sides("knee"), "spine", *both_sides("ankle"), "upper_spine"),
    *(*both_sides("foot"), "thorax", *both_sides("collar"), "head", *both_sides("shoulder", "elbow", "wrist", "hand")),
)
SKELETON = skeleton_from_parents(
    _JOINTS, (0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21)
)
_FOLDERS = {"train": "train", "val": "validation", "test": "test"}


def recognises(path: Path) -> bool:
    return (path / "sequenceFiles").is_dir()


def read(path: Path, split: str) -> list[Sequence3D]:
    """Returns sequences named like `downtown_cafe_00.p0`, for a scene's first person."""
    patterns = (f"{'sequenceFiles/' * depth}{_FOLDERS[split]}/*.pkl" for depth in (1, 2))  # It is often nested twice.
    return [
        person for file in find_files(path, *patterns) for person in _read_scene(file, path / "imageFiles" / file.stem)
    ]


def _read_scene(file: Path, video: Path) -> Iterator[Sequence3D]:
    """Yields each person in camera coordinates, since the camera moves.

    A frame is scored if its camera pose is valid and the person is visible.
    """
    scene, take = read_pickle(file), file.stem
    matrix, poses = np.asarray(scene["cam_intrinsics"]), np.asarray(scene["cam_poses"])
    camera = camera_at_origin((1920, 1080) if matrix[0, 2] > matrix[1, 2] else (1080, 1920), matrix)
    for person, joints in enumerate(scene["jointPositions"]):
        positions = np.asarray(joints).reshape(-1, 24, 3) @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3]
        positions[np.asarray(scene["campose_valid"][person]) == 0] = np.nan
        name, visible = f"{take}.p{person}", np.count_nonzero(scene["poses2d"][person], axis=(1, 2)) > 0
        action = take.rpartition("_")[0] or take
        yield Sequence3D(name, name, action, 30.0, SKELETON, positions, camera, scored=visible, video=video, take=take)
