"""`BODY` joints from anatomical landmarks. Every array is (T, 3) metres in any one frame, NaN where missing."""

from collections import defaultdict
from functools import partial, reduce

import numpy as np

from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import SIDES
from kinetrace.formats.mocap.marker_names import NO_SIDE

# Metres from a marker on an adult's skin to the joint centre, where no marker lies across from it.
_DEPTH_M = {"knee": 0.055, "ankle": 0.04, "elbow": 0.04, "shoulder": 0.06, "head": 0.08}
_TOE_TIP_RATIO = 1.3  # how much further from the ankle the tip of the foot is than the metatarsal heads
_SKULL_BASE_FRACTION = 0.35  # of the way from the neck to the top of the head
_Points = dict[str, np.ndarray]


def estimate_joint_centres(landmarks: _Points, count: int) -> _Points:
    """The joints that the landmarks of `marker_names` give in any of `count` frames."""
    missing = partial(np.full, (count, 3), np.nan)
    at: _Points = defaultdict(missing, landmarks)
    on_skin = any(name.endswith("_asis") for name in landmarks)
    joints = _hip_centres(at)
    joints["pelvis"] = _midpoint(joints["left_hip"], joints["right_hip"])
    left = unit_vector(joints["left_hip"] - joints["right_hip"])
    sided = landmarks | _assign_sides(landmarks, joints["pelvis"], left)
    up = _trunk_direction(defaultdict(missing, sided), joints["pelvis"])
    for side, sign in zip(SIDES, (1, -1), strict=True):
        limb = defaultdict(missing, _limb_landmarks(sided, side, on_skin))
        found = _leg_centres(limb, joints[f"{side}_hip"], sign * left) | _arm_centres(limb, up, left, sign)
        joints |= {f"{side}_{part}": points for part, points in found.items()}
    joints |= _midline_centres(at, on_skin)
    return {name: points for name, points in joints.items() if np.isfinite(points).any()}


def _first_valid(*choices: np.ndarray) -> np.ndarray:
    """In each frame, the first that is not missing."""
    return reduce(lambda kept, other: np.where(np.isnan(kept), other, kept), choices)


def _midpoint(*points: np.ndarray) -> np.ndarray:
    return np.mean(points, axis=0)


def _perpendicular(direction: np.ndarray, bone: np.ndarray) -> np.ndarray:
    """The unit vector nearest to `direction` that is square to the bone."""
    return unit_vector(np.cross(bone, np.cross(direction, bone)))


def _hip_centres(at: _Points) -> _Points:
    """By the regression on pelvic width and depth of Harrington et al. (2007), J Biomech 40:595."""
    front, across = _midpoint(at["left_asis"], at["right_asis"]), at["left_asis"] - at["right_asis"]
    along = front - _first_valid(_midpoint(at["left_psis"], at["right_psis"]), at["sacrum"])
    width, depth = (np.linalg.norm(vector, axis=1, keepdims=True) for vector in (across, along))
    left, forward = unit_vector(across), _perpendicular(along, across)
    between = front - (0.24 * depth + 0.0099) * forward - (0.30 * width + 0.0109) * np.cross(forward, left)
    hips = {}
    for side, sign in zip(SIDES, (1, -1), strict=True):
        predicted = between + sign * (0.33 * width + 0.0073) * left
        # Beside markers on the pelvis, a marker named "hip" may be on the trochanter, so it fills no gaps.
        hips[f"{side}_hip"] = _first_valid(
            at[f"{side}_hip_centre"], predicted if np.isfinite(predicted).any() else at[f"{side}_hip"]
        )
    return hips


def _assign_sides(landmarks: _Points, pelvis: np.ndarray, left: np.ndarray) -> _Points:
    """A study of one limb often names no side. Its markers belong to the side of the pelvis where they mostly lie."""
    parts = {name.removeprefix(NO_SIDE): points for name, points in landmarks.items() if name.startswith(NO_SIDE)}
    leftwards = sum(np.nansum((points - pelvis) * left) for points in parts.values())
    side = "left" if leftwards > 0 else "right"
    return {side + part: points for part, points in parts.items() if leftwards and side + part not in landmarks}


def _limb_landmarks(at: _Points, side: str, on_skin: bool) -> _Points:
    """One side's landmarks by part, with those that bear only a joint's name put where this kind of set has them."""
    limb = {name.removeprefix(f"{side}_"): points for name, points in at.items() if name.startswith(side)}
    places = {part: f"{part}_lateral" for part in ("knee", "ankle", "elbow")}
    places |= {"shoulder": "acromion", "toe": "metatarsal_2"}
    for part in places.keys() & limb.keys():
        if on_skin or f"{part}_medial" in limb:
            limb.setdefault(places[part], limb.pop(part))
    return limb


def _hinge_centre(limb: _Points, part: str, inwards: np.ndarray) -> np.ndarray:
    lateral = limb[f"{part}_lateral"]
    return _first_valid(
        limb[f"{part}_centre"], _midpoint(lateral, limb[f"{part}_medial"]), limb[part], lateral + inwards
    )


def _leg_centres(limb: _Points, hip: np.ndarray, outwards: np.ndarray) -> _Points:
    knee = _hinge_centre(limb, "knee", -_DEPTH_M["knee"] * _perpendicular(outwards, limb["knee_lateral"] - hip))
    shank = limb["ankle_lateral"] - _first_valid(limb["knee_lateral"], knee, hip)
    ankle = _hinge_centre(limb, "ankle", -_DEPTH_M["ankle"] * _perpendicular(outwards, shank))
    inner, second = limb["metatarsal_1"], limb["metatarsal_2"]
    ball = _first_valid(_midpoint(inner, limb["metatarsal_5"]), _midpoint(inner, second), second)
    toe = _first_valid(limb["toe_tip"], limb["toe"], ankle + _TOE_TIP_RATIO * (ball - ankle))
    return {"knee": knee, "ankle": ankle, "toe": toe, "heel": limb["heel"]}


def _trunk_direction(at: _Points, pelvis: np.ndarray) -> np.ndarray:
    shoulders = [_first_valid(at[f"{side}_acromion"], at[f"{side}_shoulder"]) for side in SIDES]
    return unit_vector(_first_valid(_midpoint(*shoulders), *shoulders) - pelvis)


def _arm_centres(limb: _Points, up: np.ndarray, left: np.ndarray, sign: int) -> _Points:
    """With no pelvis to give directions, markers on the skin stand for the centres."""
    shoulder = _first_valid(
        limb["shoulder_centre"], limb["shoulder"], limb["acromion"] - _DEPTH_M["shoulder"] * np.nan_to_num(up)
    )
    radial, ulnar = limb["wrist_lateral"], limb["wrist_medial"]
    wrist = _first_valid(limb["wrist_centre"], _midpoint(radial, ulnar), limb["wrist"], radial, ulnar)
    # A bent elbow shows its own axis; a straight one is taken to lie like the pelvis's.
    upper = unit_vector(limb["elbow_lateral"] - shoulder)
    bend = np.nan_to_num(np.cross(unit_vector(wrist - limb["elbow_lateral"]), upper))
    axis = bend * np.sum(bend**2, axis=1, keepdims=True) + 0.15 * np.nan_to_num(left)
    elbow = _hinge_centre(limb, "elbow", -sign * _DEPTH_M["elbow"] * np.nan_to_num(_perpendicular(axis, upper)))
    hand = _first_valid(limb["hand"], _midpoint(limb["knuckle_2"], limb["knuckle_5"]), limb["knuckle_2"])
    return {"shoulder": shoulder, "elbow": elbow, "wrist": wrist, "hand": hand}


def _midline_centres(at: _Points, on_skin: bool) -> _Points:
    joints = {name: at[f"{name}_centre"] for name in ("spine", "thorax", "neck", "head")}
    # Only a skeleton with joints in the trunk means the base of the skull by "head"; others mean its top.
    plain = () if on_skin else tuple(joints) if np.isfinite(at["thorax"]).any() else ("neck",)
    joints |= {name: _first_valid(joints[name], at[name]) for name in plain}
    neck = _first_valid(joints["neck"], _midpoint(at["c7"], at["jugular_notch"]))
    band = _midpoint(*(at[f"{side}_head_{end}"] for side in SIDES for end in ("front", "back")))
    below_band, below_crown = (
        band + _DEPTH_M["head"] * unit_vector(neck - band),
        neck + _SKULL_BASE_FRACTION * (at["head"] - neck),
    )
    head = _first_valid(joints["head"], _midpoint(at["left_ear"], at["right_ear"]), below_band, below_crown)
    return joints | {
        "spine": _first_valid(joints["spine"], _midpoint(at["t10"], at["xiphoid"])),
        "neck": neck,
        "head": head,
    }
