"""J-HMDB (Jhuang et al., ICCV 2013), in its original layout or as MMPose converts it."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.files.matlab import read_mat
from kinetrace.evaluate.pose_table import PoseTable
from kinetrace.evaluate.sets2d import coco_json
from kinetrace.evaluate.sets2d.dataset import MATLAB_PIXEL_OFFSET, Dataset2D, DatasetImage, find_image_folder
from kinetrace.formats.text import read_json, read_text

TITLE, SPLITS = "J-HMDB", ("test", "train", "test2", "train2", "test3", "train3")
LAYOUT = "joint_positions, sub_splits or splits, and the frames in Rename_Images; or MMPose's Sub1_test.json"
MARKER = b'"belly"'
_PARTS = ("shoulder", "hip", "elbow", "knee", "wrist", "ankle")
JOINTS = ("neck", "belly", "face", *(f"{side}_{part}" for part in _PARTS for side in ("right", "left")))


def recognises(path: Path) -> bool:
    return (path / "joint_positions").is_dir() or coco_json.contains_marker(path, MARKER)


def read(path: Path, split: str) -> Dataset2D:
    """Reads a split. `test` and `train` refer to the first of the three official splits."""
    part, number = split.rstrip("23"), split[-1] if split[-1].isdecimal() else "1"
    if (path / "joint_positions").is_dir():
        dataset = _read_original(path, part, number)
    else:
        named = find_files(path, f"**/[Ss]ub{number}_{part}.json")
        dataset = _read_mmpose(named[0] if named else coco_json.find_annotation_file(path, part, MARKER))
    return replace(dataset, pixel_offset=MATLAB_PIXEL_OFFSET, single_person=True)


def _read_original(path: Path, part: str, number: str) -> Dataset2D:
    images, points = list[DatasetImage](), [np.zeros((0, len(JOINTS), 2))]
    for listing in find_files(path, *(f"{folder}/*_test_split{number}.txt" for folder in ("sub_splits", "splits"))):
        action = listing.name.partition("_test_split")[0]
        for clip, assignment in re.findall(r"(\S+)\.avi\W+([12])", read_text(listing)):
            if (assignment == "2") == (part == "test"):
                labels_file = path / "joint_positions" / action / clip / "joint_positions.mat"
                points.append(read_mat(labels_file, simplify=False)["pos_img"].T)
                files = (f"{action}/{clip}/{frame + 1:05d}.png" for frame in range(len(points[-1])))
                images += [DatasetImage(file, file, clip, frame, action) for frame, file in enumerate(files)]
    labels = PoseTable.create(JOINTS, range(len(images)), np.concatenate(points))
    note = "Bounding boxes here enclose the keypoints, so they are smaller than those of the person masks."
    return Dataset2D(TITLE, path / "Rename_Images", images, labels, notes=(note,))


def _read_mmpose(file: Path) -> Dataset2D:
    document: Any = read_json(file)
    entries, images = document["images"], []
    for entry in entries:
        name = PurePosixPath(entry["file_name"])
        images.append(
            DatasetImage(entry["id"], str(name), name.parent.name, int(name.stem) - 1, name.parent.parent.name)
        )
    labels = coco_json.parse_labels(entries, coco_json.person_annotations(document)[1], JOINTS)
    return Dataset2D(
        TITLE, find_image_folder(images[0].file, file, ["Rename_Images"]), images, labels, boxes_complete=True
    )
