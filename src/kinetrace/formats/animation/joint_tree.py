"""A skeleton as an animation file names and poses it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.geometry import rotation_from_vector

_BYTES_PER_JOINT_FRAME = 8 * (3 + 9)  # of a joint in a frame


@dataclass(frozen=True, eq=False)
class JointTree:
    """In the file's own unit and axes.

    Attributes:
        names: N of them; empty for a point that only ends a bone.
        parents: N indices, each before its child; the root is first, and its own parent.
        rest: (N, 3) with no joint turned.
        positions: (T, N, 3); NaN where the file has no value.
    """

    names: list[str]
    parents: list[int]
    rest: np.ndarray
    positions: np.ndarray

    def path_from_root(self, joint: int) -> list[int]:
        """From the root down to the joint itself."""
        line = [joint]
        while line[-1]:
            line.append(self.parents[line[-1]])
        return line[::-1]

    def descendants(self, joint: int) -> list[int]:
        found = {joint}
        for other, parent in enumerate(self.parents):
            if parent in found:
                found.add(other)
        return sorted(found - {joint})

    def rest_distance(self, one: int, other: int) -> float:
        """At rest."""
        return float(np.linalg.norm(self.rest[one] - self.rest[other]))


def require_tree_within_limits(path: Path, joints: int, frames: int) -> None:
    """A joint with no channels takes no room in the file's frames, and as much memory as any other."""
    limits.require_within(limits.JOINTS, joints, path)
    limits.require_unpacked_size(_BYTES_PER_JOINT_FRAME * joints * frames, path)


def pose_joint_tree(
    names: list[str], parents: list[int], offsets: np.ndarray, moves: Iterable[tuple[np.ndarray, np.ndarray]]
) -> JointTree:
    """From (N, 3) offsets at rest and, for each joint in its parent's frame, its (T, 3) place and (T, 3, 3) turn."""
    rest: list[np.ndarray] = []
    positions: list[np.ndarray] = []
    rotations: list[np.ndarray] = []
    for parent, offset, (place, turn) in zip(parents, offsets, moves, strict=True):
        if rest:
            offset = rest[parent] + offset
            place = positions[parent] + (rotations[parent] @ place[..., None])[..., 0]
            turn = rotations[parent] @ turn
        rest.append(offset)
        positions.append(place)
        rotations.append(turn)
    return JointTree(names, parents, np.array(rest), np.stack(positions, axis=1))


def euler_rotations(axes: str, radians: np.ndarray) -> np.ndarray:
    """(..., 3, 3) from (..., len(axes)) angles: for "zxy", Rz Rx Ry on column vectors."""
    rotations = np.broadcast_to(np.eye(3), (*radians.shape[:-1], 3, 3))
    for index, axis in enumerate(axes):
        rotations = rotations @ rotation_from_vector(radians[..., index, None] * np.eye(3)["xyz".index(axis)])
    return rotations
