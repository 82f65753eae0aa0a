"""Reads a user's rigged character from a GLB or VRM file, and finds its humanoid bones."""

import functools
import re
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from kinetrace.body.retargeting.humanoid import (
    ARM_BONES,
    BONE_SIDES,
    FINGERS,
    LEG_BONES,
    SPINE_BONES,
    Humanoid,
    standing_axes,
)
from kinetrace.body.retargeting.node_motion import NO_PARENT, NodeTree
from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.files import file_signature
from kinetrace.core.geometry import unit_vector
from kinetrace.formats.animation.bone_names import find_body_joints
from kinetrace.formats.animation.gltf_document import GltfDocument
from kinetrace.formats.animation.gltf_meshes import RestMesh, read_meshes
from kinetrace.formats.animation.joint_tree import JointTree

# The name of each of Mixamo's bones among Unity's `HumanBodyBones`. VRM 0 has the same, starting in lower case.
_UNITY_LIMBS = {"Shoulder": "Shoulder", "Arm": "UpperArm", "ForeArm": "LowerArm", "Hand": "Hand"}
_UNITY_LIMBS |= {"UpLeg": "UpperLeg", "Leg": "LowerLeg", "Foot": "Foot", "ToeBase": "Toes"}
_UNITY_LIMBS |= {
    f"Hand{finger}{number}": finger.replace("Pinky", "Little") + phalanx
    for finger in FINGERS
    for number, phalanx in enumerate(("Proximal", "Intermediate", "Distal"), start=1)
}
UNITY_NAMES = {"Hips": "Hips", "Spine": "Spine", "Spine1": "Chest", "Spine2": "UpperChest", "Neck": "Neck"}
UNITY_NAMES |= {"Head": "Head"} | {side + a: side + b for side in BONE_SIDES for a, b in _UNITY_LIMBS.items()}

_LIMB_JOINTS = dict(zip(ARM_BONES + LEG_BONES, ("shoulder", "elbow", "wrist", "hip", "knee", "ankle"), strict=True))
_LIMB_WORDS = dict(zip(_LIMB_JOINTS, ("upper arm", "forearm", "hand", "thigh", "shin", "foot"), strict=True))
_FINGER_PATTERNS = {
    "Thumb": "thumb|finger0",
    "Index": "index|finger1",
    "Middle": "mid|finger2",
    "Ring": "ring|finger3",
    "Pinky": "pinky|little|finger4",
}
_MAX_SCALE_ERROR = 0.01  # of a bone's axes, from having one length and being perpendicular
# Without a mesh to measure, the heel, the toe and the sole are this far from the ankle, in leg lengths.
_HEEL_LENGTH, _TOE_LENGTH, _ANKLE_HEIGHT, _MAX_ANKLE_HEIGHT = 0.07, 0.21, 0.09, 0.5


@dataclass(frozen=True, eq=False)
class Character:
    """A character's file, without the animations that it came with."""

    path: Path
    humanoid: Humanoid
    _document: GltfDocument

    def copy_document(self) -> GltfDocument:
        return deepcopy(self._document)

    @property
    def is_vrm0(self) -> bool:
        return _vrm_version(self._document) == 0


def read_character(path: Path) -> Character:
    """Raises InputError unless the file holds a humanoid that can be animated."""
    try:
        with np.errstate(all="ignore"):  # values that are not finite are refused
            return _read_character(path, path.absolute(), file_signature(path))
    except OSError as error:
        raise InputError(f"{path}: it cannot be opened ({error.strerror}). Check `character`.") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: its glTF data is damaged ({error}). Export the character again.") from error


@functools.lru_cache(maxsize=1)
def _read_character(path: Path, *_cache_key: object) -> Character:
    document = GltfDocument.read(path)
    limits.require_within(limits.JOINTS, len(document["nodes"]), path)
    uris = [item.get("uri", "data:") for item in document["images"]] + [
        b["uri"] for b in document["buffers"] if "uri" in b
    ]
    if any("uri" in buffer for buffer in document["buffers"]) or not all(uri.startswith("data:") for uri in uris):
        raise InputError(f"{path}: it refers to other files. Export it as one GLB, with its textures embedded.")
    if not document["nodes"]:
        raise InputError(f"{path}: it has no skeleton. Export the character with its armature.")
    document["animations"].clear()
    tree = document.node_tree()
    if not document["scenes"]:
        document.add("scenes", {"nodes": [node for node, parent in enumerate(tree.parents) if parent == NO_PARENT]})
    top_nodes = document.top_nodes
    if not np.isfinite(tree.transforms).all():
        raise ValueError("a node's transform is not a number")
    if len(set(top_nodes)) < len(top_nodes) or any(tree.parents[node] != NO_PARENT for node in top_nodes):
        raise ValueError("the scene holds a node twice")
    limits.require_within(limits.NESTING, len(tree.path_to(document.descendants(top_nodes)[-1])), path)

    bones = _find_bones_by_name(document, tree) if _vrm_version(document) is None else _read_vrm_bones(document)
    _require_limbs(path, document, tree, bones)
    if "Hips" not in bones:
        bones |= _find_trunk_bones(path, tree, bones)
    _require_rigid_bones(path, document, tree, bones)
    meshes = list(read_meshes(document, tree))
    soles = np.array([_find_sole(document, tree, bones, meshes, side) for side in BONE_SIDES])
    if not np.isfinite(soles).all():
        raise ValueError("a vertex is not a number")
    return Character(path, Humanoid(tree, bones, soles), document)


def _vrm_version(document: GltfDocument) -> int | None:
    extensions = document.root.get("extensions", {})
    return 1 if "VRMC_vrm" in extensions else 0 if "VRM" in extensions else None


def _read_vrm_bones(document: GltfDocument) -> dict[str, int]:
    """A VRM file lists its humanoid bones, whatever their nodes are called."""
    names, extensions = {unity.lower(): bone for bone, unity in UNITY_NAMES.items()}, document.root["extensions"]
    if _vrm_version(document) == 0:
        entries = {entry["bone"]: entry for entry in extensions["VRM"]["humanoid"]["humanBones"]}
    else:
        entries = extensions["VRMC_vrm"]["humanoid"]["humanBones"]
        for side in BONE_SIDES:  # VRM 1 gave the thumb's bones their anatomical names
            names |= {
                f"{side.lower()}thumb{name}": f"{side}HandThumb{n}" for n, name in ((1, "metacarpal"), (2, "proximal"))
            }
    in_scene = set(document.descendants(document.top_nodes))
    return {
        names[name.lower()]: entry["node"]
        for name, entry in entries.items()
        if name.lower() in names and entry.get("node") in in_scene
    }


def _find_bones_by_name(document: GltfDocument, tree: NodeTree) -> dict[str, int]:
    """The limbs, fingers, toes and head. A mesh may be called Head too, so joints of skins come first."""
    joints = {joint for skin in document["skins"] for joint in skin["joints"]}
    nodes = document.descendants(document.top_nodes)
    names = {node: str(document["nodes"][node].get("name", "")) for node in nodes}
    # Some exporters append the node's number to its name.
    if all(re.search(r"_\d+$", names[joint]) for joint in joints):
        names = {node: re.sub(r"_\d+$", "", name) for node, name in names.items()} if joints else names
    if joints:
        names = {
            node: name if node in joints or "mesh" not in document["nodes"][node] else ""
            for node, name in names.items()
        }
    rows = {NO_PARENT: 0} | {node: row for row, node in enumerate(nodes, start=1)}
    rest = np.vstack([np.zeros(3), tree.transforms[nodes, :3, 3]])
    labels = [
        "",
        *(names[node] if not joints or joints.intersection(document.descendants([node])) else "" for node in nodes),
    ]
    found = find_body_joints(JointTree(labels, [0, *(rows[tree.parents[node]] for node in nodes)], rest, rest[None]))
    joint_names = {
        side + bone: f"{side.lower()}_{joint}" for side in BONE_SIDES for bone, joint in _LIMB_JOINTS.items()
    }
    bones = {
        bone: nodes[found[joint] - 1] for bone, joint in (joint_names | {"Head": "head"}).items() if joint in found
    }

    def below(bone: str, pattern: str) -> list[int]:
        candidates = document.descendants([bones[bone]])[1:] if bone in bones else []
        return [node for node in candidates if re.search(pattern, names[node].rpartition(":")[2], re.IGNORECASE)]

    for side in BONE_SIDES:
        bones |= {f"{side}ToeBase": node for node in below(f"{side}Foot", "toe|ball")[:1]}
        for finger, pattern in _FINGER_PATTERNS.items():
            in_palm = [] if finger == "Thumb" else below(f"{side}Hand", "carpal|palm")
            chain = [node for node in below(f"{side}Hand", pattern) if node not in in_palm]
            bones |= {f"{side}Hand{finger}{number}": node for number, node in enumerate(chain[:4], start=1)}
    return bones


def _require_limbs(path: Path, document: GltfDocument, tree: NodeTree, bones: dict[str, int]) -> None:
    missing = [
        f"{side.lower()} {word}"
        for side in BONE_SIDES
        for bone, word in _LIMB_WORDS.items()
        if side + bone not in bones
    ]
    if missing:
        what = "the arms and legs" if len(missing) == 2 * len(_LIMB_WORDS) else f"the {', '.join(missing)}"
        raise InputError(
            f"{path}: no bone was found for {what}. Give the character a skeleton with Mixamo's or Unreal's bone "
            "names, such as LeftForeArm or lowerarm_l, or export it as VRM."
        )
    for side in BONE_SIDES:
        for limb in (ARM_BONES, LEG_BONES):
            for upper, lower in pairwise(bones[side + bone] for bone in limb):
                if upper not in tree.path_to(lower) or np.array_equal(tree.position(upper), tree.position(lower)):
                    first, second = (document["nodes"][node].get("name", node) for node in (upper, lower))
                    raise InputError(
                        f'{path}: the bone "{second}" is not attached to the end of "{first}". '
                        "Export only the deforming bones, with each limb as one chain."
                    )


def _find_trunk_bones(path: Path, tree: NodeTree, limbs: dict[str, int]) -> dict[str, int]:
    """Finds the hips, spine, neck and collar bones from the hierarchy, because their names and number vary."""
    chest = tree.common_ancestor(limbs["LeftArm"], limbs["RightArm"])
    hips = tree.common_ancestor(*(limbs[side + bone] for side in BONE_SIDES for bone in ("Arm", "UpLeg")))
    if hips == NO_PARENT:
        raise InputError(f"{path}: its arms and legs are not parts of one skeleton. Parent them to the hips.")
    legs = tree.path_to(limbs["LeftUpLeg"])
    spine = [node for node in tree.path_to(chest) if node not in legs]
    if len(spine) > len(SPINE_BONES):
        spine = [spine[0], spine[len(spine) // 2], spine[-1]]
    bones = {"Hips": hips} | dict(zip(SPINE_BONES, spine, strict=False))
    for bone, end in {"Neck": "Head", "LeftShoulder": "LeftArm", "RightShoulder": "RightArm"}.items():
        if end in limbs and chest in (chain := tree.path_to(limbs[end]))[:-2]:
            bones[bone] = chain[chain.index(chest) + 1]
    return bones


def _require_rigid_bones(path: Path, document: GltfDocument, tree: NodeTree, bones: dict[str, int]) -> None:
    """Rotating a bone below a stretched or mirrored node would distort it."""
    for node in sorted({ancestor for bone in bones.values() for ancestor in tree.path_to(bone)}):
        linear = tree.transforms[node, :3, :3]
        scales = np.linalg.svd(linear, compute_uv=False)
        if not (np.linalg.det(linear) > 0 and scales[0] < scales[2] * (1 + _MAX_SCALE_ERROR)):
            name = document["nodes"][node].get("name", node)
            raise InputError(f'{path}: "{name}" is mirrored or unevenly scaled. Apply its scale, and export it again.')
    if any(bones["Hips"] not in tree.path_to(node) for node in bones.values()):
        raise InputError(f"{path}: its head, arms and legs are not parts of one skeleton. Parent them to the hips.")
    if abs(np.linalg.det(standing_axes(tree, bones))) < 0.5:
        raise InputError(f"{path}: it does not stand upright with its hips apart. Export it in a T-pose or an A-pose.")


def _find_sole(
    document: GltfDocument, tree: NodeTree, bones: dict[str, int], meshes: list[RestMesh], side: str
) -> np.ndarray:
    """(2, 3) the heel and the toe of a foot, from the extent of the vertices that move with it."""
    axes, foot = standing_axes(tree, bones), document.descendants([bones[f"{side}Foot"]])
    hip, ankle = (tree.position(bones[side + bone]) @ axes for bone in ("UpLeg", "Foot"))
    leg, forward = float(np.linalg.norm(hip - ankle)), np.array([0.0, 0, 1])
    if (toes := bones.get(f"{side}ToeBase")) is not None:
        towards_toes = (tree.position(toes) @ axes - ankle) * [1, 0, 1]
        forward = unit_vector(towards_toes) if towards_toes[2] > _HEEL_LENGTH * leg / 2 else forward
    parts = [mesh.vertices[(np.isin(mesh.bones, foot) * mesh.weights).sum(axis=1) > 0.5] for mesh in meshes]
    if len(vertices := np.vstack([np.zeros((0, 3)), *parts]) @ axes - ankle):
        depth, reach = -vertices[:, 1].min(), np.array([(vertices @ forward).min(), (vertices @ forward).max()])
    else:
        depth = ankle[1] if 0 < ankle[1] < _MAX_ANKLE_HEIGHT * leg else _ANKLE_HEIGHT * leg
        reach = np.array([-_HEEL_LENGTH, _TOE_LENGTH]) * leg
    return (ankle + reach[:, None] * forward - [0, depth, 0]) @ axes.T
