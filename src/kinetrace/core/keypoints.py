"""The output of 2D pose estimation for one person in one view: keypoints and heatmaps."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from kinetrace.core.api import plots, tables
from kinetrace.core.api.arguments import public
from kinetrace.core.api.values import describe_span, short_repr
from kinetrace.core.arrays import apply_in_chunks, require_shape
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import JointSeries

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

CONFIDENCE_THRESHOLD = 0.5  # below this, a keypoint is treated as the model's guess at a hidden joint
# Scores that are meant to end at 1 overshoot it a little, and COCO's visibility flags end at 2. RTMW is trained to give
# ten times RTMPose's scores (MMPose's KLDiscretLoss with beta 1 and label_beta 10). Some programs write percentages.
_FULL_SCALES = np.array([1.0, 10.0, 100.0])
_MAX_OVERSHOOT = 2.0


def full_scale(high_scores: np.ndarray) -> np.ndarray:
    """Returns the score of a certain keypoint, 1, 10 or 100, for a model that gives scores as high as each of these."""
    return _FULL_SCALES[np.searchsorted(_MAX_OVERSHOOT * _FULL_SCALES[:-1], np.nan_to_num(high_scores))]


@dataclass(frozen=True, eq=False)
class Keypoints(JointSeries):
    """One person's 2D keypoints, with a row for each frame in which they were found. Times are on the view's clock.

    Attributes:
        points: (T, J, 2) pixels from the top left corner of the upright image; NaN outside the image.
        confidence: (T, J) from 0 to 1, that the joint is visible at that point; 0 where the point is NaN.
        scores: (T,) from 0 to 1, the confidence in the whole pose, for ranking.
        edited: (T, J) whether the user placed the keypoint or, if it is NaN, hid it; None if they changed none.
    """

    points: np.ndarray
    confidence: np.ndarray
    scores: np.ndarray
    edited: np.ndarray | None = None

    PER_FRAME: ClassVar[tuple[str, ...]] = ("points", "confidence", "scores", "edited")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("points", self.points, len(self.frames), len(self.skeleton), 2)
        require_shape("confidence", self.confidence, len(self.frames), len(self.skeleton))
        require_shape("scores", self.scores, len(self.frames))
        require_shape("edited", self.edited, len(self.frames), len(self.skeleton))

    def __getitem__(self, joint: str) -> np.ndarray:
        """Returns one joint as (T, 2) pixels."""
        return self.points[:, self._column(joint)]

    def __repr__(self) -> str:
        return f"Keypoints({len(self.skeleton)} joints, {describe_span(self.times)})"

    def to_dataframe(self) -> "DataFrame":
        """The columns of `keypoints2d.csv`, indexed by frame."""
        quantities = {"x_px": self.points[..., 0], "y_px": self.points[..., 1], "conf": self.confidence}
        return tables.frame_table(self.frames, self.times, tables.joint_columns(self.skeleton.joints, quantities))

    @public
    def plot(self, frame: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """Plots the pose in this frame, or in the first, in the image's axes."""
        return plots.plot_pose(self.skeleton, self.points[self._require_row(frame)], ax)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        if any(part.edited is not None for part in parts):
            parts = [replace(part, edited=part.edited_or_blank) for part in parts]
        return super().join(parts)

    @classmethod
    def empty(cls, skeleton: Skeleton) -> "Keypoints":
        """Makes the keypoints of a view in which the person never appears."""
        no_rows = np.zeros((0, len(skeleton)))
        return cls(skeleton, np.zeros(0, int), np.zeros(0), np.zeros((*no_rows.shape, 2)), no_rows, np.zeros(0))

    @property
    def edited_or_blank(self) -> np.ndarray:
        """(T, J) `edited`, or all False in place of None."""
        return np.zeros(self.confidence.shape, bool) if self.edited is None else self.edited

    @property
    def box_heights(self) -> np.ndarray:
        """(T,) heights of the keypoints' bounding box in pixels; 0 where there is no keypoint."""
        return self._box_sizes()[:, 1]

    @property
    def extents(self) -> np.ndarray:
        """(T,) longer sides of the keypoints' bounding box in pixels, which also suit a person lying down."""
        return self._box_sizes().max(axis=1)

    def _box_sizes(self) -> np.ndarray:
        def sizes(points: np.ndarray) -> np.ndarray:
            points = np.asfortranarray(points)  # the reductions are ten times faster in this layout
            return np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)

        return np.nan_to_num(apply_in_chunks(sizes, self.points))


@dataclass(frozen=True, eq=False)
class JointHeatmaps:
    """A 2D model's heatmaps of one person in one image.

    Attributes:
        values: (J, H, W) float32 from 0 to 1, one heatmap for each joint of `skeleton`.
        to_pixels: (2, 3) affine transform from a cell's (column, row, 1) to image pixels.
    """

    skeleton: Skeleton
    values: np.ndarray
    to_pixels: np.ndarray

    __repr__ = short_repr
