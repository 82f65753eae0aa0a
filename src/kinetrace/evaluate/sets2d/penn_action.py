"""Penn Action (Zhang et al., ICCV 2013): clips of one athlete."""

from pathlib import Path

import numpy as np

from kinetrace.core.geometry import xyxy_to_xywh
from kinetrace.core.skeleton import LIMB_JOINTS, other_side
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.files.matlab import read_mat
from kinetrace.evaluate.pose_table import PoseTable
from kinetrace.evaluate.sets2d.dataset import MATLAB_PIXEL_OFFSET, Dataset2D, DatasetImage

TITLE, SPLITS, LAYOUT = "Penn Action", ("test", "train"), "labels/*.mat, and the folder 'frames'"
# Its documentation lists left first, but that is the image's left for someone who faces the camera.
JOINTS = ("head", *map(other_side, LIMB_JOINTS))
_LABEL_PATTERN = "labels/[0-9][0-9][0-9][0-9].mat"


def recognises(path: Path) -> bool:
    return path.is_dir() and bool(find_files(path, _LABEL_PATTERN))


def read(path: Path, split: str) -> Dataset2D:
    """Reads a split. Only visible joints are scored."""
    images, parts = list[DatasetImage](), []
    for file in find_files(path, _LABEL_PATTERN):
        clip = read_mat(file, simplify=False)
        if (clip["train"].item() == 1) != (split == "train"):
            continue
        points = np.where(clip["visibility"][..., None], np.dstack([clip["x"], clip["y"]]), np.nan)
        frames = np.arange(len(points))
        corners = clip["bbox"].astype(float).take(frames, axis=0, mode="clip")  # A clip may lack its last box.
        boxes = xyxy_to_xywh(corners)
        parts.append(PoseTable.create(JOINTS, len(images) + frames, points, boxes=boxes))
        files = (f"{file.stem}/{frame + 1:06d}.jpg" for frame in frames)
        images += [
            DatasetImage(name, name, file.stem, frame, clip["action"].item()) for frame, name in enumerate(files)
        ]
    return Dataset2D(
        TITLE,
        path / "frames",
        images,
        PoseTable.concatenate(parts),
        MATLAB_PIXEL_OFFSET,
        single_person=True,
        boxes_complete=True,
    )
