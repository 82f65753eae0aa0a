"""Converts to and from the `KeyPoints` of Roboflow's supervision, which holds everyone in one frame."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kinetrace.core import extras
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.formats.frame_numbers import frame_times
from kinetrace.formats.joint_names import KEYPOINT_JOINTS, match_joint_names
from kinetrace.formats.keypoints import layouts
from kinetrace.formats.keypoints.detections import ImportedPoses, build_recording, keypoint_triples

if TYPE_CHECKING:
    from supervision import KeyPoints

_ARGUMENT = Path("`key_points`")  # stands for the file in the readers' messages
_ID_KEY = "tracker_id"


def to_key_points(people: dict[int, Keypoints], frame: int, joints: tuple[str, ...]) -> "KeyPoints":
    """The poses in one frame. A missing joint is at (0, 0), as supervision has it."""
    supervision = extras.import_module("supervision", "supervision", "Converting to supervision")
    rows = {id_: row for id_, track in people.items() if (row := track.row_of(frame)) is not None}
    if not rows:
        return supervision.KeyPoints.empty()
    poses = [people[id_].take(slice(row, row + 1)) for id_, row in rows.items()]
    triples = np.nan_to_num(np.concatenate([keypoint_triples(pose, joints) for pose in poses])).astype(np.float32)
    return supervision.KeyPoints(
        xy=triples[..., :2].copy(),
        class_id=np.zeros(len(poses), int),
        keypoint_confidence=triples[..., 2].copy(),
        detection_confidence=np.concatenate([pose.scores for pose in poses]).astype(np.float32),
        visible=triples[..., 2] >= CONFIDENCE_THRESHOLD,
        data={"class_name": np.full(len(poses), "person"), _ID_KEY: np.array(list(rows))},
    )


def from_supervision(
    key_points: "KeyPoints | Iterable[KeyPoints]",
    size: tuple[int, int],
    fps: float | None = None,
    joints: Sequence[str] | None = None,
) -> Recording:
    """Converts the `KeyPoints` of one image, or of each frame of a video, to a recording that `capture` takes.

    People are told apart by `data["tracker_id"]`, or else tracked by their keypoints.

    Args:
        size: the images' width and height in pixels.
        joints: the keypoints' names. By default their number gives the layout, such as 17 for COCO's.
    """
    single = hasattr(key_points, "xy") or not isinstance(key_points, Iterable)
    by_frame: list[Any] = [key_points] if single else list(key_points)
    if not by_frame or not all(hasattr(item, "keypoint_confidence") for item in by_frame):
        raise InputError("`key_points` must be supervision's KeyPoints, or one of those for each frame.")
    if min(size) < 1:
        raise InputError(f"`size` is the images' width and height in pixels; got {size}.")
    if not (fps is None and len(by_frame) == 1) and not 0 < (fps or 0) < np.inf:
        raise InputError(f"`fps` must be the rate of these frames, above 0; got {fps}.")
    poses = [triples for item in by_frame for triples in _read_triples(item)]
    named, notes = _name_joints(poses, joints)
    ids = np.concatenate([np.asarray(item.data.get(_ID_KEY, [-1] * len(item)), int) for item in by_frame])
    frames = np.arange(len(by_frame))
    imported = ImportedPoses(np.repeat(frames, [len(item) for item in by_frame]), named, ids)
    recording = build_recording(_ARGUMENT, imported, frames, frame_times(frames, fps)[0], notes)
    return replace(recording, size=(int(size[0]), int(size[1])))


def _read_triples(key_points: Any) -> np.ndarray:
    """(N, J, 3) x, y and confidence. A keypoint that is marked as not visible is never counted as seen."""
    xy, confidence = key_points.xy[..., :2], key_points.keypoint_confidence
    triples = np.dstack([xy, np.ones(xy.shape[:2]) if confidence is None else confidence]).astype(float)
    if key_points.visible is not None:
        triples[~key_points.visible & (triples[..., 2] >= CONFIDENCE_THRESHOLD)] = np.nan
    triples[(xy == 0).all(axis=-1)] = np.nan
    return triples


def _name_joints(poses: list[np.ndarray], joints: Sequence[str] | None) -> tuple[dict[str, np.ndarray], list[str]]:
    if joints is None:
        return layouts.name_keypoints(_ARGUMENT, [pose.ravel() for pose in poses])
    joints = list(joints)
    if wrong := {len(pose) for pose in poses} - {len(joints)}:
        raise InputError(f"`joints` has {len(joints)} names, but a person has {wrong.pop()} keypoints.")
    names, notes = match_joint_names(Path("`joints`"), joints, KEYPOINT_JOINTS)
    triples = np.array(poses).reshape(len(poses), len(joints), 3)
    return {joint: triples[:, joints.index(name)] for joint, name in names.items()}, notes
