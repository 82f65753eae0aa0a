"""Tracks everyone in a video with a follower each, a block of frames at a time."""

import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from kinetrace.core.options import Progress
from kinetrace.media.chunks import Chunk, FrameHistory
from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.interfaces import PersonSearch, RoiPoseEstimator
from kinetrace.pose2d.matching import is_ghost, pose_similarity
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.prominence import RunningProminence
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.background_tracker import CameraTracker
from kinetrace.pose2d.tracking.follower import FollowResult, RoiFollower
from kinetrace.pose2d.tracking.scheduler import DetectionScheduler
from kinetrace.pose2d.tracking.subjects import choose_bystanders, prominence_to_beat
from kinetrace.pose2d.tracking.tracklet import Tracklet, keypoints_from_poses


@dataclass(eq=False)
class _RoiTrack:
    poses: dict[int, Pose] = field(default_factory=dict)
    prominence: RunningProminence = field(default_factory=RunningProminence)
    unranked: dict[int, Pose] = field(default_factory=dict)  # the poses that `prominence` does not include yet


class _LostTrack(NamedTuple):
    last_frame: int
    roi: Roi
    prominence: RunningProminence


class RoiTracker:
    """A `Tracker` for a model that predicts its own next ROI. The detector is needed only to find new people.

    Followers run in parallel, but every decision is made in a fixed order between blocks.
    """

    def __init__(
        self,
        chunk: Chunk,
        search: PersonSearch,
        pose_model: RoiPoseEstimator,
        refinement_model: RoiPoseEstimator,
        pool: Executor,
        config: PoseConfig,
    ) -> None:
        self._search, self._models, self._pool = search, (pose_model, refinement_model), pool
        self._config, self._fps, (width, height) = config, chunk.rate, chunk.size
        limits = config.roi_tracker
        self.block_frames = max(
            2,
            min(
                round(limits.block_s * chunk.rate), limits.max_block_frames, limits.max_block_pixels // (width * height)
            ),
        )
        self.times: dict[int, float] = {}
        self._tracks_by_frame: dict[int, list[_RoiTrack]] = {}
        self.camera = CameraTracker(chunk, config.camera_motion, partial(_poses_in, self._tracks_by_frame))
        self._scheduler = DetectionScheduler(chunk.size, config, self.camera.detector.thumbnailer)
        self._chunk, self._history = chunk, FrameHistory(chunk)
        self._tracks: list[_RoiTrack] = []
        self._active: dict[_RoiTrack, RoiFollower] = {}
        self._lost: list[_LostTrack] = []
        self._uncommitted: tuple[Sequence[Frame], dict[RoiFollower, FollowResult]] | None = None

    def detect_people(self, frame: Frame) -> None:
        config = self._config.search
        self._remember([frame])
        # Someone too small for a quick search is the only subject only if they move, and then they are found later.
        dense = config.dense and self._config.subjects.count != 1
        self._start_tracks(frame, self._search.find_everyone(frame, config.min_detection_score, dense))
        self._track_camera([frame])

    def track(self, frames: Iterator[Frame]) -> Generator[int]:
        for block in _blocks(frames, self.block_frames):
            if block[0].starts_shot and len(block) > 1:  # a shot of one frame is a flicker
                self._start_shot(block.pop(0))
            # The followers run on while the block before is committed and searched, which keeps every core busy.
            running = self._submit_followers(block, {})
            self._commit_and_detect()
            self._remember(block)
            running = self._submit_followers(block, running)
            self._uncommitted = block, {follower: future.result() for follower, future in running.items()}
            yield sum(len(track.poses) for track in self._tracks)

    def finish(self, progress: Progress) -> list[Tracklet]:
        self._commit_and_detect()
        return [Tracklet.from_poses(track.poses, self.times) for track in self._tracks if track.poses]

    def _start_shot(self, frame: Frame) -> None:
        """Ends every track and searches the whole frame. Nobody is followed backwards across the cut."""
        self._commit_and_detect()
        self._active, self._lost, self._history = {}, [], FrameHistory(self._chunk)
        self._scheduler = DetectionScheduler(frame.size, self._config, self.camera.detector.thumbnailer)
        self.camera.detector.start_shot()
        self.detect_people(frame)

    def _remember(self, block: Sequence[Frame]) -> None:
        # Someone who was just lost will be followed backwards once they are found, and decoding again is slow.
        since = block[0].time - self._config.subjects.max_absence_s
        someone_is_lost = any(self.times[lost.last_frame] >= since for lost in self._lost[-1:])
        for frame in block:
            self.times[frame.index] = frame.time
            self._history.add(frame, someone_is_lost)

    def _submit_followers(
        self, block: Sequence[Frame], running: dict[RoiFollower, Future[FollowResult]]
    ) -> dict[RoiFollower, Future[FollowResult]]:
        """Starts every active follower on the block, unless it is `running` already."""
        sparse = choose_bystanders([track.prominence for track in self._active], self._fps, self._config.subjects)
        return {
            follower: running.get(follower) or self._pool.submit(follower.follow, block, is_bystander)
            for follower, is_bystander in zip(self._active.values(), sparse, strict=True)
        }

    def _commit_and_detect(self) -> None:
        """Records the last block's poses, and searches its last frame for new people."""
        if self._uncommitted is None:
            return
        (block, results), self._uncommitted = self._uncommitted, None
        self._commit(block, results)
        self._update_prominence()
        last, known = block[-1], self._reliable_poses(block[-1].index)
        unsteady = self.camera.detector.unsteady
        tiles, guesses = self._scheduler.plan(block, known, unsteady, self._reliable_poses, self._min_prominence())
        self._start_tracks(last, self._search.find(last, tiles, guesses, known))
        self._track_camera(block)

    def _min_prominence(self) -> float:
        """Returns how prominent someone must be to be worth finding. Other chunks could change the ranks."""
        if not self._chunk.is_whole_source:
            return 0.0
        everyone, in_view = ({track.prominence for track in tracks} for tracks in (self._tracks, self._active))
        return prominence_to_beat(everyone, in_view, len(self.times), self._config.subjects)

    def _track_camera(self, block: Sequence[Frame]) -> None:
        self.camera.detector.update(block[-1], self._reliable_poses(block[-1].index))
        for frame in block:
            self.camera.add(frame)

    def _commit(self, block: Sequence[Frame], results: dict[RoiFollower, FollowResult]) -> None:
        """The followers are already in the next block, so only their results may be read here."""
        poses = {track: results[follower].collect() for track, follower in self._active.items()}
        for frame in block:
            present = [track for track in poses if frame.index in poses[track]]
            for pair in itertools.combinations(present, 2):
                if pair[0] in poses and pair[1] in poses:
                    self._resolve_collision(poses, pair, frame.index)
            for track in poses:
                if frame.index in poses[track]:
                    self._record(track, frame.index, poses[track][frame.index])
        for track in [track for track, follower in self._active.items() if results[follower].lost]:
            roi = results[self._active.pop(track)].last_roi
            self._scheduler.report_lost(roi)
            self._lost.append(_LostTrack(max(track.poses), roi, track.prominence))

    def _update_prominence(self) -> None:
        for track in self._active:
            if len(track.unranked) >= self._config.subjects.window_s * self._fps:
                if self._config.subjects.count:
                    track.prominence.add(keypoints_from_poses(track.unranked, self.times))
                track.unranked = {}

    def _resolve_collision(
        self, poses: dict[_RoiTrack, dict[int, Pose]], pair: tuple[_RoiTrack, _RoiTrack], index: int
    ) -> None:
        """Ends two tracks that are on one body. Whose it is cannot be told yet, so it goes on as a new track."""
        worse, better = sorted(pair, key=lambda track: poses[track][index].score)
        if self._is_same_body(poses[worse][index], poses[better][index]):
            successor = _RoiTrack()
            self._tracks.append(successor)
            poses[successor], self._active[successor] = poses.pop(better), self._active.pop(better)
            del poses[worse], self._active[worse]
            self._scheduler.report_lost(poses[successor][max(poses[successor])].roi)

    def _start_tracks(self, frame: Frame, poses: list[Pose]) -> None:
        """Starts a track for each new person in the frame, and follows them back to where they came in."""
        config = self._config.roi_tracker
        for pose in poses:
            track = _RoiTrack()
            if pose.score < config.start_score or not self._claim(track, frame.index, pose):
                continue
            self._tracks.append(track)
            for index, earlier in self._follow_backwards(frame, pose) if config.track_backwards else ():
                if not self._claim(track, index, earlier):
                    break
            self._active[track] = self._create_follower(frame, pose)
            self._inherit_prominence(track)

    def _inherit_prominence(self, track: _RoiTrack) -> None:
        """Someone who is found just where a track was lost is most likely that person, and keeps their rank."""
        first = min(track.poses)
        roi, since = track.poses[first].roi, self.times[first] - self._config.subjects.max_absence_s
        self._lost = [lost for lost in self._lost if self.times[lost.last_frame] >= since]
        earlier = (lost for lost in self._lost if lost.last_frame < first)
        nearest = min(earlier, key=lambda lost: roi.distance(lost.roi), default=None)
        if nearest and roi.distance(nearest.roi) < roi.side:
            track.prominence = nearest.prominence
            self._lost.remove(nearest)

    def _claim(self, track: _RoiTrack, index: int, pose: Pose) -> bool:
        """Records the pose, unless another track is on that body."""
        if any(self._is_same_body(pose, other.poses[index]) for other in self._tracks_by_frame.get(index, [])):
            return False
        self._record(track, index, pose)
        return True

    def _follow_backwards(self, frame: Frame, pose: Pose) -> Iterator[tuple[int, Pose]]:
        follower = self._create_follower(frame, pose)
        for block in _blocks(self._history.before(frame.index), self._config.roi_tracker.backward_block_frames):
            yield from sorted(follower.follow(block).collect().items(), reverse=True)
            if follower.lost:
                return

    def _create_follower(self, frame: Frame, pose: Pose) -> RoiFollower:
        config = self._config.roi_tracker
        by_length = config.full_budget_frames / max(self._chunk.expected_frames, config.full_budget_frames)
        budget_fraction = max(by_length, config.min_budget_fraction) * len(self._tracks) ** -config.budget_decay
        return RoiFollower(*self._models, self._pool, self._config, self._fps, frame, pose, budget_fraction)

    def _record(self, track: _RoiTrack, index: int, pose: Pose) -> None:
        track.poses[index] = track.unranked[index] = pose
        self._tracks_by_frame.setdefault(index, []).append(track)

    def _reliable_poses(self, index: int) -> list[Pose]:
        """Returns the poses of the tracks that have scored well lately.

        Any other may be on no body, and must not mask the search.
        """
        min_score, recent = self._config.roi_tracker.start_score, range(index, index - self.block_frames, -1)
        return [
            track.poses[index]
            for track in self._tracks_by_frame.get(index, [])
            if any(earlier in track.poses and track.poses[earlier].score >= min_score for earlier in recent)
        ]

    def _is_same_body(self, first: Pose, second: Pose) -> bool:
        config, (worse, better) = self._config.roi_tracker, sorted((first, second), key=lambda pose: pose.score)
        if pose_similarity(better, worse) >= config.collision_similarity:
            return True
        return worse.score < config.start_score and is_ghost(worse, better, self._config.duplicates)


def _poses_in(tracks_by_frame: dict[int, list[_RoiTrack]], index: int) -> list[Pose]:
    return [track.poses[index] for track in tracks_by_frame.get(index, [])]


def _blocks(frames: Iterable[Frame], length: int) -> Iterator[list[Frame]]:
    """A frame that starts a shot also starts a block."""
    block: list[Frame] = []
    for frame in frames:
        if block and frame.starts_shot:
            yield block
            block = []
        block.append(frame)
        if len(block) == length:
            yield block
            block = []
    if block:
        yield block
