"""Photos of Leeds Sports Pose, by their numbers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import Skeleton
from kinetrace.evaluate.sets2d import lsp

LSP = Skeleton(lsp.JOINTS)


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    """`points` is (J, 2) pixels of `skeleton`."""

    path: Path
    skeleton: Skeleton
    points: np.ndarray


def read_lsp(folder: Path, numbers: range) -> list[LabelledPhoto]:
    """Those of the Leeds Sports Pose images, numbered from 1, that are in the folder."""
    photos = lsp.read_annotations(folder / "joints.mat")
    return [LabelledPhoto(folder / "images" / name, LSP, points) for n, name, points in photos if n in numbers]
