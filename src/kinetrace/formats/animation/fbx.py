"""Writes `person<ID>.fbx`: what `glb` writes, converted to binary FBX 7.4.

No library that pip can install on every platform writes FBX with skins and animation, except Blender itself.
"""

import base64
from pathlib import Path

import numpy as np

from kinetrace.body.retargeting.node_motion import NO_PARENT
from kinetrace.core.capture import CaptureData
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.options import DEFAULT_ANIMATION, AnimationOptions, Progress
from kinetrace.formats.animation.fbx_binary import FbxRecord, records
from kinetrace.formats.animation.fbx_objects import (
    ROTATION_ORDERS,
    SCENE_ROOT,
    FbxScene,
    animatable,
    choose_rotation_order,
    euler_degrees,
    properties,
    setting,
)
from kinetrace.formats.animation.glb import build_documents
from kinetrace.formats.animation.gltf_document import POINTER_EXTENSION, GltfDocument
from kinetrace.formats.animation.gltf_meshes import RestMesh, base_colour, read_meshes

_CM_PER_M, _MM_PER_INCH, _FILM_WIDTH_MM = 100.0, 25.4, 36.0
_TO_GLTF_CAMERA = np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]])  # an FBX camera looks along +X, and glTF's along -Z
_OFF_AXIS_CM = 0.001
_INHERIT_AS_MATRICES, _FOCAL_LENGTH_MODE, _HORIZONTAL_GATE_FIT = 1, 3, 2


def write(
    capture: CaptureData, folder: Path, progress: Progress, options: AnimationOptions = DEFAULT_ANIMATION
) -> list[str]:
    notes = []
    for clip, document in build_documents(capture, "Writing FBX", progress, options):
        name = f"{clip.name}.fbx"
        (folder / name).write_bytes(encode_fbx(document, clip.rate))
        notes += clip.notes(name) + mesh_notes(document, name)
    return notes


def encode_fbx(document: GltfDocument, rate: float, keep_groups: bool = False) -> bytes:
    """Converts a document from `FigureAssembler`.

    Args:
        keep_groups: keep the nodes above a skeleton. Unreal would take the topmost for the root bone.
    """
    return _FbxConverter(document, rate).convert(keep_groups)


def mesh_notes(document: GltfDocument, filename: str) -> list[str]:
    """What the FBX file lacks of a character's meshes."""
    if document.is_compressed:
        return [f"{filename}: it has no mesh, because the character's is compressed. Export that without compression."]
    if any(primitive.get("targets") for mesh in document["meshes"] for primitive in mesh["primitives"]):
        return [f"{filename}: the character's blend shapes are left out. The GLB file has them."]
    return []


class _FbxConverter:
    """Every node's scale is applied, and the meshes are bound in the rest pose, which all importers read alike."""

    def __init__(self, document: GltfDocument, rate: float) -> None:
        (animation,) = document["animations"]
        self._document, self._tree, self._scene = document, document.node_tree(), FbxScene(animation["name"], rate)
        self._models: dict[int, np.int64] = {}
        self._bones: set[int] = set()
        self._materials: dict[int | None, np.int64] = {}
        self._bind_pose: dict[np.int64, np.ndarray] = {}
        self._rest_shifts: dict[int, np.ndarray] = {}
        self._samplers = {}
        for channel in animation["channels"]:
            target = channel["target"]
            key = target["node"] if "node" in target else target["extensions"][POINTER_EXTENSION]["pointer"]
            self._samplers[key, target["path"]] = animation["samplers"][channel["sampler"]]

    def convert(self, keep_groups: bool) -> bytes:
        document, tree = self._document, self._tree
        joints = {joint for skin in document["skins"] for joint in skin["joints"]}
        for index in document.descendants(document.top_nodes):
            node, is_animated = document["nodes"][index], (index, "rotation") in self._samplers
            if "camera" in node and "size_px" in document["cameras"][node["camera"]].get("extras", {}):
                self._add_camera(node["camera"], self._add_node(index, "Camera"))
            elif index in joints or is_animated or (tree.parents[index] in self._bones and "mesh" not in node):
                self._bones.add(index)
                self._scene.add("NodeAttribute", "", "LimbNode", records(TypeFlags="Skeleton"), self._add_node(index))
            elif keep_groups and tree.parents[index] == NO_PARENT and "children" in node:
                self._scene.add("NodeAttribute", "", "Null", records(TypeFlags="Null"), self._add_node(index, "Null"))
        for mesh in read_meshes(document, tree):
            self._add_mesh(mesh)
        poses = [FbxRecord("PoseNode", (), records(Node=model, Matrix=m.T)) for model, m in self._bind_pose.items()]
        header = records(Type="BindPose", Version=100, NbPoseNodes=len(poses))
        self._scene.add("Pose", "BindPose", "BindPose", header + poses)
        return self._scene.to_bytes()

    def _read_track(self, target: int | str, path: str) -> tuple[np.ndarray, np.ndarray] | None:
        if sampler := self._samplers.get((target, path)):
            return self._document.read_accessor(sampler["input"])[:, 0], self._document.read_accessor(sampler["output"])
        return None

    def _rest_transform(self, node: int | None) -> np.ndarray:
        """(4, 4) from a node to the world, in centimetres and without scale."""
        transform = np.eye(4)
        if node is not None:
            transform[:3] = np.column_stack([self._tree.rotations[node], self._tree.position(node) * _CM_PER_M])
            transform[:3, 3] += self._rest_shifts.get(node, 0)
        return transform

    def _keep_disconnected(self, index: int, ancestor: int | None) -> None:
        """Blender connects a bone that rests exactly on its parent's Y axis, and then ignores its translation."""
        if ancestor in self._bones and (index, "translation") in self._samplers:
            parent = self._rest_transform(ancestor)
            across = np.linalg.solve(parent, self._rest_transform(index))[2, 3]
            if abs(across) < _OFF_AXIS_CM:
                self._rest_shifts[index] = parent[:3, 2] * (_OFF_AXIS_CM - across)

    def _add_node(self, index: int, kind: str = "LimbNode") -> np.int64:
        tree, ancestor = self._tree, self._tree.nearest_ancestor(index, self._models)
        self._keep_disconnected(index, ancestor)
        to_ancestor = np.linalg.inv(self._rest_transform(ancestor))
        rest, parent = to_ancestor @ self._rest_transform(index), tree.parents[index]
        rotations, track = rest[None, :3, :3], self._read_track(index, "rotation")
        if track:
            from_parent = to_ancestor[:3, :3] @ (np.eye(3) if parent == NO_PARENT else tree.rotations[parent])
            rotations = np.concatenate(
                [rotations, from_parent @ rotation_from_quaternion(np.roll(track[1], 1, axis=1))]
            )
        rotations = rotations @ _TO_GLTF_CAMERA if kind == "Camera" else rotations
        order = choose_rotation_order(rotations[1:]) if track else "xyz"
        degrees = euler_degrees(rotations, order)

        name = str(self._document["nodes"][index].get("name", f"node{index}"))
        transform = [
            setting("RotationOrder", "enum", ROTATION_ORDERS[order]),
            setting("RotationActive", "bool", 1),  # without this, the order is ignored
            animatable("Lcl Translation", "Lcl Translation", rest[:3, 3]),
            animatable("Lcl Rotation", "Lcl Rotation", degrees[0]),
        ]
        model = self._add_model(name, kind, transform, SCENE_ROOT if ancestor is None else self._models[ancestor])
        self._models[index] = model
        if kind != "Camera":
            self._bind_pose[model] = self._rest_transform(index)
        if track:
            self._scene.animate(model, "Lcl Rotation", track[0], degrees[1:])
        if track := self._read_track(index, "translation"):
            to_world = np.eye(4) if parent == NO_PARENT else tree.transforms[parent]
            from_parent = to_ancestor @ np.diag([*[_CM_PER_M] * 3, 1]) @ to_world
            self._scene.animate(
                model, "Lcl Translation", track[0], track[1] @ from_parent[:3, :3].T + from_parent[:3, 3]
            )
        return model

    def _add_model(self, name: str, kind: str, transform: list[FbxRecord], parent: np.int64) -> np.int64:
        settings = setting("InheritType", "enum", _INHERIT_AS_MATRICES), setting("DefaultAttributeIndex", "int", 0)
        children = [
            *records(Version=232),
            properties(*settings, *transform),
            *records(Shading=True, Culling="CullingOff"),
        ]
        return self._scene.add("Model", name, kind, children, parent)

    def _add_camera(self, index: int, model: np.int64) -> None:
        camera = self._document["cameras"][index]
        lens, size = camera["perspective"], np.array(camera["extras"]["size_px"], float)
        inches_per_px = _FILM_WIDTH_MM / _MM_PER_INCH / size[0]
        film, offset = size * inches_per_px, (size / 2 - camera["extras"]["principal_point_px"]) * inches_per_px
        zoom = self._read_track(f"/cameras/{index}/perspective/yfov", "pointer")
        focal_lengths_mm = film[1] * _MM_PER_INCH / 2 / np.tan((zoom[1] if zoom else np.array([[lens["yfov"]]])) / 2)
        numbers = {"AspectWidth": size[0], "AspectHeight": size[1], "FilmWidth": film[0], "FilmHeight": film[1]}
        numbers |= {"FilmAspectRatio": size[0] / size[1], "FilmOffsetX": offset[0], "FilmOffsetY": -offset[1]}
        numbers |= {"NearPlane": lens["znear"] * _CM_PER_M, "FarPlane": lens["zfar"] * _CM_PER_M}
        settings = properties(
            *(setting(name, "double", float(value)) for name, value in numbers.items()),
            setting("ApertureMode", "enum", _FOCAL_LENGTH_MODE),
            setting("GateFit", "enum", _HORIZONTAL_GATE_FIT),
            animatable("FocalLength", "Number", focal_lengths_mm[0]),
        )
        children = [settings, *records(TypeFlags="Camera", GeometryVersion=124)]
        attribute = self._scene.add("NodeAttribute", camera["name"], "Camera", children, model)
        if zoom:
            self._scene.animate(attribute, "FocalLength", zoom[0], focal_lengths_mm)

    def _add_mesh(self, mesh: RestMesh) -> None:
        name = str(self._document["nodes"][mesh.node].get("name", "mesh"))
        material = "default" if mesh.material is None else self._document["materials"][mesh.material].get("name")
        model = self._add_model(f"{name}_{material or mesh.material}", "Mesh", [], SCENE_ROOT)
        self._bind_pose[model] = np.eye(4)
        if mesh.material not in self._materials:
            self._materials[mesh.material] = self._add_material(mesh.material, str(material or mesh.material))
        self._scene.connect(self._materials[mesh.material], model)
        geometry = self._scene.add("Geometry", name, "Mesh", _geometry_records(mesh), model)

        # A rigid part is skinned to the bone that it hangs from.
        nodes = np.unique(mesh.bones[mesh.weights > 0]).tolist()
        bones = {
            node: node if node in self._bones else self._tree.nearest_ancestor(node, self._bones) for node in nodes
        }
        if None in bones.values():
            return
        skin = self._scene.add("Deformer", name, "Skin", records(Version=101, Link_DeformAcuracy=50.0), geometry)
        for node, bone in bones.items():
            assert bone is not None
            weights, bind = (mesh.weights * (mesh.bones == node)).sum(axis=1), self._rest_transform(bone)
            vertices = np.flatnonzero(weights).astype(np.int32)
            cluster = [*records(Version=100), FbxRecord("UserData", ["", ""])]
            cluster += records(Indexes=vertices, Weights=weights[vertices])
            cluster += records(Transform=np.linalg.inv(bind).T, TransformLink=bind.T)
            self._scene.connect(self._models[bone], self._scene.add("Deformer", "", "Cluster", cluster, skin))

    def _add_material(self, index: int | None, name: str) -> np.int64:
        """Keeps the base colour and its texture."""
        document, colour = self._document, base_colour(self._document, index)
        diffuse = properties(animatable("DiffuseColor", "Color", colour.get("baseColorFactor", (1, 1, 1))[:3]))
        children = [*records(Version=102, ShadingModel="lambert", MultiLayer=0), diffuse]
        material = self._scene.add("Material", name, "", children)
        texture = colour.get("baseColorTexture")
        if index is None or not texture or (source := document["textures"][texture["index"]].get("source")) is None:
            return material
        image = document["images"][source]
        content = (
            base64.b64decode(image["uri"].partition(",")[2])
            if "uri" in image
            else document.read_view(image["bufferView"])
        )
        filename = f"texture{source}" + (".png" if content.startswith(b"\x89PNG") else ".jpg")
        children = records(Type="TextureVideoClip", Version=202, FileName=filename, RelativeFilename=filename)
        texture = self._scene.add("Texture", filename, "", children)
        children = records(
            Type="Clip", UseMipMap=0, Filename=filename, RelativeFilename=filename, Content=bytes(content)
        )
        self._scene.add("Video", filename, "Clip", children, texture)
        self._scene.connect(texture, material, "DiffuseColor")
        if document["materials"][index].get("alphaMode", "OPAQUE") != "OPAQUE":
            self._scene.connect(texture, material, "TransparentColor")
        return material


def _geometry_records(mesh: RestMesh) -> list[FbxRecord]:
    corners = mesh.triangles.astype(np.int32)
    by_corner = records(MappingInformationType="ByPolygonVertex", ReferenceInformationType="IndexToDirect")
    for_all = records(MappingInformationType="AllSame", ReferenceInformationType="IndexToDirect")
    layers = {
        "LayerElementNormal": by_corner + records(Normals=mesh.normals, NormalsIndex=corners),
        "LayerElementMaterial": for_all + records(Materials=np.zeros(1, np.int32)),
    }
    if mesh.uv is not None:  # FBX counts from the bottom of the image
        layers["LayerElementUV"] = by_corner + records(UV=mesh.uv * [1.0, -1] + [0, 1], UVIndex=corners)
    polygons = corners ^ np.array([0, 0, -1], np.int32)  # inverting the bits of an index ends a polygon
    listed = [FbxRecord("LayerElement", (), records(Type=kind, TypedIndex=0)) for kind in layers]
    return [
        *records(GeometryVersion=124, Vertices=mesh.vertices * _CM_PER_M, PolygonVertexIndex=polygons),
        *(FbxRecord(kind, [0], records(Version=101, Name="") + layer) for kind, layer in layers.items()),
        FbxRecord("Layer", [0], records(Version=100) + listed),
    ]
