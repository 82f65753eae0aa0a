"""From the poses that a keypoint file lists, in any order, to each person's track."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS, Skeleton, other_side
from kinetrace.formats.frame_numbers import require_valid_timeline
from kinetrace.formats.joint_names import KEYPOINT_JOINTS
from kinetrace.pose2d.tracking.keypoint_tracker import assign_track_ids

_MIN_TRACK_DURATION_S = 0.3
_MIN_LIMB_JOINTS = 3
_MAX_COORDINATE_RANGE_PX = (2.0, 1e6)  # the range of a file's largest coordinate


@dataclass(frozen=True, eq=False)
class ImportedPoses:
    """N poses, each one person in one frame.

    Attributes:
        frames: (N,) frame numbers.
        joints: by our name, (N, 3) x and y in pixels, and confidence; NaN where the file has no value.
        track_ids: (N,) a number from 0 for each person; negative where the file does not say who it is.
        scores: (N,) 0 to 1, if the file ranks its poses.
    """

    frames: np.ndarray
    joints: dict[str, np.ndarray]
    track_ids: np.ndarray
    scores: np.ndarray | None = None


def normalize_id(value: object) -> str:
    """An ID in JSON, which is the same as 7, 7.0 or "7"."""
    return str(value).removesuffix(".0")


def parse_track_ids(labels: list[object]) -> np.ndarray:
    """(N,) `Detections.owners` from JSON's IDs: numbers or names, alone or in a list, and -1 or null for none."""
    names = [normalize_id(label[0] if isinstance(label, list) and label else label) for label in labels]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.array([-1 if name in ("-1", "None", "[]", "") else numbers[name] for name in names], int)


def keypoint_triples(keypoints: Keypoints, joints: tuple[str, ...]) -> np.ndarray:
    """(T, J, 3) pixels and confidence of these joints, for writing; NaN and 0 where one is missing."""
    triples = np.tile([np.nan, np.nan, 0], (len(keypoints.frames), len(joints), 1))
    columns = [column for column, joint in enumerate(joints) if joint in keypoints.skeleton.joints]
    sources = keypoints.skeleton.indices(joints[column] for column in columns)
    triples[:, columns] = np.dstack([keypoints.points[:, sources], keypoints.confidence[:, sources]])
    return triples


def group_rows_by_id(owners: np.ndarray, frames: np.ndarray) -> dict[int, np.ndarray]:
    """For each owner, the indices of their rows in order of frame."""
    order = np.lexsort((frames, owners))
    ids, starts = np.unique(owners[order], return_index=True)
    return dict(zip(ids.tolist(), np.split(order, starts[1:]), strict=False))


def build_recording(
    path: Path, found: ImportedPoses, frames: np.ndarray, times: np.ndarray, notes: list[str], keep_ids: bool = False
) -> Recording:
    """`frames` and `times` are the whole recording's. Without usable IDs, people are followed by their keypoints."""
    require_valid_timeline(path, frames, times)
    skeleton, points, confidence = _stack_keypoints(path, found)
    limbs = confidence[:, skeleton.indices(LIMB_JOINTS)]
    scores = limbs.mean(axis=1) if found.scores is None else found.scores
    at = times[np.searchsorted(frames, found.frames)]

    shown = np.flatnonzero(np.isfinite(points).any(axis=(1, 2)))
    at_once = np.unique(found.frames[shown], return_counts=True)[1]
    limits.require_within(limits.PEOPLE_AT_ONCE, at_once.max(initial=0), path)
    people = {n: shown[rows] for n, rows in group_rows_by_id(found.track_ids[shown], found.frames[shown]).items()}
    # Programs whose tracking is off give everyone one ID.
    if any(owner < 0 or (np.diff(found.frames[rows]) == 0).any() for owner, rows in people.items()):
        people = _track_by_keypoints(at, points[:, skeleton.indices(LIMB_JOINTS)], limbs, times[-1] - times[0])
        if len(people) > 1 and len(frames) > 1:
            notes = [*notes, "The file does not say who is who, so people are followed by their keypoints."]
        if left_out := len(shown) - sum(map(len, people.values())):
            notes = [*notes, f"{left_out} of {len(shown)} poses are fragments or brief glimpses, and are left out."]
    limits.require_within(limits.PEOPLE, len(people), path)
    absences = (np.ptp(found.frames[rows]) + 1 - len(rows) for rows in people.values())
    limits.require_within(limits.MISSING_FRAMES, max(absences, default=0), path)
    keypoints = tuple(
        Keypoints(skeleton, found.frames[rows], at[rows], points[rows], confidence[rows], scores[rows])
        for rows in people.values()
    )
    return Recording(frames, times, keypoints, ids=tuple(people) if keep_ids else None, notes=tuple(notes))


def _track_by_keypoints(
    times: np.ndarray, points: np.ndarray, confidence: np.ndarray, duration: float
) -> dict[int, np.ndarray]:
    usable = np.flatnonzero((confidence > 0).sum(axis=1) >= _MIN_LIMB_JOINTS)
    owners = assign_track_ids(times[usable], points[usable], confidence[usable])
    people = {owner: usable[rows] for owner, rows in group_rows_by_id(owners, times[usable]).items()}
    period = np.diff(np.unique(times)).min(initial=duration)
    spans = {owner: (len(rows) - 1) * period for owner, rows in people.items()}
    # If nobody stays, these are separate photos and not a clip.
    briefest = min(_MIN_TRACK_DURATION_S, duration / 2) if 2 * len(people) <= len(usable) else 0
    briefest = min(briefest, max(spans.values(), default=0))
    return {owner: rows for owner, rows in people.items() if spans[owner] >= briefest}


def _stack_keypoints(path: Path, found: ImportedPoses) -> tuple[Skeleton, np.ndarray, np.ndarray]:
    """A skeleton with every limb joint and both of each pair, its (N, J, 2) points and (N, J) confidence."""
    wanted = {*LIMB_JOINTS, *found.joints, *map(other_side, found.joints)}
    joints = tuple(joint for joint in KEYPOINT_JOINTS if joint in wanted)
    skeleton = Skeleton(joints, tuple(bone for bone in BLAZEPOSE.bones if wanted.issuperset(bone)))
    absent = np.full((len(found.frames), 3), np.nan)
    triples = np.stack([found.joints.get(joint, absent) for joint in joints], axis=1)
    seen = np.isfinite(triples[..., :2]).all(axis=-1) & ~(triples[..., 2] < 0)  # DeepLabCut 3 marks missing with -1
    points = np.where(seen[..., None], triples[..., :2], np.nan)
    if (
        seen.any()
        and not _MAX_COORDINATE_RANGE_PX[0] < (largest := np.nanmax(np.abs(points))) < _MAX_COORDINATE_RANGE_PX[1]
    ):
        raise InputError(f"{path}: its largest coordinate is {largest:g}, so they are not pixels. Export in pixels.")
    return skeleton, points, np.where(seen, np.nan_to_num(triples[..., 2], nan=1).clip(0, 1), 0)
