"""Segment rotations read straight off joint positions, for the fit to start from."""

import numpy as np

from kinetrace.core.geometry import frame_from_axes, rotation_between, unit_vector
from kinetrace.core.skeleton import BODY, SIDES

_, _LEFT, _UP = np.eye(3)
_STRAIGHT = 0.15  # the sine of a bend too slight to show the hinge's axis


def rotations_from_positions(positions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(T, J, 3, 3) segment to world, from (T, J, 3) of `BODY`. A segment whose ends are NaN follows its parent."""
    at = dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True))
    hips, shoulders = (at[f"left_{part}"] - at[f"right_{part}"] for part in ("hip", "shoulder"))
    trunk = (at["left_shoulder"] + at["right_shoulder"] - at["left_hip"] - at["right_hip"]) / 2
    lower, upper = at["spine"] - at["pelvis"], at["thorax"] - at["spine"]
    segments = {
        "pelvis": frame_from_axes(_first_known(hips, shoulders, _LEFT), _first_known(lower, trunk, _UP)),
        "spine": frame_from_axes(_first_known(shoulders, hips, _LEFT), _first_known(upper, trunk, lower, _UP)),
    }

    def aimed(parent: np.ndarray, joint: str, child: str) -> np.ndarray:
        rest = parent @ offsets[BODY.index(child)]
        return rotation_between(rest, _first_known(at[child] - at[joint], rest)) @ parent

    def limb(parent: np.ndarray, root: str, hinge: str, end: str, bends_back: bool) -> None:
        swung = aimed(parent, root, hinge)
        bend = np.cross(-swung[..., 2], unit_vector(at[end] - at[hinge])) * (1 if bends_back else -1)
        size = np.linalg.norm(np.nan_to_num(bend), axis=-1, keepdims=True)
        # A slight bend the wrong way is a limb stretched past straight, not one turned right round.
        trust = np.clip(size / _STRAIGHT - 1, 0, 1)
        segments[root] = frame_from_axes(
            trust * unit_vector(np.nan_to_num(bend)) + (1 - trust) * swung[..., 1], swung[..., 2]
        )
        segments[hinge] = aimed(segments[root], hinge, end)

    segments["thorax"] = segments["spine"]
    segments["neck"] = aimed(segments["thorax"], "neck", "head")
    for side in SIDES:
        limb(segments["thorax"], f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist", bends_back=False)
        limb(segments["pelvis"], f"{side}_hip", f"{side}_knee", f"{side}_ankle", bends_back=True)
        segments[f"{side}_wrist"] = aimed(segments[f"{side}_elbow"], f"{side}_wrist", f"{side}_hand")
        segments[f"{side}_ankle"] = aimed(segments[f"{side}_knee"], f"{side}_ankle", f"{side}_toe")
    for parent, child in BODY.bones:
        segments.setdefault(child, segments[parent])
    return np.stack([segments[joint] for joint in BODY.joints], axis=1)


def _first_known(*choices: np.ndarray) -> np.ndarray:
    """For each row, the first of these (T, 3) vectors that is neither NaN nor zero."""
    result = choices[-1]
    for choice in choices[-2::-1]:
        result = np.where(np.linalg.norm(choice, axis=-1, keepdims=True) > 1e-6, choice, result)
    return result
