"""Files of 2D results: COCO's, PoseTrack's, AI Challenger's, MOTChallenge's, MPII's and our own."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import COCO_JOINTS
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
_HINT = "See docs/evaluation.md for the kinds of file."


def read_results(path: Path, labelled: Dataset2D) -> tuple[PoseTable, list[str]]:
    """One file for the whole set, or a folder with one for each photo or clip; and notes."""
    with translate_read_errors(path, "results", _HINT):
        path.stat()
        if path.suffix.lower() in (".mat", ".npy"):
            return _read_array_results(path, labelled), []
        ids = _image_indices_by_id(labelled)
        if path.suffix.lower() == ".json" and not (path.name == coco_results.FILENAME and labelled.images[0].clip):
            return _read_json_results(path, labelled, ids)
        sources = group_by_source(labelled)
        files = find_result_files(path, sources, _RESULT_PATTERNS)
    if not files:
        raise InputError(
            f"{path}: no file of results here is named for a photo or clip of this split, as "
            f"{next(iter(sources))}/{capture_npz.FILENAME} would be. Check --split, or rename them."
        )
    parts = []
    for name, file in files.items():
        with translate_read_errors(file, "results", _HINT):
            parts.append(_read_source_results(file, sources[name], labelled, ids))
    lacking = [name for name in sources if name not in files]
    notes = [
        f"{len(lacking)} photos or clips have no results, such as {name}; they count as missed." for name in lacking[:1]
    ]
    return PoseTable.concatenate(parts), notes


def group_by_source(labelled: Dataset2D) -> dict[str, dict[int, int]]:
    """For each photo or clip by name, the place among the pictures of each of its frames."""
    sources = defaultdict[str, dict[int, int]](dict)
    for place, picture in enumerate(labelled.images):
        sources[picture.clip or Path(picture.file).stem or str(picture.id)][picture.frame] = place
    return sources


def to_pose_table(people: list[Keypoints], places: dict[int, int], shift: float) -> PoseTable:
    """From one photo or clip, and our pixels to the set's."""
    parts = []
    for track, person in enumerate(people):
        person = person.take(np.array([frame in places for frame in person.frames.tolist()], bool))
        pictures, tracks = [places[frame] for frame in person.frames.tolist()], [track] * len(person.frames)
        given = {"confidence": person.confidence.clip(1e-6), "scores": person.scores, "tracks": tracks}
        parts.append(PoseTable.create(person.skeleton.joints, pictures, person.points, **given))
    return PoseTable.concatenate(parts).translate(shift)


def _image_indices_by_id(labelled: Dataset2D) -> dict[str, int]:
    """The place of each picture, by every `image_id` that results may give it."""
    ids: dict[str, int] = {}
    for place, picture in enumerate(labelled.images):
        ids |= dict.fromkeys((picture.file, str(Path(picture.file).with_suffix("")) if picture.file else ""), place)
        ids[normalize_id(picture.id)] = place
    return ids


def _read_source_results(file: Path, places: dict[int, int], labelled: Dataset2D, ids: dict[str, int]) -> PoseTable:
    suffix, clip = file.suffix.lower(), labelled.images[0].clip
    if suffix == ".npz":
        return to_pose_table(
            [person.keypoints for person in capture_npz.read(file).people], places, labelled.pixel_offset
        )
    if suffix == ".json" and file.name != coco_results.FILENAME:
        return _read_json_results(file, labelled, ids)[0]
    if suffix == ".json" and not clip:
        return _read_json_results(file, labelled, ids, places[0])[0]
    if readers.is_keypoint_input(file) or file.name in _RESULT_PATTERNS:
        return to_pose_table(list(readers.read(file).keypoints), places, labelled.pixel_offset)
    table = mot.read_table(file)
    frames = table[:, 0].astype(int) - 1
    if strays := set(frames.tolist()) - places.keys():
        raise InputError(f"{file}: the set's clip has no frame {min(strays) + 1}. Check that these results are for it.")
    scores = np.where(np.isnan(table[:, 6]) | (table[:, 6] == NO_ID).all(), 1, table[:, 6])
    return PoseTable.create(
        (), [places[frame] for frame in frames.tolist()], boxes=table[:, 2:6], tracks=table[:, 1], scores=scores
    )


def _read_array_results(path: Path, labelled: Dataset2D) -> PoseTable:
    """(N, J, 2), as MPII's results are kept."""
    labels = labelled.labels
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            points = archives.read_array(file, path.stat().st_size)
    else:
        arrays = read_mat(path)
        points = arrays["pos_pred_src"].transpose(2, 0, 1) if "pos_pred_src" in arrays else arrays["preds"]
    if points[..., :2].shape != labels.points.shape:
        raise InputError(
            f"{path}: it has the shape {points.shape}, and this split has {labels.points.shape} labels. Check --split."
        )
    return PoseTable.create(labels.joints, labels.image_indices, points[..., :2], answers=np.arange(len(labels)))


def _read_json_results(
    path: Path, labelled: Dataset2D, ids: dict[str, int], only: int | None = None
) -> tuple[PoseTable, list[str]]:
    """`only` is the place of the one picture that the file is for."""
    entries = _person_entries(path, read_json(path))
    kept = [entry for entry in entries if only is not None or normalize_id(entry["image_id"]) in ids]
    if entries and not kept:
        raise InputError(
            f"{path}: none of its pictures, such as {entries[0]['image_id']!r:.60}, is in this split, whose first is "
            f"{labelled.images[0].id!r}. Check --split, and that the results are for this set."
        )
    joints, triples = _parse_keypoints(path, kept, labelled.labels.joints)
    poses = PoseTable.create(
        joints,
        [ids[normalize_id(entry["image_id"])] if only is None else only for entry in kept],
        triples[..., :2],
        confidence=triples[..., 2],
        boxes=[entry.get("bbox") or [np.nan] * 4 for entry in kept],
        scores=[entry.get("score", 1) for entry in kept],
        tracks=parse_track_ids([entry.get("track_id") for entry in kept]),
    )
    if not np.isfinite(poses.scores).all():
        raise InputError(f"{path}: a score is not a number. Mend it, or export the results again.")
    left = len(entries) - len(kept)
    return poses, [f"{left} results are for pictures that this split does not score, and are left out."] * bool(left)


def _person_entries(path: Path, document: Any) -> list[dict[str, Any]]:
    """As COCO lists them, and only those of people."""
    entries = document["annotations"] if isinstance(document, dict) else document
    if entries and "keypoint_annotations" in entries[0]:
        return [{**entry, "keypoints": pose} for entry in entries for pose in entry["keypoint_annotations"].values()]
    people = [entry for entry in entries if normalize_id(entry.get("category_id", 1)) == "1"]
    if entries and not people:
        raise InputError(f"{path}: no result has category_id 1, which is a person's. Give people that number.")
    return people


def _parse_keypoints(
    path: Path, entries: list[dict[str, Any]], joints: tuple[str, ...]
) -> tuple[tuple[str, ...], np.ndarray]:
    """Their joints, and (N, J, 3) x, y and confidence."""
    if not any("keypoints" in entry for entry in entries):
        if not all(entry.get("bbox") for entry in entries):
            raise InputError(f'{path}: each result needs "keypoints" or "bbox". Export them again.')
        return (), np.zeros((len(entries), 0, 3))
    lists = [layouts.parse_flat_array(path, "keypoints", entry.get("keypoints")) for entry in entries]
    joints = COCO_JOINTS if "keypoint_scores" in entries[0] else joints  # ours are COCO's, whatever the set
    joints = next(
        (known for known in (joints, COCO_JOINTS) if {len(values) for values in lists} == {3 * len(known)}), ()
    )
    if not joints:
        named, _ = layouts.name_keypoints(path, lists)
        return tuple(named), np.stack(list(named.values()), axis=1)
    triples = np.array(lists).reshape(len(entries), len(joints), 3)
    there = (triples[..., :2] != 0).any(axis=-1) & ((triples[..., 2] > 0) | ~(triples[..., 2] > 0).any())
    for row, entry in zip(triples, entries, strict=True):
        if len(own := entry.get("scores") or entry.get("keypoint_scores") or ()) == len(joints):
            row[:, 2] = own
    triples[..., 2] = there * np.fmax(triples[..., 2], 1e-6)
    return joints, triples
