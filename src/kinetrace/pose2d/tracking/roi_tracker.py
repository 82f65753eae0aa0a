"""Finds and follows everyone in a video, a block of frames at a time."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field

from kinetrace.core.options import Progress
from kinetrace.media.chunks import Chunk, FrameHistory
from kinetrace.media.frame import Frame
from kinetrace.media.source import read_ahead
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.blazepose.search import TileSearcher
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.camera_motion import CameraMotionDetector
from kinetrace.pose2d.tracking.follower import FollowResult, RoiFollower
from kinetrace.pose2d.tracking.scheduler import DetectionScheduler
from kinetrace.pose2d.tracking.thumbnails import Thumbnailer
from kinetrace.pose2d.tracking.tracklet import Tracklet

_BLOCK_S, _BLOCK_PIXELS = 0.4, 27_000_000
_FOUND = 0.5  # the score that starts a track
_MERGED = 0.55  # the likeness at which two crops are on one body

Enough = Callable[[int, int], bool]  # whether to stop, after so many frames and poses


@dataclass(eq=False)
class _RoiTrack:
    poses: dict[int, Pose] = field(default_factory=dict)


class RoiTracker:
    """The result does not depend on the number of cores or on their timing."""

    def __init__(self, source: Chunk, searcher: TileSearcher, networks: BlazePoseBackend) -> None:
        self._source, self._searcher, self._networks = source, searcher, networks
        self._lookout = DetectionScheduler(source.size, networks.effort.search_share)
        self.camera = CameraMotionDetector(Thumbnailer(source.size))
        self._history = FrameHistory(source)
        self._live: dict[_RoiTrack, RoiFollower] = {}
        self._tracks: list[_RoiTrack] = []
        self._in_frame: dict[int, list[_RoiTrack]] = {}
        self.times: dict[int, float] = {}  # of every frame read, by number

    def run(self, progress: Progress, enough: Enough) -> list[Tracklet]:
        width, height = self._source.size
        length = max(2, min(round(_BLOCK_S * self._source.rate), 24, _BLOCK_PIXELS // (width * height)))
        with closing(read_ahead(self._source.frames(), length)) as frames:
            first = [next(frames)]
            self._remember(first)
            self._welcome(first[0], self._searcher.find_everyone(first[0], crowds=self._networks.effort.crowds))
            self.camera.update(first[0], self._clear_poses_in(first[0].index))
            earlier = None
            for block in _blocks(frames, length):
                # The chains run on while the block before is settled and searched, which keeps every core at work.
                chains = self._start(block, {})
                if earlier:
                    self._settle(*earlier)
                self._remember(block)
                chains = self._start(block, chains)
                earlier = block, {follower: chain.result() for follower, chain in chains.items()}
                progress("Tracking", len(self.times), self._source.expected_frames)
                if enough(len(self.times), sum(len(track.poses) for track in self._tracks)):
                    break
            if earlier:
                self._settle(*earlier)
        return [Tracklet.from_poses(track.poses, self.times) for track in self._tracks if track.poses]

    def _remember(self, block: Sequence[Frame]) -> None:
        for frame in block:
            self.times[frame.index] = frame.time
            self._history.add(frame)

    def _start(
        self, block: Sequence[Frame], started: dict[RoiFollower, Future[FollowResult]]
    ) -> dict[RoiFollower, Future[FollowResult]]:
        """A chain through the block for each who is followed now."""
        submit = self._searcher.pool.submit
        return {one: started.get(one) or submit(one.follow, block) for one in self._live.values()}

    def _settle(self, block: Sequence[Frame], chains: dict[RoiFollower, FollowResult]) -> None:
        self._advance(block, chains)
        known = self._clear_poses_in(block[-1].index)
        self._welcome(block[-1], self._searcher.find(block[-1], *self._lookout.plan(block, known), known))
        self.camera.update(block[-1], self._clear_poses_in(block[-1].index))

    def _advance(self, block: Sequence[Frame], chains: dict[RoiFollower, FollowResult]) -> None:
        """The followers are already in the next block, so only their chains may be read."""
        found = {track: chains[follower].collect() for track, follower in self._live.items()}
        for frame in block:
            here = [track for track in found if frame.index in found[track]]
            for pair in itertools.combinations(here, 2):
                if pair[0] in found and pair[1] in found:
                    self._part_if_merged(found, pair, frame.index)
            for track in found:
                if frame.index in found[track]:
                    self._record(track, frame.index, found[track][frame.index])
        for track in [track for track, follower in self._live.items() if chains[follower].lost]:
            self._lookout.note_lost(chains[self._live.pop(track)].last)

    def _part_if_merged(
        self, found: dict[_RoiTrack, dict[int, Pose]], pair: tuple[_RoiTrack, _RoiTrack], index: int
    ) -> None:
        """Two crops have slid onto one body. Whose it is cannot be told yet, so it starts a new track."""
        worse, better = sorted(pair, key=lambda track: found[track][index].score)
        if _one_body(found[worse][index], found[better][index]):
            heir = _RoiTrack()
            self._tracks.append(heir)
            found[heir], self._live[heir] = found.pop(better), self._live.pop(better)
            del found[worse], self._live[worse]
            self._lookout.note_lost(found[heir][max(found[heir])].roi)

    def _welcome(self, frame: Frame, poses: list[Pose]) -> None:
        """Starts a track for each new person in the frame, and follows them back to where they came in."""
        for pose in poses:
            track = _RoiTrack()
            if pose.score < _FOUND or not self._claim(track, frame.index, pose):
                continue
            self._tracks.append(track)
            for index, earlier in self._backwards(frame, pose):
                if not self._claim(track, index, earlier):
                    break
            self._live[track] = self._follower(frame, pose)

    def _claim(self, track: _RoiTrack, index: int, pose: Pose) -> bool:
        """Records the pose, unless another track has that body. One that has only a poor hold of it lets go."""
        rivals = [other for other in self._in_frame.get(index, []) if _one_body(pose, other.poses[index])]
        if any(rival.poses[index].score >= min(_FOUND, pose.score - 0.05) for rival in rivals):
            return False
        for rival in rivals:
            for later in [frame for frame in rival.poses if frame >= index]:
                del rival.poses[later]
                self._in_frame[later].remove(rival)
            self._live.pop(rival, None)
        self._record(track, index, pose)
        return True

    def _backwards(self, frame: Frame, pose: Pose) -> Iterator[tuple[int, Pose]]:
        follower = self._follower(frame, pose)
        for block in _blocks(self._history.before(frame.index), 6):
            yield from sorted(follower.follow(block).collect().items(), reverse=True)
            if follower.lost:
                return

    def _follower(self, frame: Frame, pose: Pose) -> RoiFollower:
        savings = len(self._tracks) ** -1.5  # or someone who is lost and found again and again would never run out
        return RoiFollower(self._networks, self._searcher.pool, self._source.rate, frame, pose, savings)

    def _record(self, track: _RoiTrack, index: int, pose: Pose) -> None:
        track.poses[index] = pose
        self._in_frame.setdefault(index, []).append(track)

    def _clear_poses_in(self, index: int) -> list[Pose]:
        """Those that need no second opinion. A crop can cling to a body the wrong way up, with a low score."""
        poses = (track.poses[index] for track in self._in_frame.get(index, []))
        return [pose for pose in poses if pose.score >= _FOUND]


def _one_body(first: Pose, second: Pose) -> bool:
    worse, better = sorted((first, second), key=lambda pose: pose.score)
    return better.likeness(worse) >= _MERGED or (worse.score < _FOUND and worse.is_ghost_of(better))


def _blocks(frames: Iterable[Frame], length: int) -> Iterator[list[Frame]]:
    remaining = iter(frames)
    while block := list(itertools.islice(remaining, length)):
        yield block
