"""Keypoint layouts, for files that list keypoints without names. The number of keypoints identifies the layout."""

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
_MIDPOINT_TOLERANCE = 0.12  # maximum distance from a joint pair's midpoint, as a fraction of the pose's extent


def parse_flat_array(path: Path, key: str, values: object) -> np.ndarray:
    """Converts a JSON list of numbers, which may be nested, to a flat array with NaN for null."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if isinstance(values, list):
            return np.array(values, float).ravel()
    raise InputError(f'{path}: "{key}" must hold numbers, and is {values!r:.60}. Export the keypoints again.')


def name_keypoints(path: Path, lists: list[np.ndarray]) -> tuple[dict[str, np.ndarray], list[str]]:
    """Converts N flat lists of x, y, confidence to each known joint's (N, 3) array, with NaN where it is missing.

    Also returns notes on the layout.
    """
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
    else:  # COCO's evaluation ignores the third value, so some programs leave it at 0
        triples[..., 2] = 1
    triples[missing] = np.nan
    notes = []
    if layout is BODY_25 and _is_body_25b(triples[..., :2]):
        layout, notes = _BODY_25B, ["The 25 keypoints match OpenPose's BODY_25B layout, and were read as such."]
    return {joint: triples[:, index] for index, joint in enumerate(layout) if joint in KEYPOINT_JOINTS}, notes


def _is_body_25b(points: np.ndarray) -> bool:
    """Distinguishes the two 25-point layouts. BODY_25 has a mid-hip point where BODY_25B has an elbow."""
    extents = np.linalg.norm(np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1), axis=-1)

    def is_midpoint(layout: tuple[str, ...], middle: str, part: str) -> bool:
        centre, left, right = (points[:, layout.index(joint)] for joint in (middle, *both_sides(part)))
        distances = np.linalg.norm(centre - (left + right) / 2, axis=-1)
        return bool(
            np.sum(distances <= _MIDPOINT_TOLERANCE * extents) > np.sum(distances > _MIDPOINT_TOLERANCE * extents)
        )

    return not is_midpoint(BODY_25, "mid_hip", "hip") and is_midpoint(_BODY_25B, "upper_neck", "shoulder")
