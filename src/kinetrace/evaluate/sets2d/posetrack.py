"""PoseTrack18 (Andriluka et al., CVPR 2018), which has a COCO-style JSON file for each video."""

from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from kinetrace.core.skeleton import LIMB_JOINTS, both_sides
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.sets2d import coco_json
from kinetrace.evaluate.sets2d.dataset import Dataset2D, DatasetImage, find_image_folder, mpii_head_sizes
from kinetrace.formats.text import read_json

TITLE, SPLITS = "PoseTrack18", ("val", "train")
LAYOUT = "annotations/val/*.json, and the frames in images/val"
MARKER = b'"head_bottom"'
JOINTS = ("nose", "neck", "head_top", *both_sides("ear"), *LIMB_JOINTS)


def recognises(path: Path) -> bool:
    return coco_json.contains_marker(path, MARKER)


def read(path: Path, split: str) -> Dataset2D:
    """Reads the frames in which someone is labelled."""
    files, images, people = find_files(path, f"annotations/{split}/*.json", "*.json"), [], []
    for file in files:
        document: Any = read_json(file)
        people += (annotations := coco_json.person_annotations(document)[1])
        ids = {person["image_id"] for person in annotations}
        images += [image for image in document["images"] if image["id"] in ids]
    return Dataset2D(
        TITLE,
        find_image_folder(images[0]["file_name"], files[0]),
        [_parse_image(image) for image in images],
        coco_json.parse_labels(images, people, JOINTS),
        normaliser="head",
        protocol="posetrack",
        unscored_joints=both_sides("ear"),
        head_sizes=mpii_head_sizes(np.array([person["bbox_head"][2:] for person in people], float)),
    )


def _parse_image(image: dict[str, Any]) -> DatasetImage:
    file = PurePosixPath(image["file_name"])
    regions = zip(image.get("ignore_regions_x", ()), image.get("ignore_regions_y", ()), strict=True)
    ignored = tuple(np.column_stack(region).astype(np.float32) for region in regions if len(region[0]) > 2)
    return DatasetImage(image["id"], str(file), file.parent.name, int(file.stem), ignored_regions=ignored)
