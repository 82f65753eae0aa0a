"""A detector, a pose model and a tracker that work together. `kinetrace.load_pose_networks` returns one."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kinetrace.core.api.values import freeze
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import box_around_keypoints
from kinetrace.core.keypoints import JointHeatmaps, Keypoints
from kinetrace.core.options import usable_cores
from kinetrace.core.skeleton import Skeleton
from kinetrace.media.chunks import Chunk
from kinetrace.media.frame import Frame, single_threaded_opencv
from kinetrace.media.source import FrameSource
from kinetrace.models.runtimes.interface import NetworkRunner
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.interfaces import Detector, PoseEstimator, Tracker
from kinetrace.pose2d.pose import ConfidenceScale, Pose
from kinetrace.pose2d.tracking.tracklet import Tracklet, keypoints_from_poses

if TYPE_CHECKING:
    from kinetrace.pose2d.tracking.online import OnlineStrategy


class PoseBackend(ABC):
    """The networks of the 2D stage. Its first three methods take an (H, W, 3) uint8 RGB image, or a `Frame`.

    Attributes:
        skeleton: of the keypoints that it returns.
        networks: every network that it may run.
        precision: in which the pose model computes, such as "f32".
        notes: what the user should know about these networks.
        box_detector: None if people are found without bounding boxes.
        refinement_model: the best model for a person at a known place; None if there is only a one-stage model.
        heatmap_model: the model whose heatmaps are fused across views; None likewise.
        detector_confirms_people: whether every tracklet is a person, however low its keypoints' confidence.
    """

    config: PoseConfig
    skeleton: Skeleton
    confidence_scale: ConfidenceScale
    networks: list[NetworkRunner]
    precision: str
    notes: list[str]
    box_detector: Detector | None = None
    refinement_model: PoseEstimator | None = None
    heatmap_model: PoseEstimator | None = None
    detector_confirms_people = False

    @property
    def hashes(self) -> dict[str, str]:
        """The sha256 of each network, by name."""
        return {network.name: network.sha256 for network in self.networks}

    def detect_boxes(self, image: np.ndarray | Frame, min_score: float = 0.05) -> np.ndarray:
        """Returns (N, 5) left, top, right and bottom in pixels and a score for each person, best first.

        The boxes are the detector's, down to `min_score`. Without a box detector they are drawn around the keypoints
        of everyone who is found.
        """
        frame = _as_frame(image)
        if self.box_detector is None:
            with inference_pool() as pool:
                poses = [pose for pose in self.find_poses(frame, pool) if pose.visibility.any()]
            boxes = np.array([[*box_around_keypoints(pose.points[pose.visibility > 0]), pose.score] for pose in poses])
        else:
            boxes = self.box_detector.detect(frame, min_score)[:, :5]
        boxes = boxes.reshape(-1, 5).clip(0, [*frame.size, *frame.size, 1])
        return boxes[np.argsort(-boxes[:, 4], kind="stable")]

    def estimate_keypoints(self, image: np.ndarray | Frame, boxes: np.ndarray | None = None) -> list[Keypoints | None]:
        """Returns one row of keypoints for each person, best first.

        Given (N, 4) `boxes`, or (N, 5) with scores, it returns an entry for each box. Where nobody is seen, that is
        None or has a low score.
        """
        frame = _as_frame(image)
        with inference_pool() as pool:
            poses = self.find_poses(frame, pool) if boxes is None else self.poses_in_boxes(frame, _scored(boxes), pool)
        times = {frame.index: frame.time}
        return freeze([keypoints_from_poses({frame.index: pose}, times) if pose else None for pose in poses])

    def compute_heatmaps(self, image: np.ndarray | Frame, keypoints: Keypoints, row: int = 0) -> JointHeatmaps | None:
        """Runs the pose model again around one row of a person's keypoints, and returns its heatmaps.

        Returns None if the model has no heatmaps, or fewer than two of the keypoints are in the image.
        """
        points = keypoints.points[row]
        if self.heatmap_model is None or np.isfinite(points).all(axis=1).sum() < 2:
            return None
        return freeze(self.heatmap_model.heatmaps_at(_as_frame(image), points, keypoints.skeleton))

    def preload(self) -> None:  # noqa: B027
        """Loads the networks that a video's first frame will need."""

    def with_config(self, config: PoseConfig) -> Self:
        """Returns a backend with the same networks and other thresholds."""
        backend = copy.copy(self)
        backend.config = config
        return backend

    def for_subjects(self, count: int) -> Self:
        """Returns a backend that may save work on all but this many of the most prominent people in a video."""
        return self

    def complete_subjects(self, people: Sequence[Tracklet], source: FrameSource, pool: Executor) -> list[Keypoints]:
        """Does the work that `for_subjects` left undone. See `tracking.subjects.complete_subjects`."""
        return [person.keypoints for person in people]

    def for_multi_view(self) -> Self:
        """Returns the backend for one of several views, where the others show where to look for missed people."""
        return self

    def for_legs_only(self) -> "PoseBackend | None":
        """Returns the backend for a video that is cut off at the waist or the thighs, if it needs another."""
        return None

    @property
    def max_chunk_poses(self) -> int:
        """The number of poses after which a chunk ends, so that an interrupted run loses little."""
        return self.config.chunks.max_slow_poses

    @abstractmethod
    def find_poses(self, frame: Frame, pool: Executor) -> list[Pose]:
        """Returns everyone in a photo, best first."""

    @abstractmethod
    def poses_in_boxes(self, frame: Frame, boxes: np.ndarray, pool: Executor) -> list[Pose | None]:
        """Returns the person in each of (N, 5) scored boxes, or None where nobody is seen."""

    @abstractmethod
    def create_tracker(self, chunk: Chunk, pool: Executor) -> Tracker:
        """Returns a new tracker for one chunk of a video."""

    @abstractmethod
    def create_online_strategy(self, size: tuple[int, int], pool: Executor, helper: Executor) -> "OnlineStrategy":
        """Returns the way to find and follow one person in live video. Searches use `pool`, and refinement `helper`."""


class _InlineExecutor(Executor):
    """Runs each call at once, on the calling thread."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        future.set_result(fn(*args, **kwargs))
        return future


@contextmanager
def inference_pool() -> Iterator[Executor]:
    """Provides a thread for each core. Each network call then takes one core."""
    pool = ThreadPoolExecutor(usable_cores(), "pose") if usable_cores() > 1 else _InlineExecutor()
    with single_threaded_opencv():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _as_frame(image: np.ndarray | Frame) -> Frame:
    if isinstance(image, Frame):
        return image
    array = np.asarray(image)
    if array.ndim != 3 or array.shape[2] != 3 or array.dtype != np.uint8 or not array.size:
        raise InputError(f"`image` must be an (H, W, 3) uint8 RGB array; got shape {array.shape} of {array.dtype}.")
    return Frame.from_rgb(np.ascontiguousarray(array))


def _scored(boxes: np.ndarray) -> np.ndarray:
    """Returns (N, 5) boxes, with a score of 1 where none was given."""
    boxes = np.asarray(boxes, float)
    if not boxes.size:
        return np.zeros((0, 5))
    if boxes.ndim != 2 or boxes.shape[1] not in (4, 5) or not np.isfinite(boxes).all():
        raise InputError(
            "`boxes` must be (N, 4) finite left, top, right and bottom in pixels, or (N, 5) with scores; "
            f"got shape {boxes.shape}."
        )
    return np.column_stack([boxes, np.ones(len(boxes))])[:, :5]
