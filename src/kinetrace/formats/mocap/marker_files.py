"""Converts the markers of a TRC or C3D file to each person's joint centres, in metres with Z up."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core import limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.formats.frame_numbers import require_valid_timeline
from kinetrace.formats.joint_names import format_names
from kinetrace.formats.mocap.axes import to_z_up
from kinetrace.formats.mocap.joint_centres import estimate_joint_centres
from kinetrace.formats.mocap.marker_names import find_landmark
from kinetrace.formats.placeholders import is_placeholder
from kinetrace.formats.unknown_travel import infer_origin

_METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_UNIT_BY_PREFIX = {"met": "m", "cen": "cm", "mil": "mm", "inc": "in"}
_BODY_SCALE_RANGE = (0.4, 1.6)  # relative to the standard body: from a toddler to a giant
_MAX_COORDINATE = 1e7  # in the file's units; some systems write 9999999 or more for a missing marker
_DISTAL_JOINTS = both_sides("elbow", "wrist", "knee", "ankle", "heel", "toe")
_SCALE_SEGMENTS = [both_sides("hip"), both_sides("shoulder")] + [
    (f"{side}_{start}", f"{side}_{end}")
    for side in SIDES
    for start, end in (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"))
]
_REQUIRED_MARKERS_ADVICE = (
    "Needed: both hips (LHip RHip, LHJC RHJC, or LASI RASI with LPSI RPSI or SACR) or both shoulders (LShoulder "
    "RShoulder, or LSHO RSHO), and two or more of the elbows, wrists, knees, ankles, heels and toes (such as LKnee "
    "or LKNE, RAnkle or RANK). Rename the markers; the manual's OpenSim page lists the supported sets."
)
_Points = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class MarkerFile:
    """The marker trajectories of one file.

    Attributes:
        points: (T, M, 3) for the M `names`, in the file's units and axes; NaN or a placeholder if missing.
        units, up: such as "mm" and "+Y", as the file or its format declares them. Either may be wrong or empty.
    """

    path: Path
    names: list[str]
    points: np.ndarray
    frames: np.ndarray
    times: np.ndarray
    units: str
    up: str
    notes: tuple[str, ...] = ()


def recording_from_markers(file: MarkerFile) -> Recording:
    """Makes a person of each subject whose markers form a body, in file order."""
    require_valid_timeline(file.path, file.frames, file.times)
    limits.require_within(limits.JOINTS, len(file.names), file.path)
    subjects, frame_count, notes = _landmarks_by_subject(file), len(file.times), list(file.notes)
    people = {
        name: landmarks
        for name, landmarks in subjects.items()
        if _is_body(estimate_joint_centres(landmarks, frame_count))
    }
    if not people:
        raise _no_body_error(file)
    if ignored := [name for name in subjects if name and name not in people]:
        notes.append(f"{file.path.name}: ignored {', '.join(ignored)}, whose markers do not form a body.")
    if len(people) > 1:
        notes.append(f"{file.path.name}: its subjects are, in order, {', '.join(name or '?' for name in people)}.")

    declared = file.units.strip().lower()
    declared = _UNIT_BY_PREFIX.get(declared[:3], declared)
    units = _infer_units(file, declared, next(iter(people.values())))
    if units != declared:
        notes.append(
            f"{file.path.name}: it declares {file.units or 'no units'}, but was read in {units}, judging by the size "
            "of the body."
        )
    bodies = [estimate_joint_centres(_to_metres(landmarks, units), frame_count) for landmarks in people.values()]
    motions = [Motion.from_joints(joints, file.frames, file.times) for joints in bodies]
    upright, axis_notes = to_z_up(file.path, motions, file.up)
    trimmed = tuple(motion.take(np.flatnonzero(motion.states.any(axis=1))) for motion in upright)
    trimmed = tuple(infer_origin(motion, zero_is_unknown=False) for motion in trimmed)
    if any(motion.origin == "pelvis" for motion in trimmed):
        notes.append(f"{file.path.name}: the pelvis stays in one place, so travel, step lengths and jumps are unknown.")
    return Recording(file.frames, file.times, motions=trimmed, notes=(*notes, *axis_notes))


def _landmarks_by_subject(file: MarkerFile) -> dict[str, _Points]:
    """Returns each subject's landmarks. `Bob:LASI` belongs to Bob. Markers that are always missing are dropped."""
    present = (np.abs(file.points) < _MAX_COORDINATE - 1).all(axis=-1) & ~is_placeholder(file.points)
    subjects: dict[str, _Points] = {}
    for index, label in enumerate(file.names):
        subject, _, name = label.rpartition(":")
        landmarks = subjects.setdefault(subject.strip(), {})
        if (landmark := find_landmark(name)) and present[:, index].any():
            landmarks.setdefault(landmark, np.where(present[:, index, None], file.points[:, index], np.nan))
    return subjects


def _is_body(joints: _Points) -> bool:
    girdle = any(set(both_sides(part)) <= joints.keys() for part in ("hip", "shoulder"))
    return girdle and len(joints.keys() & _DISTAL_JOINTS) >= 2


def _no_body_error(file: MarkerFile) -> InputError:
    names = [name if name.isprintable() else repr(name) for name in file.names]
    empty = np.isnan(file.points).all(axis=(0, 2))
    found = [f"{name} (no data)" if unseen else name for name, unseen in zip(names, empty, strict=True)]
    return InputError(
        f"{file.path}: its markers do not form a body. Found: {format_names(found)}. {_REQUIRED_MARKERS_ADVICE}"
    )


def _to_metres(landmarks: _Points, units: str) -> _Points:
    return {name: points * _METRES_PER_UNIT[units] for name, points in landmarks.items()}


def _infer_units(file: MarkerFile, declared: str, landmarks: _Points) -> str:
    """Returns the declared units if they give a plausible body size, or else those that give the most typical."""
    sizes = {
        units: _body_scale(estimate_joint_centres(_to_metres(landmarks, units), len(file.times)))
        for units in _METRES_PER_UNIT
    }
    if plausible := [units for units, size in sizes.items() if _BODY_SCALE_RANGE[0] < size < _BODY_SCALE_RANGE[1]]:
        return declared if declared in plausible else min(plausible, key=lambda units: abs(sizes[units] - 1))
    raise InputError(
        f"{file.path}: the markers do not give a plausible body size in any of {', '.join(_METRES_PER_UNIT)}. Check "
        "that they are 3D positions in one of those units, with the right names."
    )


def _body_scale(joints: _Points) -> float:
    """Returns the body's size as a multiple of the standard body's."""
    standard = forward_kinematics(BODY, standard_offsets(), np.tile(np.eye(3), (len(BODY), 1, 1)))
    ratios = np.concatenate(
        [
            np.linalg.norm(joints[start] - joints[end], axis=1) / math.dist(*standard[BODY.indices((start, end))])
            for start, end in _SCALE_SEGMENTS
            if start in joints and end in joints
        ]
    )
    return float(np.nanmedian(ratios)) if np.isfinite(ratios).any() else np.nan
