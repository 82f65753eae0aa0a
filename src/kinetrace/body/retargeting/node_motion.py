"""A hierarchy of nodes at rest, and a rigid motion of some of them."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinetrace.core.geometry import nearest_rotation

NO_PARENT = -1


@dataclass(frozen=True, eq=False)
class NodeTree:
    """The nodes of a 3D file, in its own order.

    Attributes:
        parents: N indices, with `NO_PARENT` for a node at the top.
        transforms: (N, 4, 4) from each node to the world, at rest.
    """

    parents: list[int]
    transforms: np.ndarray

    @cached_property
    def rotations(self) -> np.ndarray:
        """(N, 3, 3) `transforms` without their translation and scale."""
        return nearest_rotation(self.transforms[:, :3, :3])

    def position(self, node: int) -> np.ndarray:
        return self.transforms[node, :3, 3]

    def path_to(self, node: int) -> list[int]:
        """The nodes from the top down to this one, inclusive."""
        path = [node]
        while self.parents[path[-1]] != NO_PARENT:
            path.append(self.parents[path[-1]])
        return path[::-1]

    def nearest_ancestor(self, node: int, among: Container[int]) -> int | None:
        return next((ancestor for ancestor in self.path_to(node)[-2::-1] if ancestor in among), None)

    def common_ancestor(self, *nodes: int) -> int:
        """The lowest node above all of these, or `NO_PARENT`."""
        levels = zip(*map(self.path_to, nodes), strict=False)
        return [NO_PARENT, *(level[0] for level in levels if len(set(level)) == 1)][-1]


@dataclass(frozen=True, eq=False)
class NodeMotion:
    """The motion of the driven nodes of a `NodeTree`. Every other node stays fixed to its parent.

    Attributes:
        rotations: for each driven node, (T, 3, 3) its rotation from rest, in world axes.
        positions: (T, 3) world positions of the driven nodes that also translate. The topmost is always among them.
    """

    rotations: dict[int, np.ndarray]
    positions: dict[int, np.ndarray]

    def locate(self, tree: NodeTree, node: int, point: np.ndarray | None = None) -> np.ndarray:
        """(T, 3) world positions of a driven node, or of a `point` of the rest pose that moves with it."""
        if point is not None:
            return self.locate(tree, node) + self.rotations[node] @ (point - tree.position(node))
        if node in self.positions:
            return self.positions[node]
        ancestor = tree.nearest_ancestor(node, self.rotations)
        assert ancestor is not None
        return self.locate(tree, ancestor, tree.position(node))

    def local_rotations(self, tree: NodeTree, node: int) -> np.ndarray:
        """(T, 3, 3) from a driven node to its parent."""
        rotations, parent = self.rotations[node] @ tree.rotations[node], tree.parents[node]
        if (ancestor := tree.nearest_ancestor(node, self.rotations)) is not None:
            rotations = self.rotations[ancestor].mT @ rotations
        return rotations if parent == NO_PARENT else tree.rotations[parent].T @ rotations

    def local_translations(self, tree: NodeTree, node: int) -> np.ndarray:
        """(T, 3) positions of a driven node in its parent's frame, and in that frame's unit."""
        positions, parent = self.locate(tree, node), tree.parents[node]
        if (ancestor := tree.nearest_ancestor(node, self.rotations)) is not None:
            offsets = positions - self.locate(tree, ancestor)
            positions = tree.position(ancestor) + np.einsum("tji,tj->ti", self.rotations[ancestor], offsets)
        if parent == NO_PARENT:
            return positions
        return (positions - tree.position(parent)) @ np.linalg.inv(tree.transforms[parent, :3, :3]).T
