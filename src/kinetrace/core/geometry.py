"""Batched geometry: vectors, rotations, quaternions, Euler angles and bounding boxes.

Quaternions are w, x, y, z. A box is xyxy (left, top, right, bottom) or, as in COCO, xywh (left, top, width, height).
"""

import numpy as np

# Rotates our axes (forward, left, up) into those of the ISB and OpenSim (forward, up, right).
TO_ISB = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
# How far a body extends past its keypoints, as fractions of their extent.
_BODY_MARGINS = np.array([0.08, 0.12, 0.08, 0.04])


def unit_vector(vectors: np.ndarray) -> np.ndarray:
    """Scales (..., D) vectors to length 1. A zero vector stays zero."""
    return vectors / np.maximum(vector_length(vectors)[..., None], 1e-12)


def vector_length(vectors: np.ndarray) -> np.ndarray:
    """The (...) lengths of (..., D) real vectors. `np.linalg.norm` is several times slower along a short axis."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def cross_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`np.cross` of (..., 3) vectors, without its overhead, which is most of the time for a few of them."""
    x, y, z, u, v, w = first[..., 0], first[..., 1], first[..., 2], second[..., 0], second[..., 1], second[..., 2]
    along_x = y * w - z * v
    result = np.empty((*along_x.shape, 3), along_x.dtype)
    result[..., 0], result[..., 1], result[..., 2] = along_x, z * u - x * w, x * v - y * u
    return result


def cross_matrix(vectors: np.ndarray) -> np.ndarray:
    """Returns the (..., 3, 3) skew-symmetric matrices of (..., 3) vectors: `cross_matrix(a) @ b` is a x b."""
    matrices = np.zeros((*vectors.shape, 3), vectors.dtype)
    matrices[..., [2, 0, 1], [1, 2, 0]], matrices[..., [1, 2, 0], [2, 0, 1]] = vectors, -vectors
    return matrices


def rotation_from_vector(vectors: np.ndarray) -> np.ndarray:
    """Converts (..., 3) rotation vectors (axis times angle in radians) to (..., 3, 3) matrices."""
    angle = vector_length(vectors)[..., None]
    axis_part = vectors * (np.sin(angle / 2) / np.maximum(angle, 1e-30))
    return _rotation_from_unit_quaternion(np.concatenate([np.cos(angle / 2), axis_part], axis=-1))


def rotation_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Returns the (..., 3, 3) smallest rotations from directions `start` to `end`, which must not be opposite."""
    axis = cross_product(np.asarray(start), np.asarray(end))
    angle = np.arctan2(vector_length(axis), (start * end).sum(axis=-1))
    return rotation_from_vector(unit_vector(axis) * angle[..., None])


def look_along(rays: np.ndarray) -> np.ndarray:
    """Returns (..., 3, 3) rotations into a camera's axes, from those of virtual cameras that look along its `rays`."""
    return rotation_between(np.array([0.0, 0, 1]), rays)


def frame_from_axes(left: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Returns (..., 3, 3) rotations whose columns are a segment's forward, left and up axes.

    `up` is kept exactly, and `left` is made perpendicular to it.
    """
    up = unit_vector(up)
    forward = unit_vector(cross_product(np.asarray(left), up))
    return np.stack([forward, cross_product(up, forward), up], axis=-1)


def nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    """Projects (..., 3, 3) matrices onto the nearest rotations.

    Given the sum of the outer products of targets and points, this is the rotation that best maps the points to the
    targets (the Kabsch algorithm).
    """
    u, _, vt = np.linalg.svd(matrices)
    u[..., -1] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def align_similarity(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Procrustes-aligns (..., J, 3) points to `target` by translation, rotation and scale, without reflection."""
    centre = target.mean(axis=-2, keepdims=True)
    centred = points - points.mean(axis=-2, keepdims=True)
    rotated = centred @ nearest_rotation(centred.swapaxes(-1, -2) @ (target - centre))
    scale = (rotated * (target - centre)).sum(axis=(-1, -2)) / np.maximum((centred**2).sum(axis=(-1, -2)), 1e-12)
    return rotated * scale[..., None, None] + centre


def rotation_from_quaternion(quaternions: np.ndarray) -> np.ndarray:
    """Converts (..., 4) quaternions, which need not be normalised, to (..., 3, 3) matrices."""
    return _rotation_from_unit_quaternion(unit_vector(quaternions))


def _rotation_from_unit_quaternion(quaternions: np.ndarray) -> np.ndarray:
    products = np.einsum("...i,...j->...ij", quaternions, quaternions).reshape(-1, 16)
    matrices = products @ _QUATERNION_PRODUCTS.astype(products.dtype, copy=False)
    matrices[:, ::4] += 1
    return matrices.reshape(*quaternions.shape[:-1], 3, 3)


def _quaternion_products() -> np.ndarray:
    """(16, 9) the linear map from a unit quaternion's q q^T to R - I, which is 2 w [v]x + 2 [v]x [v]x."""
    basis, table = cross_matrix(np.eye(3)), np.zeros((4, 4, 3, 3))
    table[0, 1:], table[1:, 1:] = 2 * basis, 2 * basis[:, None] @ basis
    return table.reshape(16, 9)


def _rotation_entries() -> np.ndarray:
    """(9, 16) the linear map from a rotation matrix to its quaternion's 4 q q^T - I."""
    basis, table = np.eye(9).reshape(9, 3, 3), np.empty((9, 4, 4))
    table[:, 0, 0] = trace = np.trace(basis, axis1=1, axis2=2)
    table[:, 1:, 1:] = basis + basis.swapaxes(1, 2) - trace[:, None, None] * np.eye(3)
    table[:, 0, 1:] = table[:, 1:, 0] = basis[:, [2, 0, 1], [1, 2, 0]] - basis[:, [1, 2, 0], [2, 0, 1]]
    return table.reshape(9, 16)


_QUATERNION_PRODUCTS, _ROTATION_ENTRIES = _quaternion_products(), _rotation_entries()


def _vector_from_quaternion(quaternions: np.ndarray) -> np.ndarray:
    quaternions = np.where(quaternions[..., :1] < 0, -quaternions, quaternions)
    axis = quaternions[..., 1:]
    return unit_vector(axis) * 2 * np.arctan2(vector_length(axis), quaternions[..., 0])[..., None]


def quaternion_from_rotation(rotations: np.ndarray) -> np.ndarray:
    """Converts (..., 3, 3) matrices to (..., 4) unit quaternions with w >= 0."""
    entries = rotations.reshape(-1, 9)
    # This is 4 q q^T. Its largest row gives q with the least rounding error.
    outer = entries @ _ROTATION_ENTRIES.astype(np.promote_types(entries.dtype, np.float32), copy=False)
    outer[:, ::5] += 1
    best = outer.reshape(-1, 4, 4)[np.arange(len(outer)), outer[:, ::5].argmax(axis=1)]
    quaternions = unit_vector(best).reshape(*rotations.shape[:-2], 4)
    return np.where(quaternions[..., :1] < 0, -quaternions, quaternions)


def vector_from_rotation(rotations: np.ndarray) -> np.ndarray:
    """Converts (..., 3, 3) matrices to (..., 3) rotation vectors, of length at most pi."""
    return _vector_from_quaternion(quaternion_from_rotation(rotations))


def unroll_quaternions(quaternions: np.ndarray) -> np.ndarray:
    """Flips the signs of (T, ..., 4) quaternions so that each is in the same hemisphere as the previous one."""
    flips = np.where(np.sum(quaternions[1:] * quaternions[:-1], axis=-1, keepdims=True) < 0, -1, 1)
    return np.concatenate([quaternions[:1], quaternions[1:] * np.cumprod(flips, axis=0)])


def zxy_angles(rotations: np.ndarray) -> np.ndarray:
    """Returns the (..., 3) Euler angles a, b, c in radians for which R = Rz(a) Rx(b) Ry(c), with |b| <= pi / 2."""
    first = np.arctan2(-rotations[..., 0, 1], rotations[..., 1, 1])
    second = np.arctan2(rotations[..., 2, 1], np.hypot(rotations[..., 0, 1], rotations[..., 1, 1]))
    # Undoing the first rotation before computing the third angle keeps it correct in gimbal lock.
    row = np.cos(first)[..., None] * rotations[..., 0, :] + np.sin(first)[..., None] * rotations[..., 1, :]
    return np.stack([first, second, np.arctan2(row[..., 2], row[..., 0])], axis=-1)


def unwrapped_zxy_angles(rotations: np.ndarray) -> np.ndarray:
    """Returns (T, ..., 3) `zxy_angles` of (T, ..., 3, 3) rotations, continuous over time.

    Every rotation has two Euler solutions, and the one nearer to the previous frame's is chosen. Always taking the same
    one would make two angles jump by 180 degrees whenever a knee bends past 90 degrees.
    """
    # A leading row of zeros makes the first frame take the solution nearest to the rest pose.
    angles = np.concatenate([np.zeros((1, *rotations.shape[1:-1])), zxy_angles(rotations)])

    # In gimbal lock only the sum or difference of the outer angles is defined, so the first keeps its last value.
    unlocked = np.cos(angles[..., 1]) > 1e-6
    last_unlocked = np.maximum.accumulate(
        np.where(unlocked, np.arange(len(angles)).reshape(-1, *[1] * (unlocked.ndim - 1)), 0)
    )
    held = np.take_along_axis(angles[..., 0], last_unlocked, axis=0)
    angles[..., 2] -= np.sign(angles[..., 1]) * (held - angles[..., 0])
    angles[..., 0] = held

    alternative = angles * [1, -1, 1] + np.pi
    same_similarity, alternative_similarity = (
        np.cos(solution[1:] - angles[:-1]).sum(axis=-1) for solution in (angles, alternative)
    )
    switched = np.cumsum(alternative_similarity > same_similarity, axis=0) % 2 == 1
    angles[1:] = np.where(switched[..., None], alternative[1:], angles[1:])
    return np.unwrap(angles, axis=0)[1:]


def box_width_height(boxes: np.ndarray) -> np.ndarray:
    """Returns the (..., 2) width and height of (..., 4 or more) xyxy boxes."""
    return boxes[..., 2:4] - boxes[..., :2]


def box_centre(boxes: np.ndarray) -> np.ndarray:
    """Returns the (..., 2) centres of (..., 4 or more) xyxy boxes."""
    return (boxes[..., :2] + boxes[..., 2:4]) / 2


def xyxy_to_xywh(boxes: np.ndarray) -> np.ndarray:
    """Converts (..., 4 or more) xyxy boxes to (..., 4) xywh. Further columns are dropped."""
    return np.concatenate([boxes[..., :2], box_width_height(boxes)], axis=-1)


def xywh_to_xyxy(boxes: np.ndarray) -> np.ndarray:
    """Converts (..., 4 or more) xywh boxes to (..., 4) xyxy. Further columns are dropped."""
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:4]], axis=-1)


def boxes_from_centres(centres: np.ndarray, sizes: np.ndarray, *rest: np.ndarray) -> np.ndarray:
    """Makes xyxy boxes from (N, 2) centres and sizes, and appends any further columns."""
    return np.column_stack([centres - sizes / 2, centres + sizes / 2, *rest])


def box_around_keypoints(points: np.ndarray) -> np.ndarray:
    """Estimates the (4,) xyxy box that a detector would give a person, from (J, 2) keypoints. NaN is ignored."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    return np.concatenate([low, high]) + _BODY_MARGINS * [-1, -1, 1, 1] * max(float((high - low).max()), 1.0)


def iou(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns the (...) intersection over union of (..., 4 or more) xyxy boxes, with broadcasting."""
    low, high = np.maximum(box[..., :2], others[..., :2]), np.minimum(box[..., 2:4], others[..., 2:4])
    intersection = np.maximum(high - low, 0).prod(axis=-1)
    union = box_width_height(box).prod(axis=-1) + box_width_height(others).prod(axis=-1) - intersection
    return intersection / np.maximum(union, 1e-9)
