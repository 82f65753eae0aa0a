"""Skeletons (named joints and the bones between them), and the standard joint sets.

`BODY` is the 3D body model, and `BLAZEPOSE` is the default 2D model's output. The rest belong to public datasets.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

SIDES = ("left", "right")
DEFAULT_STATURE_M = 1.70  # A single camera cannot measure scale, so this height is assumed unless one is given.


def both_sides(*parts: str) -> tuple[str, ...]:
    """Returns the `left_` and then the `right_` name of each part, in COCO's order."""
    return tuple(f"{side}_{part}" for part in parts for side in SIDES)


def other_side(joint: str) -> str:
    """Returns the name of the joint's left/right counterpart, or the same name for a joint on the midline."""
    side, _, part = joint.partition("_")
    return {"left": f"right_{part}", "right": f"left_{part}"}.get(side, joint)


def _bones_from_chains(*chains: str) -> tuple[tuple[str, str], ...]:
    """Returns the bones along space-separated chains of joints, in which `*` stands for each side in turn."""
    paths = [chain.replace("*", f"{side}_").split() for chain in chains for side in SIDES]
    return tuple(dict.fromkeys(bone for path in paths for bone in pairwise(path)))


@dataclass(frozen=True)
class Skeleton:
    """Joint names, in the order of an array's joint axis, and (parent, child) bones."""

    joints: tuple[str, ...]
    bones: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if len(set(self.joints)) != len(self.joints):
            raise ValueError(f"joint names must be unique, got {self.joints}")
        self.indices(joint for bone in self.bones for joint in bone)

    def __len__(self) -> int:
        return len(self.joints)

    def index(self, joint: str) -> int:
        try:
            return self.joints.index(joint)
        except ValueError:
            raise ValueError(f"no joint named {joint!r}; there are {', '.join(self.joints)}") from None

    def indices(self, joints: Iterable[str]) -> list[int]:
        return [self.index(joint) for joint in joints]

    @cached_property
    def parents(self) -> list[int]:
        """The index of each joint's parent, if the bones form a tree. The root is its own parent."""
        parent_of = {child: parent for parent, child in self.bones}
        return self.indices(parent_of.get(joint, joint) for joint in self.joints)

    @cached_property
    def mirror(self) -> list[int]:
        """The permutation of joints that swaps left and right. Unpaired joints map to themselves."""
        return self.indices(pair if (pair := other_side(joint)) in self.joints else joint for joint in self.joints)

    def present_indices(self, joints: Iterable[str]) -> list[int]:
        """Returns the indices of the given joints, skipping those that this skeleton lacks."""
        return self.indices(joint for joint in joints if joint in self.joints)


TORSO_JOINTS = both_sides("shoulder", "hip")
LIMB_JOINTS = both_sides("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO_JOINTS = ("nose", *both_sides("eye", "ear"), *LIMB_JOINTS)
# Parts that swap sides together: first those in which a swap is detected, and then those that only follow.
SWAP_GROUPS = (
    (("knee", "ankle"), ("heel", "toe", "small_toe")),
    (("elbow", "wrist"), ("hand", "pinky", "index", "thumb")),
    (("hip",), ()),
    (("shoulder",), ("ear", "eye", "eye_inner", "eye_outer", "mouth")),
)

BLAZEPOSE = Skeleton(
    joints=(
        "nose",
        *(f"{side}_{part}" for side in SIDES for part in ("eye_inner", "eye", "eye_outer")),
        *both_sides("ear", "mouth", "shoulder", "elbow", "wrist", "pinky", "index", "thumb"),
        *both_sides("hip", "knee", "ankle", "heel", "toe"),
    ),
    bones=_bones_from_chains(
        "nose *eye *ear",
        "left_shoulder right_shoulder",
        "left_hip right_hip",
        "*shoulder *elbow *wrist *index",
        "*shoulder *hip *knee *ankle *heel *toe",
        "*ankle *toe",
    ),
)

# The 3D body model. Its bones form a tree rooted at the pelvis, with each parent listed before its children.
BODY = Skeleton(
    joints=(
        *("pelvis", "spine", "thorax", "neck", "head"),
        *both_sides("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "toe", "heel"),
    ),
    bones=_bones_from_chains(
        "pelvis spine thorax neck head",
        "thorax *shoulder *elbow *wrist *hand",
        "pelvis *hip *knee *ankle *toe",
        "*ankle *heel",
    ),
)


# Each joint's offset from its parent in metres (forward, left, up), for an adult of `DEFAULT_STATURE_M` standing with
# the arms hanging. These are for the left side; the right side mirrors them.
STANDARD_JOINT_OFFSETS = {
    "pelvis": (0, 0, 0),
    "spine": (0, 0, 0.32),
    "thorax": (0, 0, 0.115),
    "neck": (0, 0, 0.097),
    "head": (0, 0, 0.097),
    "shoulder": (0, 0.17, 0.065),
    "elbow": (0, 0, -0.28),
    "wrist": (0, 0, -0.25),
    "hand": (0, 0, -0.085),
    "hip": (0, 0.088, 0),
    "knee": (0, 0, -0.405),
    "ankle": (0, 0, -0.41),
    "toe": (0.172, 0, -0.053),
    "heel": (-0.06, 0, -0.053),
}


_H36M_JOINTS = (
    *("pelvis", "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle"),
    *("spine", "thorax", "neck", "head"),
    *("left_shoulder", "left_elbow", "left_wrist", "right_shoulder", "right_elbow", "right_wrist"),
)
_H36M_PARENTS = (0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15)

# The 17 joints of Human3.6M, which published lifters use. Its `neck` is nearer to the nose than `BODY`'s, and its
# `head` is the top of the head.
H36M = Skeleton(
    _H36M_JOINTS,
    tuple((_H36M_JOINTS[parent], child) for parent, child in zip(_H36M_PARENTS, _H36M_JOINTS[1:], strict=True)),
)


# The joint sets of the datasets that 2D models are trained on, each in its dataset's order.
_FOOT_PARTS = ("toe", "small_toe", "heel")
_BLAZEPOSE_KNUCKLES = {"thumb_2": "thumb", "index_1": "index", "pinky_1": "pinky"}  # points that BlazePose also has
_FINGER_PARTS = (f"{finger}_{n}" for finger in ("thumb", "index", "middle", "ring", "pinky") for n in range(1, 5))
_HAND_PARTS = ("palm", *(_BLAZEPOSE_KNUCKLES.get(point, point) for point in _FINGER_PARTS))
# Right/left pairs among the 68 face landmarks. Both are named after the right one's number.
_FACE_PAIRS = {n: 16 - n for n in range(8)} | {n: 43 - n for n in range(17, 22)} | {31: 35, 32: 34, 40: 47, 41: 46}
_FACE_PAIRS |= {n: 81 - n for n in range(36, 40)} | {48: 54, 49: 53, 50: 52, 58: 56, 59: 55, 60: 64, 61: 63, 67: 65}
_PAIRED_FACE_NAMES = {n: f"right_face_{n}" for n in _FACE_PAIRS}
_PAIRED_FACE_NAMES |= {pair: f"left_face_{n}" for n, pair in _FACE_PAIRS.items()}

FOOT_JOINTS = tuple(f"{side}_{part}" for side in SIDES for part in _FOOT_PARTS)
HAND_JOINTS = tuple(f"{side}_{point}" for side in SIDES for point in _HAND_PARTS)
FACE_JOINTS = tuple(_PAIRED_FACE_NAMES.get(n, f"face_{n}") for n in range(68))
HALPE_JOINTS = (*COCO_JOINTS, "crown", "upper_neck", "mid_hip", *both_sides(*_FOOT_PARTS))
WHOLE_BODY_JOINTS = (*COCO_JOINTS, *FOOT_JOINTS, *FACE_JOINTS, *HAND_JOINTS)
MPII_JOINTS = (
    *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
    *("mid_hip", "mid_shoulder", "upper_neck", "crown"),
    *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
)
JOINTS_BY_COUNT = {
    len(joints): joints
    for joints in (
        MPII_JOINTS,
        COCO_JOINTS,
        HALPE_JOINTS,
        WHOLE_BODY_JOINTS,
        (*HALPE_JOINTS, *FACE_JOINTS, *HAND_JOINTS),
    )
}


def skeleton_from_joints(joints: tuple[str, ...]) -> Skeleton:
    """Makes a skeleton of these joints, with every BlazePose bone whose two ends are among them."""
    return Skeleton(joints, tuple(bone for bone in BLAZEPOSE.bones if set(bone) <= set(joints)))
