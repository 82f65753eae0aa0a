"""Tracks people with one model, and then runs a top-down model along their tracklets."""

import itertools
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import replace

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, usable_cores
from kinetrace.media.chunks import Chunk
from kinetrace.media.frame import Frame
from kinetrace.media.source import read_ahead
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.interfaces import BoxPoseEstimator, Tracker
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import BoxRoi
from kinetrace.pose2d.tracking.tracklet import Tracklet, keypoints_from_poses, remove_jitter, stack_points_3d

_READ_AHEAD_FRAMES = 4
_MAX_BATCH = 16  # each crop in a queued batch holds its frame in memory


class TwoPassTracker:
    """A `Tracker` that adds `Tracklet.second_pass` to the tracklets of `first_pass`. It decodes the chunk twice."""

    def __init__(
        self, chunk: Chunk, first_pass: Tracker, model: BoxPoseEstimator, pool: Executor, config: PoseConfig
    ) -> None:
        self._chunk, self._first_pass, self._model, self._pool, self._config = chunk, first_pass, model, pool, config
        self.block_frames, self.times = first_pass.block_frames, first_pass.times
        self.camera = first_pass.camera

    def detect_people(self, frame: Frame) -> None:
        self._first_pass.detect_people(frame)

    def track(self, frames: Iterator[Frame]) -> Generator[int]:
        return self._first_pass.track(frames)

    def finish(self, progress: Progress) -> list[Tracklet]:
        tracklets = self._first_pass.finish(progress)
        guides = [remove_jitter(tracklet.keypoints, self._config.linking.max_jitter) for tracklet in tracklets]
        return [
            replace(tracklet, second_pass=keypoints_from_poses(poses, self.times), points_3d=stack_points_3d(poses))
            for tracklet, poses in zip(tracklets, self._estimate_along(guides, progress), strict=True)
        ]

    def _estimate_along(self, guides: Sequence[Keypoints], progress: Progress) -> list[dict[int, Pose]]:
        """Returns the model's poses by frame number, around every row of each person's keypoints."""
        rows_by_frame: dict[int, list[tuple[int, int]]] = {}
        for person, keypoints in enumerate(guides):
            for row, index in enumerate(keypoints.frames.tolist()):
                rows_by_frame.setdefault(index, []).append((person, row))
        poses: list[dict[int, Pose]] = [{} for _ in guides]
        done_frames: set[int] = set()
        running: deque[tuple[list[tuple[int, BoxRoi]], Future[list[Pose]]]] = deque()

        def collect(max_running: int) -> None:
            while len(running) > max_running:
                batch, future = running.popleft()
                for (person, roi), pose in zip(batch, future.result(), strict=True):
                    poses[person][roi.frame.index] = pose
                    done_frames.add(roi.frame.index)
                progress("Estimating poses", len(done_frames), len(rows_by_frame))

        last_index = max(rows_by_frame, default=-1)
        with closing(read_ahead(self._chunk.frames(), _READ_AHEAD_FRAMES)) as frames:
            rois = (
                (person, BoxRoi.around_keypoints(frame, guides[person].points[row], guides[person].skeleton))
                for frame in itertools.takewhile(lambda frame: frame.index <= last_index, frames)
                for person, row in rows_by_frame.get(frame.index, [])
            )
            while batch := list(itertools.islice(rois, min(self._model.network.batch, _MAX_BATCH))):
                running.append((batch, self._pool.submit(self._model.estimate, [roi for _, roi in batch])))
                collect(usable_cores() + 1)
            collect(0)
        return poses
