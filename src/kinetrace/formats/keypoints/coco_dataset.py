"""Writes the first view's images and keypoints as a dataset, to correct in a labelling tool and to train on."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.formats.keypoints import deeplabcut
from kinetrace.formats.keypoints.detections import keypoint_triples
from kinetrace.media.source import reopen_source

FOLDER = "dataset"
MAX_IMAGES = 1000
_JPEG_SETTINGS = (cv2.IMWRITE_JPEG_QUALITY, 95)
_BOX_MARGIN = 0.1  # of the keypoints' longer extent, on each side, since joints lie inside the body's outline
_AREA_PER_BOX = 0.53  # a person's mask over their box, which xtcocotools also assumes where there is no mask
_PERSON_CATEGORY_ID = 1


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    """Writes `annotations.json` in COCO's format, and `images`, which also holds DeepLabCut's table of labels."""
    view = capture.views[0]
    if view.kind in ("keypoints", "motion"):
        return [f"{FOLDER}: it was not written, because the source has no images."]
    people = [person for person in capture.people if len(person.keypoints.frames)]
    if not people:
        return [f"{FOLDER}: it was not written, because nobody was found."]
    labelled = np.unique(np.concatenate([person.keypoints.frames for person in people]))
    frames = labelled[np.linspace(0, len(labelled) - 1, min(len(labelled), MAX_IMAGES)).round().astype(int)]
    names = {frame: f"img{frame:06d}.jpg" for frame in frames.tolist()}
    (images := folder / FOLDER / "images").mkdir(parents=True)
    source = reopen_source(capture, view, "the dataset")
    with closing(source.frames()) as decoded:
        for done, image in enumerate((frame for frame in decoded if frame.index in names), start=1):
            jpeg = cv2.imencode(".jpg", cv2.cvtColor(image.rgb(), cv2.COLOR_RGB2BGR), _JPEG_SETTINGS)[1]
            (images / names[image.index]).write_bytes(jpeg.tobytes())
            progress("Dataset", done, len(names))

    skeleton, (width, height) = people[0].keypoints.skeleton, source.size
    poses = (_annotate(person, frame, skeleton, source.size) for frame in names for person in people)
    document = {
        "info": {"description": "Model-labelled by kinetrace"},
        "licenses": [],
        "images": [{"id": n + 1, "file_name": name, "width": width, "height": height} for n, name in names.items()],
        "annotations": [{"id": id_, **pose} for id_, pose in enumerate(filter(None, poses), start=1)],
        "categories": [_category(skeleton)],
    }
    (folder / FOLDER / "annotations.json").write_text(json.dumps(document, separators=(",", ":")), encoding="utf-8")
    deeplabcut.write_labels(images, {person.id: person.keypoints for person in people}, names)
    if len(frames) < len(labelled):
        return [f"{FOLDER}: it has {len(frames):,} evenly spaced frames of the {len(labelled):,} that show somebody."]
    return []


def _category(skeleton: Skeleton) -> dict[str, Any]:
    bones = [[index + 1 for index in skeleton.indices(bone)] for bone in skeleton.bones]
    identity = {"id": _PERSON_CATEGORY_ID, "name": "person", "supercategory": "person"}
    return identity | {"keypoints": skeleton.joints, "skeleton": bones}


def _annotate(person: Person, frame: int, skeleton: Skeleton, size: tuple[int, int]) -> dict[str, Any] | None:
    """Visibility is 2 for a confident keypoint, 1 for the model's estimate of a hidden one, and 0 outside the image."""
    if (row := person.keypoints.row_of(frame)) is None:
        return None
    (triples,) = keypoint_triples(person.keypoints.take(slice(row, row + 1)), skeleton.joints)
    if not (present := ~np.isnan(triples[:, 0])).any():
        return None
    visibility = present * np.where(triples[:, 2] >= CONFIDENCE_THRESHOLD, 2, 1)
    points, seen = np.nan_to_num(triples[:, :2]).round(2).tolist(), triples[present, :2]
    margin = _BOX_MARGIN * np.ptp(seen, axis=0).max()
    low, high = np.clip([seen.min(axis=0) - margin, seen.max(axis=0) + margin], 0, size).round(2)
    return {
        "image_id": frame + 1,  # several tools take an ID of 0 for none
        "category_id": _PERSON_CATEGORY_ID,
        "keypoints": [
            value for point, flag in zip(points, visibility.tolist(), strict=True) for value in (*point, flag)
        ],
        "num_keypoints": int(present.sum()),
        "bbox": np.round([*low, *(high - low)], 2).tolist(),
        "area": round(_AREA_PER_BOX * float(np.prod(high - low)), 2),
        "segmentation": [],
        "iscrowd": 0,
        "track_id": person.id,
    }
