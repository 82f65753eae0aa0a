"""Tracking by detection: the detector runs on keyframes, and the bounding boxes between them are interpolated.

No crop waits for an earlier pose, so every core, or a GPU's batch, always has work.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinetrace.core.geometry import box_width_height
from kinetrace.core.options import Progress, usable_cores
from kinetrace.media.chunks import Chunk
from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import BoxTrackerConfig, PoseConfig
from kinetrace.pose2d.interfaces import BoxPoseEstimator, Detector
from kinetrace.pose2d.matching import match_unambiguous, pose_nms
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import BoxRoi
from kinetrace.pose2d.tracking import flow
from kinetrace.pose2d.tracking.background_tracker import CameraTracker
from kinetrace.pose2d.tracking.tracklet import Tracklet


class FrameDetections(NamedTuple):
    """A frame's (N, 5) scored boxes, and the pose in each."""

    frame: Frame
    boxes: np.ndarray
    poses: list[Pose]

    def drop_duplicates(self, config: BoxTrackerConfig) -> "FrameDetections":
        """Returns the best pose of each body, best first."""
        rows = pose_nms(self.poses, config.duplicate_similarity)
        return FrameDetections(self.frame, self.boxes[rows], [self.poses[row] for row in rows])


@dataclass(frozen=True)
class BoxPipeline:
    """Detection and then pose estimation, in one frame.

    Attributes:
        detector: None to take the whole image as one box.
        estimate: returns the pose for each of the detector's rows.
    """

    detector: Detector | None
    estimate: Callable[[Frame, np.ndarray], list[Pose]]
    config: BoxTrackerConfig

    def detect(self, frame: Frame) -> np.ndarray:
        if self.detector is None:
            return np.array([[0.0, 0, *frame.size, 1]])
        return self.detector.detect(frame, self.config.min_detection_score)

    def run(self, frame: Frame) -> FrameDetections:
        rows = self.detect(frame)
        return FrameDetections(frame, rows[:, :5], self.estimate(frame, rows))


class BoxTracker:
    """A `Tracker` for a detector with a top-down `model`, or for a one-stage model, which runs on every frame."""

    def __init__(
        self, chunk: Chunk, pipeline: BoxPipeline, model: BoxPoseEstimator | None, pool: Executor, config: PoseConfig
    ) -> None:
        self._pipeline, self._model, self._pool, self._config = pipeline, model, pool, config
        limits = config.box_tracker
        max_frames = min(limits.max_interval_frames, limits.max_interval_pixels // math.prod(chunk.size))
        self.block_frames = max(1, min(round(limits.detection_interval_s * chunk.rate), max_frames))
        self.times: dict[int, float] = {}
        self._poses_by_frame: dict[int, list[Pose]] = {}
        self.camera = CameraTracker(chunk, config.camera_motion, self._poses_by_frame.__getitem__)
        self._linker = BoxLinker(limits)
        self._first: Future[FrameDetections]

    def detect_people(self, frame: Frame) -> None:
        self._first = self._pool.submit(self._pipeline.run, frame)

    def track(self, frames: Iterator[Frame]) -> Generator[int]:
        checked_at, pose_count = -math.inf, 0
        for detections in self._detect_in_order(frames):
            frame = detections.frame
            self._linker.add(detections)
            self.times[frame.index], pose_count = frame.time, pose_count + len(detections.poses)
            if frame.starts_shot:
                self.camera.detector.start_shot()
            if frame.time >= checked_at + self._config.camera_motion.interval_s:
                self.camera.detector.update(frame, detections.poses)
                checked_at = frame.time
            self._poses_by_frame[frame.index] = detections.poses
            self.camera.add(frame)
            yield pose_count

    def finish(self, progress: Progress) -> list[Tracklet]:
        return [Tracklet.from_poses(poses, self.times) for poses in self._linker.confirmed_tracks()]

    def _detect_in_order(self, frames: Iterator[Frame]) -> Iterator[FrameDetections]:
        """Yields the detections of every frame, the first included, while later intervals are being worked on."""
        config, pool, start = self._config.box_tracker, self._pool, self._first

        def complete(
            first: Future[FrameDetections], between: list[Frame], last: Future[FrameDetections]
        ) -> list[FrameDetections]:
            interval = (*self._fill_interval(first.result(), between, last.result()), last.result())
            return [detections.drop_duplicates(config) for detections in interval]

        running = deque([pool.submit(lambda: [self._first.result().drop_duplicates(config)])])
        held = None
        while block := list(itertools.islice(frames, self.block_frames)):
            # An interval is queued behind the next keyframe, so that no core waits for another's detection.
            end = pool.submit(self._pipeline.run, block[-1])
            if held:
                running.append(pool.submit(complete, *held))
            held, start = (start, block[:-1], end), end
            while len(running) > usable_cores() + 1:
                yield from running.popleft().result()
        if held:
            running.append(pool.submit(complete, *held))
        while running:
            yield from running.popleft().result()

    def _fill_interval(
        self, first: FrameDetections, frames: Sequence[Frame], last: FrameDetections
    ) -> list[FrameDetections]:
        """Where someone comes, goes, moves fast or passes another person, the detector runs again halfway."""
        if not frames:
            return []
        config, model = self._config.box_tracker, self._model
        pairs = match_boxes(first.boxes, last.boxes, config.max_interpolated_motion, config)
        first_rows, last_rows = [row for row, _ in pairs], [row for _, row in pairs]
        unmatched = np.concatenate([np.delete(first.boxes[:, 4], first_rows), np.delete(last.boxes[:, 4], last_rows)])
        if model is None or config.detect_every_frame or (unmatched >= config.confident_detection_score).any():
            half = len(frames) // 2
            middle = self._pipeline.run(frames[half])
            before = self._fill_interval(first, frames[:half], middle)
            return [*before, middle, *self._fill_interval(middle, frames[half + 1 :], last)]

        duration = last.frame.time - first.frame.time
        fractions = np.array([(frame.time - first.frame.time) / duration for frame in frames])
        starts, ends = first.boxes[first_rows], last.boxes[last_rows]
        boxes = starts + fractions[:, None, None] * (ends - starts)  # (frames, people, 5)
        interval = [first.frame, *frames, last.frame]
        flowed = [
            flow.propagate_poses(interval, first.poses[a], last.poses[b], self._config.flow)
            if config.use_flow
            else None
            for a, b in pairs
        ]
        remaining = [person for person, poses in enumerate(flowed) if poses is None]
        rois = [BoxRoi(frame, boxes[step, person]) for person in remaining for step, frame in enumerate(frames)]
        estimated = iter(model.estimate(rois))
        by_person = [poses or list(itertools.islice(estimated, len(frames))) for poses in flowed]
        return [
            FrameDetections(frame, boxes[step], [poses[step] for poses in by_person])
            for step, frame in enumerate(frames)
        ]


class BoxLinker:
    """Extends a track by a box only while the match is unambiguous. `link_tracklets` joins the pieces later."""

    def __init__(self, config: BoxTrackerConfig) -> None:
        self._config = config
        self._tracks: list[dict[int, Pose]] = []
        self._confirmed: set[int] = set()
        self._active: list[tuple[int, np.ndarray, float]] = []  # a track, its last box and that box's time

    def add(self, detections: FrameDetections) -> None:
        config, now, boxes = self._config, detections.frame.time, detections.boxes
        last_boxes = np.array([box for _, box, _ in self._active])
        matches = {row: slot for slot, row in match_boxes(last_boxes, boxes, config.max_linked_motion, config)}
        # Someone who is missed may be back in a moment, unless another box has taken their place.
        active = [
            (track, box, time)
            for slot, (track, box, time) in enumerate(self._active)
            if slot not in matches.values()
            and now - time < config.max_miss_s
            and not match_boxes(box[None], boxes, config.max_interpolated_motion, config)
        ]
        for row, pose in enumerate(detections.poses):
            if row not in matches:
                self._tracks.append({})
            track = self._active[matches[row]][0] if row in matches else len(self._tracks) - 1
            self._tracks[track][detections.frame.index] = pose
            if boxes[row, 4] >= config.confident_detection_score:
                self._confirmed.add(track)
            active.append((track, boxes[row], now))
        self._active = active

    def confirmed_tracks(self) -> list[dict[int, Pose]]:
        """Returns the poses, by frame number, of each track that had a confident detection at least once."""
        return [self._tracks[track] for track in sorted(self._confirmed)]


def match_boxes(
    first: np.ndarray, second: np.ndarray, max_motion: float, config: BoxTrackerConfig
) -> list[tuple[int, int]]:
    """Returns the unambiguous pairs of rows in which no edge moves by `max_motion` of the boxes' longer side."""
    if not len(first) or not len(second):
        return []
    sides = (box_width_height(first).max(axis=1)[:, None] + box_width_height(second).max(axis=1)) / 2
    motion = np.abs(first[:, None, :4] - second[:, :4]).max(axis=-1) / np.maximum(sides, 1e-9)
    return match_unambiguous(motion, max_motion, config.rival_ratio, config.rival_margin)
