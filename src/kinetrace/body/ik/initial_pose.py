"""Analytic inverse kinematics: segment rotations straight from joint positions, as the solver's initial guess."""

from collections.abc import Sequence

import numpy as np

from kinetrace.core.geometry import cross_product, frame_from_axes, rotation_between, unit_vector, vector_length
from kinetrace.core.skeleton import BODY, both_sides

_, _LEFT, _UP = np.eye(3)
_MIN_FLEXION_SINE = 0.15  # a straighter limb does not show the axis of its hinge
# The joints along the four limbs, arms first. Elbows bend forwards, and knees backwards.
_ROOTS, _HINGES = both_sides("shoulder", "hip"), both_sides("elbow", "knee")
_ENDS, _TIPS = both_sides("wrist", "ankle"), both_sides("hand", "toe")
_HINGE_SIGNS = np.array([-1, -1, 1, 1])[:, None]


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

    def swing_towards(parents: np.ndarray, starts: Sequence[str], ends: Sequence[str]) -> np.ndarray:
        """(T, N, 3, 3) the parents' rotations, swung so that N bones point from their starts to their ends."""
        at_rest = (parents @ offsets[BODY.indices(ends), :, None])[..., 0]
        return rotation_between(at_rest, _first_valid(bones(starts, ends), at_rest)) @ parents

    def bones(starts: Sequence[str], ends: Sequence[str]) -> np.ndarray:
        return positions[:, BODY.indices(ends)] - positions[:, BODY.indices(starts)]

    segments["thorax"] = segments["spine"]
    segments["neck"] = swing_towards(segments["thorax"][:, None], ["neck"], ["head"])[:, 0]
    swung = swing_towards(np.stack([segments["thorax"]] * 2 + [segments["pelvis"]] * 2, axis=1), _ROOTS, _HINGES)
    hinge_axes = np.nan_to_num(cross_product(-swung[..., 2], unit_vector(bones(_HINGES, _ENDS))) * _HINGE_SIGNS)
    # A slight bend the wrong way is hyperextension, and not a limb that has twisted by 180°.
    weights = np.clip(vector_length(hinge_axes)[..., None] / _MIN_FLEXION_SINE - 1, 0, 1)
    proximal = frame_from_axes(weights * unit_vector(hinge_axes) + (1 - weights) * swung[..., 1], swung[..., 2])
    middle = swing_towards(proximal, _HINGES, _ENDS)
    for names, rotations in ((_ROOTS, proximal), (_HINGES, middle), (_ENDS, swing_towards(middle, _ENDS, _TIPS))):
        segments |= dict(zip(names, rotations.swapaxes(0, 1), strict=True))
    for parent, child in BODY.bones:
        segments.setdefault(child, segments[parent])
    return np.stack([segments[joint] for joint in BODY.joints], axis=1)


def _first_valid(*choices: np.ndarray) -> np.ndarray:
    """For each row, the first of these (..., 3) vectors that is neither NaN nor zero."""
    result = choices[-1]
    for choice in choices[-2::-1]:
        result = np.where(vector_length(choice)[..., None] > 1e-6, choice, result)
    return result
