"""The joints of the trunk and the head, which no 2D model marks, from the keypoints that they do."""

import numpy as np

from kinetrace.body.shape import FACE, standard_offsets
from kinetrace.core.geometry import frame_from_axes, unit
from kinetrace.core.skeleton import BODY, SIDES

_SPINE, _THORAX, _SHOULDER = standard_offsets()[BODY.indices(("spine", "thorax", "left_shoulder")), 2]
_TRUNK = _SPINE + _THORAX + _SHOULDER
# The back rounds as the thighs come up. In lengths of the trunk, how far forward of its chord the spine joint is:
# at first, and for each unit of the thighs' direction forward and up. Fitted to CMU's training clips.
_BOW, _BOW_BY_THIGHS = -0.04, np.array([-0.028, 0, -0.026])
_HANGING = np.array([0.0, 0, -1])
_EARS = np.mean([FACE[f"{side}_ear"] for side in SIDES], axis=0)


def midline(at: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """(T, 3) metres from the pelvis to the head, from limb joints, nose and ears by name. NaN is missing."""
    hips, shoulders, ears = ((at[f"left_{part}"] + at[f"right_{part}"]) / 2 for part in ("hip", "shoulder", "ear"))
    left, trunk = unit(at["left_shoulder"] - at["right_shoulder"]), shoulders - hips
    axes = frame_from_axes(left + unit(at["left_hip"] - at["right_hip"]), trunk)
    thighs = _mean_known([unit(at[f"{side}_knee"] - at[f"{side}_hip"]) for side in SIDES])
    bow = (_BOW + _or((thighs[:, None] @ axes)[:, 0], _HANGING) @ _BOW_BY_THIGHS) * np.linalg.norm(trunk, axis=1)
    spine = hips + trunk * _SPINE / _TRUNK + bow[:, None] * axes[..., 0]

    # An ear is often hidden. Between both, the head's turn does not matter; without, it is taken to face ahead.
    face = _or(ears, _mean_known([at[name] for name in FACE]))
    thorax = shoulders - _SHOULDER * _or(trunk / _TRUNK, unit(face - shoulders))
    head = face
    for _ in range(3):
        skull = frame_from_axes(left, head - thorax)
        head = _or(ears - skull @ _EARS, _mean_known([at[name] - skull @ offset for name, offset in FACE.items()]))
    return {"pelvis": hips, "spine": spine, "thorax": thorax, "neck": (head + thorax) / 2, "head": head}


def _mean_known(points: list[np.ndarray]) -> np.ndarray:
    counts = np.count_nonzero(~np.isnan(points), axis=0)
    return np.nansum(points, axis=0) / np.where(counts, counts, np.nan)


def _or(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(first), second, first)
