"""The body as animators expect it: Mixamo's bones, resting in a T-pose, with X to its left, Y up and Z forward.

A skin for the armature.
"""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.model.swing_twist import twist_corrections
from kinetrace.core.arrays import apply_in_chunks, require_shape
from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.core.kinematics import forward_kinematics, local_rotations
from kinetrace.core.skeleton import BODY, SIDES, Skeleton

# Turns our axes (forward, left, up) into those of BVH and glTF (left, up, forward).
TO_Y_UP = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])

# Each bone's parent, and the `BODY` joint whose segment it turns with.
_TRUNK = {
    "Hips": ("", "pelvis"),
    "Spine": ("Hips", "pelvis"),
    "Spine1": ("Spine", "spine"),
    "Spine2": ("Spine1", "thorax"),
    "Neck": ("Spine2", "neck"),
    "Head": ("Neck", "head"),
    "HeadTop_End": ("Head", "head"),
}
_ARM = {
    "*Shoulder": ("Spine2", "thorax"),
    "*Arm": ("*Shoulder", "*shoulder"),
    "*ForeArm": ("*Arm", "*elbow"),
    "*Hand": ("*ForeArm", "*wrist"),
    "*Hand_End": ("*Hand", "*wrist"),
}
_LEG = {
    "*UpLeg": ("Hips", "*hip"),
    "*Leg": ("*UpLeg", "*knee"),
    "*Foot": ("*Leg", "*ankle"),
    "*ToeBase": ("*Foot", "*ankle"),
    "*Toe_End": ("*ToeBase", "*ankle"),
}
_BONES = _TRUNK | {
    name.replace("*", side.title()): (parent.replace("*", side.title()), joint.replace("*", f"{side}_"))
    for limb in (_ARM, _LEG)
    for side in SIDES
    for name, (parent, joint) in limb.items()
}
_SEGMENTS = BODY.indices(joint for _, joint in _BONES.values())
_SKULL = 0.38  # from the base of the skull to the crown, as a share of the way from the hips to the shoulders

# Listed depth first, which is the order of a BVH's columns. A leaf only marks where its parent ends.
ARMATURE = Skeleton(tuple(_BONES), tuple((parent, name) for name, (parent, _) in _BONES.items() if parent))


def child_bones(bone: int) -> list[int]:
    return [child for child, parent in enumerate(ARMATURE.parents) if parent == bone != child]


def _into_t_pose() -> np.ndarray:
    """(J, 3, 3) from each segment of `BODY` to the world, with the arms raised sideways."""
    turns = np.zeros((len(BODY), 3))
    for side, sign in zip(SIDES, (1, -1), strict=True):
        turns[BODY.indices(f"{side}_{part}" for part in ("shoulder", "elbow", "wrist", "hand")), 0] = sign * np.pi / 2
    return rotation_from_vector(turns)


@dataclass(frozen=True, eq=False)
class TPose:
    """One person's armature at rest.

    Attributes:
        heads: (B, 3) metres from the pelvis to where each bone of `ARMATURE` starts, Y up.
        heels: (2, 3) likewise, left and right. Mixamo has no bone for them.
    """

    heads: np.ndarray
    heels: np.ndarray

    @classmethod
    def from_offsets(cls, offsets: np.ndarray) -> "TPose":
        """From the (J, 3) offsets of a fitted `Motion`."""
        at = dict(zip(BODY.joints, forward_kinematics(BODY, offsets, _into_t_pose()) @ TO_Y_UP.T, strict=True))
        trunk = np.linalg.norm(at["left_shoulder"] + at["right_shoulder"]) / 2
        heads = {name: at[joint] for name, (_, joint) in _BONES.items()}
        heads |= {"Spine": 0.4 * at["spine"], "HeadTop_End": at["head"] + [0, _SKULL * trunk, 0]}
        for side in SIDES:
            shoulder, hand, ankle, toe = (at[f"{side}_{part}"] for part in ("shoulder", "hand", "ankle", "toe"))
            heads[f"{side.title()}Shoulder"] = at["thorax"] + (shoulder - at["thorax"]) * [0.2, 0.9, 0.5]
            heads[f"{side.title()}ToeBase"] = ankle + (toe - ankle) * [0.7, 1, 0.7]
            heads |= {f"{side.title()}Hand_End": hand, f"{side.title()}Toe_End": toe}
        return cls(np.array([heads[name] for name in ARMATURE.joints]), np.array([at["left_heel"], at["right_heel"]]))

    def __getitem__(self, bone: str) -> np.ndarray:
        return self.heads[ARMATURE.index(bone)]

    @property
    def offsets(self) -> np.ndarray:
        """(B, 3) metres from each bone's parent."""
        return self.heads - self.heads[ARMATURE.parents]


def bone_rotations(rotations: np.ndarray) -> np.ndarray:
    """(T, B, 3, 3) turns of each bone from rest, in its parent's frame, from (T, J, 3, 3) segment-to-world."""
    out_of_rest = (TO_Y_UP @ _into_t_pose()).swapaxes(-1, -2)

    def turns(some: np.ndarray, twists: np.ndarray) -> np.ndarray:
        eased = some @ rotation_from_vector(twists[..., None] * [0, 0, 1])
        return local_rotations(ARMATURE, (TO_Y_UP @ eased @ out_of_rest)[:, _SEGMENTS])

    return apply_in_chunks(turns, rotations, twist_corrections(rotations))


Color = tuple[float, float, float]  # linear red, green and blue, from 0 to 1


@dataclass(frozen=True, eq=False)
class SkinnedMesh:
    """Triangles of one colour, around a `TPose`.

    Attributes:
        vertices: (V, 3) metres from the pelvis, Y up.
        triangles: (F, 3) vertices, anticlockwise from outside.
        weights: (V, B) how far each vertex follows each bone of `ARMATURE`; rows sum to 1.
    """

    name: str
    color: Color
    vertices: np.ndarray
    triangles: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        require_shape("weights", self.weights, len(self.vertices), len(ARMATURE))

    @property
    def normals(self) -> np.ndarray:
        """(V, 3) outward, of length 1."""
        a, b, c = self.vertices[self.triangles].swapaxes(0, 1)
        sums = np.zeros_like(self.vertices)
        np.add.at(sums, self.triangles, np.cross(b - a, c - a)[:, None])
        return unit_vector(sums)
