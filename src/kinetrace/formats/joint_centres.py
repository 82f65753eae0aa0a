"""`BODY` joints from anatomical landmarks. Every array is (T, 3) metres in any one frame, NaN where missing."""

from collections import defaultdict
from functools import partial, reduce

import numpy as np

from kinetrace.core.geometry import unit
from kinetrace.core.skeleton import SIDES
from kinetrace.formats.marker_names import NO_SIDE

# Metres from a marker on an adult's skin to the joint centre, where no marker lies across from it.
_DEPTH = {"knee": 0.055, "ankle": 0.04, "elbow": 0.04, "shoulder": 0.06, "head": 0.08}
_TIP_OVER_BALL = 1.3  # how much further from the ankle the tip of the foot is than the metatarsal heads
_SKULL_BASE = 0.35  # of the way from the neck to the top of the head
_Points = dict[str, np.ndarray]


def joint_centres(landmarks: _Points, count: int) -> _Points:
    """The joints that the landmarks of `marker_names` give in any of `count` frames."""
    missing = partial(np.full, (count, 3), np.nan)
    at: _Points = defaultdict(missing, landmarks)
    on_skin = any(name.endswith("_asis") for name in landmarks)
    joints = _hips(at)
    joints["pelvis"] = _middle(joints["left_hip"], joints["right_hip"])
    left = unit(joints["left_hip"] - joints["right_hip"])
    sided = landmarks | _with_side(landmarks, joints["pelvis"], left)
    up = _trunk_up(defaultdict(missing, sided), joints["pelvis"])
    for side, sign in zip(SIDES, (1, -1), strict=True):
        limb = defaultdict(missing, _of_side(sided, side, on_skin))
        found = _leg(limb, joints[f"{side}_hip"], sign * left) | _arm(limb, up, left, sign)
        joints |= {f"{side}_{part}": points for part, points in found.items()}
    joints |= _midline(at, on_skin)
    return {name: points for name, points in joints.items() if np.isfinite(points).any()}


def _first(*choices: np.ndarray) -> np.ndarray:
    """In each frame, the first that is not missing."""
    return reduce(lambda kept, other: np.where(np.isnan(kept), other, kept), choices)


def _middle(*points: np.ndarray) -> np.ndarray:
    return np.mean(points, axis=0)


def _across(direction: np.ndarray, bone: np.ndarray) -> np.ndarray:
    """The unit vector nearest to `direction` that is square to the bone."""
    return unit(np.cross(bone, np.cross(direction, bone)))


def _hips(at: _Points) -> _Points:
    """By the regression on pelvic width and depth of Harrington et al. (2007), J Biomech 40:595."""
    front, across = _middle(at["left_asis"], at["right_asis"]), at["left_asis"] - at["right_asis"]
    along = front - _first(_middle(at["left_psis"], at["right_psis"]), at["sacrum"])
    width, depth = (np.linalg.norm(vector, axis=1, keepdims=True) for vector in (across, along))
    left, forward = unit(across), _across(along, across)
    between = front - (0.24 * depth + 0.0099) * forward - (0.30 * width + 0.0109) * np.cross(forward, left)
    hips = {}
    for side, sign in zip(SIDES, (1, -1), strict=True):
        predicted = between + sign * (0.33 * width + 0.0073) * left
        # Beside markers on the pelvis, a marker named "hip" may be on the trochanter, so it fills no gaps.
        hips[f"{side}_hip"] = _first(
            at[f"{side}_hip_centre"], predicted if np.isfinite(predicted).any() else at[f"{side}_hip"]
        )
    return hips


def _with_side(landmarks: _Points, pelvis: np.ndarray, left: np.ndarray) -> _Points:
    """A study of one limb often names no side. Its markers belong to the side of the pelvis where they mostly lie."""
    parts = {name.removeprefix(NO_SIDE): points for name, points in landmarks.items() if name.startswith(NO_SIDE)}
    leftwards = sum(np.nansum((points - pelvis) * left) for points in parts.values())
    side = "left" if leftwards > 0 else "right"
    return {side + part: points for part, points in parts.items() if leftwards and side + part not in landmarks}


def _of_side(at: _Points, side: str, on_skin: bool) -> _Points:
    """One side's landmarks by part, with those that bear only a joint's name put where this kind of set has them."""
    limb = {name.removeprefix(f"{side}_"): points for name, points in at.items() if name.startswith(side)}
    places = {part: f"{part}_lateral" for part in ("knee", "ankle", "elbow")}
    places |= {"shoulder": "acromion", "toe": "metatarsal_2"}
    for part in places.keys() & limb.keys():
        if on_skin or f"{part}_medial" in limb:
            limb.setdefault(places[part], limb.pop(part))
    return limb


def _hinge(limb: _Points, part: str, inwards: np.ndarray) -> np.ndarray:
    lateral = limb[f"{part}_lateral"]
    return _first(limb[f"{part}_centre"], _middle(lateral, limb[f"{part}_medial"]), limb[part], lateral + inwards)


def _leg(limb: _Points, hip: np.ndarray, outwards: np.ndarray) -> _Points:
    knee = _hinge(limb, "knee", -_DEPTH["knee"] * _across(outwards, limb["knee_lateral"] - hip))
    shank = limb["ankle_lateral"] - _first(limb["knee_lateral"], knee, hip)
    ankle = _hinge(limb, "ankle", -_DEPTH["ankle"] * _across(outwards, shank))
    inner, second = limb["metatarsal_1"], limb["metatarsal_2"]
    ball = _first(_middle(inner, limb["metatarsal_5"]), _middle(inner, second), second)
    toe = _first(limb["toe_tip"], limb["toe"], ankle + _TIP_OVER_BALL * (ball - ankle))
    return {"knee": knee, "ankle": ankle, "toe": toe, "heel": limb["heel"]}


def _trunk_up(at: _Points, pelvis: np.ndarray) -> np.ndarray:
    shoulders = [_first(at[f"{side}_acromion"], at[f"{side}_shoulder"]) for side in SIDES]
    return unit(_first(_middle(*shoulders), *shoulders) - pelvis)


def _arm(limb: _Points, up: np.ndarray, left: np.ndarray, sign: int) -> _Points:
    """With no pelvis to give directions, markers on the skin stand for the centres."""
    shoulder = _first(
        limb["shoulder_centre"], limb["shoulder"], limb["acromion"] - _DEPTH["shoulder"] * np.nan_to_num(up)
    )
    radial, ulnar = limb["wrist_lateral"], limb["wrist_medial"]
    wrist = _first(limb["wrist_centre"], _middle(radial, ulnar), limb["wrist"], radial, ulnar)
    # A bent elbow shows its own axis; a straight one is taken to lie like the pelvis's.
    upper = unit(limb["elbow_lateral"] - shoulder)
    bend = np.nan_to_num(np.cross(unit(wrist - limb["elbow_lateral"]), upper))
    axis = bend * np.sum(bend**2, axis=1, keepdims=True) + 0.15 * np.nan_to_num(left)
    elbow = _hinge(limb, "elbow", -sign * _DEPTH["elbow"] * np.nan_to_num(_across(axis, upper)))
    hand = _first(limb["hand"], _middle(limb["knuckle_2"], limb["knuckle_5"]), limb["knuckle_2"])
    return {"shoulder": shoulder, "elbow": elbow, "wrist": wrist, "hand": hand}


def _midline(at: _Points, on_skin: bool) -> _Points:
    joints = {name: at[f"{name}_centre"] for name in ("spine", "thorax", "neck", "head")}
    # Only a skeleton with joints in the trunk means the base of the skull by "head"; others mean its top.
    plain = () if on_skin else tuple(joints) if np.isfinite(at["thorax"]).any() else ("neck",)
    joints |= {name: _first(joints[name], at[name]) for name in plain}
    neck = _first(joints["neck"], _middle(at["c7"], at["jugular_notch"]))
    band = _middle(*(at[f"{side}_head_{end}"] for side in SIDES for end in ("front", "back")))
    below_band, below_crown = band + _DEPTH["head"] * unit(neck - band), neck + _SKULL_BASE * (at["head"] - neck)
    head = _first(joints["head"], _middle(at["left_ear"], at["right_ear"]), below_band, below_crown)
    return joints | {"spine": _first(joints["spine"], _middle(at["t10"], at["xiphoid"])), "neck": neck, "head": head}
