"""Builds rigged characters in the conventions of Mixamo, Unreal and VRM, with a box on each bone."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from kinetrace.formats.animation.gltf_document import GltfDocument

FINGERS = ("Thumb", "Index", "Middle", "Ring", "Pinky")
SIDES = {"Left": 1, "Right": -1}
_UNREAL = {"Shoulder": "clavicle", "Arm": "upperarm", "ForeArm": "lowerarm", "Hand": "hand", "UpLeg": "thigh"}
_UNREAL |= {"Leg": "calf", "Foot": "foot", "ToeBase": "ball", "Hips": "pelvis", "Neck": "neck_01", "Head": "head"}
_UNREAL |= {f"Hand{finger}{n}": f"{finger.lower()}_0{n}" for finger in FINGERS for n in (1, 2, 3)}
_UNREAL |= {f"Hand{finger}0": f"{finger.lower()}_metacarpal" for finger in FINGERS}
_UNREAL |= {f"Spine{n or ''}": f"spine_0{n + 1}" for n in range(5)} | {"Root": "root"}
_VRM = {"Hips": "Hips", "Spine": "Spine", "Spine1": "Chest", "Spine2": "UpperChest", "Neck": "Neck", "Head": "Head"}
_VRM |= {"Shoulder": "Shoulder", "Arm": "UpperArm", "ForeArm": "LowerArm", "Hand": "Hand", "UpLeg": "UpperLeg"}
_VRM |= {"Leg": "LowerLeg", "Foot": "Foot", "ToeBase": "Toes"}
_VRM |= {
    f"Hand{finger}{n}": finger.replace("Pinky", "Little") + part
    for finger in FINGERS
    for n, part in enumerate(("Proximal", "Intermediate", "Distal"), start=1)
}
_BOX = np.array(list(product((-1.0, 1), repeat=3)))


@dataclass(frozen=True)
class CharacterDesign:
    """Lengths are in metres, and angles in degrees from a T-pose."""

    convention: str
    thigh: float
    shank: float
    trunk: float
    hip_width: float
    foot: float
    ankle_height: float
    spine_bones: int = 3
    arm_droop: float = 0
    elbow_bend: float = 0
    leg_spread: float = 0

    def node_name(self, bone):
        """The name in the file of the bone that Mixamo calls this."""
        side, part = _split(bone)
        if self.convention == "unreal":
            return _UNREAL[part] + (f"_{side[0].lower()}" if side else "")
        # A VRM file's nodes may have any names.
        return f"mixamorig:{bone}" if self.convention == "mixamo" else f"骨{list(self.joints()).index(bone)}"

    def sole(self, side):
        """(2, 3) the heel and the toe, in the file's world."""
        points = (self.joints()[f"{side}Foot"][1] + np.outer([-0.25, 0.75], [0, 0, self.foot])) * [1, 0, 1]
        return points * ([-1, 1, -1] if self.convention == "vrm0" else 1)

    def joints(self):
        """Each bone's parent and its position, facing +Z."""
        spread = np.radians(self.leg_spread)
        hips = np.array([0, self.ankle_height + (self.thigh + self.shank) * np.cos(spread), 0])
        joints = {"Root": ("", np.zeros(3))} if self.convention == "unreal" else {}
        joints["Hips"], chest = ("Root" if joints else "", hips + np.array([0, 0.05, -0.01])), "Hips"
        for number, height in enumerate(np.linspace(0.25, 0.7, self.spine_bones)):
            name = f"Spine{number or ''}"
            joints[name], chest = (chest, hips + np.array([0, height * self.trunk, -0.02])), name
        joints["Neck"] = chest, hips + np.array([0, 1.08 * self.trunk, -0.02])
        joints["Head"] = "Neck", hips + np.array([0, 1.3 * self.trunk, 0])
        for side, sign in SIDES.items():
            down = np.array([sign * np.sin(spread), -np.cos(spread), 0])
            upper = Rotation.from_euler("z", -self.arm_droop, degrees=True)
            lower = upper * Rotation.from_euler("y", -self.elbow_bend, degrees=True)
            steps = [
                ("UpLeg", "Hips", hips + np.array([sign * self.hip_width / 2, 0, 0]) - joints["Hips"][1]),
                ("Leg", side + "UpLeg", down * self.thigh),
                ("Foot", side + "Leg", down * self.shank),
                ("ToeBase", side + "Foot", np.array([0, 0.01 - self.ankle_height, self.foot / 2])),
                ("Shoulder", chest, hips + np.array([sign * 0.04, self.trunk, 0]) - joints[chest][1]),
                ("Arm", side + "Shoulder", np.array([sign * 0.7 * self.hip_width, -0.01, 0])),
            ]
            arm = [("ForeArm", "Arm", upper, [0.7 * self.thigh, 0, 0]), ("Hand", "ForeArm", lower, [0.24, 0, 0])]
            for finger, across in zip(FINGERS, (0.04, 0.025, 0, -0.02, -0.04), strict=True):
                parent, step = "Hand", np.array([0.03 if finger == "Thumb" else 0.09, 0, across])
                if self.convention == "unreal" and finger != "Thumb":
                    arm.append((f"Hand{finger}0", parent, lower, step / 2))
                    parent, step = f"Hand{finger}0", step / 2
                for number in (1, 2, 3):
                    arm.append((f"Hand{finger}{number}", parent, lower, step))
                    parent, step = f"Hand{finger}{number}", np.array([0.03, -0.005, across / 4])
            steps += [(bone, side + parent, turn.apply(step) * [sign, 1, 1]) for bone, parent, turn, step in arm]
            for bone, parent, step in steps:
                joints[side + bone] = parent, joints[parent][1] + step
        return joints

    def build(self):
        """Mixamo's skeleton is in centimetres below a turned node. Only VRM 0 has bones along the world's axes."""
        document, joints, random = GltfDocument(), self.joints(), np.random.default_rng(0)
        facing = np.diag([-1.0, 1, -1]) if self.convention == "vrm0" else np.eye(3)
        unit, tilt = (0.01, 90) if self.convention == "mixamo" else (1, 0)
        turns, heads = {"": Rotation.from_euler("x", tilt, degrees=True)}, {"": np.zeros(3)}
        nodes = {bone: index for index, bone in enumerate([*joints, ""])}
        for bone, (parent, head) in joints.items():
            heads[bone] = facing @ head
            turns[bone] = Rotation.identity() if self.convention == "vrm0" else Rotation.random(rng=random)
            offset, turn = turns[parent].inv().apply(heads[bone] - heads[parent]), turns[parent].inv() * turns[bone]
            pose = {"translation": (offset / unit).tolist(), "rotation": turn.as_quat().tolist()}
            document.add("nodes", {"name": self.node_name(bone)} | pose)
        document.add("nodes", {"name": "Armature", "rotation": turns[""].as_quat().tolist(), "scale": [unit] * 3})
        for bone, (parent, _) in joints.items():
            document["nodes"][nodes[parent]].setdefault("children", []).append(nodes[bone])

        binds = np.tile(np.eye(4), (len(joints), 1, 1))
        binds[:, :3] = [np.column_stack([turns[bone].as_matrix() * unit, heads[bone]]) for bone in joints]
        skin = {
            "joints": list(range(len(joints))),
            "inverseBindMatrices": document.add_accessor(np.linalg.inv(binds).mT),
        }
        mesh = {"name": "Head", "mesh": self._add_mesh(document, heads), "skin": document.add("skins", skin)}
        document.top_nodes.extend([nodes[""], document.add("nodes", mesh)])
        if self.convention.startswith("vrm"):
            document.root["extensions"] = self._vrm_extension({bone: nodes[bone] for bone in joints})
            document.root["extensionsUsed"] = list(document.root["extensions"])
        return document

    def _add_mesh(self, document, heads):
        boxes = {bone: head + 0.008 * _BOX for bone, head in heads.items() if bone}
        for side in SIDES:
            boxes[f"{side}Foot"] = self.sole(side).mean(axis=0) + (_BOX + np.array([0, 1, 0])) * [
                0.04,
                0.02,
                self.foot / 2,
            ]
        vertices, first = np.concatenate(list(boxes.values())), np.array([[1, 0, 0, 0]])
        triangles = ConvexHull(_BOX).simplices + 8 * np.arange(len(boxes))[:, None, None]
        attributes = {
            "POSITION": document.add_accessor(vertices, target=34962, bounds=True),
            "JOINTS_0": document.add_accessor(np.arange(len(boxes)).repeat(8)[:, None] * first, "<u1", 34962),
            "WEIGHTS_0": document.add_accessor(first.repeat(len(vertices), axis=0), target=34962),
        }
        primitive = {"attributes": attributes, "indices": document.add_accessor(triangles.ravel(), "<u2", 34963)}
        return document.add("meshes", {"primitives": [primitive]})

    def _vrm_extension(self, nodes):
        names = {bone: _split(bone)[0] + _VRM[_split(bone)[1]] for bone in nodes}
        names = {bone: name[0].lower() + name[1:] for bone, name in names.items()}
        if self.convention == "vrm0":
            return {"VRM": {"humanoid": {"humanBones": [{"bone": names[b], "node": n} for b, n in nodes.items()]}}}
        for bone, name in names.items():
            names[bone] = name.replace("ThumbProximal", "ThumbMetacarpal").replace("ThumbIntermediate", "ThumbProximal")
        return {"VRMC_vrm": {"humanoid": {"humanBones": {names[b]: {"node": n} for b, n in nodes.items()}}}}


def _split(bone):
    side = next((side for side in SIDES if bone.startswith(side)), "")
    return side, bone.removeprefix(side)


CHARACTERS = {
    "Mixamo, average, T-pose": CharacterDesign("mixamo", 0.43, 0.42, 0.5, 0.18, 0.26, 0.09),
    "Unreal, tall, A-pose": CharacterDesign("unreal", 0.48, 0.53, 0.58, 0.24, 0.32, 0.12, 5, 50, 30, 6),
    "VRM 0, slender": CharacterDesign("vrm0", 0.36, 0.45, 0.38, 0.13, 0.19, 0.11, 2),
    "VRM 1, short legs": CharacterDesign("vrm1", 0.26, 0.2, 0.5, 0.22, 0.24, 0.06, 1),
}
