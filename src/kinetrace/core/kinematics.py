"""Rigid skeletons.

Each joint starts a segment, which carries the joint's children. With every rotation at identity the body stands
in the anatomical pose: facing +X, its left towards +Y, Z up, arms hanging, feet flat.
"""

import numpy as np

from kinetrace.core.skeleton import Skeleton


def forward_kinematics(skeleton: Skeleton, offsets: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """(..., J, 3) about the root, from (J, 3) offsets in each parent's segment and (..., J, 3, 3) segment-to-world."""
    return positions_from_bones(skeleton, (rotations[..., skeleton.parents, :, :] @ offsets[..., None])[..., 0])


def positions_from_bones(skeleton: Skeleton, bones: np.ndarray) -> np.ndarray:
    """(..., J, 3) about the root, from each joint's vector from its parent."""
    positions = np.moveaxis(bones, -2, 0).copy()
    positions[0] = 0
    for joint, parent in enumerate(skeleton.parents[1:], start=1):
        positions[joint] += positions[parent]
    return np.moveaxis(positions, 0, -2)


def local_rotations(skeleton: Skeleton, rotations: np.ndarray) -> np.ndarray:
    """(..., J, 3, 3) of each segment in its parent's; the root's stays in the world."""
    local = rotations[..., skeleton.parents, :, :].swapaxes(-1, -2) @ rotations
    local[..., 0, :, :] = rotations[..., 0, :, :]
    return local
