"""Forward kinematics of a rigid skeleton.

Each joint is the origin of a segment, to which the joint's children are attached. With every rotation at identity the
body stands in the anatomical pose: facing +X, its left towards +Y, Z up, arms hanging, feet flat.
"""

import numpy as np

from kinetrace.core.skeleton import Skeleton


def forward_kinematics(skeleton: Skeleton, offsets: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Returns (..., J, 3) joint positions relative to the root.

    Args:
        offsets: (J, 3) each joint's position in its parent's segment frame.
        rotations: (..., J, 3, 3) from each segment's frame to the world.
    """
    return positions_from_bones(skeleton, (rotations[..., skeleton.parents, :, :] @ offsets[..., None])[..., 0])


def positions_from_bones(skeleton: Skeleton, bones: np.ndarray) -> np.ndarray:
    """Returns (..., J, 3) root-relative joint positions, from (..., J, 3) vectors from each joint's parent."""
    positions = np.moveaxis(bones, -2, 0).copy()
    positions[0] = 0
    for joint, parent in enumerate(skeleton.parents[1:], start=1):
        positions[joint] += positions[parent]
    return np.moveaxis(positions, 0, -2)


def local_rotations(skeleton: Skeleton, rotations: np.ndarray) -> np.ndarray:
    """Converts (..., J, 3, 3) segment-to-world rotations to segment-to-parent. The root's is unchanged."""
    local = rotations[..., skeleton.parents, :, :].swapaxes(-1, -2) @ rotations
    local[..., 0, :, :] = rotations[..., 0, :, :]
    return local
