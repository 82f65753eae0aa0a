"""Reads the JSON that MMPose's demo scripts and its inferencer save, with 2D keypoints or lifted 3D joints.

The demos wrap the predictions as `instance_info`, beside a `meta_info` that names the keypoints. The predictions of a
video are a list of frames with `instances`, and those of a photo are a list of instances.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.core import limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.formats.frame_numbers import MAX_MAGNITUDE, fill_frame_range, frame_times, require_valid_timeline
from kinetrace.formats.joint_names import KEYPOINT_JOINTS, match_joint_names
from kinetrace.formats.keypoints import layouts
from kinetrace.formats.keypoints.detections import ImportedPoses, build_recording, group_rows_by_id, parse_track_ids
from kinetrace.formats.text import read_json

# Our names for the 17 joints of Human3.6M. Its thorax lies between the shoulders; its nose and crown are not joints.
_H36M_JOINTS = (
    *("pelvis", "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle", "spine", "neck"),
    *("nose", "crown", "left_shoulder", "left_elbow", "left_wrist", "right_shoulder", "right_elbow", "right_wrist"),
)
_BODY_EXTENT_RANGE_M = (0.3, 3.0)
_Instance = dict[str, Any]


def read(path: Path, fps: float | None) -> Recording:
    document = read_json(path)
    meta = document.get("meta_info") if isinstance(document, dict) else None
    by_frame = _instances_by_frame(path, document.get("instance_info") if isinstance(document, dict) else document)
    if isinstance(document, dict) and min(by_frame, default=0) > 0:  # the demos count frames from 1
        by_frame = {frame - 1: instances for frame, instances in by_frame.items()}
    frames = fill_frame_range(path, np.array(list(by_frame), int))
    times, notes = frame_times(frames, fps)
    instances = [instance for in_frame in by_frame.values() for instance in in_frame]
    pose_frames = np.repeat(np.array(list(by_frame), int), [len(in_frame) for in_frame in by_frame.values()])
    points = _parse_points(path, instances)
    track_ids = parse_track_ids([instance.get("track_id") for instance in instances])
    if points.shape[-1] == 3:
        require_valid_timeline(path, frames, times)
        complete = (np.abs(points) < MAX_MAGNITUDE).all(axis=(1, 2))  # a lifter gives every joint or none
        pose_times = times[np.searchsorted(frames, pose_frames)]
        motions = _build_motions(path, points[complete], pose_frames[complete], pose_times[complete])
        return Recording(frames, times, motions=motions, notes=tuple(notes))
    triples = np.dstack([points, _parse_scores(path, instances, points.shape[1])])
    joints, name_notes = _name_keypoints(path, triples, meta if isinstance(meta, dict) else {})
    return build_recording(path, ImportedPoses(pose_frames, joints, track_ids), frames, times, name_notes + notes)


def _instances_by_frame(path: Path, predictions: object) -> dict[int, list[_Instance]]:
    """Returns the instances of each frame, in frame order."""

    def require_objects(items: object) -> list[dict[str, Any]]:
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise InputError(f"{path}: MMPose's predictions must be a list of frames or instances. Save them again.")
        return items

    entries = require_objects(predictions)
    if not any("instances" in entry for entry in entries):
        return {0: entries}
    by_frame = {}
    for entry in entries:
        frame = entry.get("frame_id")
        if not isinstance(frame, int | float) or not 0 <= frame < MAX_MAGNITUDE or frame % 1 or frame in by_frame:
            raise InputError(f"{path}: frame_id {frame!r:.60} is not a frame number, or it is repeated. Correct it.")
        by_frame[int(frame)] = require_objects(entry.get("instances"))
    return dict(sorted(by_frame.items()))


def _parse_points(path: Path, instances: list[_Instance]) -> np.ndarray:
    """Returns (N, J, 2) pixels or (N, J, 3) metres."""
    if not instances:
        return np.zeros((0, len(_H36M_JOINTS), 2))
    lists = [instance.get("keypoints") for instance in instances]
    values = layouts.parse_flat_array(path, "keypoints", lists)
    count = len(lists[0]) if isinstance(lists[0], list) else 0
    if not count or len(values) not in (2 * count * len(lists), 3 * count * len(lists)):
        raise InputError(f'{path}: each instance needs "keypoints", as a list of points. Save the predictions again.')
    limits.require_within(limits.JOINTS, count, path)
    return values.reshape(len(lists), count, -1)


def _parse_scores(path: Path, instances: list[_Instance], count: int) -> np.ndarray:
    """Returns (N, J) scores, which are 1 where the file has none."""
    lists = [instance.get("keypoint_scores", [1] * count) for instance in instances]
    scores = layouts.parse_flat_array(path, "keypoint_scores", lists)
    if len(scores) != count * len(instances):
        raise InputError(f'{path}: "keypoint_scores" needs one number for each keypoint. Save the predictions again.')
    return np.nan_to_num(scores.reshape(len(instances), count))


def _name_keypoints(path: Path, triples: np.ndarray, meta: dict[str, Any]) -> tuple[dict[str, np.ndarray], list[str]]:
    """Names (N, J, 3) keypoints as `meta_info` does, or else by their count."""
    stated = meta.get("keypoint_id2name")
    if not isinstance(stated, dict) or len(stated) != triples.shape[1]:
        return layouts.name_keypoints(path, [pose.ravel() for pose in triples])
    names = [str(stated.get(str(index))) for index in range(len(stated))]
    if meta.get("dataset_name") == "h36m":
        names = [name.replace("_foot", "_ankle") for name in names]
    matched, notes = match_joint_names(path, names, KEYPOINT_JOINTS)
    return {joint: triples[:, names.index(name)] for joint, name in matched.items()}, notes


def _build_motions(path: Path, points: np.ndarray, frames: np.ndarray, times: np.ndarray) -> tuple[Motion, ...]:
    """Makes each person's motion, on the spot, from (N, 17, 3) lifted poses that are sorted by frame."""
    extent = np.median(np.ptp(points, axis=1).max(axis=-1)) if len(points) else np.nan
    if points.shape[1] != len(_H36M_JOINTS) or not _BODY_EXTENT_RANGE_M[0] < extent < _BODY_EXTENT_RANGE_M[1]:
        raise InputError(f"{path}: MMPose's 3D results must be Human3.6M's 17 joints in metres. Give its 2D results.")
    # MMPose turns the camera's x, y, z into -x, z, -y for its plots, which mirrors the body.
    points = (points - points[:, :1]) * [-1, 1, 1]
    points[..., 2] -= points[..., 2].min(axis=1, keepdims=True)
    people = group_rows_by_id(_link_poses(path, points, frames), frames)
    limits.require_within(limits.PEOPLE, len(people), path)
    motions = (
        Motion.from_joints(dict(zip(_H36M_JOINTS, points[rows].swapaxes(0, 1), strict=True)), frames[rows], times[rows])
        for rows in people.values()
    )
    return tuple(replace(motion, origin="pelvis") for motion in motions)


def _link_poses(path: Path, points: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Returns (N,) track IDs. The file has neither IDs nor positions, but lists people in the order of its tracker's.

    So people keep their places in the list while their number stays the same, and are matched by pose when it changes.
    """
    track_ids, previous = np.arange(len(points)), np.zeros(0, int)
    for rows in np.split(np.arange(len(points)), np.flatnonzero(np.diff(frames)) + 1):
        limits.require_within(limits.PEOPLE_AT_ONCE, len(rows), path)
        if len(rows) == len(previous):
            track_ids[rows] = track_ids[previous]
        else:
            distances = np.linalg.norm(points[rows, None] - points[previous], axis=-1).mean(axis=-1)
            now, before = linear_sum_assignment(distances)
            track_ids[rows[now]] = track_ids[previous[before]]
        previous = rows
    return track_ids
