"""COCO's results format: one JSON list, with an entry for each person in each image."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.capture import CaptureData, Person, Recording
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import COCO_JOINTS
from kinetrace.formats.frame_numbers import MAX_MAGNITUDE, fill_frame_range, frame_number_in_name, frame_times
from kinetrace.formats.keypoints import layouts
from kinetrace.formats.keypoints.detections import ImportedPoses, build_recording, keypoint_triples, parse_track_ids
from kinetrace.formats.text import read_json

FILENAME = "coco_results.json"
_PERSON_CATEGORY_ID = 1  # COCO's category
_TRACK_KEYS = ("track_id", "person_id", "idx")  # the last is AlphaPose's
_COCO_IMAGE_NAME = re.compile(r"(?:COCO_[a-z]+[0-9]{4}_)?([0-9]{12})")


def read(path: Path, fps: float | None) -> Recording:
    """`image_id` is the frame."""
    entries = read_json(path)
    if not isinstance(entries, list) or not all(isinstance(e, dict) and "image_id" in e for e in entries):
        raise InputError(
            f'{path}: this JSON is neither COCO results (a list of entries with "image_id" and "keypoints") '
            'nor an OpenPose frame ("people" with "pose_keypoints_2d"). Export one of those.'
        )
    joints, notes = layouts.name_keypoints(path, [_parse_keypoints(path, entry) for entry in entries])
    listed = np.array([_parse_frame_number(path, entry["image_id"]) for entry in entries], int)
    owners = parse_track_ids([next((entry[key] for key in _TRACK_KEYS if key in entry), None) for entry in entries])
    frames = fill_frame_range(path, listed)
    times, rate_notes = frame_times(frames, fps)
    return build_recording(
        path, ImportedPoses(listed, joints, owners, _parse_scores(path, entries)), frames, times, notes + rate_notes
    )


def _parse_keypoints(path: Path, entry: dict[str, Any]) -> np.ndarray:
    values = layouts.parse_flat_array(path, "keypoints", entry.get("keypoints"))
    if "keypoint_scores" in entry:
        confidence = layouts.parse_flat_array(path, "keypoint_scores", entry["keypoint_scores"])
        if 3 * len(confidence) == len(values):
            values[2::3] = confidence
    return values


def _parse_frame_number(path: Path, image: object) -> int:
    number = frame_number_in_name(image) if isinstance(image, str) else image
    if not isinstance(number, int | float) or not 0 <= number < MAX_MAGNITUDE or number % 1:
        raise InputError(f"{path}: image_id {image!r:.60} is no frame number. Number the frames from 0.")
    return int(number)


def _parse_scores(path: Path, entries: list[dict[str, Any]]) -> np.ndarray | None:
    scores = layouts.parse_flat_array(path, "score", [entry.get("score") for entry in entries])
    # Only their order counts, and AlphaPose's go past 1.
    return scores.clip(0) / scores.max(initial=1) if np.isfinite(scores).all() else None


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    """The first view. `track_id` and `keypoint_scores` are additions, which evaluators pass over."""
    view = capture.views[0]
    if view.camera is None:
        return ["COCO results are not written: a file of 3D motion has no 2D keypoints."]
    image = _COCO_IMAGE_NAME.fullmatch(Path(view.source).stem) if view.kind == "photo" else None
    first_id = int(image[1]) if image else 0
    entries = sorted(entry for person in capture.people for entry in _format_entries(person, first_id))
    (folder / FILENAME).write_text("[" + ",\n".join(text for _, _, text in entries) + "]\n", encoding="utf-8")
    return [] if image else [f"In {FILENAME}, image_id is the frame number, counted from 0."]


def _format_entries(person: Person, first_id: int) -> list[tuple[int, int, str]]:
    """The frame, the person's ID and the JSON of each pose."""
    keypoints, entries = person.keypoints, []
    rows = zip(
        keypoints.frames.tolist(), keypoint_triples(keypoints, COCO_JOINTS), keypoints.scores.tolist(), strict=True
    )
    for frame, triples, score in rows:
        if not (seen := ~np.isnan(triples[:, 0])).any():
            continue
        # The format has no missing joint. One amid the others leaves alone their box, whose area is scored.
        points = np.where(seen[:, None], triples[:, :2], triples[seen, :2].mean(axis=0)).round(2).tolist()
        entry = {
            "image_id": first_id + frame,
            "category_id": _PERSON_CATEGORY_ID,
            "keypoints": [value for point, flag in zip(points, seen, strict=True) for value in (*point, int(flag))],
            "score": round(score, 5),
            "track_id": person.id,
            "keypoint_scores": triples[:, 2].round(3).tolist(),
        }
        entries.append((frame, person.id, json.dumps(entry, separators=(",", ":"))))
    return entries
