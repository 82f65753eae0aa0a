"""The colours that a person wears, by which they are known again after a crossing or an absence."""

import itertools

import cv2
import numpy as np

from kinetrace.core.skeleton import BLAZEPOSE, both_sides

# Each part is a strip between two pairs of joints: shares of the way across it and along it, and a weight.
_ON_BOTH_LIMBS, _ON_TRUNK = (0, 0, 1, 1), (0.2, 0.4, 0.6, 0.8)
_PARTS = (
    ("ear", "eye", _ON_TRUNK, (0, 0.3, 0.6, 1), 0.5),
    ("shoulder", "hip", _ON_TRUNK, (0.1, 0.2, 0.3, 0.4), 1.5),
    ("shoulder", "hip", _ON_TRUNK, (0.5, 0.6, 0.7, 0.8), 1.5),
    ("shoulder", "elbow", _ON_BOTH_LIMBS, (0.2, 0.4, 0.6, 0.8), 0.7),
    ("elbow", "wrist", _ON_BOTH_LIMBS, (0.2, 0.4, 0.6, 0.8), 0.5),
    ("hip", "knee", _ON_BOTH_LIMBS, (0.2, 0.4, 0.6, 0.8), 1.2),
    ("knee", "ankle", _ON_BOTH_LIMBS, (0.2, 0.4, 0.6, 0.8), 0.8),
)
_PART_WEIGHTS = np.array([part[4] for part in _PARTS])
_FAR_ENDS = np.array([BLAZEPOSE.indices(both_sides(part[1])) for part in _PARTS])
_LAB_WEIGHTS = np.array([0.5, 1, 1], np.float32)  # shade changes lightness more than hue


def _sample_mix() -> np.ndarray:
    """(parts * 16, J): each sample point as a mix of joints."""
    rows = []
    for near, far, across, along, _ in _PARTS:
        for right, down in itertools.product(across, along):
            row = np.zeros(len(BLAZEPOSE))
            row[BLAZEPOSE.indices(both_sides(near, far))] = np.outer([1 - down, down], [1 - right, right]).ravel()
            rows.append(row)
    return np.array(rows)


BODY_SAMPLES = _sample_mix()


def sample(crop: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(parts, 3) uint8 mean RGB of each part, from a square crop and (J, 2) joints in its pixels."""
    x, y = np.minimum(np.maximum(BODY_SAMPLES @ points, 0), len(crop) - 1).astype(int).T
    return crop[y, x].reshape(len(_PARTS), -1, 3).mean(axis=1).astype(np.uint8)


def describe(colours: np.ndarray, visibility: np.ndarray) -> np.ndarray:
    """(T, parts, 4) weighted Lab colour and its weight, from `sample`s and (T, J) visibility.

    Descriptions add: a sum over any frames describes those frames.
    """
    lab = cv2.cvtColor(colours.astype(np.float32) / 255, cv2.COLOR_RGB2Lab) * _LAB_WEIGHTS
    weights = visibility[:, _FAR_ENDS].mean(axis=2, keepdims=True, dtype=float)
    return np.concatenate([lab * weights, weights], axis=2)


def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(...) root mean square distance in Lab between (..., parts, 4) descriptions, over the parts that both show."""
    colours = [d[..., :3] / np.maximum(d[..., 3:], 1e-9) for d in (first, second)]
    shown = [d[..., 3] / np.maximum(d[..., 3].max(axis=-1, keepdims=True), 1e-9) for d in (first, second)]
    weights = np.minimum(*shown) * _PART_WEIGHTS + 1e-9
    return np.sqrt((((colours[0] - colours[1]) ** 2).sum(axis=-1) * weights).sum(axis=-1) / weights.sum(axis=-1))
