"""The photos of Leeds Sports Pose, selected by number."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import Skeleton
from kinetrace.evaluate.sets2d import lsp

LSP = Skeleton(lsp.JOINTS)


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    """A photo, and its (J, 2) labelled keypoints in pixels."""

    path: Path
    skeleton: Skeleton
    points: np.ndarray


def read_lsp(folder: Path, numbers: range) -> list[LabelledPhoto]:
    """Returns the photos with these numbers, counted from 1, that are present in the folder."""
    photos = lsp.read_annotations(folder / "joints.mat")
    return [LabelledPhoto(folder / "images" / name, LSP, points) for n, name, points in photos if n in numbers]
