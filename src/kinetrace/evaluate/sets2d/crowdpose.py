"""CrowdPose (Li et al., CVPR 2019)."""

from pathlib import Path
from typing import Any

from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.evaluate.sets2d import coco_json
from kinetrace.evaluate.sets2d.labelled import LabelledSet, Picture, folder_with
from kinetrace.formats.text import read_json

TITLE, SPLITS = "CrowdPose", ("test", "val", "train")
LAYOUT = "json/crowdpose_test.json, and the pictures in images"
MARK = b'"crowdIndex"'
JOINTS = (*LIMB_JOINTS, "head_top", "neck")


def recognises(path: Path) -> bool:
    return coco_json.marked(path, MARK)


def read(path: Path, split: str) -> LabelledSet:
    """Its actions are how crowded a picture is, with the bounds of the makers' code, and not of their paper."""
    file = coco_json.file_of(path, split, MARK)
    document: Any = read_json(file)
    (_, people), images = coco_json.people_in(document), document["images"]
    crowding = [
        ("easy", "medium", "hard")[sum(float(image["crowdIndex"]) >= bound for bound in (0.2, 0.8))] for image in images
    ]
    return LabelledSet(
        TITLE,
        folder_with(images[0]["file_name"], file),
        [Picture(image["id"], image["file_name"], action=word) for image, word in zip(images, crowding, strict=True)],
        coco_json.labels_of(images, people, JOINTS),
        protocol="oks",
        all_boxed=True,
        roles=coco_json.roles_of(people),
        areas=coco_json.areas_of([{"bbox": person["bbox"]} for person in people]),
    )
