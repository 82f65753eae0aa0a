"""People's boxes: rows of left, top, right and bottom in pixels, then a score, and perhaps more."""

import cv2
import numpy as np

from kinetrace.core.geometry import box_width_height, xyxy_to_xywh

_SAME_PERSON = 0.45  # intersection over union


def nms(rows: np.ndarray) -> np.ndarray:
    """The best of each pile of boxes, best first."""
    return rows[np.array(cv2.dnn.NMSBoxes(xyxy_to_xywh(rows).tolist(), rows[:, 4].tolist(), 0, _SAME_PERSON), int)]


def match_boxes(first: np.ndarray, second: np.ndarray, reach: float) -> list[tuple[int, int]]:
    """The rows that are plainly each other's: no edge moves by `reach` of the longer side, and no rival is near."""
    if not len(first) or not len(second):
        return []
    sides = (box_width_height(first).max(axis=1)[:, None] + box_width_height(second).max(axis=1)) / 2
    moved = np.abs(first[:, None, :4] - second[:, :4]).max(axis=-1) / np.maximum(sides, 1e-9)
    bar = 1.3 * moved + 0.02
    rivals = (moved[:, None, :] < bar[..., None]).sum(axis=2) + (bar[..., None] > moved.T).sum(axis=2) - 2
    return [(a, b) for a, b in np.argwhere((moved < reach) & (rivals == 0)).tolist()]
