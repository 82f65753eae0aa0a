"""A glTF 2.0 document and its binary container (GLB).

The JSON is kept as plain dictionaries, so that a user's file keeps its extensions and everything else that is not
edited.
"""

import json
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.body.retargeting.node_motion import NO_PARENT, NodeTree
from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.version import VERSION

ARRAY_BUFFER, ELEMENT_ARRAY_BUFFER = 34962, 34963
POINTER_EXTENSION = "KHR_animation_pointer"  # animates more than nodes
_COMPONENT_TYPES = {"<i1": 5120, "<u1": 5121, "<i2": 5122, "<u2": 5123, "<u4": 5125, "<f4": 5126}
_DTYPES = {code: np.dtype(name) for name, code in _COMPONENT_TYPES.items()}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_ACCESSOR_TYPES = {width: name for name, width in _WIDTHS.items()}
_COMPRESSION_EXTENSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
_MAGIC, _JSON_CHUNK, _BINARY_CHUNK = b"glTF", b"JSON", b"BIN\0"
_HEADER, _CHUNK_HEADER = struct.Struct("<4sII"), struct.Struct("<I4s")

JsonObject = dict[str, Any]


def _empty_root() -> JsonObject:
    return {"asset": {"version": "2.0", "generator": f"kinetrace {VERSION}"}, "scene": 0, "scenes": [{"nodes": []}]}


@dataclass(eq=False)
class GltfDocument:
    """The JSON, and the first buffer, which holds its arrays and images."""

    root: JsonObject = field(default_factory=_empty_root)
    buffer: bytearray = field(default_factory=bytearray)

    @classmethod
    def read(cls, path: Path) -> "GltfDocument":
        """Reads a GLB file. Damage to its contents shows later, as a ValueError, LookupError or TypeError."""
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise InputError(f"{path}: it is not a GLB or VRM file. Export the character as binary glTF (.glb).")
        limits.require_within(limits.CHARACTER_BYTES, path.stat().st_size, path)
        data, start = memoryview(path.read_bytes()), _HEADER.size
        chunks: dict[bytes, memoryview] = {}
        if len(data) < _HEADER.size or len(data) < (length := _HEADER.unpack_from(data)[2]):
            raise InputError(f"{path}: it is truncated. Copy or export it again.")
        while start + _CHUNK_HEADER.size <= length and len(chunks) < 2:
            size, kind = _CHUNK_HEADER.unpack_from(data, start)
            if kind in chunks:
                break
            chunks[kind] = data[start + _CHUNK_HEADER.size :][:size]
            start += _CHUNK_HEADER.size + size
        return cls(json.loads(bytes(chunks[_JSON_CHUNK]).rstrip(b"\0")), bytearray(chunks.get(_BINARY_CHUNK, b"")))

    def to_bytes(self) -> bytes:
        self._align_buffer()
        buffers = [{"byteLength": len(self.buffer)}, *self.root.get("buffers", [])[1:]] if self.buffer else []
        root = {key: value for key, value in (self.root | {"buffers": buffers}).items() if value != []}
        text = json.dumps(root, separators=(",", ":")).encode()
        chunks = [(_JSON_CHUNK, text + b" " * (-len(text) % 4)), (_BINARY_CHUNK, bytes(self.buffer))]
        body = b"".join(_CHUNK_HEADER.pack(len(data), kind) + data for kind, data in chunks if data)
        return _HEADER.pack(_MAGIC, 2, _HEADER.size + len(body)) + body

    def __getitem__(self, collection: str) -> list[JsonObject]:
        """One of the top-level lists, such as "nodes"."""
        return self.root.setdefault(collection, [])

    def add(self, collection: str, item: JsonObject) -> int:
        self[collection].append(item)
        return len(self[collection]) - 1

    @property
    def top_nodes(self) -> list[int]:
        """The default scene's own list."""
        return self["scenes"][self.root.get("scene", 0)]["nodes"]

    @property
    def is_compressed(self) -> bool:
        """Whether its meshes need a decoder that we lack. They are still copied as they are."""
        return bool(_COMPRESSION_EXTENSIONS.intersection(self.root.get("extensionsUsed", ())))

    def add_accessor(
        self, values: np.ndarray, dtype: str = "<f4", target: int | None = None, bounds: bool = False
    ) -> int:
        """Stores (N, ...) values and returns the index of their accessor."""
        rows = values.reshape(len(values), -1).astype(dtype)
        self._align_buffer()
        view = {"buffer": 0, "byteOffset": len(self.buffer), "byteLength": rows.nbytes}
        self.buffer += rows.tobytes()
        accessor: JsonObject = {
            "bufferView": self.add("bufferViews", view | ({"target": target} if target else {})),
            "componentType": _COMPONENT_TYPES[dtype],
            "count": len(rows),
            "type": _ACCESSOR_TYPES[rows.shape[1]],
        }
        if bounds:
            accessor |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        return self.add("accessors", accessor)

    def read_accessor(self, index: int) -> np.ndarray:
        """(N, width) values. Normalised integers become fractions."""
        accessor = self["accessors"][index]
        dtype, width = _DTYPES[accessor["componentType"]], _WIDTHS[accessor["type"]]
        values = self._read_rows(accessor, accessor["count"], width, dtype)
        if changes := accessor.get("sparse"):
            rows = changes["indices"]
            rows = self._read_rows(rows, changes["count"], 1, _DTYPES[rows["componentType"]])[:, 0]
            values[rows] = self._read_rows(changes["values"], changes["count"], width, dtype)
        if accessor.get("normalized"):
            return np.maximum(values / np.iinfo(dtype).max, -1)
        return values.astype(float if dtype.kind == "f" else int)

    def read_view(self, index: int) -> bytearray:
        view = self["bufferViews"][index]
        start = view.get("byteOffset", 0)
        return self.buffer[start : start + view["byteLength"]]

    def node_tree(self) -> NodeTree:
        nodes = self["nodes"]
        parents, transforms = [NO_PARENT] * len(nodes), np.array([local_transform(node) for node in nodes])
        for index, node in enumerate(nodes):
            for child in node.get("children", ()):
                if parents[child] != NO_PARENT or child < 0:
                    raise ValueError("a node has two parents")
                parents[child] = index
        order = self.descendants([index for index, parent in enumerate(parents) if parent == NO_PARENT])
        if len(order) != len(nodes):
            raise ValueError("the nodes form a cycle")
        for index in order:
            if parents[index] != NO_PARENT:
                transforms[index] = transforms[parents[index]] @ transforms[index]
        return NodeTree(parents, transforms)

    def descendants(self, nodes: list[int]) -> list[int]:
        """These nodes and all below them, with parents before their children."""
        order = list(nodes)
        for node in order:
            order += self["nodes"][node].get("children", ())
        return order

    def _read_rows(self, source: JsonObject, count: int, width: int, dtype: np.dtype) -> np.ndarray:
        if "bufferView" not in source:
            if count > len(self.buffer):
                raise ValueError("an accessor is longer than the file")
            return np.zeros((count, width), dtype)
        view = self["bufferViews"][source["bufferView"]]
        start = view.get("byteOffset", 0) + source.get("byteOffset", 0)
        strides = max(view.get("byteStride", 0), width * dtype.itemsize), dtype.itemsize
        return np.ndarray((count, width), dtype, self.buffer, start, strides).copy()

    def _align_buffer(self) -> None:
        self.buffer += bytes(-len(self.buffer) % 4)


def local_transform(node: JsonObject) -> np.ndarray:
    """(4, 4) from a node to its parent."""
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T  # glTF matrices are column-major
    transform, (x, y, z, w) = np.eye(4), node.get("rotation", (0, 0, 0, 1))
    transform[:3, :3] = rotation_from_quaternion(np.array([w, x, y, z], float)) * np.array(node.get("scale", 1), float)
    transform[:3, 3] = node.get("translation", 0)
    return transform


def decompose_transform(transform: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (3,) translation, (3, 3) rotation and (3,) scale of a (4, 4) transform without shear."""
    linear = transform[:3, :3]
    scale = np.linalg.norm(linear, axis=0) * (-1 if np.linalg.det(linear) < 0 else 1)
    return transform[:3, 3], linear / scale if scale.all() else np.eye(3), scale
