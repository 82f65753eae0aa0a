"""J-HMDB (Jhuang et al., ICCV 2013): as released, or as MMPose converts it."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from kinetrace.evaluate.finding import files_in
from kinetrace.evaluate.matlab import read_mat
from kinetrace.evaluate.poses2d import Poses
from kinetrace.evaluate.sets2d import coco_json
from kinetrace.evaluate.sets2d.labelled import FROM_MATLAB, LabelledSet, Picture, folder_with
from kinetrace.formats.text import read_json, read_text

TITLE, SPLITS = "J-HMDB", ("test", "train", "test2", "train2", "test3", "train3")
LAYOUT = "joint_positions, sub_splits or splits, and the frames in Rename_Images; or MMPose's Sub1_test.json"
MARK = b'"belly"'
_PARTS = ("shoulder", "hip", "elbow", "knee", "wrist", "ankle")
JOINTS = ("neck", "belly", "face", *(f"{side}_{part}" for part in _PARTS for side in ("right", "left")))


def recognises(path: Path) -> bool:
    return (path / "joint_positions").is_dir() or coco_json.marked(path, MARK)


def read(path: Path, split: str) -> LabelledSet:
    """`test` is that of the first of its three splits."""
    part, number = split.rstrip("23"), split[-1] if split[-1].isdecimal() else "1"
    if (path / "joint_positions").is_dir():
        labelled = _released(path, part, number)
    else:
        named = files_in(path, f"**/[Ss]ub{number}_{part}.json")
        labelled = _converted(named[0] if named else coco_json.file_of(path, part, MARK))
    return replace(labelled, shift=FROM_MATLAB, alone=True)


def _released(path: Path, part: str, number: str) -> LabelledSet:
    pictures, points = list[Picture](), [np.zeros((0, len(JOINTS), 2))]
    for listing in files_in(path, *(f"{folder}/*_test_split{number}.txt" for folder in ("sub_splits", "splits"))):
        action = listing.name.partition("_test_split")[0]
        for clip, mark in re.findall(r"(\S+)\.avi\W+([12])", read_text(listing)):
            if (mark == "2") == (part == "test"):
                labels_file = path / "joint_positions" / action / clip / "joint_positions.mat"
                points.append(read_mat(labels_file, simplify=False)["pos_img"].T)
                files = (f"{action}/{clip}/{frame + 1:05d}.png" for frame in range(len(points[-1])))
                pictures += [Picture(file, file, clip, frame, action) for frame, file in enumerate(files)]
    labels = Poses.of(JOINTS, range(len(pictures)), np.concatenate(points))
    note = "A person's box is here the extent of their joints, which is smaller than that of their mask."
    return LabelledSet(TITLE, path / "Rename_Images", pictures, labels, notes=(note,))


def _converted(file: Path) -> LabelledSet:
    document: Any = read_json(file)
    images, pictures = document["images"], []
    for image in images:
        name = PurePosixPath(image["file_name"])
        pictures.append(Picture(image["id"], str(name), name.parent.name, int(name.stem) - 1, name.parent.parent.name))
    labels = coco_json.labels_of(images, coco_json.people_in(document)[1], JOINTS)
    return LabelledSet(TITLE, folder_with(pictures[0].file, file, ["Rename_Images"]), pictures, labels, all_boxed=True)
