"""Named joints and the bones between them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

SIDES = ("left", "right")
STATURE = 1.70  # metres: one camera cannot tell size, so a person is this tall unless their height is given


def both_sides(*parts: str) -> tuple[str, ...]:
    """`left_` then `right_` of each part, as COCO orders them."""
    return tuple(f"{side}_{part}" for part in parts for side in SIDES)


def other_side(joint: str) -> str:
    """The name of the joint's mirror image; a joint on the midline is its own."""
    side, _, part = joint.partition("_")
    return {"left": f"right_{part}", "right": f"left_{part}"}.get(side, joint)


def _chains(*chains: str) -> tuple[tuple[str, str], ...]:
    """Bones along space-separated chains of joints, in which `*` stands for each side in turn."""
    paths = [chain.replace("*", f"{side}_").split() for chain in chains for side in SIDES]
    return tuple(dict.fromkeys(bone for path in paths for bone in pairwise(path)))


@dataclass(frozen=True)
class Skeleton:
    """Joint names, in the order of an array's joint axis, and (parent, child) bones."""

    joints: tuple[str, ...]
    bones: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if len(set(self.joints)) != len(self.joints):
            raise ValueError(f"joint names must differ, got {self.joints}")
        self.indices(joint for bone in self.bones for joint in bone)

    def __len__(self) -> int:
        return len(self.joints)

    def index(self, joint: str) -> int:
        if joint not in self.joints:
            raise ValueError(f"no joint named {joint!r}; there are {', '.join(self.joints)}")
        return self.joints.index(joint)

    def indices(self, joints: Iterable[str]) -> list[int]:
        return [self.index(joint) for joint in joints]

    @property
    def parents(self) -> list[int]:
        """For a tree, each joint's parent; the root is its own."""
        parent_of = {child: parent for parent, child in self.bones}
        return self.indices(parent_of.get(joint, joint) for joint in self.joints)

    @property
    def mirror(self) -> list[int]:
        """The permutation of joints that swaps left and right. One with no twin stays."""
        return self.indices(twin if (twin := other_side(joint)) in self.joints else joint for joint in self.joints)

    def among(self, joints: Iterable[str]) -> list[int]:
        """The indices of those of these joints that it has."""
        return self.indices(joint for joint in joints if joint in self.joints)


TORSO_JOINTS = both_sides("shoulder", "hip")
LIMB_JOINTS = both_sides("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO_JOINTS = ("nose", *both_sides("eye", "ear"), *LIMB_JOINTS)

BLAZEPOSE = Skeleton(
    joints=(
        "nose",
        *(f"{side}_{part}" for side in SIDES for part in ("eye_inner", "eye", "eye_outer")),
        *both_sides("ear", "mouth", "shoulder", "elbow", "wrist", "pinky", "index", "thumb"),
        *both_sides("hip", "knee", "ankle", "heel", "toe"),
    ),
    bones=_chains(
        "nose *eye *ear",
        "left_shoulder right_shoulder",
        "left_hip right_hip",
        "*shoulder *elbow *wrist *index",
        "*shoulder *hip *knee *ankle *heel *toe",
        "*ankle *toe",
    ),
)

# The 3D body. Its bones form a tree rooted at the pelvis, each parent listed before its children.
BODY = Skeleton(
    joints=(
        *("pelvis", "spine", "thorax", "neck", "head"),
        *both_sides("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "toe", "heel"),
    ),
    bones=_chains(
        "pelvis spine thorax neck head",
        "thorax *shoulder *elbow *wrist *hand",
        "pelvis *hip *knee *ankle *toe",
        "*ankle *heel",
    ),
)
