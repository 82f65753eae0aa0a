"""Estimates the joint centres of `BODY` from anatomical landmarks.

Every array is (T, 3) metres in one common coordinate frame, with NaN where a point is missing.
"""

from collections import defaultdict
from functools import partial, reduce

import numpy as np

from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import SIDES
from kinetrace.formats.mocap.marker_names import NO_SIDE

# Distance from a marker on an adult's skin to the joint centre, used when there is no marker on the opposite side.
_DEPTH_M = {"knee": 0.055, "ankle": 0.04, "elbow": 0.04, "shoulder": 0.06, "head": 0.08}
_TOE_TIP_RATIO = 1.3  # ankle-to-toe-tip distance over ankle-to-metatarsal-head distance
_SKULL_BASE_FRACTION = 0.35  # of the distance from the neck to the top of the head
_Points = dict[str, np.ndarray]


def estimate_joint_centres(landmarks: _Points, frame_count: int) -> _Points:
    """Returns each joint that the landmarks, named as in `marker_names`, determine in any of the frames."""
    missing = partial(np.full, (frame_count, 3), np.nan)
    markers: _Points = defaultdict(missing, landmarks)
    on_skin = any(name.endswith("_asis") for name in landmarks)
    joints = _hip_centres(markers)
    joints["pelvis"] = _midpoint(joints["left_hip"], joints["right_hip"])
    left = unit_vector(joints["left_hip"] - joints["right_hip"])
    sided = landmarks | _assign_sides(landmarks, joints["pelvis"], left)
    up = _trunk_direction(defaultdict(missing, sided), joints["pelvis"])
    for side, sign in zip(SIDES, (1, -1), strict=True):
        limb = defaultdict(missing, _limb_landmarks(sided, side, on_skin))
        centres = _leg_centres(limb, joints[f"{side}_hip"], sign * left) | _arm_centres(limb, up, left, sign)
        joints |= {f"{side}_{part}": points for part, points in centres.items()}
    joints |= _midline_centres(markers, on_skin)
    return {name: points for name, points in joints.items() if np.isfinite(points).any()}


def _first_valid(*choices: np.ndarray) -> np.ndarray:
    """Returns, in each frame, the first choice that is not missing."""
    return reduce(lambda chosen, fallback: np.where(np.isnan(chosen), fallback, chosen), choices)


def _midpoint(*points: np.ndarray) -> np.ndarray:
    return np.mean(points, axis=0)


def _perpendicular(direction: np.ndarray, bone: np.ndarray) -> np.ndarray:
    """Returns the unit vector that is perpendicular to the bone and closest to `direction`."""
    return unit_vector(np.cross(bone, np.cross(direction, bone)))


def _hip_centres(markers: _Points) -> _Points:
    """Predicts hip centres from pelvic width and depth, by Harrington et al. (2007), J Biomech 40:595."""
    front = _midpoint(markers["left_asis"], markers["right_asis"])
    asis_axis = markers["left_asis"] - markers["right_asis"]
    anterior = front - _first_valid(_midpoint(markers["left_psis"], markers["right_psis"]), markers["sacrum"])
    width, depth = (np.linalg.norm(vector, axis=1, keepdims=True) for vector in (asis_axis, anterior))
    left, forward = unit_vector(asis_axis), _perpendicular(anterior, asis_axis)
    mid_hip = front - (0.24 * depth + 0.0099) * forward - (0.30 * width + 0.0109) * np.cross(forward, left)
    hips = {}
    for side, sign in zip(SIDES, (1, -1), strict=True):
        predicted = mid_hip + sign * (0.33 * width + 0.0073) * left
        # In a set with pelvis markers, a "hip" marker may be on the trochanter, so it is not used to fill gaps.
        hips[f"{side}_hip"] = _first_valid(
            markers[f"{side}_hip_centre"], predicted if np.isfinite(predicted).any() else markers[f"{side}_hip"]
        )
    return hips


def _assign_sides(landmarks: _Points, pelvis: np.ndarray, left: np.ndarray) -> _Points:
    """Assigns markers that name no side, as in single-limb studies, to the side of the pelvis where they mostly lie."""
    parts = {name.removeprefix(NO_SIDE): points for name, points in landmarks.items() if name.startswith(NO_SIDE)}
    leftwards = sum(np.nansum((points - pelvis) * left) for points in parts.values())
    side = "left" if leftwards > 0 else "right"
    return {side + part: points for part, points in parts.items() if leftwards and side + part not in landmarks}


def _limb_landmarks(markers: _Points, side: str, on_skin: bool) -> _Points:
    """Returns one side's landmarks by part. In a skin marker set, a bare joint name such as "knee" is a skin marker."""
    limb = {name.removeprefix(f"{side}_"): points for name, points in markers.items() if name.startswith(side)}
    landmark_names = {part: f"{part}_lateral" for part in ("knee", "ankle", "elbow")}
    landmark_names |= {"shoulder": "acromion", "toe": "metatarsal_2"}
    for part in landmark_names.keys() & limb.keys():
        if on_skin or f"{part}_medial" in limb:
            limb.setdefault(landmark_names[part], limb.pop(part))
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
    first, second = limb["metatarsal_1"], limb["metatarsal_2"]
    ball = _first_valid(_midpoint(first, limb["metatarsal_5"]), _midpoint(first, second), second)
    toe = _first_valid(limb["toe_tip"], limb["toe"], ankle + _TOE_TIP_RATIO * (ball - ankle))
    return {"knee": knee, "ankle": ankle, "toe": toe, "heel": limb["heel"]}


def _trunk_direction(markers: _Points, pelvis: np.ndarray) -> np.ndarray:
    shoulders = [_first_valid(markers[f"{side}_acromion"], markers[f"{side}_shoulder"]) for side in SIDES]
    return unit_vector(_first_valid(_midpoint(*shoulders), *shoulders) - pelvis)


def _arm_centres(limb: _Points, up: np.ndarray, left: np.ndarray, sign: int) -> _Points:
    """Estimates one arm's joint centres. Without a pelvis to give directions, the skin markers are used as they are."""
    shoulder = _first_valid(
        limb["shoulder_centre"], limb["shoulder"], limb["acromion"] - _DEPTH_M["shoulder"] * np.nan_to_num(up)
    )
    radial, ulnar = limb["wrist_lateral"], limb["wrist_medial"]
    wrist = _first_valid(limb["wrist_centre"], _midpoint(radial, ulnar), limb["wrist"], radial, ulnar)
    # A flexed elbow defines its own axis. An extended elbow's axis is assumed parallel to the hip axis.
    upper = unit_vector(limb["elbow_lateral"] - shoulder)
    bend = np.nan_to_num(np.cross(unit_vector(wrist - limb["elbow_lateral"]), upper))
    axis = bend * np.sum(bend**2, axis=1, keepdims=True) + 0.15 * np.nan_to_num(left)
    elbow = _hinge_centre(limb, "elbow", -sign * _DEPTH_M["elbow"] * np.nan_to_num(_perpendicular(axis, upper)))
    hand = _first_valid(limb["hand"], _midpoint(limb["knuckle_2"], limb["knuckle_5"]), limb["knuckle_2"])
    return {"shoulder": shoulder, "elbow": elbow, "wrist": wrist, "hand": hand}


def _midline_centres(markers: _Points, on_skin: bool) -> _Points:
    joints = {name: markers[f"{name}_centre"] for name in ("spine", "thorax", "neck", "head")}
    # "head" is the base of the skull in a skeleton with trunk joints, and the top of the head in other sets.
    unqualified = () if on_skin else tuple(joints) if np.isfinite(markers["thorax"]).any() else ("neck",)
    joints |= {name: _first_valid(joints[name], markers[name]) for name in unqualified}
    neck = _first_valid(joints["neck"], _midpoint(markers["c7"], markers["jugular_notch"]))
    headband = _midpoint(*(markers[f"{side}_head_{end}"] for side in SIDES for end in ("front", "back")))
    from_headband = headband + _DEPTH_M["head"] * unit_vector(neck - headband)
    from_crown = neck + _SKULL_BASE_FRACTION * (markers["head"] - neck)
    head = _first_valid(joints["head"], _midpoint(markers["left_ear"], markers["right_ear"]), from_headband, from_crown)
    return joints | {
        "spine": _first_valid(joints["spine"], _midpoint(markers["t10"], markers["xiphoid"])),
        "neck": neck,
        "head": head,
    }
