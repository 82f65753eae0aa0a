"""The three backends for a named pose model: top-down with a detector, top-down after BlazePose, and one-stage."""

from concurrent.futures import Executor

import numpy as np

from kinetrace.core.geometry import iou
from kinetrace.core.skeleton import LIMB_JOINTS, Skeleton
from kinetrace.media.chunks import Chunk
from kinetrace.media.frame import Frame
from kinetrace.pose2d.backend import PoseBackend
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.interfaces import BoxPoseEstimator, Detector, Tracker
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import BoxRoi
from kinetrace.pose2d.tracking.box_tracker import BoxPipeline, BoxTracker, FrameDetections
from kinetrace.pose2d.tracking.online import BoxStrategy, OnlineStrategy
from kinetrace.pose2d.tracking.two_pass import TwoPassTracker


class TopDownBackend(PoseBackend):
    """A top-down model in a detector's bounding boxes. With no detector, the whole image is one box."""

    def __init__(self, config: PoseConfig, model: BoxPoseEstimator, detector: Detector | None) -> None:
        self.config, self.model, self.box_detector = config, model, detector
        self.refinement_model = self.heatmap_model = model
        self.detector_confirms_people = detector is not None
        self.skeleton, self.confidence_scale = model.skeleton, model.confidence_scale
        self.networks = [part.network for part in (detector, model) if part]
        self.precision, self.notes = (
            model.network.precision,
            _describe_missing_joints(model.network.name, self.skeleton),
        )

    def find_poses(self, frame: Frame, pool: Executor) -> list[Pose]:
        rois = [BoxRoi(frame, box) for box in self._pipeline.detect(frame)]
        return self._people_in(frame, rois, pool, self.detector_confirms_people)

    def poses_in_boxes(self, frame: Frame, boxes: np.ndarray, pool: Executor) -> list[Pose | None]:
        return list(self._estimate_in_parallel([BoxRoi(frame, box) for box in boxes], pool))

    def create_tracker(self, chunk: Chunk, pool: Executor) -> Tracker:
        return BoxTracker(chunk, self._pipeline, self.model, pool, self.config)

    def create_online_strategy(self, size: tuple[int, int], pool: Executor, helper: Executor) -> OnlineStrategy:
        return BoxStrategy(self._pipeline, self.config.online)

    @property
    def _pipeline(self) -> BoxPipeline:
        def estimate(frame: Frame, boxes: np.ndarray) -> list[Pose]:
            return self.model.estimate([BoxRoi(frame, box) for box in boxes])

        return BoxPipeline(self.box_detector, estimate, self.config.box_tracker)

    def _people_in(self, frame: Frame, rois: list[BoxRoi], pool: Executor, trust_boxes: bool) -> list[Pose]:
        detections = FrameDetections(frame, np.array([roi.box for roi in rois]), self._estimate_in_parallel(rois, pool))
        return _select_people(detections, self.config, trust_boxes)

    def _estimate_in_parallel(self, rois: list[BoxRoi], pool: Executor) -> list[Pose]:
        size = self.model.network.batch
        batches = pool.map(self.model.estimate, [rois[start : start + size] for start in range(0, len(rois), size)])
        return [pose for batch in batches for pose in batch]


class TwoPassBackend(TopDownBackend):
    """A top-down model with no detector named: BlazePose finds and tracks people, and places the model's ROIs."""

    def __init__(self, config: PoseConfig, model: BoxPoseEstimator, first_pass: BlazePoseBackend) -> None:
        super().__init__(config, model, None)
        self.first_pass, self.networks = first_pass, first_pass.networks + self.networks

    def find_poses(self, frame: Frame, pool: Executor) -> list[Pose]:
        guides = self.first_pass.find_poses(frame, pool)
        rois = [BoxRoi.around_keypoints(frame, pose.points, pose.skeleton, pose.score) for pose in guides]
        return self._people_in(frame, rois, pool, trust_boxes=True)

    def create_tracker(self, chunk: Chunk, pool: Executor) -> Tracker:
        return TwoPassTracker(chunk, self.first_pass.create_tracker(chunk, pool), self.model, pool, self.config)

    def create_online_strategy(self, size: tuple[int, int], pool: Executor, helper: Executor) -> OnlineStrategy:
        config = self.first_pass.config.override(scheduler={"budget_scale": self.config.scheduler.budget_scale})
        strategy = self.first_pass.with_config(config).create_online_strategy(size, pool, helper)
        strategy.second_pass = self.model
        return strategy


class OneStageBackend(PoseBackend):
    """A model that finds everyone's bounding box and keypoints in one pass."""

    detector_confirms_people = True

    def __init__(self, config: PoseConfig, model: FullImageModel) -> None:
        assert model.skeleton is not None
        self.config, self.model, self.box_detector = config, model, model
        self.skeleton, self.confidence_scale = model.skeleton, model.confidence_scale
        self.networks = [model.network]
        self.precision, self.notes = (
            model.network.precision,
            _describe_missing_joints(model.network.name, self.skeleton),
        )

    def find_poses(self, frame: Frame, pool: Executor) -> list[Pose]:
        return _select_people(self._pipeline.run(frame), self.config, trust_boxes=True)

    def poses_in_boxes(self, frame: Frame, boxes: np.ndarray, pool: Executor) -> list[Pose | None]:
        found, min_iou = self._pipeline.run(frame), self.config.image.min_given_box_iou
        by_box = (iou(box, found.boxes) for box in boxes)
        return [found.poses[ious.argmax()] if ious.max(initial=0) >= min_iou else None for ious in by_box]

    def create_tracker(self, chunk: Chunk, pool: Executor) -> Tracker:
        return BoxTracker(chunk, self._pipeline, None, pool, self.config)

    def create_online_strategy(self, size: tuple[int, int], pool: Executor, helper: Executor) -> OnlineStrategy:
        return BoxStrategy(self._pipeline, self.config.online)

    @property
    def _pipeline(self) -> BoxPipeline:
        return BoxPipeline(self.model, self.model.poses_from_rows, self.config.box_tracker)


def _select_people(detections: FrameDetections, config: PoseConfig, trust_boxes: bool) -> list[Pose]:
    """Returns the distinct poses in a photo that score well, or whose box does if `trust_boxes`."""
    _, boxes, poses = detections.drop_duplicates(config.box_tracker)
    min_box_score = config.box_tracker.confident_detection_score if trust_boxes else np.inf
    return [
        pose
        for box, pose in zip(boxes, poses, strict=True)
        if pose.score >= config.image.min_score_in_box or box[4] >= min_box_score
    ]


def _describe_missing_joints(name: str, skeleton: Skeleton) -> list[str]:
    if missing := [joint for joint in LIMB_JOINTS if joint not in skeleton.joints]:
        lacks_all = len(missing) == len(LIMB_JOINTS)
        names = "shoulders, elbows, wrists, hips, knees or ankles" if lacks_all else ", ".join(missing)
        return [
            f"{name} has no keypoints named {names}, so there are 2D keypoints but no 3D joints, angles or measures."
        ]
    if "left_toe" not in skeleton.joints:
        return [f"{name} has no toes, so the feet and the ankle angles are not measured."]
    return []
