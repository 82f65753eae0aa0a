"""Reads and validates keypoint labels, in COCO's format or that of any supported 2D or 3D dataset."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.geometry import box_around_keypoints, xywh_to_xyxy
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.evaluate.files.discovery import translate_read_errors
from kinetrace.evaluate.joints import canonical_joint_names
from kinetrace.evaluate.sets2d import Dataset2D, DatasetImage, coco, coco_json, find_splits, read_set
from kinetrace.evaluate.sets2d.dataset import LabelRole, find_image_folder
from kinetrace.evaluate.sets2d.projected import read_video_frames, require_videos
from kinetrace.formats.text import read_json
from kinetrace.train.pose2d.recipe import DEFAULT_MAX_FRAMES, Recipe, named
from kinetrace.train.pose2d.samples import AnnotatedImage, annotate_frame, connected_skeleton, read_image_size

_MAX_NAMES_LISTED = 5
_COCO_REQUIREMENTS = "It needs images, annotations with keypoints, and a category that names them."
_Bones = list[tuple[str, str]]
_ImageSizes = dict[str, tuple[int, int]]  # by file name, as the labels declare them


def read_labels(
    path: Path,
    images: Path | None = None,
    split: str = "train",
    progress: Progress = no_progress,
    recipe: Recipe | None = None,
    max_frames: int = DEFAULT_MAX_FRAMES,
) -> tuple[Skeleton, list[AnnotatedImage]]:
    """Returns the skeleton, and a sample for each image that has labelled joints.

    `split` applies if `path` is a dataset's folder. Of a 3D dataset's videos, up to `max_frames` are held in memory,
    at the resolution that `recipe` needs. Raises InputError if the labels or images cannot be used.
    """
    if path.is_dir() and coco.recognises(path):  # these may be a user's own labels, so they get every check
        with translate_read_errors(path, "labels in COCO's format", _COCO_REQUIREMENTS):
            path = coco_json.find_annotation_file(path, split, b'"keypoints"')
    document: Any = read_json(path) if path.suffix.lower() == ".json" else None
    if isinstance(document, dict):
        with translate_read_errors(path, "labels in COCO's format", _COCO_REQUIREMENTS):
            labelled, bones, sizes = _from_coco(path, document)
    else:
        splits = find_splits(path)
        nearest = split if split in splits else splits[-1] if split == "train" else splits[0]
        labelled, bones, sizes = read_set(path, nearest)[0], [], {}
    labelled = replace(
        labelled, folder=images or labelled.folder, labels=labelled.labels.translate(-labelled.pixel_offset)
    )
    labels = labelled.labels
    has_keypoints = labelled.has_role(LabelRole.PERSON, LabelRole.BOX_ONLY) & np.isfinite(labels.points).any(
        axis=(1, 2)
    )
    if not has_keypoints.any():
        raise InputError(f"{path}: no joint is labelled, so there is nothing to learn from. Export the labels again.")
    unlabelled = [name for n, name in enumerate(labels.joints) if np.isnan(labels.points[has_keypoints, n]).all()]
    if unlabelled and split == "train":
        raise InputError(f"{path}: nobody has a label for {_list_names(unlabelled)}. Label those, or remove them.")
    rows = {image_index: rows for image_index, rows in labels.rows_by_image().items() if has_keypoints[rows].any()}
    if labelled.videos:
        samples = _annotate_videos(labelled, rows, recipe or named(), max_frames, progress)
    else:
        files = [labelled.images[image_index].file for image_index in rows]
        found = _check_images(path, labelled.folder, files, sizes, progress)
        samples = [
            _annotated_image(labelled, image_index, rows[image_index], has_keypoints, size)
            for image_index, size in zip(rows, found, strict=True)
        ]
    _require_joints_inside(path, samples)
    return connected_skeleton(labels.joints, bones, labels.points[has_keypoints]), samples


def _from_coco(path: Path, document: dict[str, Any]) -> tuple[Dataset2D, _Bones, _ImageSizes]:
    if len(skeletons := {tuple(entry["keypoints"]) for entry in document["categories"] if entry.get("keypoints")}) > 1:
        raise InputError(f"{path}: its categories have {len(skeletons)} different skeletons. Give a file with one.")
    names, images = coco_json.person_annotations(document)[0], document["images"]
    categories = [entry for entry in document["categories"] if entry.get("keypoints")]
    people = [
        entry for entry in document.get("annotations", ()) if entry["category_id"] in {c["id"] for c in categories}
    ]
    joints, image_ids = canonical_joint_names(names), {image["id"] for image in images}
    if not images or not people:
        raise InputError(f"{path}: it has no {'annotations' if images else 'images'}. Export the labels again.")
    if duplicates := [name for name, count in Counter(joints).items() if count > 1]:
        raise InputError(f"{path}: more than one joint is named {_list_names(duplicates)}. Rename them.")
    if malformed := [entry for entry in people if len(entry.get("keypoints") or ()) not in (0, 3 * len(joints))]:
        counts = [f"{entry.get('id')} has {len(entry['keypoints'])}" for entry in malformed]
        raise InputError(
            f"{path}: {len(joints)} joints are named, which needs {3 * len(joints)} numbers per person, but annotation "
            f"{_list_names(counts)}. Export the labels again."
        )
    if orphans := [str(entry.get("id")) for entry in people if entry["image_id"] not in image_ids]:
        raise InputError(
            f"{path}: the image of annotation {_list_names(orphans)} is not among its images. Add or remove them."
        )
    pairs = np.array(categories[0].get("skeleton") or [], int).reshape(-1, 2)
    pairs -= pairs.min(initial=1)  # COCO counts joints from 1, and some tools from 0
    if pairs.max(initial=0) >= len(joints):
        raise InputError(
            f"{path}: its skeleton has a bone to a joint beyond the {len(joints)} named. Correct that bone."
        )
    files = [image["file_name"].replace("\\", "/") for image in images]
    labelled = Dataset2D(
        path.name,
        find_image_folder(files[0], path, [path.stem.rpartition("_")[2]]),
        [DatasetImage(image["id"], file) for image, file in zip(images, files, strict=True)],
        coco_json.parse_labels(images, people, joints),
        roles=coco_json.parse_roles(people),
    )
    declared = ((file, image.get("width"), image.get("height")) for image, file in zip(images, files, strict=True))
    sizes = {file: (int(width), int(height)) for file, width, height in declared if width and height}
    return labelled, list(dict.fromkeys((joints[a], joints[b]) for a, b in pairs if a != b)), sizes


def _check_images(
    path: Path, folder: Path, files: list[str], declared: _ImageSizes, progress: Progress
) -> list[tuple[int, int]]:
    """Checks that each image exists, decodes and has its declared size, and returns the sizes."""
    if absent := [file for file in files if not (folder / file).is_file()]:
        raise InputError(
            f"{path}: {len(absent)} of its {len(files)} images are not in {folder}: {_list_names(absent)}. "
            "Give their folder with `images`."
        )
    found = {}
    for done, file in enumerate(files):
        progress("Checking", done, len(files))
        found[file] = read_image_size(folder / file)
    if broken := [file for file, size in found.items() if size is None]:
        raise InputError(f"{folder}: these files are not images: {_list_names(broken)}. Copy or export them again.")
    mismatches = [f"{f} is {size}, not {declared[f]}" for f, size in found.items() if declared.get(f, size) != size]
    if mismatches:
        raise InputError(
            f"{path}: the labels are for images of another size: {_list_names(mismatches)}. "
            "Give the images that were labelled, in the orientation in which they were shown."
        )
    return [size for file in files if (size := found[file])]


def _annotated_image(
    labelled: Dataset2D, image_index: int, rows: np.ndarray, has_keypoints: np.ndarray, size: tuple[int, int]
) -> AnnotatedImage:
    xywh, points = labelled.labels.boxes[rows], labelled.labels.points[rows[has_keypoints[rows]]]
    corners, usable = xywh_to_xyxy(xywh), (xywh[:, 2:] > 0).all(axis=1)
    person_boxes = np.where(
        usable[has_keypoints[rows], None],
        corners[has_keypoints[rows]],
        [box_around_keypoints(person) for person in points],
    )
    weights, file = np.isfinite(points).all(axis=-1) * 1.0, labelled.folder / labelled.images[image_index].file
    return AnnotatedImage(
        file, np.array([0.0, 0.0, *size]), points, weights, person_boxes, corners[~has_keypoints[rows] & usable]
    )


def _annotate_videos(
    labelled: Dataset2D, rows: dict[int, np.ndarray], recipe: Recipe, max_frames: int, progress: Progress
) -> list[AnnotatedImage]:
    """Takes frames at even intervals through all the videos."""
    require_videos(labelled)
    indices, labels, samples = sorted(rows), labelled.labels, list[AnnotatedImage]()
    chosen = indices[:: -(-len(indices) // max_frames)]
    for index, frame in read_video_frames(labelled, chosen):
        progress("Decoding", len(samples), len(chosen))
        people = labels.take(rows[index])
        boxes, everyone = xywh_to_xyxy(people.boxes), np.ones(len(people), bool)
        samples.append(annotate_frame(frame, people.points, people.confidence, boxes, everyone, recipe))
    if not samples:
        raise InputError(f"{labelled.folder}: its videos end before their first labelled frame. Copy them again.")
    return samples


def _require_joints_inside(path: Path, samples: list[AnnotatedImage]) -> None:
    """Most joints must be inside their image. This also catches normalised coordinates, which all fall in one pixel."""
    fractions = np.concatenate([(sample.points / sample.roi[2:])[sample.weights > 0] for sample in samples])
    mostly_outside = ((fractions < 0) | (fractions > 1)).any(axis=1).mean() > 0.5
    if mostly_outside or max(np.nanmax(sample.points) for sample in samples) <= 1:
        raise InputError(f"{path}: its joints lie outside its images. Give their coordinates in pixels.")


def _list_names(names: list[str]) -> str:
    listed, omitted = ", ".join(names[:_MAX_NAMES_LISTED]), len(names) - _MAX_NAMES_LISTED
    return f"{listed} and {omitted} more" if omitted > 0 else listed
