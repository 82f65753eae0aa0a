"""COCO person keypoints (Lin et al., ECCV 2014), and custom labels in the same format."""

from pathlib import Path
from typing import Any

from kinetrace.evaluate.joints import canonical_joint_names
from kinetrace.evaluate.sets2d import coco_json, crowdpose, jhmdb, posetrack
from kinetrace.evaluate.sets2d.dataset import Dataset2D, DatasetImage, find_image_folder
from kinetrace.formats.text import read_json

TITLE, SPLITS = "COCO", ("val", "train")
LAYOUT = "annotations/person_keypoints_val2017.json, and the image folder val2017"
_MARKER = b'"skeleton"'


def recognises(path: Path) -> bool:
    """Other datasets use COCO's format too, so their markers must be absent."""
    if not coco_json.contains_marker(path, _MARKER):
        return False
    return not any(coco_json.contains_marker(path, other.MARKER) for other in (crowdpose, jhmdb, posetrack))


def read(path: Path, split: str) -> Dataset2D:
    file = coco_json.find_annotation_file(path, split, _MARKER)
    document: Any = read_json(file)
    (joints, people), images = coco_json.person_annotations(document), document["images"]
    return Dataset2D(
        TITLE,
        find_image_folder(images[0]["file_name"], file, [file.stem.rpartition("_")[2]]),
        [DatasetImage(image["id"], image["file_name"]) for image in images],
        coco_json.parse_labels(images, people, canonical_joint_names(joints)),
        protocol="oks",
        boxes_complete=True,
        roles=coco_json.parse_roles(people),
        areas=coco_json.parse_areas(people),
    )
