"""The two ways to write a box: its corners (left, top, right, bottom), and COCO's (left, top, width, height)."""

import numpy as np


def sides_of(corners: np.ndarray) -> np.ndarray:
    """(..., 2) width and height of (..., 4 or more) corners."""
    return corners[..., 2:4] - corners[..., :2]


def sized_from(corners: np.ndarray) -> np.ndarray:
    """(..., 4) from (..., 4 or more)."""
    return np.concatenate([corners[..., :2], sides_of(corners)], axis=-1)


def corners_from(sized: np.ndarray) -> np.ndarray:
    """(..., 4) from (..., 4 or more)."""
    return np.concatenate([sized[..., :2], sized[..., :2] + sized[..., 2:4]], axis=-1)
