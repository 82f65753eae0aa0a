"""Finds the picture between the black bars that an editor or a screen recording has put around it."""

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
    bars = np.array([_bar_width(luma, black), _bar_width(luma.swapaxes(0, 1), black)])
    if not bars.any():
        return Picture(frame, np.array([(0, 0), frame.size], float))
    margins = bars / luma.shape[1::-1]
    to_stored = np.column_stack([frame.to_stored[:, :2], frame.to_stored[:, 2] - margins]) / (1 - 2 * margins[:, None])
    corners = np.linalg.solve(to_stored[:, :2], [[0, 1], [0, 1]] - to_stored[:, 2:]).T
    planes = tuple(_inner_part(plane, margins) for plane in frame.planes)
    return Picture(replace(frame, planes=planes, to_stored=to_stored), np.sort(corners, axis=0))


def edge_distance(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Returns how far (..., 2) pixels are inside the box with these (2, 2) corners. It is negative outside."""
    return np.minimum(points - corners[0], corners[1] - points).min(axis=-1)


def _bar_width(plane: np.ndarray, black: int) -> int:
    """Returns the even number of columns to leave out on each side. Bars are equally wide, and have straight edges."""
    rows = plane[:: max(len(plane) // _SAMPLED_LINES, 1)]
    if np.count_nonzero(rows[:, 0] > black):
        return 0
    lit = np.atleast_3d(rows).max(axis=2) > black
    shares = lit.sum(axis=0) / max(lit.any(axis=1).sum(), 1)
    picture = np.flatnonzero(shares > 0.5)
    if len(picture) < _MIN_PICTURE_FRACTION * len(shares):
        return 0
    left, right = picture[0], len(shares) - 1 - picture[-1]
    if abs(left - right) > _EDGE_PX or (outer := min(left, right) - _EDGE_PX) < _EDGE_PX:
        return 0
    if shares[[outer, -1 - outer]].any() or shares[np.r_[:outer, -outer:0]].mean() > _MAX_CAPTION_FRACTION:
        return 0
    return int(max(left, right) + _EDGE_PX // 2 + 1) // 2 * 2


def _inner_part(plane: np.ndarray, margins: np.ndarray) -> np.ndarray:
    height, width = plane.shape[:2]
    x, y = np.rint(margins * (width, height)).astype(int)
    return plane[y : height - y, x : width - x]
