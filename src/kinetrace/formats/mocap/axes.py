"""Converts imported joints to right-handed axes with Z up. Files state their axes wrongly, or not at all."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.core.geometry import TO_ISB, rotation_between, unit_vector
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, both_sides

_FLOOR_HEIGHT_RANGE_M = (-0.1, 0.25)  # the usual height of the lowest joint in a laboratory frame
_AXES = {sign + name: axis * float(f"{sign}1") for sign in "+-" for name, axis in zip("XYZ", np.eye(3), strict=True)}
_TO_Z_UP = {name: rotation_between(axis, _AXES["+Z"]).round() for name, axis in _AXES.items()}
_TO_Z_UP["-Z"] = TO_ISB @ TO_ISB
_MIN_UPRIGHT_COSINE = 0.8
_MIN_FORWARD_M = 0.04  # a knee or a toe that is this far in front shows which way the body faces
_MIRRORED_FRACTION = 0.9  # of those that show it, which must point backwards


def to_z_up(
    path: Path, motions: Sequence[Motion], stated_up: str, reliable: bool = False
) -> tuple[list[Motion], list[str]]:
    """Returns the motions in our axes, and notes on what was assumed.

    `stated_up` is like "+Y"; else it is Z. If it is `reliable`, only a body that is upright along another axis in most
    frames overrules it, and a floor alone does not.
    """
    positions, notes = np.concatenate([motion.positions for motion in motions]), []
    default_up = stated_up if stated_up in _AXES else "+Z"
    up = _infer_up_axis(positions, default_up)
    if reliable and not _is_mostly_upright(positions, up):
        up = default_up
    if up != default_up:
        notes.append(f"{path.name}: {up} is assumed to be up instead of {default_up}, judging by the posture.")
    to_ours = _TO_Z_UP[up]
    if _is_mirrored(positions):
        to_ours = np.diag([1, -1, 1]) @ to_ours
        notes.append(
            f"{path.name}: its knees and feet point backwards, so its axes are assumed to be left-handed, and were "
            "mirrored. If its left and right are misnamed instead, rename them."
        )
    return [replace(motion, positions=motion.positions @ to_ours.T) for motion in motions], notes


def _is_mostly_upright(positions: np.ndarray, up: str) -> bool:
    """Whether the body of (T, J, 3) joints, or as much of it as there is, points along this axis in most frames."""
    for lower, upper in (("ankle", "shoulder"), ("hip", "shoulder"), ("ankle", "hip"), ("knee", "hip")):
        cosines = unit_vector(_rise(positions, lower, upper)) @ _AXES[up]
        if np.isfinite(cosines).any():
            return bool(np.nanmedian(cosines) > _MIN_UPRIGHT_COSINE)
    return False


def _rise(positions: np.ndarray, lower: str, upper: str) -> np.ndarray:
    """Returns the (T, 2, 3) vectors from one joint to another, on each side."""
    return positions[:, BODY.indices(both_sides(upper))] - positions[:, BODY.indices(both_sides(lower))]


def _is_mirrored(positions: np.ndarray) -> bool:
    """Whether the knees and toes of (T, J, 3) joints point backwards, as they do in left-handed axes."""
    hip, knee, ankle, toe = (positions[:, BODY.indices(both_sides(part))] for part in ("hip", "knee", "ankle", "toe"))
    left, leg = hip[:, :1] - hip[:, 1:], hip - ankle
    forward = unit_vector(np.cross(left, leg))
    ahead = np.stack([np.sum((joint - ankle) * forward, axis=-1) for joint in (knee, toe)])
    backwards, forwards = np.sum(ahead < -_MIN_FORWARD_M), np.sum(ahead > _MIN_FORWARD_M)
    return bool(backwards > _MIRRORED_FRACTION * (backwards + forwards) and backwards > np.isfinite(ahead).sum() / 4)


def _infer_up_axis(positions: np.ndarray, default_up: str) -> str:
    """Returns the axis along which the (T, J, 3) joints stand.

    `default_up` is kept for a person who is lying or upside down on that axis's floor.
    """

    def has_floor(axis: str) -> bool:
        heights = positions @ _AXES[axis]
        if (heights[:, BODY.index("pelvis")] == 0).all():  # the joints are relative to the pelvis
            return False
        lowest = np.fmin.reduce(heights, axis=1)
        return bool(_FLOOR_HEIGHT_RANGE_M[0] < np.nanpercentile(lowest, 25) < _FLOOR_HEIGHT_RANGE_M[1])

    chains = (("heel", "knee"), ("ankle", "knee"), ("knee", "hip"), ("heel", "hip"), ("hip", "shoulder"))
    rises = np.concatenate([_rise(positions, *chain) for chain in chains])
    if np.isnan(rises).all():
        rises = _rise(positions, "elbow", "shoulder")
    standing = unit_vector(np.nansum(rises, axis=(0, 1)))
    axis = max(_AXES, key=lambda name: standing @ _AXES[name])
    if standing @ _AXES[axis] > _MIN_UPRIGHT_COSINE and (has_floor(axis) or not has_floor(default_up)):
        return axis
    return next((name for name in (default_up, "+Z", "+Y") if has_floor(name)), default_up)
