"""The joint hierarchy of an animation file, posed by forward kinematics."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.geometry import rotation_from_vector

_BYTES_PER_JOINT_FRAME = 8 * (3 + 9)  # a float64 position and rotation matrix


@dataclass(frozen=True, eq=False)
class JointTree:
    """A posed hierarchy, in the file's own unit and axes.

    Attributes:
        names: N names; empty for an end site.
        parents: N indices, with each parent before its children. The root is first, and is its own parent.
        rest: (N, 3) positions in the rest pose.
        positions: (T, N, 3); NaN where the file has no value.
    """

    names: list[str]
    parents: list[int]
    rest: np.ndarray
    positions: np.ndarray

    def path_from_root(self, joint: int) -> list[int]:
        """Returns the joints from the root to this joint, inclusive."""
        chain = [joint]
        while chain[-1]:
            chain.append(self.parents[chain[-1]])
        return chain[::-1]

    def descendants(self, joint: int) -> list[int]:
        subtree = {joint}
        for other, parent in enumerate(self.parents):
            if parent in subtree:
                subtree.add(other)
        return sorted(subtree - {joint})

    def rest_distance(self, first: int, second: int) -> float:
        return float(np.linalg.norm(self.rest[first] - self.rest[second]))


def require_tree_within_limits(path: Path, joints: int, frames: int) -> None:
    """Bounds the posed tree's memory. A joint without channels adds nothing to the file's frames, but is posed too."""
    limits.require_within(limits.JOINTS, joints, path)
    limits.require_unpacked_size(_BYTES_PER_JOINT_FRAME * joints * frames, path)


def pose_joint_tree(
    names: list[str], parents: list[int], offsets: np.ndarray, local_transforms: Iterable[tuple[np.ndarray, np.ndarray]]
) -> JointTree:
    """Poses a tree from (N, 3) rest offsets and each joint's local (T, 3) translation and (T, 3, 3) rotation."""
    rest: list[np.ndarray] = []
    positions: list[np.ndarray] = []
    rotations: list[np.ndarray] = []
    for parent, offset, (position, rotation) in zip(parents, offsets, local_transforms, strict=True):
        if rest:
            offset = rest[parent] + offset
            position = positions[parent] + (rotations[parent] @ position[..., None])[..., 0]
            rotation = rotations[parent] @ rotation
        rest.append(offset)
        positions.append(position)
        rotations.append(rotation)
    return JointTree(names, parents, np.array(rest), np.stack(positions, axis=1))


def euler_rotations(axes: str, radians: np.ndarray) -> np.ndarray:
    """Returns (..., 3, 3) matrices for (..., len(axes)) Euler angles. "zxy" gives Rz Rx Ry, for column vectors."""
    rotations = np.broadcast_to(np.eye(3), (*radians.shape[:-1], 3, 3))
    for index, axis in enumerate(axes):
        rotations = rotations @ rotation_from_vector(radians[..., index, None] * np.eye(3)["xyz".index(axis)])
    return rotations
