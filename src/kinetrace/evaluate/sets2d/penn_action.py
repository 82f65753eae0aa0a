"""Penn Action (Zhang et al., ICCV 2013): clips of one athlete."""

from pathlib import Path

import numpy as np

from kinetrace.core.boxes import sized_from
from kinetrace.core.skeleton import LIMB_JOINTS, other_side
from kinetrace.evaluate.finding import files_in
from kinetrace.evaluate.matlab import read_mat
from kinetrace.evaluate.poses2d import Poses
from kinetrace.evaluate.sets2d.labelled import FROM_MATLAB, LabelledSet, Picture

TITLE, SPLITS, LAYOUT = "Penn Action", ("test", "train"), "labels/*.mat, and the frames in frames"
# Its notes put left first, but that is the picture's left of someone who faces the camera.
JOINTS = ("head", *map(other_side, LIMB_JOINTS))
_LABELS = "labels/[0-9][0-9][0-9][0-9].mat"


def recognises(path: Path) -> bool:
    return path.is_dir() and bool(files_in(path, _LABELS))


def read(path: Path, split: str) -> LabelledSet:
    """Only visible joints are scored."""
    pictures, parts = list[Picture](), []
    for file in files_in(path, _LABELS):
        clip = read_mat(file, simplify=False)
        if (clip["train"].item() == 1) != (split == "train"):
            continue
        points = np.where(clip["visibility"][..., None], np.dstack([clip["x"], clip["y"]]), np.nan)
        frames = np.arange(len(points))
        corners = clip["bbox"].astype(float).take(frames, axis=0, mode="clip")  # a clip may lack its last box
        boxes = sized_from(corners)
        parts.append(Poses.of(JOINTS, len(pictures) + frames, points, boxes=boxes))
        files = (f"{file.stem}/{frame + 1:06d}.jpg" for frame in frames)
        pictures += [Picture(name, name, file.stem, frame, clip["action"].item()) for frame, name in enumerate(files)]
    return LabelledSet(TITLE, path / "frames", pictures, Poses.join(parts), FROM_MATLAB, alone=True, all_boxed=True)
