"""AI Challenger's human keypoints (Wu et al., 2017)."""

from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.boxes import sides_of, sized_from
from kinetrace.evaluate.poses2d import Poses
from kinetrace.evaluate.sets2d import coco_json
from kinetrace.evaluate.sets2d.labelled import LabelledSet, Picture, folder_with
from kinetrace.formats.text import read_json

TITLE, SPLITS = "AI Challenger", ("val", "train", "test")
LAYOUT = "keypoint_validation_annotations_20170911.json, beside its folder of pictures"
_MARK = b'"human_annotations"'
_LIMBS = (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
JOINTS = (*(f"{side}_{part}" for limb in _LIMBS for side in ("right", "left") for part in limb), "head_top", "neck")
_VISIBLE = 1


def recognises(path: Path) -> bool:
    return coco_json.marked(path, _MARK)


def read(path: Path, split: str) -> LabelledSet:
    """Only visible joints are scored."""
    file = coco_json.file_of(path, split, _MARK)
    entries: Any = read_json(file)
    people = [(place, entry, key) for place, entry in enumerate(entries) for key in entry["keypoint_annotations"]]
    triples = np.array([entry["keypoint_annotations"][key] for _, entry, key in people], float).reshape(-1, 14, 3)
    corners = np.array([entry["human_annotations"][key] for _, entry, key in people], float).reshape(-1, 4)
    points = np.where(triples[..., 2:] == _VISIBLE, triples[..., :2], np.nan)
    pictures = [Picture(entry["image_id"], f"{entry['image_id']}.jpg") for entry in entries]
    return LabelledSet(
        TITLE,
        folder_with(pictures[0].file, file, [file.stem.replace("annotations", "images")]),
        pictures,
        Poses.of(JOINTS, [place for place, _, _ in people], points, boxes=sized_from(corners)),
        protocol="aic",
        all_boxed=True,
        areas=sides_of(corners).prod(axis=1),
    )
