"""MPII Human Pose (Andriluka et al., CVPR 2014): the usual validation split, or the release with all its labels."""

from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.files.matlab import read_mat
from kinetrace.evaluate.pose_table import PoseTable
from kinetrace.evaluate.sets2d import coco_json, lsp
from kinetrace.evaluate.sets2d.dataset import (
    MATLAB_PIXEL_OFFSET,
    Dataset2D,
    DatasetImage,
    find_image_folder,
    index_images,
    mpii_head_sizes,
)
from kinetrace.formats.text import read_json

TITLE, SPLITS = "MPII", ("val", "train", "all")
LAYOUT = "annot/valid.json and annot/gt_valid.mat; or, for the split 'all', mpii_human_pose_v1_u12_1.mat"
JOINTS = (*lsp.JOINTS[:6], "pelvis", "thorax", "neck", "head_top", *lsp.JOINTS[6:12])
_MARKER = b'"joints_vis"'
_HEAD_BOX_PATTERNS = tuple(f"{folder}*gt_val*.mat" for folder in ("", "annot/", "annotations/"))
_RELEASE_PATTERNS = ("mpii_human_pose*.mat", "*/mpii_human_pose*.mat")
# The annotation file, and each person's image name, keypoints and head size.
_Annotations = tuple[Path, list[str], np.ndarray, np.ndarray | None]


def recognises(path: Path) -> bool:
    return bool(find_files(path, *_HEAD_BOX_PATTERNS, *_RELEASE_PATTERNS)) or coco_json.contains_marker(path, _MARKER)


def read(path: Path, split: str) -> Dataset2D:
    if split == "all" or (path.is_file() and find_files(path, *_RELEASE_PATTERNS)):
        file, names, points, heads = _read_release(find_files(path, *_RELEASE_PATTERNS)[0])
    elif coco_json.contains_marker(path, _MARKER):
        file, names, points, heads = _read_json_split(coco_json.find_annotation_file(path, split, _MARKER))
    else:
        file, names, points, heads = _read_validation_mat(find_files(path, *_HEAD_BOX_PATTERNS)[0])
    images, image_indices = (
        index_images(names) if names else ([DatasetImage(n, "") for n in range(len(points))], range(len(points)))
    )
    return Dataset2D(
        TITLE,
        find_image_folder(images[0].file, file),
        images,
        PoseTable.create(JOINTS, image_indices, points),
        MATLAB_PIXEL_OFFSET,
        normaliser="torso" if heads is None else "head",
        unscored_joints=("pelvis", "thorax"),
        head_sizes=heads,
        notes=("PCKh needs the head boxes of the validation split's gt_valid.mat.",) if heads is None else (),
    )


def _read_validation_mat(file: Path) -> _Annotations:
    labels = read_mat(file)
    points = np.where(labels["jnt_missing"].T[..., None], np.nan, labels["pos_gt_src"].transpose(2, 0, 1))
    return file, [], points, mpii_head_sizes((labels["headboxes_src"][1] - labels["headboxes_src"][0]).T)


def _read_json_split(file: Path) -> _Annotations:
    """Reads a JSON split. Head boxes come from a second file, if it lists the same people in order."""
    people: Any = read_json(file)
    names, points = [person["image"] for person in people], np.array([person["joints"] for person in people], float)
    points[np.array([person["joints_vis"] for person in people], float) == 0] = np.nan
    for _, _, mat_points, heads in map(_read_validation_mat, find_files(file.parent, *_HEAD_BOX_PATTERNS)):
        if (
            heads is not None
            and len(mat_points) >= len(points)
            and not (abs(mat_points[: len(points)] - points) > 1).any()
        ):
            return file, names, points, heads[: len(points)]
    return file, names, points, None


def _read_release(file: Path) -> _Annotations:
    names, points, heads = [], [], []
    for image in _as_list(read_mat(file)["RELEASE"]["annolist"]):
        for person in _as_list(image["annorect"]):
            if joints := [joint for group in _as_list(person.get("annopoints")) for joint in _as_list(group["point"])]:
                names.append(image["image"]["name"])
                points.append(np.full((len(JOINTS), 2), np.nan))
                points[-1][[int(joint["id"]) for joint in joints]] = [(joint["x"], joint["y"]) for joint in joints]
                heads.append((float(person["x2"]) - person["x1"], float(person["y2"]) - person["y1"]))
    return file, names, np.array(points), mpii_head_sizes(np.array(heads))


def _as_list(structs: object) -> list[Any]:
    """Returns a struct array as a list. SciPy reads one struct as a dictionary, and none as an empty array."""
    return [structs] if isinstance(structs, dict) else structs if isinstance(structs, list) else []
