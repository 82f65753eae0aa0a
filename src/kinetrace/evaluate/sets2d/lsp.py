"""Leeds Sports Pose (Johnson and Everingham, BMVC 2010), and its extended training set."""

from pathlib import Path

import numpy as np

from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.files.matlab import read_mat
from kinetrace.evaluate.pose_table import PoseTable
from kinetrace.evaluate.sets2d.dataset import MATLAB_PIXEL_OFFSET, Dataset2D, DatasetImage

TITLE, SPLITS, LAYOUT = "LSP", ("test", "train", "all"), "joints.mat, and the folder 'images'"
JOINTS = (
    *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
    *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
    *("neck", "head_top"),
)
_SPLIT_NUMBERS = {"train": range(1, 1001), "test": range(1001, 2001), "all": range(1, 10**5)}


def recognises(path: Path) -> bool:
    return bool(find_files(path, "joints.mat"))


def read(path: Path, split: str) -> Dataset2D:
    """Reads a split. Left and right are person-centric. The extended dataset has no splits, and is read with `all`."""
    file = find_files(path, "joints.mat")[0]
    selected = [photo for photo in read_annotations(file) if photo[0] in _SPLIT_NUMBERS[split]]
    images = [DatasetImage(number, name) for number, name, _ in selected]
    labels = PoseTable.create(JOINTS, range(len(selected)), [points for _, _, points in selected])
    return Dataset2D(TITLE, file.with_name("images"), images, labels, MATLAB_PIXEL_OFFSET, "torso", single_person=True)


def read_annotations(file: Path) -> list[tuple[int, str, np.ndarray]]:
    """Returns each image's number from 1, file name and (14, 2) keypoints.

    Images that are missing from the folder are omitted, unless all are missing.
    """
    joints = read_mat(file, simplify=False)["joints"]
    if extended := len(joints) == len(JOINTS):  # In the extended dataset, the third row marks the labelled joints.
        joints = np.where(joints[:, 2:] > 0, joints, np.nan).swapaxes(0, 1)
    names = [f"im{number:0{5 if extended else 4}d}.jpg" for number in range(1, joints.shape[2] + 1)]
    present = {image.name for image in file.with_name("images").glob("*.jpg")} or set(names)
    return [(n, name, joints[:2, :, n - 1].T) for n, name in enumerate(names, start=1) if name in present]
