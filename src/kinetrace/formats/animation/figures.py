"""Assembles a glTF document of animated figures: mannequins, human meshes, or copies of the user's character."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from kinetrace.body.retargeting.humanoid import leg_length
from kinetrace.body.retargeting.node_motion import NO_PARENT, NodeMotion
from kinetrace.body.retargeting.retarget import armature_humanoid, armature_motion, retarget
from kinetrace.body.retargeting.root_motion import root_trajectory
from kinetrace.body.skinning.armature import SkinnedMesh
from kinetrace.body.skinning.mannequin import build_mannequin
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import quaternion_from_rotation, unroll_quaternions
from kinetrace.core.options import AnimationOptions
from kinetrace.formats.animation.character import read_character
from kinetrace.formats.animation.clips import AnimationClip
from kinetrace.formats.animation.gltf_document import (
    ARRAY_BUFFER,
    ELEMENT_ARRAY_BUFFER,
    GltfDocument,
    JsonObject,
    decompose_transform,
    local_transform,
)
from kinetrace.formats.animation.gltf_meshes import inverse_bind_matrices

_MAX_BONES_PER_VERTEX = 4  # glTF readers need not support more
_FIGURE_PARTS = ("nodes", "skins")  # each figure has its own; meshes, materials and arrays can be shared


class FigureAssembler:
    """Builds `document`, which has a single animation with this name."""

    def __init__(self, name: str, options: AnimationOptions) -> None:
        self._options = options
        self._character = read_character(options.character) if options.character else None
        self.document = self._character.copy_document() if self._character else GltfDocument()
        self._template = {part: self.document.root.pop(part, []) for part in _FIGURE_PARTS}
        self._template["scenes"] = [{"nodes": self.document.top_nodes}]
        self._animation: JsonObject = {"name": name, "channels": [], "samplers": []}
        self.document.root |= {"scene": 0, "scenes": [{"nodes": []}], "animations": []}

    def add_figure(
        self, clip: AnimationClip, life_size: bool = False, surfaces: list[SkinnedMesh] | None = None
    ) -> None:
        """With `life_size`, a character is scaled until its legs are as long as the person's.

        Without a character, `surfaces` take the place of the mannequin.
        """
        # The figure numbers its own nodes and skins from zero until it is attached, and shares all else.
        shared = {part: self.document[part] for part in ("accessors", "bufferViews", "meshes", "materials")}
        figure = GltfDocument(shared | deepcopy(self._template), self.document.buffer)
        source = armature_humanoid(clip.rest)
        motion = armature_motion(source, clip.root_positions, clip.local_rotations)
        pelvis_rotations = motion.rotations[0]
        if self._character:
            body = self._character.humanoid
            motion = retarget(body, source, motion, clip.times, clip.contacts)
        else:
            body = source
            _add_armature(figure, clip, surfaces or build_mannequin(clip.rest))
            parents = set(source.tree.parents)
            motion = replace(motion, rotations={n: turns for n, turns in motion.rotations.items() if n in parents})

        hips = body.bones["Hips"]
        path, headings = root_trajectory(motion.positions[hips], pelvis_rotations, clip.times)
        if self._options.in_place:
            motion, path = replace(motion, positions={hips: motion.positions[hips] - path}), np.zeros_like(path)
        if self._options.root_bone:
            root = _find_or_add_root_bone(figure, hips)
            motion = NodeMotion(motion.rotations | {root: headings @ body.axes.T}, motion.positions | {root: path})

        tree, first_node = figure.node_tree(), len(self.document["nodes"])
        times = self.document.add_accessor(clip.times, bounds=True)
        for node in motion.positions:
            self.add_track(first_node + node, "translation", times, motion.local_translations(tree, node))
        for node in motion.rotations:
            self.add_track(first_node + node, "rotation", times, gltf_quaternions(motion.local_rotations(tree, node)))
            _use_separate_transforms(figure["nodes"][node])
        if life_size and self._character:
            _group_and_scale(figure, clip.name, leg_length(source) / leg_length(body))
        self._attach(figure)

    def add_track(self, node: int, path: str, times: int, values: np.ndarray) -> None:
        """`times` is an accessor."""
        self.add_channel({"node": node, "path": path}, times, values)

    def add_channel(self, target: JsonObject, times: int, values: np.ndarray) -> None:
        samplers = self._animation["samplers"]
        self._animation["channels"].append({"sampler": len(samplers), "target": target})
        samplers.append({"input": times, "output": self.document.add_accessor(values)})
        self.document.root["animations"] = [self._animation]

    def _attach(self, figure: GltfDocument) -> None:
        first_node, first_skin = (len(self.document[part]) for part in _FIGURE_PARTS)
        for node in figure["nodes"]:
            node |= {"children": [first_node + child for child in node["children"]]} if "children" in node else {}
            node |= {"skin": first_skin + node["skin"]} if "skin" in node else {}
            if first_node:  # a VRM constraint would refer to the first copy's nodes
                node.pop("extensions", None)
        for skin in figure["skins"]:
            skin["joints"] = [first_node + joint for joint in skin["joints"]]
            skin |= {"skeleton": first_node + skin["skeleton"]} if "skeleton" in skin else {}
        for part in _FIGURE_PARTS:
            self.document[part].extend(figure[part])
        self.document.top_nodes.extend(first_node + node for node in figure.top_nodes)


def gltf_quaternions(rotations: np.ndarray) -> np.ndarray:
    """(T, 4) quaternions x, y, z, w with continuous signs, from (T, 3, 3) matrices."""
    return np.roll(unroll_quaternions(apply_in_chunks(quaternion_from_rotation, rotations)), -1, axis=-1)


def _add_armature(figure: GltfDocument, clip: AnimationClip, surfaces: list[SkinnedMesh]) -> None:
    """Its nodes are the bones, in the armature's order, then their parent and the mesh."""
    source = armature_humanoid(clip.rest)
    # Raises the rest pose so that it stands on the floor.
    floor_offset = np.array([0, -min(surface.vertices[:, 1].min() for surface in surfaces), 0])
    for name, offset in zip(source.bones, [floor_offset, *clip.rest.offsets[1:]], strict=True):
        figure.add("nodes", {"name": name, "translation": offset.tolist()})
    for bone, parent in enumerate(source.tree.parents[1:], start=1):
        figure["nodes"][parent].setdefault("children", []).append(bone)

    inverse_bind = np.tile(np.eye(4), (len(source.bones), 1, 1))
    inverse_bind[:, :3, 3] = -(clip.rest.heads + floor_offset)
    skin = {"name": clip.name, "joints": list(source.bones.values()), "skeleton": 0}
    figure.add("skins", skin | {"inverseBindMatrices": figure.add_accessor(inverse_bind.mT)})
    primitives = [_add_primitive(figure, surface, floor_offset) for surface in surfaces]
    mesh = figure.add("meshes", {"name": clip.name, "primitives": primitives})
    figure.top_nodes.append(figure.add("nodes", {"name": clip.name, "children": [0]}))
    figure.top_nodes.append(figure.add("nodes", {"name": f"{clip.name}_figure", "mesh": mesh, "skin": 0}))


def _add_primitive(figure: GltfDocument, surface: SkinnedMesh, floor_offset: np.ndarray) -> JsonObject:
    bones = np.argsort(-surface.weights, axis=1)[:, :_MAX_BONES_PER_VERTEX]
    weights = np.take_along_axis(surface.weights, bones, axis=1)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    pbr = {"baseColorFactor": [*surface.color, 1], "metallicFactor": 0, "roughnessFactor": 0.55}
    return {
        "attributes": {
            "POSITION": figure.add_accessor(surface.vertices + floor_offset, target=ARRAY_BUFFER, bounds=True),
            "NORMAL": figure.add_accessor(surface.normals, target=ARRAY_BUFFER),
            "JOINTS_0": figure.add_accessor(np.where(weights > 0, bones, 0), "<u2", ARRAY_BUFFER),
            "WEIGHTS_0": figure.add_accessor(weights, target=ARRAY_BUFFER),
        },
        "indices": figure.add_accessor(surface.triangles.ravel(), "<u4", ELEMENT_ARRAY_BUFFER),
        "material": figure.add("materials", {"name": surface.name, "pbrMetallicRoughness": pbr}),
    }


def _find_or_add_root_bone(figure: GltfDocument, hips: int) -> int:
    """Returns the character's own root bone, or a new one that is inserted above the hips."""
    tree, nodes = figure.node_tree(), figure["nodes"]
    joints = {joint for skin in figure["skins"] for joint in skin["joints"]}
    above = tree.path_to(hips)[:-1]
    named = [node for node in above if str(nodes[node].get("name")).rpartition(":")[2].lower() == "root"]
    if existing := named[-1:] or [node for node in above if node in joints]:
        return existing[0]
    root, parent = figure.add("nodes", {"name": "Root", "children": [hips]}), tree.parents[hips]
    siblings = figure.top_nodes if parent == NO_PARENT else nodes[parent]["children"]
    siblings[siblings.index(hips)] = root
    for skin in (skin for skin in figure["skins"] if hips in skin["joints"]):
        matrices = inverse_bind_matrices(figure, skin)
        of_root = local_transform(nodes[hips]) @ matrices[skin["joints"].index(hips)]
        skin["inverseBindMatrices"] = figure.add_accessor(np.concatenate([matrices, [of_root]]).mT)
        skin["joints"].append(root)
        if skin.get("skeleton") == hips:
            skin["skeleton"] = root
    return root


def _use_separate_transforms(node: JsonObject) -> None:
    """glTF does not let an animated node have a matrix."""
    if "matrix" in node:
        translation, rotation, scale = decompose_transform(local_transform(node))
        del node["matrix"]
        node["rotation"] = gltf_quaternions(rotation[None])[0].tolist()
        node |= {"translation": translation.tolist(), "scale": scale.tolist()}


def _group_and_scale(figure: GltfDocument, name: str, scale: float) -> None:
    """A skinned mesh stays at the top, because only its joints place it."""
    nodes, top = figure["nodes"], figure.top_nodes
    grouped = [node for node in top if "skin" not in nodes[node] or "children" in nodes[node]]
    group = figure.add("nodes", {"name": name, "scale": [scale] * 3, "children": grouped})
    top[:] = [group, *(node for node in top if node not in grouped)]
