"""Files that list keypoints without names: which joint each is, told by how many there are."""

import contextlib
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import (
    BLAZEPOSE,
    COCO_JOINTS,
    FACE_JOINTS,
    FOOT_JOINTS,
    HALPE_JOINTS,
    HAND_JOINTS,
    WHOLE_BODY_JOINTS,
    both_sides,
)
from kinetrace.formats.joint_names import KEYPOINT_JOINTS


def _sided(side: str, parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for part in parts.split())


_ARM, _LEG = "shoulder elbow wrist", "hip knee ankle"
_UPPER = ("nose", "mid_shoulder", *_sided("right", _ARM), *_sided("left", _ARM))
_LOWER = (*_sided("right", _LEG), *_sided("left", _LEG), "right_eye", "left_eye", "right_ear", "left_ear")
_BODY_25B = (*COCO_JOINTS, "upper_neck", "crown", *FOOT_JOINTS)

BODY_25 = (*_UPPER, "mid_hip", *_LOWER, *FOOT_JOINTS)
_LAYOUTS = {
    "COCO-17": COCO_JOINTS,
    "COCO-18": (*_UPPER, *_LOWER),
    "BODY_25": BODY_25,
    "HALPE-26": HALPE_JOINTS,
    "BlazePose-33": BLAZEPOSE.joints,
    "HALPE-68": (*HALPE_JOINTS, *HAND_JOINTS),
    "COCO-133": WHOLE_BODY_JOINTS,
    "HALPE-136": (*HALPE_JOINTS, *FACE_JOINTS, *HAND_JOINTS),
}
_MIDPOINT_TOLERANCE = 0.12  # of a body's extent: the most that a point between two joints is off their middle


def parse_flat_array(path: Path, key: str, values: object) -> np.ndarray:
    """A JSON list of numbers, nested or not, as a flat array with NaN for null."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if isinstance(values, list):
            return np.array(values, float).ravel()
    raise InputError(f'{path}: "{key}" must hold numbers, and is {values!r:.60}. Export the keypoints again.')


def name_keypoints(path: Path, lists: list[np.ndarray]) -> tuple[dict[str, np.ndarray], list[str]]:
    """From N flat lists of x, y, confidence: (N, 3) of each joint that we use, NaN where missing; and notes."""
    lengths = sorted({len(values) for values in lists}) or [3 * len(BODY_25)]
    layout = next((joints for joints in _LAYOUTS.values() if [3 * len(joints)] == lengths), None)
    if layout is None:
        raise InputError(
            f"{path}: its people have {' and '.join(f'{length / 3:.4g}' for length in lengths[:5])} keypoints. "
            f"All must have one of these layouts, as x, y, confidence: {', '.join(_LAYOUTS)}."
        )
    triples = np.array(lists).reshape(len(lists), len(layout), 3)
    missing = ~np.isfinite(triples).all(axis=-1) | (triples[..., :2] == 0).all(axis=-1)
    if (triples[..., 2] > 0).any():
        missing |= triples[..., 2] <= 0
    else:  # COCO does not score the third value, so some programs leave it at 0
        triples[..., 2] = 1
    triples[missing] = np.nan
    notes = []
    if layout is BODY_25 and _is_body_25b(triples[..., :2]):
        layout, notes = _BODY_25B, ["The 25 keypoints lie as in OpenPose's BODY_25B model, and are read so."]
    return {joint: triples[:, index] for index, joint in enumerate(layout) if joint in KEYPOINT_JOINTS}, notes


def _is_body_25b(points: np.ndarray) -> bool:
    """The two have as many points. BODY_25 has one between the hips, where the other has an elbow."""
    extents = np.linalg.norm(np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1), axis=-1)

    def mostly_midway(layout: tuple[str, ...], middle: str, part: str) -> bool:
        centre, left, right = (points[:, layout.index(joint)] for joint in (middle, *both_sides(part)))
        off = np.linalg.norm(centre - (left + right) / 2, axis=-1)
        return bool(np.sum(off <= _MIDPOINT_TOLERANCE * extents) > np.sum(off > _MIDPOINT_TOLERANCE * extents))

    return not mostly_midway(BODY_25, "mid_hip", "hip") and mostly_midway(_BODY_25B, "upper_neck", "shoulder")
