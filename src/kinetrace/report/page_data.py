"""Arrays made small enough to live inside a page. `scripts/data.js` reads them.

A person's 3D motion and 2D keypoints, as the scripts take them.

Stretches of time to mark under a timeline.
"""

import base64
import zlib
from collections.abc import Iterable

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.motion import Motion
from kinetrace.report.colours import person_colour

Json = dict[str, object]
MICROSECOND = 1e-6


def pack_array(values: np.ndarray, step: float) -> Json:
    """(T, ...) values, to the nearest `step`. Whatever is not finite comes back as NaN.

    Movement is smooth, so each column's changes are stored, and their bytes sorted by weight, before deflating.
    """
    columns = values.reshape(len(values), int(np.prod(values.shape[1:]))).T
    known = np.isfinite(columns)
    zero = float(np.rint(float(np.min(columns, where=known, initial=0)) / step)) - 1  # level 0 is kept for NaN
    folded = np.empty(columns.shape, "<u8")
    for at, column in enumerate(columns):  # the temporaries of all at once would be several times the values
        levels = np.where(known[at], np.rint(column.astype(float) / step) - zero, 0).astype(np.int64)
        changes = np.diff(levels, prepend=0)
        folded[at] = (changes << 1) ^ (changes >> 63)  # 0, -1, 1, -2 become 0, 1, 2, 3
    width = (int(folded.max(initial=0)).bit_length() + 7) // 8
    planes = folded.reshape(-1, 1).view(np.uint8)[:, :width].T.tobytes()
    deflater = zlib.compressobj(1, strategy=zlib.Z_RLE)
    content = base64.b64encode(deflater.compress(planes) + deflater.flush()).decode()
    return {"packed": content, "rows": len(values), "columns": len(columns), "step": step, "zero": zero}


def jpeg_data_url(rgb: np.ndarray) -> str:
    import cv2  # a page with no picture is written without it

    _, content = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
    return f"data:image/jpeg;base64,{base64.b64encode(content.tobytes()).decode()}"


_POSITION_STEP_M, _KEYPOINT_STEP_PX = 0.001, 0.25


def motion_data(motion: Motion) -> Json:
    skeleton = motion.skeleton
    return {
        "joints": skeleton.joints,
        "parents": skeleton.parents,
        "times": pack_array(motion.times, MICROSECOND),
        "positions": pack_array(motion.positions, _POSITION_STEP_M),
        "states": pack_array(motion.states, 1),
        "contacts": None if motion.contacts is None else pack_array(motion.contacts, 1),
    }


def keypoint_data(person: Person, view: int) -> Json:
    keypoints = person.views[view]
    joints = _drawn_joints(keypoints)
    kept = keypoints.skeleton.indices(joints)
    return {
        "id": person.id,
        "colour": person_colour(person.id),
        "joints": joints,
        "bones": [[joints.index(joint) for joint in bone] for bone in keypoints.skeleton.bones],
        "frames": pack_array(keypoints.frames, 1),
        "points": pack_array(keypoints.points[:, kept], _KEYPOINT_STEP_PX),
        "sure": pack_array(keypoints.confidence[:, kept] >= CONFIDENCE_THRESHOLD, 1),
    }


def _drawn_joints(keypoints: Keypoints) -> list[str]:
    """Those at the end of a bone; all of them where a file named no bones."""
    ends = {joint for bone in keypoints.skeleton.bones for joint in bone}
    return [joint for joint in keypoints.skeleton.joints if joint in ends or not ends]


# Start and end in seconds, a label, and the name of a colour in `styles/theme.css`.
LaneMark = tuple[float, float, str, str]


def lanes_data(**lanes: Iterable[LaneMark]) -> list[Json]:
    """A lane for each name that has a mark."""
    return [{"label": name.capitalize(), "marks": kept} for name, marks in lanes.items() if (kept := list(marks))]
