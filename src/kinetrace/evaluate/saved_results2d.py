"""Reads saved 2D results in the formats of COCO, PoseTrack, AI Challenger, MOTChallenge, MPII and kinetrace."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import COCO_JOINTS
from kinetrace.core.text import plural
from kinetrace.evaluate.files.discovery import find_result_files, translate_read_errors
from kinetrace.evaluate.files.matlab import read_mat
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.sets2d import Dataset2D, mot
from kinetrace.formats import archives, readers
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.keypoints import coco_results, layouts
from kinetrace.formats.keypoints.detections import normalize_id, parse_track_ids
from kinetrace.formats.text import read_json

_RESULT_PATTERNS = (capture_npz.FILENAME, "keypoints2d.csv", "*.json", "*.txt", "*.csv")
_HINT = "See docs/reference/evaluation.md for the supported formats."


def read_results(path: Path, dataset: Dataset2D) -> tuple[PoseTable, list[str]]:
    """Reads one file for the whole dataset, or a folder with a file for each photo or clip.

    Returns the predictions, and notes for the report.
    """
    with translate_read_errors(path, "results", _HINT):
        path.stat()
        if path.suffix.lower() in (".mat", ".npy"):
            return _read_array_results(path, dataset), []
        ids = _image_indices_by_id(dataset)
        if path.suffix.lower() == ".json" and not (path.name == coco_results.FILENAME and dataset.images[0].clip):
            return _read_json_results(path, dataset, ids)
        sources = group_by_source(dataset)
        files = find_result_files(path, sources, _RESULT_PATTERNS)
    if not files:
        raise InputError(
            f"{path}: no result file here is named after a photo or clip of this split, such as "
            f"{next(iter(sources))}/{capture_npz.FILENAME}. Check `split`, or rename the files."
        )
    parts = []
    for name, file in files.items():
        with translate_read_errors(file, "results", _HINT):
            parts.append(_read_source_results(file, sources[name], dataset, ids))
    notes = []
    if missing := [name for name in sources if name not in files]:
        count = plural(len(missing), "photo or clip", "photos or clips")
        notes.append(f"There are no results for {count}, such as {missing[0]}. Everyone there counts as missed.")
    return PoseTable.concatenate(parts), notes


def group_by_source(dataset: Dataset2D) -> dict[str, dict[int, int]]:
    """Maps the name of each photo or clip to its frame numbers, and those to indices of dataset images."""
    sources = defaultdict[str, dict[int, int]](dict)
    for index, image in enumerate(dataset.images):
        sources[image.clip or Path(image.file).stem or str(image.id)][image.frame] = index
    return sources


def to_pose_table(people: list[Keypoints], image_indices: dict[int, int], pixel_offset: float) -> PoseTable:
    """Converts the tracks of one photo or clip to a table in the dataset's pixel coordinates.

    `image_indices` maps frame numbers to the dataset's images. Other frames are dropped.
    """
    parts = []
    for track, person in enumerate(people):
        person = person.take(np.array([frame in image_indices for frame in person.frames.tolist()], bool))
        poses = PoseTable.create(
            person.skeleton.joints,
            [image_indices[frame] for frame in person.frames.tolist()],
            person.points,
            confidence=person.confidence.clip(1e-6),
            scores=person.scores,
            track_ids=[track] * len(person.frames),
        )
        parts.append(poses)
    return PoseTable.concatenate(parts).translate(pixel_offset)


def _image_indices_by_id(dataset: Dataset2D) -> dict[str, int]:
    """Maps every `image_id` by which results may refer to an image to that image's index."""
    ids: dict[str, int] = {}
    for index, image in enumerate(dataset.images):
        ids |= dict.fromkeys((image.file, str(Path(image.file).with_suffix("")) if image.file else ""), index)
        ids[normalize_id(image.id)] = index
    return ids


def _read_source_results(
    file: Path, image_indices: dict[int, int], dataset: Dataset2D, ids: dict[str, int]
) -> PoseTable:
    suffix, clip = file.suffix.lower(), dataset.images[0].clip
    if suffix == ".npz":
        return to_pose_table(
            [person.keypoints for person in capture_npz.read(file).people], image_indices, dataset.pixel_offset
        )
    if suffix == ".json" and file.name != coco_results.FILENAME:
        return _read_json_results(file, dataset, ids)[0]
    if suffix == ".json" and not clip:
        return _read_json_results(file, dataset, ids, image_indices[0])[0]
    if readers.is_keypoint_input(file) or file.name in _RESULT_PATTERNS:
        return to_pose_table(list(readers.read(file).keypoints), image_indices, dataset.pixel_offset)
    table = mot.read_table(file)
    frames = table[:, 0].astype(int) - 1
    if unknown := set(frames.tolist()) - image_indices.keys():
        raise InputError(
            f"{file}: the dataset's clip has no frame {min(unknown) + 1}. Check that these results are for it."
        )
    scores = np.where(np.isnan(table[:, 6]) | (table[:, 6] == NO_ID).all(), 1, table[:, 6])
    return PoseTable.create(
        (),
        [image_indices[frame] for frame in frames.tolist()],
        boxes=table[:, 2:6],
        track_ids=table[:, 1],
        scores=scores,
    )


def _read_array_results(path: Path, dataset: Dataset2D) -> PoseTable:
    """Reads (N, J, 2) keypoints in the order of the labels, as MPII results are stored."""
    labels = dataset.labels
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            points = archives.read_array(file, path.stat().st_size)
    else:
        arrays = read_mat(path)
        points = arrays["pos_pred_src"].transpose(2, 0, 1) if "pos_pred_src" in arrays else arrays["preds"]
    if points[..., :2].shape != labels.points.shape:
        raise InputError(
            f"{path}: it has the shape {points.shape}, and this split has {labels.points.shape} labels. Check `split`."
        )
    return PoseTable.create(labels.joints, labels.image_indices, points[..., :2], label_rows=np.arange(len(labels)))


def _read_json_results(
    path: Path, dataset: Dataset2D, ids: dict[str, int], only_image: int | None = None
) -> tuple[PoseTable, list[str]]:
    """Reads a list of results. If the file is for a single image, `only_image` is its index."""
    entries = _person_entries(path, read_json(path))
    selected = [entry for entry in entries if only_image is not None or normalize_id(entry["image_id"]) in ids]
    if entries and not selected:
        raise InputError(
            f"{path}: none of its images, such as {entries[0]['image_id']!r:.60}, is in this split, whose first is "
            f"{dataset.images[0].id!r}. Check `split`, and that the results are for this dataset."
        )
    joints, triples = _parse_keypoints(path, selected, dataset.labels.joints)
    poses = PoseTable.create(
        joints,
        [ids[normalize_id(entry["image_id"])] if only_image is None else only_image for entry in selected],
        triples[..., :2],
        confidence=triples[..., 2],
        boxes=[entry.get("bbox") or [np.nan] * 4 for entry in selected],
        scores=[entry.get("score", 1) for entry in selected],
        track_ids=parse_track_ids([entry.get("track_id") for entry in selected]),
    )
    if not np.isfinite(poses.scores).all():
        raise InputError(f"{path}: a score is not a number. Correct it, or export the results again.")
    ignored = len(entries) - len(selected)
    return poses, [f"Ignored {plural(ignored, 'result')} for images that are not in this split."] if ignored else []


def _person_entries(path: Path, document: Any) -> list[dict[str, Any]]:
    """Returns the results for people, as entries of a COCO results list."""
    entries = document["annotations"] if isinstance(document, dict) else document
    if entries and "keypoint_annotations" in entries[0]:
        return [{**entry, "keypoints": pose} for entry in entries for pose in entry["keypoint_annotations"].values()]
    people = [entry for entry in entries if normalize_id(entry.get("category_id", 1)) == "1"]
    if entries and not people:
        raise InputError(f"{path}: no result has category_id 1, which means a person. Use that ID for people.")
    return people


def _parse_keypoints(
    path: Path, entries: list[dict[str, Any]], joints: tuple[str, ...]
) -> tuple[tuple[str, ...], np.ndarray]:
    """Returns the joint names, and an (N, J, 3) array of x, y and confidence."""
    if not any("keypoints" in entry for entry in entries):
        if not all(entry.get("bbox") for entry in entries):
            raise InputError(f'{path}: each result needs "keypoints" or "bbox". Export them again.')
        return (), np.zeros((len(entries), 0, 3))
    lists = [layouts.parse_flat_array(path, "keypoints", entry.get("keypoints")) for entry in entries]
    if "keypoint_scores" in entries[0]:  # kinetrace exports COCO's joints, whatever the dataset.
        joints = COCO_JOINTS
    joints = next(
        (layout for layout in (joints, COCO_JOINTS) if {len(values) for values in lists} == {3 * len(layout)}), ()
    )
    if not joints:
        named, _ = layouts.name_keypoints(path, lists)
        return tuple(named), np.stack(list(named.values()), axis=1)
    triples = np.array(lists).reshape(len(entries), len(joints), 3)
    present = (triples[..., :2] != 0).any(axis=-1) & ((triples[..., 2] > 0) | ~(triples[..., 2] > 0).any())
    for row, entry in zip(triples, entries, strict=True):
        if len(joint_scores := entry.get("scores") or entry.get("keypoint_scores") or ()) == len(joints):
            row[:, 2] = joint_scores
    triples[..., 2] = present * np.fmax(triples[..., 2], 1e-6)
    return joints, triples
