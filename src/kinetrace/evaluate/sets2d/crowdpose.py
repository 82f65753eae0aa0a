"""CrowdPose (Li et al., CVPR 2019)."""

from pathlib import Path
from typing import Any

from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.evaluate.sets2d import coco_json
from kinetrace.evaluate.sets2d.dataset import Dataset2D, DatasetImage, find_image_folder
from kinetrace.formats.text import read_json

TITLE, SPLITS = "CrowdPose", ("test", "val", "train")
LAYOUT = "json/crowdpose_test.json, and the folder 'images'"
MARKER = b'"crowdIndex"'
JOINTS = (*LIMB_JOINTS, "head_top", "neck")


def recognises(path: Path) -> bool:
    return coco_json.contains_marker(path, MARKER)


def read(path: Path, split: str) -> Dataset2D:
    """Reads a split. The actions are crowding levels, with the bounds of the authors' code rather than their paper."""
    file = coco_json.find_annotation_file(path, split, MARKER)
    document: Any = read_json(file)
    (_, people), images = coco_json.person_annotations(document), document["images"]
    crowding = [
        ("easy", "medium", "hard")[sum(float(image["crowdIndex"]) >= bound for bound in (0.2, 0.8))] for image in images
    ]
    return Dataset2D(
        TITLE,
        find_image_folder(images[0]["file_name"], file),
        [
            DatasetImage(image["id"], image["file_name"], action=level)
            for image, level in zip(images, crowding, strict=True)
        ],
        coco_json.parse_labels(images, people, JOINTS),
        protocol="oks",
        boxes_complete=True,
        roles=coco_json.parse_roles(people),
        areas=coco_json.parse_areas([{"bbox": person["bbox"]} for person in people]),
    )
