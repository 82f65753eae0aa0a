"""Analytic inverse kinematics: segment rotations straight from joint positions, as the solver's initial guess."""

import numpy as np

from kinetrace.core.geometry import frame_from_axes, rotation_between, unit_vector
from kinetrace.core.skeleton import BODY, SIDES

_, _LEFT, _UP = np.eye(3)
_MIN_FLEXION_SINE = 0.15  # a straighter limb does not show the axis of its hinge


def rotations_from_positions(positions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(T, J, 3, 3) segment-to-world rotations from (T, J, 3) `BODY` joints.

    A segment with a NaN end follows its parent.
    """
    points = dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True))
    hips, shoulders = (points[f"left_{part}"] - points[f"right_{part}"] for part in ("hip", "shoulder"))
    trunk = (points["left_shoulder"] + points["right_shoulder"] - points["left_hip"] - points["right_hip"]) / 2
    lower, upper = points["spine"] - points["pelvis"], points["thorax"] - points["spine"]
    segments = {
        "pelvis": frame_from_axes(_first_valid(hips, shoulders, _LEFT), _first_valid(lower, trunk, _UP)),
        "spine": frame_from_axes(_first_valid(shoulders, hips, _LEFT), _first_valid(upper, trunk, lower, _UP)),
    }

    def swing_towards(parent: np.ndarray, joint: str, child: str) -> np.ndarray:
        at_rest = parent @ offsets[BODY.index(child)]
        return rotation_between(at_rest, _first_valid(points[child] - points[joint], at_rest)) @ parent

    def solve_limb(parent: np.ndarray, root: str, hinge: str, end: str, bends_back: bool) -> None:
        swung = swing_towards(parent, root, hinge)
        hinge_axis = np.cross(-swung[..., 2], unit_vector(points[end] - points[hinge])) * (1 if bends_back else -1)
        sine = np.linalg.norm(np.nan_to_num(hinge_axis), axis=-1, keepdims=True)
        # A slight bend the wrong way is hyperextension, and not a limb that has twisted by 180°.
        weight = np.clip(sine / _MIN_FLEXION_SINE - 1, 0, 1)
        left = weight * unit_vector(np.nan_to_num(hinge_axis)) + (1 - weight) * swung[..., 1]
        segments[root] = frame_from_axes(left, swung[..., 2])
        segments[hinge] = swing_towards(segments[root], hinge, end)

    segments["thorax"] = segments["spine"]
    segments["neck"] = swing_towards(segments["thorax"], "neck", "head")
    for side in SIDES:
        solve_limb(segments["thorax"], f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist", bends_back=False)
        solve_limb(segments["pelvis"], f"{side}_hip", f"{side}_knee", f"{side}_ankle", bends_back=True)
        segments[f"{side}_wrist"] = swing_towards(segments[f"{side}_elbow"], f"{side}_wrist", f"{side}_hand")
        segments[f"{side}_ankle"] = swing_towards(segments[f"{side}_knee"], f"{side}_ankle", f"{side}_toe")
    for parent, child in BODY.bones:
        segments.setdefault(child, segments[parent])
    return np.stack([segments[joint] for joint in BODY.joints], axis=1)


def _first_valid(*choices: np.ndarray) -> np.ndarray:
    """For each row, the first of these (T, 3) vectors that is neither NaN nor zero."""
    result = choices[-1]
    for choice in choices[-2::-1]:
        result = np.where(np.linalg.norm(choice, axis=-1, keepdims=True) > 1e-6, choice, result)
    return result
