"""Reads and writes COCO's results format: one JSON list, with an entry for each person in each image."""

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
_PERSON_CATEGORY_ID = 1
_TRACK_KEYS = ("track_id", "person_id", "idx")  # the last is AlphaPose's
_COCO_IMAGE_NAME = re.compile(r"(?:COCO_[a-z]+[0-9]{4}_)?([0-9]{12})")


def read(path: Path, fps: float | None) -> Recording:
    """Reads a results file, taking each entry's `image_id` as its frame number."""
    entries = read_json(path)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) and "image_id" in entry for entry in entries):
        raise InputError(
            f'{path}: this JSON is neither COCO results (a list of entries with "image_id" and "keypoints") '
            'nor an OpenPose frame ("people" with "pose_keypoints_2d") nor the predictions of MMPose. Export one of '
            "those."
        )
    joints, notes = layouts.name_keypoints(path, [_parse_keypoints(path, entry) for entry in entries])
    pose_frames = np.array([_parse_frame_number(path, entry["image_id"]) for entry in entries], int)
    track_ids = parse_track_ids([next((entry[key] for key in _TRACK_KEYS if key in entry), None) for entry in entries])
    frames = fill_frame_range(path, pose_frames)
    times, rate_notes = frame_times(frames, fps)
    return build_recording(
        path,
        ImportedPoses(pose_frames, joints, track_ids, _parse_scores(path, entries)),
        frames,
        times,
        notes + rate_notes,
    )


def _parse_keypoints(path: Path, entry: dict[str, Any]) -> np.ndarray:
    values = layouts.parse_flat_array(path, "keypoints", entry.get("keypoints"))
    if "keypoint_scores" in entry:
        confidence = layouts.parse_flat_array(path, "keypoint_scores", entry["keypoint_scores"])
        if 3 * len(confidence) == len(values):
            values[2::3] = confidence
    return values


def _parse_frame_number(path: Path, image_id: object) -> int:
    number = frame_number_in_name(image_id) if isinstance(image_id, str) else image_id
    if not isinstance(number, int | float) or not 0 <= number < MAX_MAGNITUDE or number % 1:
        raise InputError(f"{path}: image_id {image_id!r:.60} is not a frame number. Number the frames from 0.")
    return int(number)


def _parse_scores(path: Path, entries: list[dict[str, Any]]) -> np.ndarray | None:
    scores = layouts.parse_flat_array(path, "score", [entry.get("score") for entry in entries])
    # Only the ranking matters, and AlphaPose's scores exceed 1, so they are rescaled.
    return scores.clip(0) / scores.max(initial=1) if np.isfinite(scores).all() else None


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    """Writes the first view's poses.

    `image_id` is the frame number from 0, or the image's ID for a photo that is named as in COCO. `track_id` and
    `keypoint_scores` are extensions, which evaluators ignore.
    """
    view = capture.views[0]
    if view.camera is None:
        return [f"{FILENAME}: it was not written, because a 3D motion file has no 2D keypoints."]
    coco_name = _COCO_IMAGE_NAME.fullmatch(Path(view.source).stem) if view.kind == "photo" else None
    first_image_id = int(coco_name[1]) if coco_name else 0
    entries = sorted(entry for person in capture.people for entry in _format_entries(person, first_image_id))
    (folder / FILENAME).write_text("[" + ",\n".join(text for _, _, text in entries) + "]\n", encoding="utf-8")
    return []


def _format_entries(person: Person, first_image_id: int) -> list[tuple[int, int, str]]:
    """Returns the frame, person ID and JSON text of each pose."""
    keypoints, entries = person.keypoints, []
    rows = zip(
        keypoints.frames.tolist(), keypoint_triples(keypoints, COCO_JOINTS), keypoints.scores.tolist(), strict=True
    )
    for frame, triples, score in rows:
        if not (present := ~np.isnan(triples[:, 0])).any():
            continue
        # The format has no missing value. A missing joint is put at the centroid, which does not change the bounding
        # box whose area the evaluator uses.
        points = np.where(present[:, None], triples[:, :2], triples[present, :2].mean(axis=0)).round(2).tolist()
        entry = {
            "image_id": first_image_id + frame,
            "category_id": _PERSON_CATEGORY_ID,
            "keypoints": [value for point, flag in zip(points, present, strict=True) for value in (*point, int(flag))],
            "score": round(score, 5),
            "track_id": person.id,
            "keypoint_scores": triples[:, 2].round(3).tolist(),
        }
        entries.append((frame, person.id, json.dumps(entry, separators=(",", ":"))))
    return entries
