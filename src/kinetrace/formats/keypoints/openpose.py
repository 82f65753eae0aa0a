"""Reads and writes OpenPose's JSON, which Pose2Sim also uses: one file for each frame, numbered in its name."""

import json
import re
from pathlib import Path

import numpy as np

from kinetrace.core.capture import CaptureData, Recording
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import both_sides
from kinetrace.formats.frame_numbers import frame_number_in_name, frame_times
from kinetrace.formats.keypoints import layouts
from kinetrace.formats.keypoints.detections import ImportedPoses, build_recording, keypoint_triples, parse_track_ids
from kinetrace.formats.readers import OPENPOSE_FOLDER, list_frame_files
from kinetrace.formats.text import read_json

_UNUSED_KEYS = [f"{part}_keypoints_2d" for part in ("face", "hand_left", "hand_right")]
_UNUSED_KEYS += [f"{part}_keypoints_3d" for part in ("pose", "face", "hand_left", "hand_right")]
_MAX_STEM_BYTES = 200  # file systems allow 255 bytes in a name


def read(path: Path, fps: float | None) -> Recording:
    """Reads a folder of frames, or a single frame's file."""
    files, notes = _files_by_frame(path) if path.is_dir() else ({0: path}, [])
    poses = [(frame, *pose) for frame, file in files.items() for pose in _read_poses(file)]
    joints, layout_notes = layouts.name_keypoints(path, [values for _, _, values in poses])
    frames = np.array(list(files))
    times, rate_notes = frame_times(frames, fps)
    imported = ImportedPoses(
        np.array([pose[0] for pose in poses], int), joints, parse_track_ids([pose[1] for pose in poses])
    )
    return build_recording(path, imported, frames, times, notes + layout_notes + rate_notes)


def _files_by_frame(folder: Path) -> tuple[dict[int, Path], list[str]]:
    """Returns the file of each frame, in frame order, and notes."""
    files = list_frame_files(folder)
    frames = {number: file for file in files if (number := frame_number_in_name(file.name)) is not None}
    if not frames:
        return dict(enumerate(files)), ["The file names have no frame numbers, so the files were read in name order."]
    clips = sorted({re.sub(r"[0-9]+(?=[^0-9]*$)", "*", file.name.lower()) for file in files})
    if len(clips) > 1 or len(frames) < len(files):
        raise InputError(
            f"{folder}: its files are not the frames of one clip ({', '.join(clips[:5])}). Put each clip in its own "
            "folder, with one file for each frame."
        )
    absent = max(frames) - min(frames) + 1 - len(frames)
    return dict(sorted(frames.items())), [
        f"The folder has no file for {absent} of the clip's frames."
    ] if absent else []


def _read_poses(file: Path) -> list[tuple[object, np.ndarray]]:
    """Returns each person's ID and flat keypoints, skipping Pose2Sim's empty entries for absent people."""
    content = read_json(file)
    people = content.get("people") if isinstance(content, dict) else None
    if not isinstance(people, list) or not all(isinstance(person, dict) for person in people):
        raise InputError(f'{file}: it has no "people" list, so it is not an OpenPose frame. Move it elsewhere.')
    poses = []
    for person in filter(None, people):
        values = person.get("pose_keypoints_2d", person.get("pose_keypoints"))  # the key in older versions
        if values != []:
            poses.append((person.get("person_id"), layouts.parse_flat_array(file, "pose_keypoints_2d", values)))
    return poses


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    """Writes the first view's poses in the BODY_25 layout."""
    view = capture.views[0]
    if view.camera is None:
        return [f"{OPENPOSE_FOLDER}: it was not written, because a 3D motion file has no 2D keypoints."]
    people: dict[int, list[tuple[int, np.ndarray]]] = {frame: [] for frame in view.frames.tolist()}
    for person in capture.people:
        for frame, triples in zip(person.keypoints.frames.tolist(), _to_body_25(person.keypoints), strict=True):
            people.setdefault(frame, []).append((person.id, triples))
    stem = Path(view.source).stem.lstrip(".").encode(errors="ignore")[:_MAX_STEM_BYTES].decode(errors="ignore")
    (folder / OPENPOSE_FOLDER).mkdir()
    for done, (frame, poses) in enumerate(people.items(), start=1):
        entries = [
            {"person_id": [id_], "pose_keypoints_2d": triples.ravel().tolist(), **dict.fromkeys(_UNUSED_KEYS, ())}
            for id_, triples in poses
        ]
        text = json.dumps({"version": 1.3, "people": entries}, separators=(",", ":"))
        (folder / OPENPOSE_FOLDER / f"{stem}_{frame:012d}_keypoints.json").write_text(text, encoding="utf-8")
        progress("Writing OpenPose JSON", done, len(people))
    return []


def _to_body_25(keypoints: Keypoints) -> np.ndarray:
    """Returns (T, 25, 3) x and y in pixels, and confidence; all 0 where a keypoint is missing."""
    triples = keypoint_triples(keypoints, layouts.BODY_25)
    for part in ("shoulder", "hip"):
        pair = keypoint_triples(keypoints, both_sides(part))
        middle = np.column_stack([pair[..., :2].mean(axis=1), pair[..., 2].min(axis=1)])
        triples[:, layouts.BODY_25.index(f"mid_{part}")] = middle
    triples = triples.round(3)
    return np.where(triples[..., 2:] > 0, triples, 0)
