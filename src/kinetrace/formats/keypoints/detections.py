"""Groups the poses of a keypoint file, listed in any order, into one track for each person."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints, full_scale
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS, Skeleton, other_side
from kinetrace.formats.frame_numbers import require_valid_timeline
from kinetrace.formats.joint_names import KEYPOINT_JOINTS
from kinetrace.formats.placeholders import is_placeholder
from kinetrace.pose2d.tracking.keypoint_tracker import assign_track_ids

_MIN_TRACK_DURATION_S = 0.3
_MIN_LIMB_JOINTS = 3
_MAX_COORDINATE_RANGE_PX = (2.0, 1e6)  # a file whose largest coordinate is outside this is not in pixels
_MIN_CONFIDENCE = 0.01  # the least that we write ourselves, for a hidden joint whose position is still plausible
_HIGH_SCORE_PERCENTILE = 95


@dataclass(frozen=True, eq=False)
class ImportedPoses:
    """N poses, each of one person in one frame.

    Attributes:
        frames: (N,) frame numbers.
        joints: for each of our joint names, (N, 3) x and y in pixels, and confidence; NaN where the file has no value.
        track_ids: (N,) a non-negative number for each person; negative where the file gives no identity.
        scores: (N,) from 0 to 1, if the file scores its poses.
    """

    frames: np.ndarray
    joints: dict[str, np.ndarray]
    track_ids: np.ndarray
    scores: np.ndarray | None = None


def normalize_id(value: object) -> str:
    """Converts a JSON ID to a string, so that 7, 7.0 and "7" are equal."""
    return str(value).removesuffix(".0")


def parse_track_ids(labels: list[object]) -> np.ndarray:
    """Returns (N,) track IDs for JSON IDs: numbers or names, alone or in a list, with -1 or null for none."""
    names = [normalize_id(label[0] if isinstance(label, list) and label else label) for label in labels]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.array([-1 if name in ("-1", "None", "[]", "") else numbers[name] for name in names], int)


def keypoint_triples(keypoints: Keypoints, joints: tuple[str, ...]) -> np.ndarray:
    """Returns (T, J, 3) x and y in pixels and confidence for these joints; (NaN, NaN, 0) where one is missing."""
    triples = np.tile([np.nan, np.nan, 0], (len(keypoints.frames), len(joints), 1))
    columns = [column for column, joint in enumerate(joints) if joint in keypoints.skeleton.joints]
    sources = keypoints.skeleton.indices(joints[column] for column in columns)
    triples[:, columns] = np.dstack([keypoints.points[:, sources], keypoints.confidence[:, sources]])
    return triples


def group_rows_by_id(track_ids: np.ndarray, frames: np.ndarray) -> dict[int, np.ndarray]:
    """Returns the row indices of each ID, sorted by frame."""
    order = np.lexsort((frames, track_ids))
    ids, starts = np.unique(track_ids[order], return_index=True)
    return dict(zip(ids.tolist(), np.split(order, starts[1:]), strict=False))


def build_recording(
    path: Path, poses: ImportedPoses, frames: np.ndarray, times: np.ndarray, notes: list[str], keep_ids: bool = False
) -> Recording:
    """Builds a recording from poses. `frames` and `times` cover the whole recording, including empty frames.

    If the file has no usable IDs, people are tracked by their keypoints.
    """
    require_valid_timeline(path, frames, times)
    skeleton, points, confidence, scale_notes = _stack_keypoints(path, poses)
    notes = [*notes, *scale_notes]
    limb_confidence = confidence[:, skeleton.indices(LIMB_JOINTS)]
    scores = limb_confidence.mean(axis=1) if poses.scores is None else poses.scores
    pose_times = times[np.searchsorted(frames, poses.frames)]

    nonempty = np.flatnonzero(np.isfinite(points).any(axis=(1, 2)))
    people_per_frame = np.unique(poses.frames[nonempty], return_counts=True)[1]
    limits.require_within(limits.PEOPLE_AT_ONCE, people_per_frame.max(initial=0), path)
    people = {
        track_id: nonempty[rows]
        for track_id, rows in group_rows_by_id(poses.track_ids[nonempty], poses.frames[nonempty]).items()
    }
    # With tracking switched off, some programs give everyone the same ID.
    if any(track_id < 0 or (np.diff(poses.frames[rows]) == 0).any() for track_id, rows in people.items()):
        people = _track_by_keypoints(
            pose_times, points[:, skeleton.indices(LIMB_JOINTS)], limb_confidence, times[-1] - times[0]
        )
        if len(people) > 1 and len(frames) > 1:
            notes = [*notes, "The file has no usable person IDs, so people were tracked by their keypoints."]
        if discarded := len(nonempty) - sum(map(len, people.values())):
            notes = [
                *notes,
                f"Discarded {discarded} of {len(nonempty)} poses, which had too few joints or too short a track.",
            ]
    limits.require_within(limits.PEOPLE, len(people), path)
    missing_frames = (np.ptp(poses.frames[rows]) + 1 - len(rows) for rows in people.values())
    limits.require_within(limits.MISSING_FRAMES, max(missing_frames, default=0), path)
    keypoints = tuple(
        Keypoints(skeleton, poses.frames[rows], pose_times[rows], points[rows], confidence[rows], scores[rows])
        for rows in people.values()
    )
    return Recording(frames, times, keypoints, ids=tuple(people) if keep_ids else None, notes=tuple(notes))


def _track_by_keypoints(
    times: np.ndarray, points: np.ndarray, confidence: np.ndarray, duration: float
) -> dict[int, np.ndarray]:
    """Returns the row indices of each track, without fragmentary poses and very short tracks."""
    usable = np.flatnonzero((confidence > 0).sum(axis=1) >= _MIN_LIMB_JOINTS)
    track_ids = assign_track_ids(times[usable], points[usable], confidence[usable])
    people = {track_id: usable[rows] for track_id, rows in group_rows_by_id(track_ids, times[usable]).items()}
    period = np.diff(np.unique(times)).min(initial=duration)
    spans = {track_id: (len(rows) - 1) * period for track_id, rows in people.items()}
    # If most tracks have a single pose, these are separate photos, and short tracks are kept.
    min_span = min(_MIN_TRACK_DURATION_S, duration / 2) if 2 * len(people) <= len(usable) else 0
    min_span = min(min_span, max(spans.values(), default=0))
    return {track_id: rows for track_id, rows in people.items() if spans[track_id] >= min_span}


def _stack_keypoints(path: Path, poses: ImportedPoses) -> tuple[Skeleton, np.ndarray, np.ndarray, list[str]]:
    """Returns a symmetric skeleton with every limb joint, its (N, J, 2) points, its (N, J) confidence, and notes."""
    wanted = {*LIMB_JOINTS, *poses.joints, *map(other_side, poses.joints)}
    joints = tuple(joint for joint in KEYPOINT_JOINTS if joint in wanted)
    skeleton = Skeleton(joints, tuple(bone for bone in BLAZEPOSE.bones if wanted.issuperset(bone)))
    absent = np.full((len(poses.frames), 3), np.nan)
    triples = np.stack([poses.joints.get(joint, absent) for joint in joints], axis=1)
    present, scores = np.isfinite(triples[..., :2]).all(axis=-1) & ~is_placeholder(triples[..., :2]), triples[..., 2]
    stated = scores[present & (scores > 0)]
    scale = float(full_scale(np.percentile(stated, _HIGH_SCORE_PERCENTILE))) if len(stated) else 1.0
    notes = [f"The file's keypoint scores run to about {scale:g}, and were divided by that."] if scale > 1 else []
    confidence = np.nan_to_num(scores / scale, nan=1).clip(0, 1)
    present &= confidence >= _MIN_CONFIDENCE
    points = np.where(present[..., None], triples[..., :2], np.nan)
    low, high = _MAX_COORDINATE_RANGE_PX
    if present.any() and not low < (largest := np.nanmax(np.abs(points))) < high:
        raise InputError(
            f"{path}: its largest coordinate is {largest:g}, so the values are not pixels. Export it in pixels."
        )
    return skeleton, points, np.where(present, confidence, 0), notes
