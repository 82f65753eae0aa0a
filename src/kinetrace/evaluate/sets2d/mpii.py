"""MPII Human Pose (Andriluka et al., CVPR 2014): the usual validation split, or the release with all its labels."""

from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.evaluate.finding import files_in
from kinetrace.evaluate.matlab import read_mat
from kinetrace.evaluate.poses2d import Poses
from kinetrace.evaluate.sets2d import coco_json, lsp
from kinetrace.evaluate.sets2d.labelled import FROM_MATLAB, LabelledSet, Picture, folder_with, head_sizes, photos_of
from kinetrace.formats.text import read_json

TITLE, SPLITS = "MPII", ("val", "train", "all")
LAYOUT = "annot/valid.json and annot/gt_valid.mat; or, for --split all, mpii_human_pose_v1_u12_1.mat"
JOINTS = (*lsp.JOINTS[:6], "pelvis", "thorax", "neck", "head_top", *lsp.JOINTS[6:12])
_MARK = b'"joints_vis"'
_HEADS = tuple(f"{folder}*gt_val*.mat" for folder in ("", "annot/", "annotations/"))
_RELEASE = ("mpii_human_pose*.mat", "*/mpii_human_pose*.mat")
_People = tuple[Path, list[str], np.ndarray, np.ndarray | None]  # the labels' file; each one's picture, joints, head


def recognises(path: Path) -> bool:
    return bool(files_in(path, *_HEADS, *_RELEASE)) or coco_json.marked(path, _MARK)


def read(path: Path, split: str) -> LabelledSet:
    if split == "all" or (path.is_file() and files_in(path, *_RELEASE)):
        file, names, points, heads = _released(files_in(path, *_RELEASE)[0])
    elif coco_json.marked(path, _MARK):
        file, names, points, heads = _converted(coco_json.file_of(path, split, _MARK))
    else:
        file, names, points, heads = _with_heads(files_in(path, *_HEADS)[0])
    pictures, places = photos_of(names) if names else ([Picture(n, "") for n in range(len(points))], range(len(points)))
    return LabelledSet(
        TITLE,
        folder_with(pictures[0].file, file),
        pictures,
        Poses.of(JOINTS, places, points),
        FROM_MATLAB,
        normaliser="torso" if heads is None else "head",
        unscored=("pelvis", "thorax"),
        heads=heads,
        notes=("PCKh needs the head boxes of the validation split's gt_valid.mat.",) * (heads is None),
    )


def _with_heads(file: Path) -> _People:
    labels = read_mat(file)
    points = np.where(labels["jnt_missing"].T[..., None], np.nan, labels["pos_gt_src"].transpose(2, 0, 1))
    return file, [], points, head_sizes((labels["headboxes_src"][1] - labels["headboxes_src"][0]).T)


def _converted(file: Path) -> _People:
    """The head boxes are in a file of their own, which must list the same people in the same order."""
    people: Any = read_json(file)
    names, points = [person["image"] for person in people], np.array([person["joints"] for person in people], float)
    points[np.array([person["joints_vis"] for person in people], float) == 0] = np.nan
    for _, _, theirs, heads in map(_with_heads, files_in(file.parent, *_HEADS)):
        if heads is not None and len(theirs) >= len(points) and not (abs(theirs[: len(points)] - points) > 1).any():
            return file, names, points, heads[: len(points)]
    return file, names, points, None


def _released(file: Path) -> _People:
    names, points, heads = [], [], []
    for image in _listed(read_mat(file)["RELEASE"]["annolist"]):
        for person in _listed(image["annorect"]):
            if joints := [joint for group in _listed(person.get("annopoints")) for joint in _listed(group["point"])]:
                names.append(image["image"]["name"])
                points.append(np.full((len(JOINTS), 2), np.nan))
                points[-1][[int(joint["id"]) for joint in joints]] = [(joint["x"], joint["y"]) for joint in joints]
                heads.append((float(person["x2"]) - person["x1"], float(person["y2"]) - person["y1"]))
    return file, names, np.array(points), head_sizes(np.array(heads))


def _listed(structs: object) -> list[Any]:
    """MATLAB's arrays of one struct are read as that struct, and those of none as an empty array."""
    return [structs] if isinstance(structs, dict) else structs if isinstance(structs, list) else []
