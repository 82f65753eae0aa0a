"""People's boxes: rows of left, top, right and bottom in pixels, then a score, and perhaps more."""

import cv2
import numpy as np

from kinetrace.core.boxes import sides_of, sized_from

_SAME_PERSON = 0.45  # intersection over union
_BEYOND_JOINTS = np.array([0.08, 0.12, 0.08, 0.04])  # how far a body reaches past its joints, in their extent


def suppressed(rows: np.ndarray) -> np.ndarray:
    """The best of each pile of boxes, best first."""
    return rows[np.array(cv2.dnn.NMSBoxes(sized_from(rows).tolist(), rows[:, 4].tolist(), 0, _SAME_PERSON), int)]


def from_centres(centres: np.ndarray, sizes: np.ndarray, *rest: np.ndarray) -> np.ndarray:
    """Rows from (N, 2) centres and sizes, and further columns."""
    return np.column_stack([centres - sizes / 2, centres + sizes / 2, *rest])


def around(points: np.ndarray) -> np.ndarray:
    """(4,) about where a detector would box the person with these (J, 2) joints, of which some may be NaN."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    return np.concatenate([low, high]) + _BEYOND_JOINTS * [-1, -1, 1, 1] * max(float((high - low).max()), 1.0)


def overlaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(...) intersection over union of a box with others; both are (..., 4 or more), and broadcast."""
    low, high = np.maximum(box[..., :2], others[..., :2]), np.minimum(box[..., 2:4], others[..., 2:4])
    shared = np.maximum(high - low, 0).prod(axis=-1)
    return shared / np.maximum(sides_of(box).prod(axis=-1) + sides_of(others).prod(axis=-1) - shared, 1e-9)


def paired(first: np.ndarray, second: np.ndarray, reach: float) -> list[tuple[int, int]]:
    """The rows that are plainly each other's: no edge moves by `reach` of the longer side, and no rival is near."""
    if not len(first) or not len(second):
        return []
    sides = (sides_of(first).max(axis=1)[:, None] + sides_of(second).max(axis=1)) / 2
    moved = np.abs(first[:, None, :4] - second[:, :4]).max(axis=-1) / np.maximum(sides, 1e-9)
    bar = 1.3 * moved + 0.02
    rivals = (moved[:, None, :] < bar[..., None]).sum(axis=2) + (bar[..., None] > moved.T).sum(axis=2) - 2
    return [(a, b) for a, b in np.argwhere((moved < reach) & (rivals == 0)).tolist()]
