"""Tracks one person in live video, with no access to future frames and no time to go back."""

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Protocol

import numpy as np

from kinetrace.core.geometry import box_around_keypoints, iou
from kinetrace.core.options import usable_cores
from kinetrace.media.frame import Frame
from kinetrace.pose2d import appearance
from kinetrace.pose2d.backend import PoseBackend
from kinetrace.pose2d.config import OnlineConfig, PoseConfig
from kinetrace.pose2d.interfaces import PersonSearch, PoseEstimator, RoiPoseEstimator
from kinetrace.pose2d.matching import pose_similarity
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import Roi, tile_image
from kinetrace.pose2d.tracking.box_tracker import BoxPipeline
from kinetrace.pose2d.tracking.follower import FollowResult, RoiFollower
from kinetrace.pose2d.tracking.scheduler import DetectionScheduler

Pixel = tuple[float, float]


class Follower(Protocol):
    def follow(self, frames: Sequence[Frame]) -> FollowResult:
        """Estimates one person's pose in the next frames."""


class OnlineStrategy(Protocol):
    """The part of live tracking that depends on the backend."""

    def search(self, frames: list[Frame], point: Pixel | None, lost: Roi | None) -> list[Pose]:
        """Finds people in the last of these frames. An earlier one shows what moves.

        `point` is a pixel that the user chose, and `lost` is where the person was last seen.
        """

    def is_confident(self, pose: Pose) -> bool: ...

    def create_follower(self, frame: Frame, pose: Pose) -> Follower: ...

    def finalise(self, frame: Frame, pose: Pose) -> Pose:
        """Returns the pose to report, given the follower's."""


class OnlineTracker:
    """Starts on the most prominent person. While nobody is tracked with confidence, another thread searches.

    It waits a moment for someone who is lost, before it takes anyone in other clothes in their place.

    Args:
        waits: whether to wait for each search, so that the result does not depend on timing.

    Attributes:
        track_id: goes up each time that someone is found.
        person_id: goes up each time that `turn_to` switches to someone else.
    """

    def __init__(self, backend: PoseBackend, size: tuple[int, int], waits: bool = False) -> None:
        self._config, self._waits = backend.config.online, waits
        self._min_similarity = backend.config.duplicates.min_similarity
        self._search_thread, helper, pool = self._pools = [
            ThreadPoolExecutor(n, "online") for n in (1, 1, usable_cores())
        ]
        self._strategy = backend.create_online_strategy(size, pool, helper)
        self._follower: Follower | None = None
        self._search: tuple[Frame, Pixel | None, Future[list[Pose]]] | None = None
        self._searched_frames: deque[Frame] = deque(maxlen=2)
        self._lost_roi: Roi | None = None
        self._chosen_point: Pixel | None = None
        self._descriptor: np.ndarray | None = None
        self._confident, self._confident_at, self.track_id = False, -math.inf, 0
        self._confident_pose: Pose | None = None  # in the previous frame
        self._tracked_when_searched: Pose | None = None
        self.person_id = 1

    def close(self) -> None:
        for pool in self._pools:
            pool.shutdown()

    def turn_to(self, point: Pixel) -> None:
        """Switches to whoever is at this pixel, if anyone is. Any thread may call it."""
        self._chosen_point = point

    def update(self, frame: Frame) -> Pose | None:
        """Returns the person's pose in the next frame, or None if they are not seen."""
        is_first = not self._searched_frames
        if self._search is None and (is_first or self._is_search_due(frame)):
            point, lost, self._chosen_point, self._lost_roi = self._chosen_point, self._lost_roi, None, None
            self._searched_frames.append(frame)
            self._tracked_when_searched = self._confident_pose
            future = self._search_thread.submit(self._strategy.search, list(self._searched_frames), point, lost)
            self._search = frame, point, future
        pose = None
        if self._search and (is_first or self._waits or self._search[2].done()):
            (searched, point, future), self._search = self._search, None
            if person := self._choose_person(future.result(), point, frame.time):
                self._follower, self.track_id = self._strategy.create_follower(searched, person), self.track_id + 1
                pose = person if searched is frame else None
        pose = pose or self._follow(frame)
        self._confident = pose is not None and self._strategy.is_confident(pose)
        self._confident_pose = pose if self._confident else None
        if pose and self._confident:
            earlier = 0 if self._descriptor is None else self._config.appearance_decay * self._descriptor
            self._descriptor, self._confident_at = _describe(pose) + earlier, frame.time
        return pose and self._strategy.finalise(frame, pose)

    def _is_search_due(self, frame: Frame) -> bool:
        overdue = frame.time - self._searched_frames[-1].time >= self._config.search_interval_s
        return self._chosen_point is not None or (overdue and not self._confident)

    def _follow(self, frame: Frame) -> Pose | None:
        if self._follower is None:
            return None
        result = self._follower.follow([frame])
        if result.lost:
            self._follower, self._lost_roi = None, result.last_roi
        return result.collect().get(frame.index)

    def _choose_person(self, found: list[Pose], point: Pixel | None, now: float) -> Pose | None:
        config, people = self._config, [pose for pose in found if self._strategy.is_confident(pose)]
        if point:
            distances = {pose: np.linalg.norm(pose.points - point, axis=1).min() / pose.roi.side for pose in people}
            near = (pose for pose in people if distances[pose] < config.max_click_distance)
            if chosen := min(near, key=distances.__getitem__, default=None):
                self.person_id += self._is_someone_else(chosen)
                self._descriptor = None
            return chosen
        if self._confident:  # the follower has recovered since the search began
            return None
        alike = [pose for pose in people if self._looks_the_same(pose)]
        candidates = alike if alike or now - self._confident_at < config.wait_s else people
        if candidates and not alike:
            self._descriptor = None
        return max(candidates, key=lambda pose: pose.roi.side * pose.score, default=None)

    def _is_someone_else(self, chosen: Pose) -> bool:
        """Position decides while someone is tracked, because two people may wear the same clothes."""
        if self._tracked_when_searched:
            return pose_similarity(self._tracked_when_searched, chosen) < self._min_similarity
        return self._descriptor is not None and not self._looks_the_same(chosen)

    def _looks_the_same(self, pose: Pose) -> bool:
        if self._descriptor is None:
            return False
        return bool(
            appearance.descriptor_distance(self._descriptor, _describe(pose)) < self._config.max_appearance_distance
        )


def _describe(pose: Pose) -> np.ndarray:
    return appearance.compute_descriptors(pose.colours[None], pose.visibility[None], pose.skeleton)[0]


class RoiStrategy:
    """An `OnlineStrategy` for a model that predicts its own next ROI.

    Attributes:
        second_pass: another model, whose keypoints are reported instead.
    """

    second_pass: PoseEstimator | None = None

    def __init__(
        self, size: tuple[int, int], search: PersonSearch, model: RoiPoseEstimator, helper: Executor, config: PoseConfig
    ) -> None:
        self._search, self._model, self._helper, self._config = search, model, helper, config
        self._scheduler = DetectionScheduler(size, config)

    def search(self, frames: list[Frame], point: Pixel | None, lost: Roi | None) -> list[Pose]:
        frame, config = frames[-1], self._config.search
        if point:
            scales = (*config.tile_scales, config.tile_scales[-1] / 2)
            tiles = [Roi(*point, scale * max(frame.size)) for scale in scales]
            return self._search.find(frame, tiles, tiles[1:])
        if len(frames) == 1:
            return self._search.find_everyone(frame, config.min_detection_score, dense=False)
        if lost:
            self._scheduler.report_lost(lost)
        too_far_apart = frame.time - frames[0].time > self._config.online.max_motion_interval_s
        tiles, guesses = self._scheduler.plan(frames[-1:] if too_far_apart else frames, [])
        return self._search.find(frame, [*tile_image(frame.size, 1), *tiles], guesses)

    def is_confident(self, pose: Pose) -> bool:
        return pose.score >= self._config.online.confident_score

    def create_follower(self, frame: Frame, pose: Pose) -> Follower:
        # The refinement model takes longer than a frame lasts, so the pose model stands in for it. With no frame rate
        # the follower never flips alternate frames, which only a later frame could smooth out.
        budget_fraction = self._config.online.initial_budget_fraction
        return RoiFollower(self._model, self._model, self._helper, self._config, 0, frame, pose, budget_fraction)

    def finalise(self, frame: Frame, pose: Pose) -> Pose:
        return self.second_pass.estimate_at(frame, pose.points, pose.skeleton) if self.second_pass else pose


class BoxStrategy:
    """An `OnlineStrategy` for a detector's bounding boxes, or for a one-stage model."""

    def __init__(self, pipeline: BoxPipeline, config: OnlineConfig) -> None:
        self._pipeline, self._config = pipeline, config

    def search(self, frames: list[Frame], point: Pixel | None, lost: Roi | None) -> list[Pose]:
        return self._pipeline.run(frames[-1]).drop_duplicates(self._pipeline.config).poses

    def is_confident(self, pose: Pose) -> bool:
        """These models' confidences are not calibrated, so the detector decides. Its score is the squared presence."""
        return pose.presence**2 >= self._pipeline.config.confident_detection_score

    def create_follower(self, frame: Frame, pose: Pose) -> Follower:
        return _BoxFollower(self._pipeline, self._config, frame.time, pose)

    def finalise(self, frame: Frame, pose: Pose) -> Pose:
        return pose


class _BoxFollower:
    """Takes the box that overlaps the last pose most, one frame at a time."""

    def __init__(self, pipeline: BoxPipeline, config: OnlineConfig, time: float, pose: Pose) -> None:
        self._pipeline, self._config, self._time, self._pose = pipeline, config, time, pose

    def follow(self, frames: Sequence[Frame]) -> FollowResult:
        (frame,), poses = frames, {}
        rows = self._pipeline.detect(frame)
        ious = iou(box_around_keypoints(self._pose.points), rows)
        if len(rows) and (ious.max() >= self._config.min_iou or self._pipeline.detector is None):
            (pose,) = self._pipeline.estimate(frame, rows[[ious.argmax()]])
            self._time, self._pose, poses = frame.time, pose, {frame.index: pose}
        return FollowResult(poses, [], frame.time - self._time > self._config.max_miss_s, self._pose.roi)
