"""The joints of the trunk and the head, which no 2D model marks, from the keypoints that they do."""

import numpy as np

from kinetrace.body.shape import FACE, standard_offsets
from kinetrace.core.geometry import frame_from_axes, unit
from kinetrace.core.skeleton import BODY, STATURE

_SPINE, _THORAX, _SHOULDER = standard_offsets()[BODY.indices(("spine", "thorax", "left_shoulder")), 2]
_TRUNK = _SPINE + _THORAX + _SHOULDER


def midline(at: dict[str, np.ndarray], times: np.ndarray) -> dict[str, np.ndarray]:
    hips, shoulders = ((at[f"left_{part}"] + at[f"right_{part}"]) / 2 for part in ("hip", "shoulder"))
    left, trunk = at["left_shoulder"] - at["right_shoulder"], shoulders - hips
    thorax = hips + trunk * (_SPINE + _THORAX) / _TRUNK
    ears = (at["left_ear"] + at["right_ear"]) / 2
    head = ears
    for _ in range(3):
        head = ears - frame_from_axes(left, head - thorax) @ (np.array(FACE["left_ear"]) * [1, 0, 1])
    return {
        "pelvis": hips,
        "spine": hips + trunk * _SPINE / _TRUNK,
        "thorax": thorax,
        "neck": (head + thorax) / 2,
        "head": head,
    }
