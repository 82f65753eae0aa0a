"""Pure, batched geometry."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """(..., D) vectors scaled to length 1; a zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def rotation_from_vector(vectors: np.ndarray) -> np.ndarray:
    """(..., 3, 3) rotations about (..., 3) axes, by each axis's length in radians."""
    angle = np.linalg.norm(vectors, axis=-1)[..., None, None]
    cross = np.cross(np.eye(3, dtype=vectors.dtype), unit(vectors)[..., None, :])
    return np.eye(3, dtype=vectors.dtype) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)


def rotation_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The (..., 3, 3) least rotations that turn directions `start` into `end`, unless they are opposite."""
    axis = np.cross(start, end)
    angle = np.arctan2(np.linalg.norm(axis, axis=-1), np.sum(start * end, axis=-1))
    return rotation_from_vector(unit(axis) * angle[..., None])


def frame_from_axes(left: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(..., 3, 3) rotations whose columns are a body part's forward, left and up; `up` is kept exactly."""
    up = unit(up)
    forward = unit(np.cross(left, up))
    return np.stack([forward, np.cross(up, forward), up], axis=-1)


def align_similarity(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(..., J, 3) points moved, turned and scaled (never mirrored) to lie closest to `target`."""
    centre = target.mean(axis=-2, keepdims=True)
    centred = points - points.mean(axis=-2, keepdims=True)
    u, singular, vt = np.linalg.svd(centred.swapaxes(-1, -2) @ (target - centre))
    signs = np.ones_like(singular)
    signs[..., -1] = np.sign(np.linalg.det(u @ vt))
    scale = (singular * signs).sum(axis=-1) / np.maximum((centred**2).sum(axis=(-1, -2)), 1e-12)
    return centred @ (u * signs[..., None, :]) @ vt * scale[..., None, None] + centre
