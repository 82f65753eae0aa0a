"""Everyone in a video by a detector's boxes: it runs on a few frames, and the boxes between are interpolated.

No crop waits for an earlier pose, so every core, or a GPU's batch, always has work.
"""

import itertools
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from typing import NamedTuple

import numpy as np

from kinetrace.core.options import usable_cores
from kinetrace.media.chunks import Chunk
from kinetrace.media.frame import Frame
from kinetrace.media.source import read_ahead
from kinetrace.pose2d import matching
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.loader import NamedModelBackend
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import BoxRoi
from kinetrace.pose2d.tracking import flow

_LEAST_BOX, SURE_BOX = 0.35, 0.55  # scores
_STRETCH_S, _MOST_FRAMES, _MOST_PIXELS = 0.27, 24, 50_000_000
_CALM, _ONWARD = 0.2, 0.35  # how far a box's edges may move, in its longer side: to interpolate, and to stay one track
_PATIENCE_S = 0.3
_TWICE = 0.7  # the likeness at which two boxes were read as one body


class FrameDetections(NamedTuple):
    """A pose for each row of `boxes`."""

    frame: Frame
    boxes: np.ndarray
    poses: list[Pose]

    def once_each(self) -> "FrameDetections":
        kept: list[int] = []
        for row in sorted(range(len(self.poses)), key=lambda row: -self.poses[row].score):
            if all(self.poses[row].likeness(self.poses[other]) < _TWICE for other in kept):
                kept.append(row)
        return FrameDetections(self.frame, self.boxes[kept], [self.poses[row] for row in kept])


def found_in(frame: Frame, networks: NamedModelBackend) -> np.ndarray:
    finder = networks.finder
    return (
        finder.detect(frame, _LEAST_BOX) if isinstance(finder, FullImageModel) else np.array([[0.0, 0, *frame.size, 1]])
    )


def sighted(frame: Frame, networks: NamedModelBackend) -> FrameDetections:
    found = found_in(frame, networks)
    return FrameDetections(frame, found[:, :5], networks.model.poses(frame, found))


def sightings(source: Chunk, networks: NamedModelBackend, pool: Executor) -> Generator[FrameDetections]:
    """Of every frame, in order."""
    length = max(1, min(round(_STRETCH_S * source.rate), _MOST_FRAMES, _MOST_PIXELS // int(np.prod(source.size))))
    under_way: deque[Future[list[FrameDetections]]] = deque()

    def finish(
        start: Future[FrameDetections], between: list[Frame], end: Future[FrameDetections]
    ) -> list[FrameDetections]:
        return [one.once_each() for one in (*_between(start.result(), between, end.result(), networks), end.result())]

    with closing(read_ahead(source.frames(), length)) as frames:
        start = pool.submit(sighted, next(frames), networks)
        under_way.append(pool.submit(lambda first: [first.result().once_each()], start))
        held: list[tuple[Future[FrameDetections], list[Frame], Future[FrameDetections]]] = []
        while stretch := list(itertools.islice(frames, length)):
            # A stretch is queued one behind its last frame, so that no core waits for another's detection.
            end = pool.submit(sighted, stretch[-1], networks)
            under_way.extend(pool.submit(finish, *job) for job in held)
            held, start = [(start, stretch[:-1], end)], end
            while len(under_way) > usable_cores() + 1:
                yield from under_way.popleft().result()
        under_way.extend(pool.submit(finish, *job) for job in held)
        while under_way:
            yield from under_way.popleft().result()


def _between(
    first: FrameDetections, frames: Sequence[Frame], last: FrameDetections, networks: NamedModelBackend
) -> list[FrameDetections]:
    """Where someone comes, goes, hurries or passes another, the detector looks again halfway."""
    if not frames:
        return []
    pairs, model = matching.match_boxes(first.boxes, last.boxes, _CALM), networks.reader
    strays = (np.delete(end.boxes[:, 4], [pair[n] for pair in pairs]) for n, end in enumerate((first, last)))
    if model is None or networks.effort.thorough or any((scores >= SURE_BOX).any() for scores in strays):
        half = len(frames) // 2
        middle = sighted(frames[half], networks)
        before, after = (
            _between(first, frames[:half], middle, networks),
            _between(middle, frames[half + 1 :], last, networks),
        )
        return [*before, middle, *after]

    shares = np.array([(frame.time - first.frame.time) / (last.frame.time - first.frame.time) for frame in frames])
    starts, ends = first.boxes[[a for a, _ in pairs]], last.boxes[[b for _, b in pairs]]
    moving = starts + shares[:, None, None] * (ends - starts)
    whole = [first.frame, *frames, last.frame]
    flowed = [
        flow.propagate_poses(whole, first.poses[a], last.poses[b]) if networks.effort.hasty else None for a, b in pairs
    ]
    aims = [BoxRoi(f, moving[at, n]) for n, poses in enumerate(flowed) if poses is None for at, f in enumerate(frames)]
    read = iter(model.estimate(aims))
    paths = [poses or list(itertools.islice(read, len(frames))) for poses in flowed]
    return [FrameDetections(frame, moving[at], [path[at] for path in paths]) for at, frame in enumerate(frames)]


class BoxLinker:
    """Strings boxes into tracks while it is plain whose each is. `identity` joins the pieces."""

    def __init__(self) -> None:
        self._tracks: list[dict[int, Pose]] = []
        self._sure: set[int] = set()
        self._live: list[tuple[int, np.ndarray, float]] = []  # a track, its last box and that box's time

    def add(self, seen: FrameDetections) -> None:
        now, last_boxes = seen.frame.time, np.array([box for _, box, _ in self._live])
        owners = {row: track for track, row in matching.match_boxes(last_boxes, seen.boxes, _ONWARD)}
        # One who is missed may be back in a moment, unless another box has taken their place.
        live = [
            (track, box, time)
            for n, (track, box, time) in enumerate(self._live)
            if n not in owners.values()
            and now - time < _PATIENCE_S
            and not matching.match_boxes(box[None], seen.boxes, _CALM)
        ]
        for row, pose in enumerate(seen.poses):
            if row not in owners:
                self._tracks.append({})
            track = self._live[owners[row]][0] if row in owners else len(self._tracks) - 1
            self._tracks[track][seen.frame.index] = pose
            if seen.boxes[row, 4] >= SURE_BOX:
                self._sure.add(track)
            live.append((track, seen.boxes[row], now))
        self._live = live

    def sure_tracks(self) -> list[dict[int, Pose]]:
        """Poses by frame number, of those whom the detector was sure of at least once."""
        return [self._tracks[track] for track in sorted(self._sure)]
