"""The parts of the 2D stage: a detector, a pose estimator and a tracker. A `backend.PoseBackend` combines them."""

from collections.abc import Generator, Iterator, Sequence
from typing import Protocol

import numpy as np

from kinetrace.core.keypoints import JointHeatmaps
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.media.frame import Frame
from kinetrace.models.runtimes.interface import NetworkRunner
from kinetrace.pose2d.pose import ConfidenceScale, Pose
from kinetrace.pose2d.roi import BoxRoi, Roi
from kinetrace.pose2d.tracking.background_tracker import CameraTracker
from kinetrace.pose2d.tracking.tracklet import Tracklet


class Detector(Protocol):
    """Finds the bounding boxes of people. Any thread may call it."""

    @property
    def network(self) -> NetworkRunner: ...

    def detect(self, frame: Frame, min_score: float) -> np.ndarray:
        """Returns (N, 5) left, top, right and bottom in pixels and a score, best first.

        A one-stage pose model appends x, y and confidence of each keypoint.
        """


class PoseEstimator(Protocol):
    """Estimates one person's keypoints in a crop. Any thread may call it.

    Each `Pose` has 2D keypoints, and `points_3d` too if the model outputs 3D.
    """

    @property
    def network(self) -> NetworkRunner: ...

    @property
    def skeleton(self) -> Skeleton: ...

    @property
    def confidence_scale(self) -> ConfidenceScale:
        """How to interpret the confidence that the model gives each keypoint."""

    def estimate_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> Pose:
        """Estimates the pose of the person whose keypoints, of `skeleton`, are expected at these (J, 2) pixels."""

    def heatmaps_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> JointHeatmaps | None:
        """Returns the heatmaps of that person, or None if the model has none."""


class BoxPoseEstimator(PoseEstimator, Protocol):
    """A top-down model, which takes bounding boxes."""

    def estimate(self, rois: Sequence[BoxRoi]) -> list[Pose]:
        """Returns a pose for each box."""


class RoiPoseEstimator(PoseEstimator, Protocol):
    """A model that takes a rotated square ROI and predicts a better one, so that it can track without a detector."""

    def estimate(self, frame: Frame, roi: Roi, flipped: bool = False, like: Sequence[Pose] = ()) -> Pose:
        """`flipped` mirrors the crop, not the result. `like` are poses that this one is expected to resemble."""


class PersonSearch(Protocol):
    """Detection for a `RoiPoseEstimator`: it proposes ROIs, and returns the poses that the model confirms in them."""

    def find_everyone(self, frame: Frame, min_detection_score: float, dense: bool) -> list[Pose]:
        """Searches the whole frame. A `dense` search also looks for small people, and for people in a crowd."""

    def find(
        self, frame: Frame, tiles: Sequence[Roi], guesses: Sequence[Roi] = (), known: Sequence[Pose] = ()
    ) -> list[Pose]:
        """Returns people who are not `known`, best first, from the detector in `tiles` and the model in `guesses`."""


class Tracker(Protocol):
    """Turns consecutive frames into tracklets. Call its three methods once each, in order.

    The result must not depend on the number of cores, or on their timing.

    Attributes:
        block_frames: how many frames it takes at a time, and so how many to decode ahead.
        times: seconds of each frame that has been tracked, by frame number.
    """

    block_frames: int
    times: dict[int, float]
    camera: CameraTracker

    def detect_people(self, frame: Frame) -> None:
        """Detects everyone in the first frame."""

    def track(self, frames: Iterator[Frame]) -> Generator[int]:
        """Estimates everyone's pose in the later frames, and runs the detector again where it is needed.

        Yields the number of poses so far at each point where the caller may stop.
        """

    def finish(self, progress: Progress) -> list[Tracklet]:
        """Completes the work on the frames in `times`, and returns their tracklets."""
