"""The common representation of 2D datasets, and helpers for their readers."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from kinetrace.evaluate.pose_table import PoseTable

MATLAB_PIXEL_OFFSET = 0.5  # The centre of the first pixel is at 1 in MATLAB, and at 0.5 in kinetrace.


class LabelRole(IntEnum):
    """How a label takes part in scoring."""

    PERSON = 0
    BOX_ONLY = 1  # Scored as a bounding box, but not as a pose.
    CROWD = 2  # A region in which predictions are not penalised.
    DISTRACTOR = 3  # For example a reflection. Predictions that match it are dropped.
    IGNORED = 4  # Not scored.


@dataclass(frozen=True, eq=False, slots=True)
class DatasetImage:
    """One photo, or one frame of a clip.

    Attributes:
        id: the ID by which result files refer to it.
        file: its path under the dataset's image folder; empty if the labels do not give it.
        clip, frame: for a video frame, the name of the video and the frame number from 0.
        action: the category by which results are broken down.
        ignored_regions: (P, 2) polygons in which keypoints are not scored.
    """

    id: int | str
    file: str
    clip: str = ""
    frame: int = 0
    action: str = ""
    ignored_regions: tuple[np.ndarray, ...] = ()


class ClipVideo(NamedTuple):
    """A clip's video file or folder of frames, if the dataset has one, and its true rate in frames/s."""

    path: Path | None
    rate: float


@dataclass(frozen=True, eq=False)
class Dataset2D:
    """One split of a dataset, and its evaluation protocol.

    Attributes:
        folder: the image folder.
        pixel_offset: the value to add to kinetrace's pixel coordinates to get the dataset's.
        normaliser: the length by which the dataset's published PCK is normalised.
        protocol: the published metric, if it is not PCK.
        single_person: whether each image has one main subject, who must be picked without help from the labels.
        boxes_complete: whether everyone who should be detected has a bounding box, as box AP requires.
        unscored_joints: the joints that published means omit.
        roles: (N,) the `LabelRole` of each label. If None, every label is a person.
        areas: (N,) square pixels, for OKS.
        head_sizes: (N,) pixels, for PCKh.
        rate: the frame rate of the clips, in frames/s.
        videos: by clip, if the images are frames of videos and have no files of their own.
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
    videos: dict[str, ClipVideo] = field(default_factory=dict)

    def has_role(self, *roles: LabelRole) -> np.ndarray:
        """Returns an (N,) mask of the labels that have one of these roles."""
        return np.isin(np.full(len(self.labels), LabelRole.PERSON) if self.roles is None else self.roles, roles)

    def take(self, rows: np.ndarray) -> "Dataset2D":
        """Returns the dataset with only these labels, and all its images."""
        roles, areas, heads = (
            None if column is None else column[rows] for column in (self.roles, self.areas, self.head_sizes)
        )
        return replace(self, labels=self.labels.take(rows), roles=roles, areas=areas, head_sizes=heads)


def find_image_folder(file: str, labels: Path, names: Iterable[str] = ()) -> Path:
    """Finds the folder near the annotation file that holds an image. `names` are subfolders to try."""
    bases = list(labels.absolute().parents)[:3]
    folders = (base / name for base in bases for name in (*names, "images", ""))
    return next((folder for folder in folders if (folder / file).is_file()), labels.parent)


def index_images(files: list[str]) -> tuple[list[DatasetImage], list[int]]:
    """Given each label's image file, returns the distinct images and each label's index among them."""
    indices = {file: index for index, file in enumerate(dict.fromkeys(files))}
    return [DatasetImage(Path(file).stem, file) for file in indices], [indices[file] for file in files]


def mpii_head_sizes(sides: np.ndarray) -> np.ndarray:
    """Returns (N,) head sizes as MPII defines them, from the (N, 2) widths and heights of head boxes."""
    return 0.6 * np.linalg.norm(sides, axis=-1)
