"""Poses a GLB file at each of its keys. It shares no code with kinetrace's reader or writer."""

import json
import struct

import numpy as np
from scipy.spatial.transform import Rotation


class PosedGlb:
    """`rest` is each node's (4, 4) transform to the world, and `posed` its (T, 4, 4). All tracks must have T keys."""

    def __init__(self, path):
        data = path.read_bytes()
        (length,) = struct.unpack_from("<I", data, 12)
        self.json, self._buffer = json.loads(data[20 : 20 + length]), data[28 + length :]
        self.names = [node.get("name") for node in self.json["nodes"]]
        self.tracks = {
            (channel["target"].get("node"), channel["target"]["path"]): self.array(
                animation["samplers"][channel["sampler"]]["output"]
            )
            for animation in self.json.get("animations", ())
            for channel in animation["channels"]
        }
        self.rest = {node: transforms[0] for node, transforms in self.pose({}).items()}
        self.posed = self.pose(self.tracks)

    def array(self, index):
        """The values of an accessor of floats."""
        accessor = self.json["accessors"][index]
        width = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}[accessor["type"]]
        start = self.json["bufferViews"][accessor["bufferView"]].get("byteOffset", 0)
        return np.frombuffer(self._buffer, "<f4", accessor["count"] * width, start).reshape(-1, width).astype(float)

    def path(self, node, point=None):
        """(T, 3) positions of a node, given by index or name, or of a point of the rest pose that moves with it."""
        node = self.names.index(node) if isinstance(node, str) else node
        local = [0, 0, 0, 1] if point is None else np.linalg.solve(self.rest[node], [*point, 1])
        return (self.posed[node] @ local)[:, :3]

    def pose(self, tracks):
        count, world = max(map(len, tracks.values()), default=1), {}
        pending = [(node, np.eye(4)) for node in self.json["scenes"][0]["nodes"]]
        for index, parent in pending:
            node, local = self.json["nodes"][index], np.tile(np.eye(4), (count, 1, 1))
            rotations = Rotation.from_quat(tracks.get((index, "rotation"), node.get("rotation", [0, 0, 0, 1])))
            local[:, :3, :3] = rotations.as_matrix() * node.get("scale", 1)
            local[:, :3, 3] = tracks.get((index, "translation"), node.get("translation", 0))
            world[index] = parent @ local @ np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T
            pending += [(child, world[index]) for child in node.get("children", ())]
        return world
