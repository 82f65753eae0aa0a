"""Readers of photo sets with 2D labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from kinetrace.core.skeleton import Skeleton

LSP = Skeleton(
    (
        *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
        *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
        *("neck", "head_top"),
    )
)


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    """`points` is (J, 2) pixels of `skeleton`."""

    path: Path
    skeleton: Skeleton
    points: np.ndarray


def read_lsp(folder: Path, numbers: range) -> list[LabelledPhoto]:
    """Those of the Leeds Sports Pose images, numbered from 1, that are in the folder."""
    joints = loadmat(folder / "joints.mat")["joints"]
    paths = {number: folder / "images" / f"im{number:04d}.jpg" for number in numbers}
    return [LabelledPhoto(path, LSP, joints[:2, :, n - 1].T) for n, path in paths.items() if path.exists()]
