"""Reads the meshes of a glTF document, in its rest pose."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinetrace.body.retargeting.node_motion import NodeTree
from kinetrace.body.skinning.armature import vertex_normals
from kinetrace.core.geometry import unit_vector
from kinetrace.formats.animation.gltf_document import GltfDocument, JsonObject

_TRIANGLES, _TRIANGLE_STRIP, _TRIANGLE_FAN = 4, 5, 6


@dataclass(frozen=True, eq=False)
class RestMesh:
    """One primitive, without its morph targets. A mesh that has no skin is bound to its own node.

    Attributes:
        node: the node that holds it.
        vertices, normals: (V, 3) in the world.
        triangles: (F, 3) vertex indices.
        uv: (V, 2) coordinates in the base colour's texture, from its top left; None if it has none.
        bones, weights: (V, K) the nodes that move each vertex, and their weights.
        material: an index into the document's, if it has one.
    """

    node: int
    vertices: np.ndarray
    normals: np.ndarray
    triangles: np.ndarray
    uv: np.ndarray | None
    bones: np.ndarray
    weights: np.ndarray
    material: int | None


def read_meshes(document: GltfDocument, tree: NodeTree) -> Iterator[RestMesh]:
    """Yields the surfaces in the default scene, or nothing if they are compressed."""
    for index in [] if document.is_compressed else document.descendants(document.top_nodes):
        if (mesh := document["nodes"][index].get("mesh")) is not None:
            for primitive in document["meshes"][mesh]["primitives"]:
                if "POSITION" in primitive["attributes"] and len(triangles := _read_triangles(document, primitive)):
                    yield _read_primitive(document, tree, index, primitive, triangles)


def base_colour(document: GltfDocument, material: int | None) -> JsonObject:
    """The part of a material that has `baseColorFactor` and `baseColorTexture`."""
    return {} if material is None else document["materials"][material].get("pbrMetallicRoughness", {})


def inverse_bind_matrices(document: GltfDocument, skin: JsonObject) -> np.ndarray:
    """(J, 4, 4), for column vectors."""
    if "inverseBindMatrices" not in skin:
        return np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
    return document.read_accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT[: len(skin["joints"])]


def _read_triangles(document: GltfDocument, primitive: JsonObject) -> np.ndarray:
    if "indices" in primitive:
        indices = document.read_accessor(primitive["indices"])[:, 0]
    else:
        indices = np.arange(len(document.read_accessor(primitive["attributes"]["POSITION"])))
    mode, first = primitive.get("mode", _TRIANGLES), np.arange(max(len(indices) - 2, 0))
    if mode == _TRIANGLE_STRIP:
        return indices[np.column_stack([first, first + 1 + first % 2, first + 2 - first % 2])]
    if mode == _TRIANGLE_FAN:
        return indices[np.column_stack([first + 1, first + 2, 0 * first])]
    return (indices if mode == _TRIANGLES else indices[:0]).reshape(-1, 3)


def _read_primitive(
    document: GltfDocument, tree: NodeTree, node: int, primitive: JsonObject, triangles: np.ndarray
) -> RestMesh:
    used, corners = np.unique(triangles, return_inverse=True)  # primitives often share one list of vertices
    triangles, attributes, material = corners.reshape(-1, 3), primitive["attributes"], primitive.get("material")

    def read(name: str) -> np.ndarray:
        return document.read_accessor(attributes[name])[used]

    sets = [name.removeprefix("JOINTS_") for name in attributes if name.startswith("JOINTS_")]
    if sets and (skin_index := document["nodes"][node].get("skin")) is not None:
        skin = document["skins"][skin_index]
        slots, weights = (np.hstack([read(f"{kind}_{number}") for number in sets]) for kind in ("JOINTS", "WEIGHTS"))
        weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        joints = np.array(skin["joints"])
        matrices = tree.transforms[joints] @ inverse_bind_matrices(document, skin)
    else:
        slots, weights = np.zeros((len(used), 1), int), np.ones((len(used), 1))
        joints, matrices = np.array([node]), tree.transforms[[node]]
    blended = np.einsum("vk,vkij->vij", weights, matrices[slots, :3])
    vertices = np.einsum("vij,vj->vi", blended[..., :3], read("POSITION")) + blended[..., 3]
    if np.linalg.det(matrices[0]) < 0:
        triangles = triangles[:, ::-1]
    if "NORMAL" in attributes:
        normals = unit_vector(np.einsum("vij,vj->vi", blended[..., :3], read("NORMAL")))
    else:
        normals = vertex_normals(vertices, triangles)
    uv_name = f"TEXCOORD_{base_colour(document, material).get('baseColorTexture', {}).get('texCoord', 0)}"
    uv = read(uv_name) if uv_name in attributes else None
    return RestMesh(node, vertices, normals, triangles, uv, joints[slots], weights, material)
