"""Pure, batched geometry.

The two ways to write a box: its corners (left, top, right, bottom), and COCO's (left, top, width, height).
"""

import numpy as np


def unit_vector(vectors: np.ndarray) -> np.ndarray:
    """(..., D) vectors scaled to length 1; a zero vector stays zero."""
    return vectors / np.maximum(np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None], 1e-12)


def cross_matrix(vectors: np.ndarray) -> np.ndarray:
    """The (..., 3, 3) matrices that take the cross product with (..., 3) vectors, on their left."""
    matrices = np.zeros((*vectors.shape, 3), vectors.dtype)
    matrices[..., [2, 0, 1], [1, 2, 0]], matrices[..., [1, 2, 0], [2, 0, 1]] = vectors, -vectors
    return matrices


def rotation_from_vector(vectors: np.ndarray) -> np.ndarray:
    """(..., 3, 3) rotations about (..., 3) axes, by each axis's length in radians."""
    angle = np.linalg.norm(vectors, axis=-1)[..., None, None]
    cross = cross_matrix(unit_vector(vectors))
    return np.eye(3, dtype=vectors.dtype) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)


def rotation_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The (..., 3, 3) least rotations that turn directions `start` into `end`, unless they are opposite."""
    axis = np.cross(start, end)
    angle = np.arctan2(np.linalg.norm(axis, axis=-1), np.sum(start * end, axis=-1))
    return rotation_from_vector(unit_vector(axis) * angle[..., None])


def frame_from_axes(left: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(..., 3, 3) rotations whose columns are a body part's forward, left and up; `up` is kept exactly."""
    up = unit_vector(up)
    forward = unit_vector(np.cross(left, up))
    return np.stack([forward, np.cross(up, forward), up], axis=-1)


def nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    """(..., 3, 3). Of the sum of each target's outer product with its point, it best turns points to targets."""
    u, _, vt = np.linalg.svd(matrices)
    u[..., -1] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def align_similarity(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(..., J, 3) points moved, turned and scaled (never mirrored) to lie closest to `target`."""
    centre = target.mean(axis=-2, keepdims=True)
    centred = points - points.mean(axis=-2, keepdims=True)
    turned = centred @ nearest_rotation(centred.swapaxes(-1, -2) @ (target - centre))
    scale = (turned * (target - centre)).sum(axis=(-1, -2)) / np.maximum((centred**2).sum(axis=(-1, -2)), 1e-12)
    return turned * scale[..., None, None] + centre


# Turns our axes (forward, left, up) into those of the ISB and OpenSim (forward, up, right).
TO_ISB = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


def rotation_from_quaternion(quaternions: np.ndarray) -> np.ndarray:
    """(..., 3, 3) from (..., 4) w, x, y, z of any length."""
    return rotation_from_vector(_vector_from_quaternion(quaternions))


def _vector_from_quaternion(quaternions: np.ndarray) -> np.ndarray:
    quaternions = np.where(quaternions[..., :1] < 0, -quaternions, quaternions)
    axis = quaternions[..., 1:]
    return unit_vector(axis) * 2 * np.arctan2(np.linalg.norm(axis, axis=-1), quaternions[..., 0])[..., None]


def quaternion_from_rotation(rotations: np.ndarray) -> np.ndarray:
    """(..., 4) unit w, x, y, z with w >= 0, from (..., 3, 3)."""
    trace = np.trace(rotations, axis1=-2, axis2=-1)[..., None, None]
    outer = np.empty((*rotations.shape[:-2], 4, 4), rotations.dtype)  # 4 q q^T; its largest row is the best kept
    outer[..., :1, :1] = 1 + trace
    outer[..., 1:, 1:] = rotations + rotations.swapaxes(-1, -2) + (1 - trace) * np.eye(3)
    outer[..., 0, 1:] = outer[..., 1:, 0] = rotations[..., [2, 0, 1], [1, 2, 0]] - rotations[..., [1, 2, 0], [2, 0, 1]]
    best = np.diagonal(outer, axis1=-2, axis2=-1).argmax(axis=-1)
    quaternions = unit_vector(np.take_along_axis(outer, best[..., None, None], axis=-2)[..., 0, :])
    return np.where(quaternions[..., :1] < 0, -quaternions, quaternions)


def vector_from_rotation(rotations: np.ndarray) -> np.ndarray:
    """(..., 3) axis times angle, at most pi long, from (..., 3, 3)."""
    return _vector_from_quaternion(quaternion_from_rotation(rotations))


def unroll_quaternions(quaternions: np.ndarray) -> np.ndarray:
    """(T, ..., 4) with signs chosen so that each lies near the one before."""
    flips = np.where(np.sum(quaternions[1:] * quaternions[:-1], axis=-1, keepdims=True) < 0, -1, 1)
    return np.concatenate([quaternions[:1], quaternions[1:] * np.cumprod(flips, axis=0)])


def zxy_angles(rotations: np.ndarray) -> np.ndarray:
    """(..., 3) radians a, b, c for which Rz(a) Rx(b) Ry(c) is each rotation, with b within a right angle."""
    first = np.arctan2(-rotations[..., 0, 1], rotations[..., 1, 1])
    second = np.arctan2(rotations[..., 2, 1], np.hypot(rotations[..., 0, 1], rotations[..., 1, 1]))
    # Read with the first turn undone, the third stays right in gimbal lock too.
    row = np.cos(first)[..., None] * rotations[..., 0, :] + np.sin(first)[..., None] * rotations[..., 1, :]
    return np.stack([first, second, np.arctan2(row[..., 2], row[..., 0])], axis=-1)


def unwrapped_zxy_angles(rotations: np.ndarray) -> np.ndarray:
    """(T, ..., 3) `zxy_angles` of (T, ..., 3, 3) rotations, each set the nearest to the one before.

    Every rotation has two sets. Always taking the same one would flip two angles by half a turn whenever a knee
    bends through a right angle.
    """
    angles = np.concatenate(
        [np.zeros((1, *rotations.shape[1:-1])), zxy_angles(rotations)]
    )  # the first is nearest to rest

    # In gimbal lock only the sum or difference of the outer angles counts, so the first keeps its last value.
    free = np.cos(angles[..., 1]) > 1e-6
    last_free = np.maximum.accumulate(np.where(free, np.arange(len(angles)).reshape(-1, *[1] * (free.ndim - 1)), 0))
    held = np.take_along_axis(angles[..., 0], last_free, axis=0)
    angles[..., 2] -= np.sign(angles[..., 1]) * (held - angles[..., 0])
    angles[..., 0] = held

    others = angles * [1, -1, 1] + np.pi
    same, other = (np.cos(option[1:] - angles[:-1]).sum(axis=-1) for option in (angles, others))
    switched = np.cumsum(other > same, axis=0) % 2 == 1
    angles[1:] = np.where(switched[..., None], others[1:], angles[1:])
    return np.unwrap(angles, axis=0)[1:]


def box_width_height(corners: np.ndarray) -> np.ndarray:
    """(..., 2) width and height of (..., 4 or more) corners."""
    return corners[..., 2:4] - corners[..., :2]


def xyxy_to_xywh(corners: np.ndarray) -> np.ndarray:
    """(..., 4) from (..., 4 or more)."""
    return np.concatenate([corners[..., :2], box_width_height(corners)], axis=-1)


def xywh_to_xyxy(sized: np.ndarray) -> np.ndarray:
    """(..., 4) from (..., 4 or more)."""
    return np.concatenate([sized[..., :2], sized[..., :2] + sized[..., 2:4]], axis=-1)


_BODY_MARGINS = np.array([0.08, 0.12, 0.08, 0.04])  # how far a body reaches past its joints, in their extent


def boxes_from_centres(centres: np.ndarray, sizes: np.ndarray, *rest: np.ndarray) -> np.ndarray:
    """Rows from (N, 2) centres and sizes, and further columns."""
    return np.column_stack([centres - sizes / 2, centres + sizes / 2, *rest])


def box_around_keypoints(points: np.ndarray) -> np.ndarray:
    """(4,) about where a detector would box the person with these (J, 2) joints, of which some may be NaN."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    return np.concatenate([low, high]) + _BODY_MARGINS * [-1, -1, 1, 1] * max(float((high - low).max()), 1.0)


def iou(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(...) intersection over union of a box with others; both are (..., 4 or more), and broadcast."""
    low, high = np.maximum(box[..., :2], others[..., :2]), np.minimum(box[..., 2:4], others[..., 2:4])
    shared = np.maximum(high - low, 0).prod(axis=-1)
    return shared / np.maximum(
        box_width_height(box).prod(axis=-1) + box_width_height(others).prod(axis=-1) - shared, 1e-9
    )
