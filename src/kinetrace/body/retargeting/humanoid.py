"""A character's skeleton, and the rotations that take it from its own rest pose to the armature's T-pose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinetrace.body.retargeting.node_motion import NodeMotion, NodeTree
from kinetrace.core.geometry import frame_from_axes, rotation_between, unit_vector

BONE_SIDES = ("Left", "Right")
FINGERS = ("Thumb", "Index", "Middle", "Ring", "Pinky")
SPINE_BONES = ("Spine", "Spine1", "Spine2")
ARM_BONES, LEG_BONES = ("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot")
_, _UP, _FORWARD = np.eye(3)
_MIN_HINGE_SINE = 0.26  # an elbow that is bent by less than 15 degrees does not show its axis

# For each limb bone, the bone at its far end.
_FAR_ENDS = {"Arm": "ForeArm", "ForeArm": "Hand", "Hand": "HandMiddle1", "UpLeg": "Leg", "Leg": "Foot"}
_FAR_ENDS |= {f"Hand{finger}{n}": f"Hand{finger}{n + 1}" for finger in FINGERS for n in (1, 2, 3)}
_FAR_END = {side + bone: side + end for side in BONE_SIDES for bone, end in _FAR_ENDS.items()}


@dataclass(frozen=True, eq=False)
class Humanoid:
    """A character at rest, in a T-pose, an A-pose or any other in which it stands upright on flat feet.

    Attributes:
        bones: the node of each bone that it has, by Mixamo's names. The hips, arms and legs are always there.
        soles: (2, 2, 3) the left and the right foot's heel and toe, on the sole, in the world at rest.
    """

    tree: NodeTree
    bones: dict[str, int]
    soles: np.ndarray

    def __getitem__(self, bone: str) -> np.ndarray:
        return self.tree.position(self.bones[bone])

    @cached_property
    def axes(self) -> np.ndarray:
        return standing_axes(self.tree, self.bones)

    def locate_soles(self, motion: NodeMotion) -> np.ndarray:
        """(T, 2, 2, 3) world positions of `soles`."""
        feet = zip((self.bones[f"{side}Foot"] for side in BONE_SIDES), self.soles, strict=True)
        return np.array([[motion.locate(self.tree, foot, p) for p in sole] for foot, sole in feet]).transpose(
            2, 0, 1, 3
        )

    def t_pose_rotations(self, armature: "Humanoid") -> dict[str, np.ndarray]:
        """For each bone that both have, the (3, 3) world rotation that gives it its direction in the armature's T-pose.

        The trunk, head and collar bones keep the character's own posture, and the feet stay flat.
        """
        rotations: dict[int, np.ndarray] = {}
        for bone, node in armature.bones.items():
            rotation, end = rotations.get(armature.tree.parents[node], self.axes.T), _FAR_END.get(bone)
            if bone.endswith("Foot"):
                rotation = self._point_foot_forwards(bone)
            elif bone in self.bones and end in self.bones and node in armature.tree.parents:
                # A hand has several children, and lies along its forearm.
                tip = node if bone.endswith("Hand") else armature.tree.parents.index(node)
                along = armature.tree.position(tip) - armature.tree.position(armature.tree.parents[tip])
                rotation = self._align_limb(bone, rotation, along)
            rotations[node] = rotation
        return {bone: rotations[node] for bone, node in armature.bones.items() if bone in self.bones}

    def _align_limb(self, bone: str, inherited: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Also twists an arm so that its elbow bends forwards, and a hand so that its palm faces down."""
        end = _FAR_END[bone]
        along, forward = self[end] - self[bone], np.zeros(3)
        if end.endswith("ForeArm"):
            forward = self[_FAR_END[end]] - self[end]
        elif bone.endswith("Hand") and {f"{bone}Index1", f"{bone}Pinky1"} <= self.bones.keys():
            forward = self[f"{bone}Index1"] - self[f"{bone}Pinky1"]
        if np.linalg.norm(np.cross(unit_vector(along), unit_vector(forward))) > _MIN_HINGE_SINE:
            return frame_from_axes(_FORWARD, target) @ frame_from_axes(forward, along).T
        return rotation_between(inherited @ along, target) @ inherited

    def _point_foot_forwards(self, bone: str) -> np.ndarray:
        heel, toe = self.soles[BONE_SIDES.index(bone.removesuffix("Foot"))] @ self.axes
        return rotation_between((toe - heel) * (1 - _UP), _FORWARD) @ self.axes.T


def standing_axes(tree: NodeTree, bones: dict[str, int]) -> np.ndarray:
    """(3, 3) whose columns are a character's left, up and forward. Up is always one of the world's axes."""
    hips, arms, feet = (
        np.array([tree.position(bones[side + bone]) for side in BONE_SIDES]) for bone in ("UpLeg", "Arm", "Foot")
    )
    upwards = (arms - feet).sum(axis=0)
    axis = np.abs(upwards).argmax()
    return frame_from_axes(hips[0] - hips[1], np.eye(3)[axis] * np.sign(upwards[axis]))[:, [1, 2, 0]]


def leg_length(body: Humanoid) -> float:
    """The mean length of the legs from hip to ankle, along the bones."""
    joints = np.array([[body[side + bone] for bone in LEG_BONES] for side in BONE_SIDES])
    return float(np.linalg.norm(np.diff(joints, axis=1), axis=-1).sum() / 2)
