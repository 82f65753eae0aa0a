"""Maps the joints of an animation skeleton to the joints of `BODY`."""

import re

import numpy as np

from kinetrace.core.skeleton import SIDES
from kinetrace.formats.animation.joint_tree import JointTree

# The names of the bone that starts at each joint, least ambiguous first. `Shoulder` is the upper arm in 3ds Max, but
# the clavicle in Mixamo, which also has an `Arm`.
_LIMB_NAMES = {
    "shoulder": "upperarm uparm armupper humerus shldr shldrbend arm shoulder",
    "elbow": "forearm lowerarm lowarm armlower forearmbend radius elbow",
    "wrist": "wrist hand",
    "hip": "upleg upperleg legupper thigh thighbend femur hip leg",
    "knee": "lowerleg lowleg leglower shin shank calf tibia knee leg",
    "ankle": "ankle foot",
}
_KNUCKLE_NAMES = "handmiddle1 middle1 mid1 fmiddle1 middleproximal finger2 handindex1 index1 fingers hand"
_SIDE_WORDS = {"l": "left", "left": "left", "r": "right", "right": "right"}
_PREFIX = re.compile(r"^(.*[:|]|mixamorig\d*|bip ?\d+|(cc_base|j_bip(_c)?|def|org|character\d*)[-_ ])", re.IGNORECASE)
_SIDED_NAMES = {name for names in (*_LIMB_NAMES.values(), _KNUCKLE_NAMES, "heel") for name in names.split()}
# A hand or foot shorter than this fraction of its forearm or shank is a placeholder bone.
_MIN_EXTREMITY_RATIO = 0.2

# Heights on the trunk, as fractions of the distance from the hips to the shoulders.
_SPINE_HEIGHT, _SPINE_HEIGHT_TOLERANCE, _MIN_THORAX_HEIGHT = 0.64, 0.25, 0.75


def find_body_joints(tree: JointTree) -> dict[str, int]:
    """Returns the tree's index of each `BODY` joint that it has, except the pelvis, which is the hips' midpoint."""
    index_by_name: dict[tuple[str, str], int] = {}
    for index, name in enumerate(_strip_prefixes(tree.names)):
        index_by_name.setdefault(_split_side_and_part(name), index)
    joints: dict[str, int] = {}
    for side in SIDES:
        limbs = _find_limb_joints(
            tree, {part: index for (bone_side, part), index in index_by_name.items() if bone_side == side}
        )
        joints |= {f"{side}_{part}": index for part, index in limbs.items()}
    head = index_by_name.get(("", "head"))
    if all(f"{side}_{part}" in joints for side in SIDES for part in ("hip", "shoulder")):
        joints |= _find_trunk_joints(tree, joints, head)
    return joints


def _strip_prefixes(names: list[str]) -> list[str]:
    """Removes well-known prefixes, and any other prefix of the head's name, such as a character's name."""
    names = [_PREFIX.sub("", name).lower() for name in names]
    prefix = min((name.removesuffix("head") for name in names if name.endswith("head")), key=len, default="")
    return [name.removeprefix(prefix) for name in names]


def _split_side_and_part(name: str) -> tuple[str, str]:
    """Returns ("left", "upperarm") for `upper_arm.l`, `l upperarm` or `leftupperarm`."""
    name = re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", name)
    for word, side in _SIDE_WORDS.items():
        for part in {name.removeprefix(word), name.removesuffix(word)} - {name}:
            if part in _SIDED_NAMES:
                return side, part
    return "", name


def _find_limb_joints(tree: JointTree, index_by_name: dict[str, int]) -> dict[str, int]:
    """Finds one side's joints, given the indices of that side's bones."""
    joints: dict[str, int] = {}
    for part, names in _LIMB_NAMES.items():
        unused = (
            index_by_name[name]
            for name in names.split()
            if name in index_by_name and index_by_name[name] not in joints.values()
        )
        if (index := next(unused, None)) is not None:
            joints[part] = index

    if "elbow" in joints and "wrist" in joints:
        wrist, forearm = joints["wrist"], tree.rest_distance(joints["elbow"], joints["wrist"])
        ends = [index for index in tree.descendants(wrist) if tree.parents[index] == wrist and not tree.names[index]]
        # more distant end sites are fingertips
        ends = [index for index in ends if tree.rest_distance(wrist, index) < 0.6 * forearm]
        knuckles = [index_by_name[name] for name in _KNUCKLE_NAMES.split() if name in index_by_name] + ends
        if knuckles := [
            index for index in knuckles if tree.rest_distance(wrist, index) > _MIN_EXTREMITY_RATIO * forearm
        ]:
            joints["hand"] = knuckles[0]
    if "knee" in joints and "ankle" in joints:
        ankle = joints["ankle"]
        tip = max(tree.descendants(ankle), key=lambda index: tree.rest_distance(ankle, index), default=ankle)
        if tree.rest_distance(ankle, tip) > _MIN_EXTREMITY_RATIO * tree.rest_distance(
            joints["knee"], ankle
        ) and tip != index_by_name.get("heel"):
            joints["toe"] = tip
    return joints | ({"heel": index_by_name["heel"]} if "heel" in index_by_name else {})


def _find_trunk_joints(tree: JointTree, limbs: dict[str, int], head: int | None) -> dict[str, int]:
    """Finds the trunk's joints by position, because skeletons divide and number the spine in many ways."""
    hips, shoulders = (
        tree.rest[[limbs[f"{side}_{part}"] for side in SIDES]].mean(axis=0) for part in ("hip", "shoulder")
    )
    heights = (tree.rest - hips) @ (shoulders - hips) / max(np.sum((shoulders - hips) ** 2), 1e-12)
    right_chain = tree.path_from_root(limbs["right_shoulder"])
    spine_chain = [
        i
        for i in tree.path_from_root(limbs["left_shoulder"])
        if any(tree.rest_distance(i, j) == 0 for j in right_chain)
    ]
    shoulder_root = spine_chain[-1]  # the last joint that both arms share

    joints = {}
    if heights[shoulder_root] > _MIN_THORAX_HEIGHT:
        joints["thorax"] = shoulder_root
        spine_chain = [index for index in spine_chain if tree.rest_distance(index, shoulder_root) > 0]
    spine = min(spine_chain, key=lambda index: abs(heights[index] - _SPINE_HEIGHT), default=None)
    if spine is not None and abs(heights[spine] - _SPINE_HEIGHT) < _SPINE_HEIGHT_TOLERANCE:
        joints["spine"] = spine
    if head is not None:
        joints["head"] = head
        if neck := [
            index for index in tree.path_from_root(head) if heights[shoulder_root] < heights[index] < heights[head]
        ]:
            joints["neck"] = neck[-1]
    return joints
