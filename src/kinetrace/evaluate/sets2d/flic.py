"""FLIC (Sapp and Taskar, CVPR 2013): upper bodies in films."""

from pathlib import Path

from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.files.matlab import read_mat
from kinetrace.evaluate.pose_table import PoseTable
from kinetrace.evaluate.sets2d.dataset import MATLAB_PIXEL_OFFSET, Dataset2D, index_images

TITLE, SPLITS, LAYOUT = "FLIC", ("test", "train"), "examples.mat, and the folder 'images'"
JOINTS = (
    *(f"{side}_{part}" for side in ("left", "right") for part in ("shoulder", "elbow", "wrist")),
    *("left_hip", "right_hip", "left_eye", "right_eye", "nose"),
)
_INDICES_IN_29_JOINTS = [0, 1, 2, 3, 4, 5, 6, 9, 12, 13, 16]


def recognises(path: Path) -> bool:
    return bool(find_files(path, "examples.mat"))


def read(path: Path, split: str) -> Dataset2D:
    file = find_files(path, "examples.mat")[0]
    people = [person for person in read_mat(file, simplify=False)["examples"].ravel() if person[f"is{split}"].item()]
    images, image_indices = index_images([person["filepath"].item() for person in people])
    labels = PoseTable.create(JOINTS, image_indices, [person["coords"].T[_INDICES_IN_29_JOINTS] for person in people])
    note = "Published results give the PCK of elbows and of wrists: see the per-joint table."
    return Dataset2D(TITLE, file.with_name("images"), images, labels, MATLAB_PIXEL_OFFSET, "torso", notes=(note,))
