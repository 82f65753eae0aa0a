"""Writes `person<ID>.glb`: binary glTF 2.0 with a skinned, animated mannequin."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pygltflib as gltf

from kinetrace.body.skinning.armature import ARMATURE, SkinnedMesh, TPose, child_bones
from kinetrace.body.skinning.mannequin import build_mannequin
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.capture import CaptureData
from kinetrace.core.geometry import quaternion_from_rotation, unroll_quaternions
from kinetrace.core.options import Progress
from kinetrace.core.version import VERSION
from kinetrace.formats.animation.clips import AnimationClip, build_clips

_ACCESSOR_TYPES = {1: gltf.SCALAR, 3: gltf.VEC3, 4: gltf.VEC4, 16: gltf.MAT4}
_COMPONENT_TYPES = {"<f4": gltf.FLOAT, "<u2": gltf.UNSIGNED_SHORT, "<u4": gltf.UNSIGNED_INT}
_MAX_BONES_PER_VERTEX = 4  # glTF readers need not support more


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    return write_skinned(capture, folder, progress, "Writing GLB", build_mannequin, ".glb")


def write_skinned(
    capture: CaptureData,
    folder: Path,
    progress: Progress,
    stage: str,
    build_surfaces: Callable[[TPose], list[SkinnedMesh]],
    suffix: str,
) -> list[str]:
    """Writes a file for each person, with the surfaces that `build_surfaces` makes for their rest pose."""
    notes = []
    for clip in build_clips(capture, stage, progress):
        path = folder / f"{clip.name}{suffix}"
        path.write_bytes(_encode(clip, build_surfaces(clip.rest)))
        notes += clip.notes(path.name)
    return notes


class _GltfBuilder:
    """Builds a glTF document and the single buffer that holds its arrays."""

    def __init__(self) -> None:
        self.root = gltf.GLTF2(asset=gltf.Asset(generator=f"kinetrace {VERSION}"))
        self._buffer = bytearray()

    def add_accessor(
        self, values: np.ndarray, dtype: str = "<f4", target: int | None = None, bounds: bool = False
    ) -> int:
        """Stores (N, ...) values and returns the index of their accessor."""
        rows = values.reshape(len(values), -1).astype(dtype)
        view = gltf.BufferView(buffer=0, byteOffset=len(self._buffer), byteLength=rows.nbytes, target=target)
        accessor = gltf.Accessor(
            bufferView=len(self.root.bufferViews),
            componentType=_COMPONENT_TYPES[dtype],
            count=len(rows),
            type=_ACCESSOR_TYPES[rows.shape[1]],
        )
        if bounds:
            accessor.min, accessor.max = rows.min(axis=0).tolist(), rows.max(axis=0).tolist()
        self._buffer += rows.tobytes()
        self.root.bufferViews.append(view)
        self.root.accessors.append(accessor)
        return len(self.root.accessors) - 1

    def to_bytes(self) -> bytes:
        self.root.buffers = [gltf.Buffer(byteLength=len(self._buffer))]
        self.root.set_binary_blob(bytes(self._buffer))
        return b"".join(self.root.save_to_bytes())


def _encode(clip: AnimationClip, surfaces: list[SkinnedMesh]) -> bytes:
    """Encodes the file. Its nodes are the bones, in the order of `ARMATURE`, then the armature and the mesh."""
    builder = _GltfBuilder()
    root, bones = builder.root, list(range(len(ARMATURE)))
    # Raises the rest pose so that it stands on the floor.
    floor_offset = np.array([0, -min(surface.vertices[:, 1].min() for surface in surfaces), 0])
    offsets = np.vstack([floor_offset, clip.rest.offsets[1:]])
    root.nodes = [
        *(gltf.Node(name=ARMATURE.joints[b], translation=offsets[b].tolist(), children=child_bones(b)) for b in bones),
        gltf.Node(name=clip.name, children=[0]),
        gltf.Node(name=f"{clip.name}_figure", mesh=0, skin=0),
    ]
    root.scene, root.scenes = 0, [gltf.Scene(nodes=[len(bones), len(bones) + 1])]

    inverse_bind = np.tile(np.eye(4), (len(bones), 1, 1))
    # glTF matrices are column-major, so the translation is the last row here.
    inverse_bind[:, 3, :3] = -(clip.rest.heads + floor_offset)
    root.skins = [
        gltf.Skin(name=clip.name, joints=bones, skeleton=0, inverseBindMatrices=builder.add_accessor(inverse_bind))
    ]
    root.meshes = [
        gltf.Mesh(name=clip.name, primitives=[_build_primitive(builder, surface, floor_offset) for surface in surfaces])
    ]
    root.animations = [_build_animation(builder, clip)]
    return builder.to_bytes()


def _build_primitive(builder: _GltfBuilder, surface: SkinnedMesh, floor_offset: np.ndarray) -> gltf.Primitive:
    bones = np.argsort(-surface.weights, axis=1)[:, :_MAX_BONES_PER_VERTEX]
    weights = np.take_along_axis(surface.weights, bones, axis=1)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    attributes = gltf.Attributes(
        POSITION=builder.add_accessor(surface.vertices + floor_offset, target=gltf.ARRAY_BUFFER, bounds=True),
        NORMAL=builder.add_accessor(surface.normals, target=gltf.ARRAY_BUFFER),
        JOINTS_0=builder.add_accessor(np.where(weights > 0, bones, 0), "<u2", gltf.ARRAY_BUFFER),
        WEIGHTS_0=builder.add_accessor(weights, target=gltf.ARRAY_BUFFER),
    )
    pbr = gltf.PbrMetallicRoughness(baseColorFactor=[*surface.color, 1], metallicFactor=0, roughnessFactor=0.55)
    builder.root.materials.append(gltf.Material(name=surface.name, pbrMetallicRoughness=pbr))
    indices = builder.add_accessor(surface.triangles.ravel(), "<u4", gltf.ELEMENT_ARRAY_BUFFER)
    return gltf.Primitive(attributes=attributes, indices=indices, material=len(builder.root.materials) - 1)


def _build_animation(builder: _GltfBuilder, clip: AnimationClip) -> gltf.Animation:
    quaternions = unroll_quaternions(apply_in_chunks(quaternion_from_rotation, clip.local_rotations))
    quaternions = np.roll(quaternions, -1, axis=-1)  # glTF puts w last
    tracks = [(0, "translation", clip.root_positions)]
    tracks += [(bone, "rotation", quaternions[:, bone]) for bone in range(len(ARMATURE)) if child_bones(bone)]
    times = builder.add_accessor(clip.times, bounds=True)
    return gltf.Animation(
        name=clip.name,
        samplers=[gltf.AnimationSampler(input=times, output=builder.add_accessor(values)) for _, _, values in tracks],
        channels=[
            gltf.AnimationChannel(sampler=index, target=gltf.AnimationChannelTarget(node=bone, path=path))
            for index, (bone, path, _) in enumerate(tracks)
        ],
    )
