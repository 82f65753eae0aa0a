"""AI Challenger's human keypoints (Wu et al., 2017)."""

from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.geometry import box_width_height, xyxy_to_xywh
from kinetrace.evaluate.pose_table import PoseTable
from kinetrace.evaluate.sets2d import coco_json
from kinetrace.evaluate.sets2d.dataset import Dataset2D, DatasetImage, find_image_folder
from kinetrace.formats.text import read_json

TITLE, SPLITS = "AI Challenger", ("val", "train", "test")
LAYOUT = "keypoint_validation_annotations_20170911.json, beside its image folder"
_MARKER = b'"human_annotations"'
_LIMBS = (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
JOINTS = (*(f"{side}_{part}" for limb in _LIMBS for side in ("right", "left") for part in limb), "head_top", "neck")
_VISIBLE = 1


def recognises(path: Path) -> bool:
    return coco_json.contains_marker(path, _MARKER)


def read(path: Path, split: str) -> Dataset2D:
    """Reads a split. Only visible joints are scored."""
    file = coco_json.find_annotation_file(path, split, _MARKER)
    entries: Any = read_json(file)
    people = [(index, entry, key) for index, entry in enumerate(entries) for key in entry["keypoint_annotations"]]
    triples = np.array([entry["keypoint_annotations"][key] for _, entry, key in people], float).reshape(-1, 14, 3)
    corners = np.array([entry["human_annotations"][key] for _, entry, key in people], float).reshape(-1, 4)
    points = np.where(triples[..., 2:] == _VISIBLE, triples[..., :2], np.nan)
    images = [DatasetImage(entry["image_id"], f"{entry['image_id']}.jpg") for entry in entries]
    return Dataset2D(
        TITLE,
        find_image_folder(images[0].file, file, [file.stem.replace("annotations", "images")]),
        images,
        PoseTable.create(JOINTS, [index for index, _, _ in people], points, boxes=xyxy_to_xywh(corners)),
        protocol="aic",
        boxes_complete=True,
        areas=box_width_height(corners).prod(axis=1),
    )
