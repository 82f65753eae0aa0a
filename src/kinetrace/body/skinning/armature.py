"""The armature that animation tools expect, and the meshes that are skinned to it.

It has Mixamo's bones, and rests in a T-pose with X to its left, Y up and Z forward.
"""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.model.hand import hand_offsets, palm_rotations
from kinetrace.body.model.swing_twist import twist_corrections
from kinetrace.core.arrays import apply_in_chunks, require_shape
from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.core.kinematics import forward_kinematics, local_rotations
from kinetrace.core.parts.skeletons import FINGER_DOFS, HAND
from kinetrace.core.skeleton import BODY, SIDES, Skeleton, both_sides

# Rotates the body's axes (forward, left, up) into those of BVH and glTF (left, up, forward).
TO_Y_UP = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])

# Each bone's parent, and the `BODY` joint whose segment it rotates with. An asterisk stands for the side.
_TRUNK_BONES = {
    "Hips": ("", "pelvis"),
    "Spine": ("Hips", "pelvis"),
    "Spine1": ("Spine", "spine"),
    "Spine2": ("Spine1", "thorax"),
    "Neck": ("Spine2", "neck"),
    "Head": ("Neck", "head"),
    "HeadTop_End": ("Head", "head"),
}
_ARM_BONES = {
    "*Shoulder": ("Spine2", "thorax"),
    "*Arm": ("*Shoulder", "*shoulder"),
    "*ForeArm": ("*Arm", "*elbow"),
    "*Hand": ("*ForeArm", "*wrist"),
    "*Hand_End": ("*Hand", "*wrist"),
}
_LEG_BONES = {
    "*UpLeg": ("Hips", "*hip"),
    "*Leg": ("*UpLeg", "*knee"),
    "*Foot": ("*Leg", "*ankle"),
    "*ToeBase": ("*Foot", "*ankle"),
    "*Toe_End": ("*ToeBase", "*ankle"),
}
_BONES = _TRUNK_BONES | {
    name.replace("*", side.title()): (parent.replace("*", side.title()), joint.replace("*", f"{side}_"))
    for limb in (_ARM_BONES, _LEG_BONES)
    for side in SIDES
    for name, (parent, joint) in limb.items()
}
_BONE_SEGMENTS = BODY.indices(joint for _, joint in _BONES.values())
_HEAD_HEIGHT_FRACTION = 0.38  # from the base of the skull to the top of the head, over the hip-shoulder distance

# Listed depth first, which is the order of the channels in a BVH file. A leaf only marks where its parent ends.
ARMATURE = Skeleton(tuple(_BONES), tuple((parent, name) for name, (parent, _) in _BONES.items() if parent))


def _hand_bones(side: str) -> list[str]:
    """The bone that starts at each joint of `HAND`, such as LeftHandIndex2. The fourth of a finger marks its tip."""
    fingers = (f"{joint.partition('_')[0].title()}{row % 4 + 1}" for row, joint in enumerate(HAND.joints[1:]))
    return [f"{side.title()}Hand{finger}" for finger in ("", *fingers)]


def _with_fingers(armature: Skeleton) -> Skeleton:
    bones = []
    for parent, child in armature.bones:
        if child.endswith("Hand_End"):
            names = _hand_bones(parent.removesuffix("Hand"))
            bones += [(names[start], name) for start, name in zip(HAND.parents[1:], names[1:], strict=True)]
        else:
            bones.append((parent, child))
    return Skeleton((armature.joints[0], *(child for _, child in bones)), tuple(bones))


# For a person with hands. The fingers take the place of each `Hand_End`.
FINGER_ARMATURE = _with_fingers(ARMATURE)
_WRISTS = BODY.indices(both_sides("wrist"))


def child_bones(armature: Skeleton, bone: int) -> list[int]:
    return [child for child, parent in enumerate(armature.parents) if parent == bone != child]


def t_pose_rotations() -> np.ndarray:
    """(J, 3, 3) segment-to-world rotations of `BODY`, with the arms raised sideways."""
    vectors = np.zeros((len(BODY), 3))
    for side, sign in zip(SIDES, (1, -1), strict=True):
        vectors[BODY.indices(f"{side}_{part}" for part in ("shoulder", "elbow", "wrist", "hand")), 0] = sign * np.pi / 2
    return rotation_from_vector(vectors)


@dataclass(frozen=True, eq=False)
class TPose:
    """One person's armature in its rest pose.

    Attributes:
        heads: (B, 3) metres from the pelvis to where each bone of `armature` starts, Y up.
        heels: (2, 3) the left and right heel in the same frame. Mixamo has no bone for them.
        armature: `ARMATURE` or `FINGER_ARMATURE`.
    """

    heads: np.ndarray
    heels: np.ndarray
    armature: Skeleton = ARMATURE

    @classmethod
    def from_offsets(cls, offsets: np.ndarray, fingers: bool = False) -> "TPose":
        """Builds the armature from the (J, 3) offsets of a fitted `Motion`."""
        points = dict(zip(BODY.joints, forward_kinematics(BODY, offsets, t_pose_rotations()) @ TO_Y_UP.T, strict=True))
        trunk = np.linalg.norm(points["left_shoulder"] + points["right_shoulder"]) / 2
        heads = {name: points[joint] for name, (_, joint) in _BONES.items()}
        heads |= {"Spine": 0.4 * points["spine"], "HeadTop_End": points["head"] + [0, _HEAD_HEIGHT_FRACTION * trunk, 0]}
        for side in SIDES:
            shoulder, hand, ankle, toe = (points[f"{side}_{part}"] for part in ("shoulder", "hand", "ankle", "toe"))
            heads[f"{side.title()}Shoulder"] = points["thorax"] + (shoulder - points["thorax"]) * [0.2, 0.9, 0.5]
            heads[f"{side.title()}ToeBase"] = ankle + (toe - ankle) * [0.7, 1, 0.7]
            heads |= {f"{side.title()}Hand_End": hand, f"{side.title()}Toe_End": toe}
            if fingers:
                straight = forward_kinematics(HAND, hand_offsets(offsets, side), _straight_fingers(side))
                joints = points[f"{side}_wrist"] + straight @ _palm_at_rest(side).T
                heads |= dict(zip(_hand_bones(side), joints, strict=True))
        armature, heels = FINGER_ARMATURE if fingers else ARMATURE, [points["left_heel"], points["right_heel"]]
        return cls(np.array([heads[name] for name in armature.joints]), np.array(heels), armature)

    @property
    def has_fingers(self) -> bool:
        return self.armature is FINGER_ARMATURE

    def knuckles(self, side: str) -> np.ndarray:
        """(3,) where the palm of the "Left" or "Right" hand ends."""
        return self[f"{side}HandMiddle1" if self.has_fingers else f"{side}Hand_End"]

    def __getitem__(self, bone: str) -> np.ndarray:
        return self.heads[self.armature.index(bone)]

    @property
    def offsets(self) -> np.ndarray:
        """(B, 3) metres from each bone's parent."""
        return self.heads - self.heads[self.armature.parents]


def _straight_fingers(side: str) -> np.ndarray:
    """(21, 3, 3) from each segment of a hand at rest to its palm."""
    return palm_rotations(np.zeros((1, len(FINGER_DOFS))), side)[0]


def _palm_at_rest(side: str) -> np.ndarray:
    """(3, 3) from a palm's axes to those of the T-pose."""
    return TO_Y_UP @ t_pose_rotations()[BODY.index(f"{side}_wrist")]


def bone_rotations(rotations: np.ndarray, fingers: np.ndarray | None = None) -> np.ndarray:
    """(T, B, 3, 3) local bone rotations relative to the T-pose, from (T, J, 3, 3) segment-to-world rotations.

    With (T, 2, 21) degrees of the left and the right `fingers`, the bones are those of `FINGER_ARMATURE`.
    """
    from_t_pose = (TO_Y_UP @ t_pose_rotations()).swapaxes(-1, -2)

    def convert(chunk: np.ndarray, twists: np.ndarray) -> np.ndarray:
        corrected = chunk @ rotation_from_vector(twists[..., None] * [0, 0, 1])
        return local_rotations(ARMATURE, (TO_Y_UP @ corrected @ from_t_pose)[:, _BONE_SEGMENTS])

    def convert_with_fingers(chunk: np.ndarray, twists: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        bones = dict(zip(ARMATURE.joints, convert(chunk, twists).swapaxes(0, 1), strict=True))
        for side, own in zip(SIDES, degrees.swapaxes(0, 1), strict=True):
            turns, palm = palm_rotations(own, side) @ _straight_fingers(side).swapaxes(1, 2), _palm_at_rest(side)
            local = palm @ local_rotations(HAND, turns) @ palm.T
            bones |= dict(zip(_hand_bones(side)[1:], local.swapaxes(0, 1)[1:], strict=True))
        return np.stack([bones[name] for name in FINGER_ARMATURE.joints], axis=1)

    corrections = twist_corrections(rotations)
    if fingers is None:
        return apply_in_chunks(convert, rotations, corrections)
    corrections[:, _WRISTS] = 0  # the palms' rotations are measured
    return apply_in_chunks(convert_with_fingers, rotations, corrections, fingers)


Color = tuple[float, float, float]  # linear red, green and blue, from 0 to 1


@dataclass(frozen=True, eq=False)
class SkinnedMesh:
    """A mesh of one colour, in the rest pose of a `TPose`.

    Attributes:
        vertices: (V, 3) metres from the pelvis, Y up.
        triangles: (F, 3) vertex indices, anticlockwise when seen from outside.
        weights: (V, B) skinning weights on the bones of its armature. Each row sums to 1.
    """

    name: str
    color: Color
    vertices: np.ndarray
    triangles: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        require_shape("weights", self.weights, len(self.vertices), self.weights.shape[-1])

    @property
    def normals(self) -> np.ndarray:
        """(V, 3) outward unit normals."""
        return vertex_normals(self.vertices, self.triangles)


def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(V, 3) outward unit normals of a mesh whose (F, 3) triangles are anticlockwise from outside."""
    a, b, c = vertices[triangles].swapaxes(0, 1)
    corners, face_normals = triangles.ravel(), np.cross(b - a, c - a).repeat(3, axis=0)
    return unit_vector(np.column_stack([np.bincount(corners, axis, len(vertices)) for axis in face_normals.T]))
