"""Follows one person through frames that cannot be waited for or gone back to."""

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from kinetrace.core import geometry
from kinetrace.core.options import usable_cores
from kinetrace.media.frame import Frame
from kinetrace.pose2d import appearance
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.blazepose.box_search import searcher_of
from kinetrace.pose2d.blazepose.search import TILE_SHARES, tile_image
from kinetrace.pose2d.loader import NamedModelBackend, PoseBackend
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.box_tracker import SURE_BOX, found_in, sighted
from kinetrace.pose2d.tracking.follower import FollowResult, RoiFollower
from kinetrace.pose2d.tracking.scheduler import DetectionScheduler

_CLEAR = 0.5  # score
_SEARCH_EVERY_S, _FAITHFUL_S = 0.15, 3.0
_SAME_CLOTHES, _MEMORY = 20.0, 0.97
_SAVINGS = 0.2  # second looks come in the frame's own time here, so few are there at the start
_SAME_BOX, _PATIENCE_S = 0.2, 0.3  # intersection over union

Point = tuple[float, float]


class OnlineTracker:
    """Starts on the most prominent person. While nobody is clearly followed, another thread searches.

    Someone who is lost is waited for a moment, before anyone in other clothes is taken in their place.

    Args:
        waits: for each search, so that the result does not depend on timing.

    Attributes:
        track_id: counts the times that someone was found.
    """

    def __init__(self, networks: PoseBackend, size: tuple[int, int], waits: bool = False) -> None:
        self._networks, self._waits = networks, waits
        aiming = networks if isinstance(networks, BlazePoseBackend) else networks.finder
        # The referee takes longer than a frame lasts.
        self._aiming = (
            replace(aiming, refinement_model=aiming.pose_model) if isinstance(aiming, BlazePoseBackend) else None
        )
        self._scout, self._helper, self._pool = (ThreadPoolExecutor(n, "pursuit") for n in (1, 1, usable_cores()))
        self._lookout = DetectionScheduler(size, networks.effort.search_share)
        self._follower: RoiFollower | _BoxFollower | None = None
        self._search: tuple[Frame, Point | None, Future[list[Pose]]] | None = None
        self._searched: deque[Frame] = deque(maxlen=2)
        self._lost: Roi | None = None
        self._wanted: Point | None = None
        self._look: np.ndarray | None = None
        self._clear, self._clear_at, self.track_id = False, -math.inf, 0

    def close(self) -> None:
        for pool in (self._scout, self._helper, self._pool):
            pool.shutdown()

    def turn_to(self, point: Point) -> None:
        """Follows whoever is at this pixel, if anyone is. Any thread may call it."""
        self._wanted = point

    def update(self, frame: Frame) -> Pose | None:
        first = not self._searched
        due = first or (not self._clear and frame.time - self._searched[-1].time >= _SEARCH_EVERY_S)
        if self._search is None and (due or self._wanted):
            point, lost, self._wanted, self._lost = self._wanted, self._lost, None, None
            self._searched.append(frame)
            self._search = frame, point, self._scout.submit(self._found, list(self._searched), point, lost)
        pose = None
        if self._search and (first or self._waits or self._search[2].done()):
            (then, point, found), self._search = self._search, None
            if chosen := self._chosen(found.result(), point, frame.time):
                self._follower, self.track_id = self._follower_of(then, chosen), self.track_id + 1
                pose = chosen if then is frame else None
        pose = pose or self._followed(frame)
        self._clear = pose is not None and self._is_clear(pose)
        if pose and self._clear:
            self._look = _look_of(pose) + (0 if self._look is None else _MEMORY * self._look)
            self._clear_at = frame.time
        if pose and self._aiming and isinstance(self._networks, NamedModelBackend) and self._networks.reader:
            return self._networks.reader.read_at(frame, pose.points, pose.skeleton)
        return pose

    def _is_clear(self, pose: Pose) -> bool:
        """Other models' confidences have no common scale, so there the detector decides."""
        return pose.score >= _CLEAR if self._aiming else pose.presence**2 >= SURE_BOX

    def _followed(self, frame: Frame) -> Pose | None:
        if self._follower is None:
            return None
        chain = self._follower.follow([frame])
        if chain.lost:
            self._follower, self._lost = None, chain.last
        return chain.collect().get(frame.index)

    def _follower_of(self, frame: Frame, pose: Pose) -> "RoiFollower | _BoxFollower":
        if self._aiming:
            # With no rate it never mirrors every other frame, which only a later frame could smooth out.
            return RoiFollower(self._aiming, self._helper, 0, frame, pose, _SAVINGS)
        assert isinstance(self._networks, NamedModelBackend)
        return _BoxFollower(self._networks, frame, pose)

    def _found(self, frames: list[Frame], point: Point | None, lost: Roi | None) -> list[Pose]:
        """In the last of these frames. Any before it shows what moves."""
        frame = frames[-1]
        if self._aiming is None:
            assert isinstance(self._networks, NamedModelBackend)
            return sighted(frame, self._networks).once_each().poses
        searcher = searcher_of(self._aiming, self._pool)
        if point:
            around = [Roi(*point, share * max(frame.size)) for share in (*TILE_SHARES, TILE_SHARES[-1] / 2)]
            return searcher.find(frame, around, around[1:])
        if len(frames) == 1:
            return searcher.find_everyone(frame, crowds=False)
        if lost:
            self._lookout.note_lost(lost)
        tiles, guesses = self._lookout.plan(frames[-1:] if frame.time - frames[0].time > 1 else frames, [])
        return searcher.find(frame, [*tile_image(frame.size, 1), *tiles], guesses)

    def _chosen(self, found: list[Pose], point: Point | None, now: float) -> Pose | None:
        people = [pose for pose in found if self._is_clear(pose)]
        if point:
            away = {pose: np.linalg.norm(pose.points - point, axis=1).min() / pose.roi.side for pose in people}
            chosen = min((pose for pose in people if away[pose] < 0.2), key=away.__getitem__, default=None)
            self._look = None if chosen else self._look
            return chosen
        if self._clear:  # again, since the search began
            return None
        look = self._look
        alike = [
            pose
            for pose in people
            if look is not None and appearance.descriptor_distance(look, _look_of(pose)) < _SAME_CLOTHES
        ]
        choices = alike if alike or now - self._clear_at < _FAITHFUL_S else people
        self._look = None if choices and not alike else look
        return max(choices, key=lambda pose: pose.roi.side * pose.score, default=None)


class _BoxFollower:
    """As `RoiFollower`, for a detector's boxes or a model that finds people itself."""

    def __init__(self, networks: NamedModelBackend, frame: Frame, pose: Pose) -> None:
        self._networks, self._time, self._pose = networks, frame.time, pose

    def follow(self, frames: Sequence[Frame]) -> FollowResult:
        (frame,), poses = frames, {}
        found = found_in(frame, self._networks)
        shares = geometry.iou(geometry.box_around_keypoints(self._pose.points), found)
        if len(found) and (shares.max() >= _SAME_BOX or self._networks.finder is None):
            (pose,) = self._networks.model.poses(frame, found[[shares.argmax()]])
            self._time, self._pose, poses = frame.time, pose, {frame.index: pose}
        return FollowResult(poses, [], frame.time - self._time > _PATIENCE_S, self._pose.roi)


def _look_of(pose: Pose) -> np.ndarray:
    return appearance.compute_descriptors(pose.colours[None], pose.visibility[None], pose.skeleton)[0]
