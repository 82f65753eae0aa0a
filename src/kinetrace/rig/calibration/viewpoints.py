"""Evidence that views have different viewpoints.

Different takes of one movement can satisfy the epipolar constraint as well as two real cameras do. But if they were
filmed from one spot, they have the same background, or the cameras that fit them have no parallax.
"""

from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector

THUMBNAIL_SIZE = 128, 128
_MAX_SHIFT_PX = 10  # of a thumbnail, for a camera that was nudged between takes
_EDGE_CONTRAST = 3.0  # grey levels; stronger edges count no more than this, so that a border or a logo cannot dominate
_MIN_TEXTURED_FRACTION = 0.3  # a plain backdrop looks the same from everywhere
_MIN_BACKGROUND_CORRELATION = 0.4


def share_background(thumbnails: Sequence[np.ndarray]) -> bool:
    """Whether (H, W, 3) RGB images of `THUMBNAIL_SIZE` all show the same textured scene from the same spot."""
    first, *others = edges = [_edge_map(image) for image in thumbnails]
    if min(np.mean(np.abs(image) > 0.5) for image in edges) < _MIN_TEXTURED_FRACTION:
        return False
    centre = first[_MAX_SHIFT_PX:-_MAX_SHIFT_PX, _MAX_SHIFT_PX:-_MAX_SHIFT_PX]
    correlations = (cv2.matchTemplate(image, centre, cv2.TM_CCOEFF_NORMED).max() for image in others)
    return all(correlation > _MIN_BACKGROUND_CORRELATION for correlation in correlations)


def _edge_map(rgb: np.ndarray) -> np.ndarray:
    """(H, W) a difference of Gaussians, saturated to the range from -1 to 1."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.tanh((cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3)) / _EDGE_CONTRAST)


def widest_parallax(cameras: Sequence[Camera], points: np.ndarray) -> tuple[int, int, float]:
    """The pair of cameras with the most parallax at (N, 3) world points, and the median sine of their rays' angle.

    The sine is also small for cameras that face each other, with the points on the line between them.
    """
    rays = [unit_vector(points - camera.centre) for camera in cameras]
    pairs = (
        (a, b, float(np.median(np.linalg.norm(np.cross(rays[a], rays[b]), axis=-1))))
        for a, b in combinations(range(len(cameras)), 2)
    )
    return max(pairs, key=lambda pair: pair[2])
