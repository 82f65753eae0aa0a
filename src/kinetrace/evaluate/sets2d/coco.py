"""COCO's person keypoints (Lin et al., ECCV 2014), and anyone's own labels in its format."""

from pathlib import Path
from typing import Any

from kinetrace.evaluate.joints import our_names
from kinetrace.evaluate.sets2d import coco_json, crowdpose, jhmdb, posetrack
from kinetrace.evaluate.sets2d.labelled import LabelledSet, Picture, folder_with
from kinetrace.formats.text import read_json

TITLE, SPLITS = "COCO", ("val", "train")
LAYOUT = "annotations/person_keypoints_val2017.json, and the pictures in val2017"
_MARK = b'"skeleton"'


def recognises(path: Path) -> bool:
    others = (crowdpose.MARK, jhmdb.MARK, posetrack.MARK)
    return coco_json.marked(path, _MARK) and not any(coco_json.marked(path, mark) for mark in others)


def read(path: Path, split: str) -> LabelledSet:
    file = coco_json.file_of(path, split, _MARK)
    document: Any = read_json(file)
    (joints, people), images = coco_json.people_in(document), document["images"]
    return LabelledSet(
        TITLE,
        folder_with(images[0]["file_name"], file, [file.stem.rpartition("_")[2]]),
        [Picture(image["id"], image["file_name"]) for image in images],
        coco_json.labels_of(images, people, our_names(joints)),
        protocol="oks",
        all_boxed=True,
        roles=coco_json.roles_of(people),
        areas=coco_json.areas_of(people),
    )
