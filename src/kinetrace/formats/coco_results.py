"""COCO's results format: one JSON list, with an entry for each person in each image."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.capture import Capture, Person
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.core.recording import Recording
from kinetrace.core.skeleton import COCO_JOINTS
from kinetrace.formats import layouts
from kinetrace.formats.detections import Detections, owner_numbers, tracked, triples_of
from kinetrace.formats.numbering import LARGEST_NUMBER, at_rate, every_frame, number_in
from kinetrace.formats.text import read_json

NAME = "coco_results.json"
_PERSON = 1  # COCO's category
_TRACK_KEYS = ("track_id", "person_id", "idx")  # the last is AlphaPose's
_COCO_IMAGE = re.compile(r"(?:COCO_[a-z]+[0-9]{4}_)?([0-9]{12})")


def read(path: Path, fps: float | None) -> Recording:
    """`image_id` is the frame."""
    entries = read_json(path)
    if not isinstance(entries, list) or not all(isinstance(e, dict) and "image_id" in e for e in entries):
        raise InputError(
            f'{path}: this JSON is neither COCO results (a list of entries with "image_id" and "keypoints") '
            'nor an OpenPose frame ("people" with "pose_keypoints_2d"). Export one of those.'
        )
    joints, notes = layouts.named(path, [_values(path, entry) for entry in entries])
    listed = np.array([_frame(path, entry["image_id"]) for entry in entries], int)
    owners = owner_numbers([next((entry[key] for key in _TRACK_KEYS if key in entry), None) for entry in entries])
    frames = every_frame(path, listed)
    times, rate_notes = at_rate(frames, fps)
    return tracked(path, Detections(listed, joints, owners, _scores(path, entries)), frames, times, notes + rate_notes)


def _values(path: Path, entry: dict[str, Any]) -> np.ndarray:
    values = layouts.flat(path, "keypoints", entry.get("keypoints"))
    if "keypoint_scores" in entry:
        confidence = layouts.flat(path, "keypoint_scores", entry["keypoint_scores"])
        if 3 * len(confidence) == len(values):
            values[2::3] = confidence
    return values


def _frame(path: Path, image: object) -> int:
    number = number_in(image) if isinstance(image, str) else image
    if not isinstance(number, int | float) or not 0 <= number < LARGEST_NUMBER or number % 1:
        raise InputError(f"{path}: image_id {image!r:.60} is no frame number. Number the frames from 0.")
    return int(number)


def _scores(path: Path, entries: list[dict[str, Any]]) -> np.ndarray | None:
    scores = layouts.flat(path, "score", [entry.get("score") for entry in entries])
    # Only their order counts, and AlphaPose's go past 1.
    return scores.clip(0) / scores.max(initial=1) if np.isfinite(scores).all() else None


def write(capture: Capture, folder: Path, progress: Progress) -> list[str]:
    """The first view. `track_id` and `keypoint_scores` are additions, which evaluators pass over."""
    view = capture.views[0]
    if view.camera is None:
        return ["COCO results are not written: a file of 3D motion has no 2D keypoints."]
    image = _COCO_IMAGE.fullmatch(Path(view.source).stem) if view.kind == "photo" else None
    first_id = int(image[1]) if image else 0
    entries = sorted(entry for person in capture.people for entry in _entries(person, first_id))
    (folder / NAME).write_text("[" + ",\n".join(text for _, _, text in entries) + "]\n", encoding="utf-8")
    return [] if image else [f"In {NAME}, image_id is the frame number, counted from 0."]


def _entries(person: Person, first_id: int) -> list[tuple[int, int, str]]:
    """The frame, the person's ID and the JSON of each pose."""
    keypoints, entries = person.keypoints, []
    rows = zip(keypoints.frames.tolist(), triples_of(keypoints, COCO_JOINTS), keypoints.scores.tolist(), strict=True)
    for frame, triples, score in rows:
        if not (seen := ~np.isnan(triples[:, 0])).any():
            continue
        # The format has no missing joint. One amid the others leaves alone their box, whose area is scored.
        points = np.where(seen[:, None], triples[:, :2], triples[seen, :2].mean(axis=0)).round(2).tolist()
        entry = {
            "image_id": first_id + frame,
            "category_id": _PERSON,
            "keypoints": [value for point, flag in zip(points, seen, strict=True) for value in (*point, int(flag))],
            "score": round(score, 5),
            "track_id": person.id,
            "keypoint_scores": triples[:, 2].round(3).tolist(),
        }
        entries.append((frame, person.id, json.dumps(entry, separators=(",", ":"))))
    return entries
