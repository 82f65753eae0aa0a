"""Encodes arrays, images, motions, keypoints and timeline marks as JSON for the pages' scripts."""

import base64
import zlib
from collections.abc import Iterable

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY
from kinetrace.report.colours import person_colour

Json = dict[str, object]
# The start and end in seconds, a label, and the name of a colour in `styles/theme.css`.
LaneMark = tuple[float, float, str, str]

# Quantisation steps.
MICROSECOND = 1e-6
_POSITION_STEP_M = 0.001
_KEYPOINT_STEP_PX = 0.25
_AXIS_STEP = 0.005


def pack_array(values: np.ndarray, step: float) -> Json:
    """Compresses (T, ...) values, rounded to multiples of `step`. `scripts/data.js` decodes them.

    Motion is smooth, so each column is delta-coded and split into byte planes before it is deflated. Values that are
    not finite decode as NaN. For values that a page rounds to whole numbers, the step must be 1 divided by an odd
    number: no value then crosses a half, so rounding twice gives the same reading as rounding once.
    """
    columns = values.reshape(len(values), int(np.prod(values.shape[1:]))).T
    finite = np.isfinite(columns)
    zero = float(np.rint(float(np.min(columns, where=finite, initial=0)) / step)) - 1  # Level 0 is reserved for NaN.
    top_level = float(np.max(columns, where=finite, initial=0)) / step - zero
    zigzag = np.empty(columns.shape, "<u4" if top_level < 2**30 else "<u8")
    for index, column in enumerate(columns):  # One column at a time, to limit temporary memory.
        levels = np.where(finite[index], np.rint(column.astype(float) / step) - zero, 0).astype(np.int64)
        deltas = np.diff(levels, prepend=0)
        zigzag[index] = (deltas << 1) ^ (deltas >> 63)  # 0, -1, 1, -2 become 0, 1, 2, 3.
    byte_count = (int(zigzag.max(initial=0)).bit_length() + 7) // 8
    planes = zigzag.reshape(-1, 1).view(np.uint8)[:, :byte_count].T.tobytes()
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    content = base64.b64encode(compressor.compress(planes) + compressor.flush()).decode()
    return {"packed": content, "rows": len(values), "columns": len(columns), "step": step, "zero": zero}


def jpeg_data_url(rgb: np.ndarray) -> str:
    import cv2  # This is slow to import, and a page without images does not need it.

    _, content = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
    return f"data:image/jpeg;base64,{base64.b64encode(content.tobytes()).decode()}"


def motion_data(motion: Motion) -> Json:
    """The fields of `Motion` in `scripts/motion.js`."""
    return {
        "joints": motion.skeleton.joints,
        "parents": motion.skeleton.parents,
        "times": pack_array(motion.times, MICROSECOND),
        "positions": pack_array(motion.positions, _POSITION_STEP_M),
        "states": pack_array(motion.states, 1),
        "contacts": None if motion.contacts is None else pack_array(motion.contacts, 1),
    }


def parts_data(person: Person) -> Json:
    """Further fields of `Motion`, for a person with hands or a face. They are NaN where those are unseen."""
    data: Json = {}
    if person.hands:
        from kinetrace.body.parts.hands import hand_motion

        data["hands"] = motion_data(hand_motion(person))
    if person.face and person.motion.rotations is not None:
        left_and_up = rotation_from_quaternion(person.motion.rotations[:, BODY.index("head")]).swapaxes(1, 2)[:, 1:]
        data["headAxes"] = pack_array(np.where(person.face.states[..., None], left_and_up, np.nan), _AXIS_STEP)
    return data


def keypoint_data(person: Person, view_index: int) -> Json:
    parts = [part.views[view_index] for part in (person.hands, person.face) if part]
    drawn_parts = [track_data(person.id, part) for part in parts if len(part.frames)]
    return track_data(person.id, person.views[view_index]) | {"parts": drawn_parts}


def track_data(id_: int, keypoints: Keypoints) -> Json:
    """The fields of `KeypointTrack` in `scripts/video-pane.js`."""
    joints = _drawn_joints(keypoints)
    columns = keypoints.skeleton.indices(joints)
    return {
        "id": id_,
        "colour": person_colour(id_),
        "joints": joints,
        "bones": [[joints.index(joint) for joint in bone] for bone in keypoints.skeleton.bones],
        "frames": pack_array(keypoints.frames, 1),
        "points": pack_array(keypoints.points[:, columns], _KEYPOINT_STEP_PX),
        "confident": pack_array(keypoints.confidence[:, columns] >= CONFIDENCE_THRESHOLD, 1),
    }


def _drawn_joints(keypoints: Keypoints) -> list[str]:
    """The joints that belong to a bone, or all joints if the skeleton defines no bones."""
    connected = {joint for bone in keypoints.skeleton.bones for joint in bone}
    return [joint for joint in keypoints.skeleton.joints if joint in connected or not connected]


def lanes_data(**lanes: Iterable[LaneMark]) -> list[Json]:
    """One timeline lane for each keyword that has any marks."""
    return [{"label": name.capitalize(), "marks": marks} for name, lane in lanes.items() if (marks := list(lane))]
