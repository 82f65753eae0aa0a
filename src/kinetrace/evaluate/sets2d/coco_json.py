"""COCO's JSON annotation format, which several other datasets also use."""

from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.sets2d.dataset import LabelRole
from kinetrace.formats.keypoints.detections import normalize_id

_SPLITS = ("train", "val", "test")
_BOX_TO_AREA = 0.53  # CrowdPose's ratio, for a label that has no area.


def contains_marker(path: Path, marker: bytes) -> bool:
    """Returns whether a JSON file has this text near either end, where images and categories are listed."""
    files = find_files(path, "annotations/*.json", "annotations/*/*.json", "annot/*.json", "json/*.json", "*.json")
    for file in files[:9]:
        with file.open("rb") as stream:
            start = stream.read(2**18)
            stream.seek(max(file.stat().st_size - 2**18, len(start)))
            if marker in (start + stream.read()).replace(b"\0", b""):  # This also matches UTF-16.
                return True
    return False


def find_annotation_file(path: Path, split: str, marker: bytes) -> Path:
    """Returns the JSON file with the marker that is named after the split, or else after no split."""
    files = find_files(path, "annotations/*.json", "annot/*.json", "json/*.json", "*.json")
    if path.is_dir():
        named = [file for file in files if split in file.stem.lower() and "trainval" not in file.stem.lower()]
        files = named or [file for file in files if not any(word in file.stem.lower() for word in _SPLITS)]
        files = [file for file in files if contains_marker(file, marker)]
    if len(files) != 1:
        raise ValueError(f"{len(files)} files match the split {split}; give the annotation file itself")
    return files[0]


def person_annotations(document: Any) -> tuple[tuple[str, ...], list[dict[str, Any]]]:
    """Returns the file's joint names, and its annotations of people."""
    category = next((category for category in document["categories"] if category.get("keypoints")), None)
    if category is None:
        raise ValueError("no category has keypoints")
    wanted = normalize_id(category["id"])
    people = [entry for entry in document.get("annotations", ()) if normalize_id(entry["category_id"]) == wanted]
    return tuple(category["keypoints"]), people


def parse_labels(images: list[dict[str, Any]], people: list[dict[str, Any]], joints: tuple[str, ...]) -> PoseTable:
    image_indices = {image["id"]: index for index, image in enumerate(images)}
    keypoints = [entry.get("keypoints") or [0] * (3 * len(joints)) for entry in people]
    triples = np.array(keypoints, float).reshape(len(people), len(joints), 3)
    return PoseTable.create(
        joints,
        [image_indices[entry["image_id"]] for entry in people],
        np.where(triples[..., 2:] > 0, triples[..., :2], np.nan),
        boxes=[entry.get("bbox") or [np.nan] * 4 for entry in people],
        track_ids=[entry.get("track_id", NO_ID) for entry in people],
    )


def parse_roles(people: list[dict[str, Any]]) -> np.ndarray:
    roles = np.where(_column(people, "num_keypoints") == 0, LabelRole.BOX_ONLY, LabelRole.PERSON)
    return np.where(_column(people, "iscrowd") > 0, LabelRole.CROWD, roles)


def parse_areas(people: list[dict[str, Any]]) -> np.ndarray:
    areas = _column(people, "area")
    for row in np.flatnonzero(np.isnan(areas)):
        areas[row] = _BOX_TO_AREA * np.prod(np.array(people[row]["bbox"][2:], float))
    return areas


def _column(people: list[dict[str, Any]], key: str) -> np.ndarray:
    """Returns one numeric field as an (N,) array, with NaN where it is absent."""
    return np.array([entry.get(key) for entry in people], float).reshape(len(people))
