"""A 2D model's heatmaps of one person in one picture."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class Maps:
    """
    Attributes:
        values: (J, H, W) float32 from 0 to 1, one map for each joint of `skeleton`.
        to_pixels: (2, 3) takes a cell's (column, row, 1) to the picture's pixels.
    """

    skeleton: Skeleton
    values: np.ndarray
    to_pixels: np.ndarray
