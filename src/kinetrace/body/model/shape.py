"""The shape of a body: its proportions, its mass distribution, and the joints that keypoints only imply.

Proportions are (J, 3) offsets: each `BODY` joint's position in its parent's segment, in metres.
"""

import numpy as np

from kinetrace.core.geometry import frame_from_axes, unit_vector, vector_length
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, SIDES, STANDARD_JOINT_OFFSETS, both_sides
from kinetrace.core.time_series import median

ASSUMED_HEIGHT_NOTE = (
    f"Metres assume that person 1 is {DEFAULT_STATURE_M:.2f} m tall. Give their true height with --height."
)
SOLE_HEIGHT_M = 0.02  # of the heel and toe joints above the ground, when the foot is flat
# Metres forward, left and up from the base of the skull.
FACE_OFFSETS = {"nose": (0.1, 0.0, 0.04), "left_ear": (0.02, 0.06, 0.055), "right_ear": (0.02, -0.06, 0.055)}
# Body mass at each joint, after Dempster's segment masses.
_MASS_PERCENT = {"pelvis": 17.0, "spine": 21.0, "thorax": 7.7, "neck": 0, "head": 8.1, "shoulder": 3.6, "elbow": 2.1}
_MASS_PERCENT |= {"wrist": 1.0, "hand": 0.3, "hip": 5.7, "knee": 7.0, "ankle": 2.5, "toe": 0.6, "heel": 0.3}
_MASS_FRACTIONS = np.array([_MASS_PERCENT[joint.split("_")[-1]] for joint in BODY.joints]) / 100
_STANDARD_OFFSETS = np.array([STANDARD_JOINT_OFFSETS[joint.split("_")[-1]] for joint in BODY.joints], float)
_STANDARD_OFFSETS[[joint.startswith("right") for joint in BODY.joints], 1] *= -1


def standard_offsets(stature: float = DEFAULT_STATURE_M) -> np.ndarray:
    """(J, 3) offsets of a standard adult who is `stature` metres tall."""
    return _STANDARD_OFFSETS * stature / DEFAULT_STATURE_M


def estimate_stature(offsets: np.ndarray) -> float:
    """Height in metres. It is scaled from the legs and the trunk, because no joint marks the top of the head."""
    return DEFAULT_STATURE_M * _shoulder_height(offsets) / _shoulder_height(standard_offsets())


def _shoulder_height(offsets: np.ndarray) -> float:
    """Metres from the ankles to the shoulders."""
    heights = np.abs(offsets[:, 2])
    return float(
        heights[BODY.indices(("spine", "thorax"))].sum()
        + heights[BODY.indices(both_sides("knee", "ankle"))].sum() / 2
        + offsets[BODY.index("left_shoulder"), 2]
    )


def apply_bone_lengths(poses: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Gives each bone of (T, J, 3) poses its offset's length and keeps its direction. The pelvis is the origin."""
    return positions_from_bones(
        BODY, unit_vector(poses - poses[:, BODY.parents]) * np.linalg.norm(offsets, axis=1, keepdims=True)
    )


def centre_of_mass(positions: np.ndarray) -> np.ndarray:
    """(T, 3) from (T, J, 3) positions, with each segment's mass shared between its two joints."""
    return _MASS_FRACTIONS @ positions


def estimate_offsets(positions: np.ndarray) -> np.ndarray:
    """(J, 3) offsets from (T, J, 3) metres, which are NaN where unseen.

    A bone that is never seen has its standard length, at the scale of the others.
    """
    points = dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True))
    points["shoulders"], points["hips"] = (_midpoint(points, part) for part in ("shoulder", "hip"))

    def distance(first: str, second: str) -> float:
        return _nan_median(vector_length(points[first] - points[second]))

    offsets = standard_offsets()
    standard_lengths = np.linalg.norm(offsets, axis=1)[1:]
    bones = zip(BODY.joints[1:], BODY.parents[1:], strict=True)
    ratios = np.array([distance(BODY.joints[parent], joint) for joint, parent in bones]) / standard_lengths
    trunk_ratio = distance("hips", "shoulders") / offsets[_TRUNK_JOINTS, 2].sum()
    measured = ratios > 0.05
    scale = _nan_median(np.append(ratios[measured & (standard_lengths > 0.2)], trunk_ratio))
    scale = 1.0 if np.isnan(scale) else scale
    offsets[1:] *= np.where(measured, ratios, scale)[:, None]
    for joint in ("spine", "thorax", *both_sides("shoulder")):
        if not measured[BODY.index(joint) - 1] and trunk_ratio > 0:
            offsets[BODY.index(joint)] *= trunk_ratio / scale

    shoulders, thorax = BODY.indices(both_sides("shoulder")), points["thorax"]
    chest_axes = frame_from_axes(
        points["left_shoulder"] - points["right_shoulder"],
        np.where(np.isnan(points["neck"]), thorax - points["spine"], points["neck"] - thorax),
    )
    in_chest_axes = ((points["shoulders"] - thorax)[:, None] @ chest_axes)[:, 0]
    mid_shoulder = np.array([_nan_median(coordinate) for coordinate in in_chest_axes.T])
    if not np.isnan(mid_shoulder).any():
        offsets[shoulders] = mid_shoulder
    if (width := distance("left_shoulder", "right_shoulder")) > 0:
        offsets[shoulders, 1] = width / 2, -width / 2
    for side in SIDES:
        toe, heel = f"{side}_toe", f"{side}_heel"
        _level_sole(offsets, BODY.index(toe), BODY.index(heel), distance(toe, heel))
    return offsets


def _level_sole(offsets: np.ndarray, toe: int, heel: int, sole_length: float) -> None:
    """Puts the heel and toe level and `sole_length` apart, at their distances from the ankle, if that is possible."""
    to_toe, to_heel = np.linalg.norm(offsets[[toe, heel]], axis=1)
    if abs(to_toe - to_heel) < sole_length < to_toe + to_heel:
        forward = (sole_length**2 + to_toe**2 - to_heel**2) / (2 * sole_length)
        down = -np.sqrt(to_toe**2 - forward**2)
        offsets[toe], offsets[heel] = (forward, 0, down), (forward - sole_length, 0, down)


def face_points(points: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """(T, 3) metres for each of `FACE_OFFSETS`, from `BODY` joints by name. The head faces as the chest does."""
    head_axes = frame_from_axes(points["left_shoulder"] - points["right_shoulder"], points["head"] - points["thorax"])
    return {name: points["head"] + head_axes @ offset for name, offset in FACE_OFFSETS.items()}


_TRUNK_JOINTS = BODY.indices(("spine", "thorax", "left_shoulder"))
_SPINE_HEIGHT_M, _THORAX_HEIGHT_M, _SHOULDER_HEIGHT_M = standard_offsets()[_TRUNK_JOINTS, 2]  # each above its parent
_TRUNK_LENGTH_M = _SPINE_HEIGHT_M + _THORAX_HEIGHT_M + _SHOULDER_HEIGHT_M
# The back rounds as the thighs come up. This linear model of the thighs' direction (forward, left, up) gives how far
# the spine joint lies in front of the hip-shoulder line, in trunk lengths. It was fitted to the CMU training clips.
_SPINE_CURVE_INTERCEPT, _SPINE_CURVE_SLOPES = -0.04, np.array([-0.028, 0, -0.026])
_DOWN = np.array([0.0, 0, -1])
_MID_EAR_OFFSET = np.mean([FACE_OFFSETS[f"{side}_ear"] for side in SIDES], axis=0)


def estimate_midline(points: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Estimates the pelvis, spine, thorax, neck and head joints, which no 2D model marks.

    `points` has the limb joints, nose and ears by name. All arrays are (T, 3) metres, and NaN where missing.
    """
    hips, shoulders, ears = (_midpoint(points, part) for part in ("hip", "shoulder", "ear"))
    left, trunk = unit_vector(points["left_shoulder"] - points["right_shoulder"]), shoulders - hips
    trunk_axes = frame_from_axes(left + unit_vector(points["left_hip"] - points["right_hip"]), trunk)
    thighs = _nan_mean([unit_vector(points[f"{side}_knee"] - points[f"{side}_hip"]) for side in SIDES])
    thighs = _fill_nan((thighs[:, None] @ trunk_axes)[:, 0], _DOWN)
    curve = (_SPINE_CURVE_INTERCEPT + thighs @ _SPINE_CURVE_SLOPES) * np.linalg.norm(trunk, axis=1)
    spine = hips + trunk * _SPINE_HEIGHT_M / _TRUNK_LENGTH_M + curve[:, None] * trunk_axes[..., 0]

    # The ears' midpoint does not depend on which way the head faces. If an ear is hidden, it is assumed to face ahead.
    face = _fill_nan(ears, _nan_mean([points[name] for name in FACE_OFFSETS]))
    thorax = shoulders - _SHOULDER_HEIGHT_M * _fill_nan(trunk / _TRUNK_LENGTH_M, unit_vector(face - shoulders))
    head = face
    for _ in range(3):
        head_axes = frame_from_axes(left, head - thorax)
        from_any_point = _nan_mean([points[name] - head_axes @ offset for name, offset in FACE_OFFSETS.items()])
        head = _fill_nan(ears - head_axes @ _MID_EAR_OFFSET, from_any_point)
    return {"pelvis": hips, "spine": spine, "thorax": thorax, "neck": (head + thorax) / 2, "head": head}


def _midpoint(points: dict[str, np.ndarray], part: str) -> np.ndarray:
    return (points[f"left_{part}"] + points[f"right_{part}"]) / 2


# Unlike NumPy's, these two do not warn when every value is NaN.
def _nan_median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(median(known)) if len(known) else np.nan


def _nan_mean(points: list[np.ndarray]) -> np.ndarray:
    counts = np.count_nonzero(~np.isnan(points), axis=0)
    return np.nansum(points, axis=0) / np.where(counts, counts, np.nan)


def _fill_nan(values: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), fallback, values)
