"""What every 2D set is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Literal

import numpy as np

from kinetrace.evaluate.poses2d import Poses

FROM_MATLAB = 0.5  # its first pixel's centre is at 1, and ours at a half


class Role(IntEnum):
    PERSON = 0
    UNPOSED = 1  # counts as a box, and not as a pose
    CROWD = 2  # a region in which predictions cost nothing
    DISTRACTOR = 3  # such as a reflection: a prediction of it is dropped
    OTHER = 4  # not scored


@dataclass(frozen=True, eq=False, slots=True)
class Picture:
    """Attributes:
    id: as files of results name it.
    file: under the set's folder of pictures; empty if the labels do not say.
    clip, frame: the name of its video, if it is a frame of one, and its number there from 0.
    action: what the set's figures are broken down by.
    ignored: (P, 2) polygons in which joints are not scored.
    """

    id: int | str
    file: str
    clip: str = ""
    frame: int = 0
    action: str = ""
    ignored: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """One split of a set, and how it is scored.

    Attributes:
        folder: of the pictures.
        shift: to add to our pixels for the set's.
        normaliser: that of the set's published PCK.
        protocol: its published measure, if that is not PCK.
        alone: whether the labelled person is each picture's subject, to be found with no help from the labels.
        all_boxed: whether everyone who should be found has a box, so that box AP means something.
        unscored: joints that published means leave out.
        roles: (N,) for each row of `labels`; all are people if there is none.
        areas: (N,) square pixels, for OKS.
        heads: (N,) pixels, for PCKh.
        rate: frames/s of its clips.
    """

    title: str
    folder: Path
    pictures: list[Picture]
    labels: Poses
    shift: float = 0.0
    normaliser: Literal["torso", "head", "box"] = "box"
    protocol: Literal["oks", "aic", "posetrack", "mot"] | None = None
    alone: bool = False
    all_boxed: bool = False
    unscored: tuple[str, ...] = ()
    roles: np.ndarray | None = None
    areas: np.ndarray | None = None
    heads: np.ndarray | None = None
    rate: float = 30.0
    notes: tuple[str, ...] = ()

    def having(self, *roles: Role) -> np.ndarray:
        """(N,) whether each label has one of these roles."""
        return np.isin(np.full(len(self.labels), Role.PERSON) if self.roles is None else self.roles, roles)

    def take(self, rows: np.ndarray) -> "LabelledSet":
        """With only these labels, and the same pictures."""
        roles, areas, heads = (None if a is None else a[rows] for a in (self.roles, self.areas, self.heads))
        return replace(self, labels=self.labels.take(rows), roles=roles, areas=areas, heads=heads)


def folder_with(file: str, labels: Path, names: Iterable[str] = ()) -> Path:
    """Where a picture is: near the file of labels, perhaps in a folder of one of these names."""
    bases = list(labels.absolute().parents)[:3]
    folders = (base / name for base in bases for name in (*names, "images", ""))
    return next((folder for folder in folders if (folder / file).is_file()), labels.parent)


def photos_of(files: list[str]) -> tuple[list[Picture], list[int]]:
    """From the file of each label: the pictures, named by their files, and each label's place among them."""
    places = {file: place for place, file in enumerate(dict.fromkeys(files))}
    return [Picture(Path(file).stem, file) for file in places], [places[file] for file in files]


def head_sizes(sides: np.ndarray) -> np.ndarray:
    """(N,) from the (N, 2) width and height of head boxes, as MPII defines it."""
    return 0.6 * np.linalg.norm(sides, axis=-1)
