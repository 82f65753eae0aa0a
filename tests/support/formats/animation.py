"""Motions and captures for the animation writers, and a GLB reader that shares no code with the writer."""

import json
import struct
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY
from support.bodies import random_motion

# The joint at which each bone starts.
BONE_JOINTS = {"Hips": "pelvis", "Spine1": "spine", "Spine2": "thorax", "Neck": "neck", "Head": "head"}
_LIMBS = {"Arm": "shoulder", "ForeArm": "elbow", "Hand": "wrist", "Hand_End": "hand"}
_LIMBS |= {"UpLeg": "hip", "Leg": "knee", "Foot": "ankle", "Toe_End": "toe"}
BONE_JOINTS |= {side + bone: f"{side.lower()}_{part}" for side in ("Left", "Right") for bone, part in _LIMBS.items()}


def y_up_positions(motion):
    """Returns (T, len(BONE_JOINTS), 3) positions as left, up, forward."""
    return motion.positions[:, BODY.indices(BONE_JOINTS.values())][..., [1, 2, 0]]


def make_motion_capture(*motions):
    """Returns a capture with one person for each motion, and no keypoints."""
    last = max(motions, key=lambda motion: motion.frames[-1], default=random_motion(0))
    frames = np.arange(last.frames[-1] + 1)
    view = View("/clips/take.mp4", "video", "", frames, frames * last.times[-1] / max(frames[-1], 1), None)
    no_keypoints = Keypoints(
        BODY, frames[:0], np.zeros(0), np.zeros((0, len(BODY), 2)), np.zeros((0, len(BODY))), np.zeros(0)
    )
    return CaptureData((view,), tuple(Person(n, (no_keypoints,), motion) for n, motion in enumerate(motions, start=1)))


def motion_from_rotations(local_degrees, offsets=None):
    """Returns a fitted motion from each joint's (T, 3) local rotation vectors, in degrees."""
    count = len(next(iter(local_degrees.values())))
    offsets = standard_offsets(1.8) if offsets is None else offsets
    world = []
    for joint, parent in zip(BODY.joints, BODY.parents, strict=True):
        local = Rotation.from_rotvec(local_degrees.get(joint, np.zeros((count, 3))), degrees=True)
        world.append(world[parent] * local if world else local)
    positions = forward_kinematics(BODY, offsets, np.stack([rotation.as_matrix() for rotation in world], axis=1))
    positions += [0.5, 0.2, 0.02 - positions[0, :, 2].min()]
    rotations = np.stack([rotation.as_quat(canonical=True, scalar_first=True) for rotation in world], axis=1)
    states = np.full((count, len(BODY)), State.MEASURED, np.uint8)
    return Motion(BODY, np.arange(count), np.arange(count) / 30, positions, states, "world", rotations, offsets)


def somersault():
    """Returns just over two forward somersaults, with a tuck that takes the knees through 90 degrees."""
    phase = np.linspace(0, 1, 61)
    tuck = np.sin(np.pi * phase)
    about_left = {"pelvis": 730 * phase, "left_knee": 135 * tuck, "right_knee": 180 * np.minimum(phase, 0.75)}
    about_left |= {"left_hip": -120 * tuck, "right_hip": -120 * tuck}
    return motion_from_rotations({joint: np.outer(degrees, [0, 1, 0]) for joint, degrees in about_left.items()})


def incomplete_motion():
    """Returns a motion that starts late, has a gap of five frames, and has no observed legs."""
    motion = random_motion(3).take(np.r_[6:20, 25:40])
    legs = np.array([joint.endswith(("knee", "ankle", "toe", "heel")) for joint in BODY.joints])
    positions = np.where(legs[:, None], np.nan, motion.positions)
    return replace(motion, positions=positions, states=np.where(legs, State.UNSEEN, motion.states))


class GlbFile:
    def __init__(self, path):
        data = path.read_bytes()
        magic, version, length, text_length = struct.unpack_from("<4sIII", data)
        assert (magic, version, length) == (b"glTF", 2, len(data))
        self.json, self._buffer = json.loads(data[20 : 20 + text_length]), data[28 + text_length :]
        self.names = [node["name"] for node in self.json["nodes"]]
        (animation,) = self.json["animations"]
        samplers = animation["samplers"]
        self.times = self.array(samplers[0]["input"])[:, 0]
        self.tracks = {
            (channel["target"]["node"], channel["target"]["path"]): self.array(samplers[channel["sampler"]]["output"])
            for channel in animation["channels"]
        }
        self.primitives = self.json["meshes"][0]["primitives"]

    def array(self, index):
        accessor = self.json["accessors"][index]
        start = self.json["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get("byteOffset", 0)
        width = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}[accessor["type"]]
        dtype = {5126: "<f4", 5125: "<u4", 5123: "<u2"}[accessor["componentType"]]
        return np.frombuffer(self._buffer, dtype, accessor["count"] * width, start).reshape(-1, width).copy()

    def matrices(self, key=None):
        """Returns each node's (4, 4) transform to the world, at one keyframe or at rest."""
        keyed = {} if key is None else {target: values[key] for target, values in self.tracks.items()}
        world = np.zeros((len(self.names), 4, 4))

        def visit(index, parent_transform):
            node, local = self.json["nodes"][index], np.eye(4)
            local[:3, :3] = Rotation.from_quat(keyed.get((index, "rotation"), [0, 0, 0, 1])).as_matrix()
            local[:3, 3] = keyed.get((index, "translation"), node.get("translation", 0))
            world[index] = parent_transform @ local
            for child in node.get("children", []):
                visit(child, world[index])

        for index in self.json["scenes"][0]["nodes"]:
            visit(index, np.eye(4))
        return world

    def joints(self, key=None):
        return self.matrices(key)[[self.names.index(bone) for bone in BONE_JOINTS], :3, 3]

    def attribute(self, name):
        return np.concatenate([self.array(primitive["attributes"][name]) for primitive in self.primitives])

    def vertices(self, key=None):
        (skin,) = self.json["skins"]
        skinning = self.matrices(key)[skin["joints"]] @ self.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
        blended = np.einsum("vk,vkij->vij", self.attribute("WEIGHTS_0"), skinning[self.attribute("JOINTS_0")])
        return np.einsum("vij,vj->vi", blended[:, :3, :3], self.attribute("POSITION")) + blended[:, :3, 3]

    def triangles(self):
        counts = [len(self.array(primitive["attributes"]["POSITION"])) for primitive in self.primitives]
        firsts = np.cumsum([0, *counts[:-1]])
        return np.concatenate(
            [self.array(p["indices"]) + n for p, n in zip(self.primitives, firsts, strict=True)]
        ).reshape(-1, 3)

    def inside(self, points, key=None):
        """Whether each of the (N, 3) points is inside the mesh, by its winding number."""
        a, b, c = np.moveaxis(self.vertices(key)[self.triangles()] - points[:, None, None], 2, 0)
        a, b, c = (corner / np.linalg.norm(corner, axis=-1, keepdims=True) for corner in (a, b, c))
        halves = np.arctan2(np.sum(a * np.cross(b, c), axis=-1), 1 + np.sum(a * b + b * c + c * a, axis=-1))
        return halves.sum(axis=1) / (2 * np.pi) > 0.5


# A toe joint is the tip of the foot, so it may lie on the surface.
INSIDE_MESH = np.array([not bone.endswith("Toe_End") for bone in BONE_JOINTS])
