"""One person's 2D keypoints in one view.

A 2D model's heatmaps of one person in one picture.
"""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.arrays import apply_in_chunks, require_shape
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import JointSeries

CONFIDENCE_THRESHOLD = 0.5  # below this a keypoint is the model's guess at something it could not see


@dataclass(frozen=True, eq=False)
class Keypoints(JointSeries):
    """A row for each frame in which the person was found, timed on the view's clock.

    Attributes:
        points: (T, J, 2) pixels from the top left corner of the upright picture; NaN outside it.
        confidence: (T, J) 0 to 1 that the joint is visible there; 0 where the point is NaN.
        scores: (T,) 0 to 1, for ranking: how sure it is that this is a person in this pose.
    """

    points: np.ndarray
    confidence: np.ndarray
    scores: np.ndarray

    PER_FRAME = ("points", "confidence", "scores")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("points", self.points, len(self.frames), len(self.skeleton), 2)
        require_shape("confidence", self.confidence, len(self.frames), len(self.skeleton))
        require_shape("scores", self.scores, len(self.frames))

    @classmethod
    def empty(cls, skeleton: Skeleton) -> "Keypoints":
        """Of a view that never saw the person."""
        none = np.zeros((0, len(skeleton)))
        return cls(skeleton, np.zeros(0, int), np.zeros(0), np.zeros((*none.shape, 2)), none, np.zeros(0))

    @property
    def box_heights(self) -> np.ndarray:
        """(T,) pixels from the highest keypoint to the lowest; 0 where there is none."""
        return self._box_sizes()[:, 1]

    @property
    def extents(self) -> np.ndarray:
        """(T,) pixels along the longer side of the box, a size that holds for someone lying down too."""
        return self._box_sizes().max(axis=1)

    def _box_sizes(self) -> np.ndarray:
        def sizes(points: np.ndarray) -> np.ndarray:
            points = np.asfortranarray(points)  # ten times as quick to reduce
            return np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)

        return np.nan_to_num(apply_in_chunks(sizes, self.points))


@dataclass(frozen=True, eq=False)
class JointHeatmaps:
    """
    Attributes:
        values: (J, H, W) float32 from 0 to 1, one map for each joint of `skeleton`.
        to_pixels: (2, 3) takes a cell's (column, row, 1) to the picture's pixels.
    """

    skeleton: Skeleton
    values: np.ndarray
    to_pixels: np.ndarray
