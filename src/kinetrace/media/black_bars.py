"""Finds the picture between the black bars that an editor or a screen recording has put around it."""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinetrace.media.frame import Frame

_BLACK = 24  # the brightest 8-bit level of a bar; video's black is 16
_SAMPLED_LINES = 32
_EDGE_PX = 4  # compression blurs a bar's edge over this many pixels
_MIN_PICTURE_FRACTION = 0.25  # of the width or height; an upright phone video in a 16:9 frame has 0.32
_MAX_CAPTION_FRACTION = 0.1  # of a bar


class Picture(NamedTuple):
    """A frame whose crops repeat the picture's edge in place of the bars, and its (2, 2) corners in upright pixels."""

    frame: Frame
    corners: np.ndarray


def find_picture(frame: Frame) -> Picture:
    """The frame keeps its size and its coordinates. One without bars is returned as it is."""
    luma, black = frame.planes[0], _BLACK << (frame.color.bits - 8 if frame.color else 0)
    margins = _bar_width(luma, black) / luma.shape[1], _bar_width(luma.swapaxes(0, 1), black) / luma.shape[0]
    if not any(margins):
        return Picture(frame, np.array([(0, 0), frame.size], float))
    to_stored, corners = _inner_geometry(tuple(frame.to_stored.ravel().tolist()), margins)
    planes = tuple(_inner_part(plane, margins) for plane in frame.planes)
    return Picture(replace(frame, planes=planes, to_stored=to_stored), corners)


@functools.lru_cache(maxsize=16)
def _inner_geometry(to_stored: tuple[float, ...], margins: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the picture's `Frame.to_stored` and corners, which are the same for every inference on a video."""
    outer, fractions = np.reshape(to_stored, (2, 3)), np.array(margins)
    inner = np.column_stack([outer[:, :2], outer[:, 2] - fractions]) / (1 - 2 * fractions[:, None])
    return inner, np.sort(np.linalg.solve(inner[:, :2], [[0, 1], [0, 1]] - inner[:, 2:]).T, axis=0)


def edge_distance(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Returns how far (..., 2) pixels are inside the box with these (2, 2) corners. It is negative outside."""
    return np.minimum(points - corners[0], corners[1] - points).min(axis=-1)


def _bar_width(plane: np.ndarray, black: int) -> int:
    """Returns the even number of columns to leave out on each side. Bars are equally wide, and have straight edges."""
    rows = plane[:: max(len(plane) // _SAMPLED_LINES, 1)]
    if np.count_nonzero(rows[:, 0] > black):
        return 0
    lit = (rows if rows.ndim == 2 else rows.max(axis=2)) > black
    counts, lit_rows = lit.view(np.uint8).sum(axis=0, dtype=np.uint8), np.count_nonzero(lit.any(axis=1))
    (picture,) = (counts > lit_rows // 2).nonzero()
    if len(picture) < _MIN_PICTURE_FRACTION * len(counts):
        return 0
    left, right = int(picture[0]), len(counts) - 1 - int(picture[-1])
    if abs(left - right) > _EDGE_PX or (outer := min(left, right) - _EDGE_PX) < _EDGE_PX:
        return 0
    lit_in_bars = int(counts[:outer].sum() + counts[-outer:].sum())
    if counts[outer] or counts[-1 - outer] or lit_in_bars > _MAX_CAPTION_FRACTION * 2 * outer * lit_rows:
        return 0
    return (max(left, right) + _EDGE_PX // 2 + 1) // 2 * 2


def _inner_part(plane: np.ndarray, margins: tuple[float, float]) -> np.ndarray:
    height, width = plane.shape[:2]
    x, y = round(margins[0] * width), round(margins[1] * height)
    return plane[y : height - y, x : width - x]
