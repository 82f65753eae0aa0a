"""What every 2D set is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Literal

import numpy as np

from kinetrace.evaluate.pose_table import PoseTable

MATLAB_PIXEL_OFFSET = 0.5  # its first pixel's centre is at 1, and ours at a half


class LabelRole(IntEnum):
    PERSON = 0
    BOX_ONLY = 1  # counts as a box, and not as a pose
    CROWD = 2  # a region in which predictions cost nothing
    DISTRACTOR = 3  # such as a reflection: a prediction of it is dropped
    IGNORED = 4  # not scored


@dataclass(frozen=True, eq=False, slots=True)
class DatasetImage:
    """Attributes:
    id: as files of results name it.
    file: under the set's folder of pictures; empty if the labels do not say.
    clip, frame: the name of its video, if it is a frame of one, and its number there from 0.
    action: what the set's figures are broken down by.
    ignored_regions: (P, 2) polygons in which joints are not scored.
    """

    id: int | str
    file: str
    clip: str = ""
    frame: int = 0
    action: str = ""
    ignored_regions: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True, eq=False)
class Dataset2D:
    """One split of a set, and how it is scored.

    Attributes:
        folder: of the pictures.
        pixel_offset: to add to our pixels for the set's.
        normaliser: that of the set's published PCK.
        protocol: its published measure, if that is not PCK.
        single_person: whether the labelled person is each picture's subject, to be found with no help from the labels.
        boxes_complete: whether everyone who should be found has a box, so that box AP means something.
        unscored_joints: joints that published means leave out.
        roles: (N,) for each row of `labels`; all are people if there is none.
        areas: (N,) square pixels, for OKS.
        head_sizes: (N,) pixels, for PCKh.
        rate: frames/s of its clips.
    """

    title: str
    folder: Path
    images: list[DatasetImage]
    labels: PoseTable
    pixel_offset: float = 0.0
    normaliser: Literal["torso", "head", "box"] = "box"
    protocol: Literal["oks", "aic", "posetrack", "mot"] | None = None
    single_person: bool = False
    boxes_complete: bool = False
    unscored_joints: tuple[str, ...] = ()
    roles: np.ndarray | None = None
    areas: np.ndarray | None = None
    head_sizes: np.ndarray | None = None
    rate: float = 30.0
    notes: tuple[str, ...] = ()

    def has_role(self, *roles: LabelRole) -> np.ndarray:
        """(N,) whether each label has one of these roles."""
        return np.isin(np.full(len(self.labels), LabelRole.PERSON) if self.roles is None else self.roles, roles)

    def take(self, rows: np.ndarray) -> "Dataset2D":
        """With only these labels, and the same pictures."""
        roles, areas, heads = (None if a is None else a[rows] for a in (self.roles, self.areas, self.head_sizes))
        return replace(self, labels=self.labels.take(rows), roles=roles, areas=areas, head_sizes=heads)


def find_image_folder(file: str, labels: Path, names: Iterable[str] = ()) -> Path:
    """Where a picture is: near the file of labels, perhaps in a folder of one of these names."""
    bases = list(labels.absolute().parents)[:3]
    folders = (base / name for base in bases for name in (*names, "images", ""))
    return next((folder for folder in folders if (folder / file).is_file()), labels.parent)


def index_images(files: list[str]) -> tuple[list[DatasetImage], list[int]]:
    """From the file of each label: the pictures, named by their files, and each label's place among them."""
    places = {file: place for place, file in enumerate(dict.fromkeys(files))}
    return [DatasetImage(Path(file).stem, file) for file in places], [places[file] for file in files]


def mpii_head_sizes(sides: np.ndarray) -> np.ndarray:
    """(N,) from the (N, 2) width and height of head boxes, as MPII defines it."""
    return 0.6 * np.linalg.norm(sides, axis=-1)
