"""A body's proportions, as (J, 3) offsets of `BODY` joints in their parents' segments.

The joints of the trunk and the head, which no 2D model marks, from the keypoints that they do.
"""

import numpy as np

from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, SIDES, STANDARD_JOINT_OFFSETS, both_sides

# Metres forward, left and up from the base of the skull.
FACE_OFFSETS = {"nose": (0.1, 0.0, 0.04), "left_ear": (0.02, 0.06, 0.055), "right_ear": (0.02, -0.06, 0.055)}
# Per cent of the body's mass at each joint, after Dempster's segments.
_MASS = {"pelvis": 17.0, "spine": 21.0, "thorax": 7.7, "neck": 0, "head": 8.1, "shoulder": 3.6, "elbow": 2.1}
_MASS |= {"wrist": 1.0, "hand": 0.3, "hip": 5.7, "knee": 7.0, "ankle": 2.5, "toe": 0.6, "heel": 0.3}
_MASSES = np.array([_MASS[joint.split("_")[-1]] for joint in BODY.joints]) / 100
SOLE_HEIGHT_M = 0.02  # metres from the floor up to the heel and toe joints of a flat foot


def standard_offsets(stature: float = DEFAULT_STATURE_M) -> np.ndarray:
    offsets = np.array([STANDARD_JOINT_OFFSETS[joint.split("_")[-1]] for joint in BODY.joints], float)
    offsets[[joint.startswith("right") for joint in BODY.joints], 1] *= -1
    return offsets * stature / DEFAULT_STATURE_M


def estimate_stature(offsets: np.ndarray) -> float:
    """Metres, from the legs and the trunk: no joint marks the crown."""
    return DEFAULT_STATURE_M * _shoulder_height(offsets) / _shoulder_height(standard_offsets())


def _shoulder_height(offsets: np.ndarray) -> float:
    """From the ankles."""
    rises = np.abs(offsets[:, 2])
    return float(
        rises[BODY.indices(("spine", "thorax"))].sum()
        + rises[BODY.indices(both_sides("knee", "ankle"))].sum() / 2
        + offsets[BODY.index("left_shoulder"), 2]
    )


def apply_bone_lengths(poses: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(T, J, 3) about the pelvis, with each bone in the direction it had and as long as its offset."""
    return positions_from_bones(
        BODY, unit_vector(poses - poses[:, BODY.parents]) * np.linalg.norm(offsets, axis=1, keepdims=True)
    )


def face_points(at: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """(T, 3) metres of each point of `FACE_OFFSETS`, from those of `BODY` by name, for a head that faces as the chest does."""
    head = frame_from_axes(at["left_shoulder"] - at["right_shoulder"], at["head"] - at["thorax"])
    return {name: at["head"] + head @ offset for name, offset in FACE_OFFSETS.items()}


def centre_of_mass(positions: np.ndarray) -> np.ndarray:
    """(T, 3) from (T, J, 3), with each segment's mass shared between its ends."""
    return _MASSES @ positions


def estimate_offsets(positions: np.ndarray) -> np.ndarray:
    """The proportions of (T, J, 3) metres, NaN where unseen. Bones never seen are standard, at the others' scale."""
    at = dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True))
    at["shoulders"], at["hips"] = ((at[f"left_{part}"] + at[f"right_{part}"]) / 2 for part in ("shoulder", "hip"))

    def distance(first: str, second: str) -> float:
        return _median(np.linalg.norm(at[first] - at[second], axis=1))

    offsets = standard_offsets()
    standard = np.linalg.norm(offsets, axis=1)[1:]
    ratios = (
        np.array(
            [
                distance(BODY.joints[parent], joint)
                for joint, parent in zip(BODY.joints[1:], BODY.parents[1:], strict=True)
            ]
        )
        / standard
    )
    trunk = distance("hips", "shoulders") / offsets[BODY.indices(("spine", "thorax", "left_shoulder")), 2].sum()
    usable = ratios > 0.05
    size = _median(np.append(ratios[usable & (standard > 0.2)], trunk))
    size = 1.0 if np.isnan(size) else size
    offsets[1:] *= np.where(usable, ratios, size)[:, None]
    for joint in ("spine", "thorax", *both_sides("shoulder")):
        if not usable[BODY.index(joint) - 1] and trunk > 0:
            offsets[BODY.index(joint)] *= trunk / size

    shoulders, thorax = BODY.indices(both_sides("shoulder")), at["thorax"]
    chest = frame_from_axes(
        at["left_shoulder"] - at["right_shoulder"],
        np.where(np.isnan(at["neck"]), thorax - at["spine"], at["neck"] - thorax),
    )
    middle = np.array([_median(part) for part in ((at["shoulders"] - thorax)[:, None] @ chest)[:, 0].T])
    if not np.isnan(middle).any():
        offsets[shoulders] = middle
    if (width := distance("left_shoulder", "right_shoulder")) > 0:
        offsets[shoulders, 1] = width / 2, -width / 2
    for side in SIDES:
        toe, heel = f"{side}_toe", f"{side}_heel"
        _level_sole(offsets, BODY.index(toe), BODY.index(heel), distance(toe, heel))
    return offsets


def _level_sole(offsets: np.ndarray, toe: int, heel: int, sole: float) -> None:
    """Keeps both distances from the ankle, and makes heel and toe level and `sole` apart, if a foot can be so."""
    to_toe, to_heel = np.linalg.norm(offsets[[toe, heel]], axis=1)
    if abs(to_toe - to_heel) < sole < to_toe + to_heel:
        forward = (sole**2 + to_toe**2 - to_heel**2) / (2 * sole)
        down = -np.sqrt(to_toe**2 - forward**2)
        offsets[toe], offsets[heel] = (forward, 0, down), (forward - sole, 0, down)


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


_SPINE, _THORAX, _SHOULDER = standard_offsets()[BODY.indices(("spine", "thorax", "left_shoulder")), 2]
_TRUNK = _SPINE + _THORAX + _SHOULDER
# The back rounds as the thighs come up. In lengths of the trunk, how far forward of its chord the spine joint is:
# at first, and for each unit of the thighs' direction forward and up. Fitted to CMU's training clips.
_BOW, _BOW_BY_THIGHS = -0.04, np.array([-0.028, 0, -0.026])
_HANGING = np.array([0.0, 0, -1])
_EARS = np.mean([FACE_OFFSETS[f"{side}_ear"] for side in SIDES], axis=0)


def estimate_midline(at: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """(T, 3) metres from the pelvis to the head, from limb joints, nose and ears by name. NaN is missing."""
    hips, shoulders, ears = ((at[f"left_{part}"] + at[f"right_{part}"]) / 2 for part in ("hip", "shoulder", "ear"))
    left, trunk = unit_vector(at["left_shoulder"] - at["right_shoulder"]), shoulders - hips
    axes = frame_from_axes(left + unit_vector(at["left_hip"] - at["right_hip"]), trunk)
    thighs = _mean_known([unit_vector(at[f"{side}_knee"] - at[f"{side}_hip"]) for side in SIDES])
    bow = (_BOW + _or((thighs[:, None] @ axes)[:, 0], _HANGING) @ _BOW_BY_THIGHS) * np.linalg.norm(trunk, axis=1)
    spine = hips + trunk * _SPINE / _TRUNK + bow[:, None] * axes[..., 0]

    # An ear is often hidden. Between both, the head's turn does not matter; without, it is taken to face ahead.
    face = _or(ears, _mean_known([at[name] for name in FACE_OFFSETS]))
    thorax = shoulders - _SHOULDER * _or(trunk / _TRUNK, unit_vector(face - shoulders))
    head = face
    for _ in range(3):
        skull = frame_from_axes(left, head - thorax)
        head = _or(
            ears - skull @ _EARS, _mean_known([at[name] - skull @ offset for name, offset in FACE_OFFSETS.items()])
        )
    return {"pelvis": hips, "spine": spine, "thorax": thorax, "neck": (head + thorax) / 2, "head": head}


def _mean_known(points: list[np.ndarray]) -> np.ndarray:
    counts = np.count_nonzero(~np.isnan(points), axis=0)
    return np.nansum(points, axis=0) / np.where(counts, counts, np.nan)


def _or(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(first), second, first)
