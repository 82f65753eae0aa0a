"""PoseTrack18 (Andriluka et al., CVPR 2018): a file of COCO's JSON for each video."""

from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from kinetrace.core.skeleton import LIMB_JOINTS, both_sides
from kinetrace.evaluate.finding import files_in
from kinetrace.evaluate.sets2d import coco_json
from kinetrace.evaluate.sets2d.labelled import LabelledSet, Picture, folder_with, head_sizes
from kinetrace.formats.text import read_json

TITLE, SPLITS = "PoseTrack18", ("val", "train")
LAYOUT = "annotations/val/*.json, and the frames in images/val"
MARK = b'"head_bottom"'
JOINTS = ("nose", "neck", "head_top", *both_sides("ear"), *LIMB_JOINTS)


def recognises(path: Path) -> bool:
    return coco_json.marked(path, MARK)


def read(path: Path, split: str) -> LabelledSet:
    """Only the frames in which someone is labelled."""
    files, images, people = files_in(path, f"annotations/{split}/*.json", "*.json"), [], []
    for file in files:
        document: Any = read_json(file)
        people += (labelled := coco_json.people_in(document)[1])
        ids = {person["image_id"] for person in labelled}
        images += [image for image in document["images"] if image["id"] in ids]
    return LabelledSet(
        TITLE,
        folder_with(images[0]["file_name"], files[0]),
        [_picture(image) for image in images],
        coco_json.labels_of(images, people, JOINTS),
        normaliser="head",
        protocol="posetrack",
        unscored=both_sides("ear"),
        heads=head_sizes(np.array([person["bbox_head"][2:] for person in people], float)),
    )


def _picture(image: dict[str, Any]) -> Picture:
    file = PurePosixPath(image["file_name"])
    regions = zip(image.get("ignore_regions_x", ()), image.get("ignore_regions_y", ()), strict=True)
    ignored = tuple(np.column_stack(region).astype(np.float32) for region in regions if len(region[0]) > 2)
    return Picture(image["id"], str(file), file.parent.name, int(file.stem), ignored=ignored)
