"""Reads a video from a given time, with each frame at the time that it has when read from the start."""

import itertools
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path

import av

from kinetrace.media.clock import TOLERANCE_S, Clock, RisingTimes
from kinetrace.media.demuxing import container_of, demuxed, opened_video, pictures_of
from kinetrace.media.trail import Timed, Trail

_Read = Callable[[av.VideoStream, float], Generator[Timed]]


class Seeker:
    """Every method gives frames from `since` or earlier.

    Attributes:
        by_time: whether a seek to a timestamp can be trusted, as far as is known.
        first_restart: the stored time at which timestamps were found to start again.
    """

    def __init__(self, path: Path, clock: Clock, by_time: bool) -> None:
        self._path, self._clock, self.by_time = path, clock, by_time
        self.first_restart: float | None = None
        self._trail = Trail()

    def has_passed(self, time: float) -> bool:
        """Whether `retraced` reaches this stored time."""
        return time <= self._trail.reach

    def retraced(self, since: float) -> Generator[Timed]:
        return self._landed(since, self._trail.followed, lambda: None)

    def sought(self, since: float, index_at: Callable[[float], int], on_fault: Callable[[], None]) -> Generator[Timed]:
        """`index_at` gives the index of the frame that a seek lands on, from its stored time."""

        def read(stream: av.VideoStream, time: float) -> Generator[Timed]:
            try:
                container_of(stream).seek((self._clock.origin or 0) + round(time / self._clock.tick), stream=stream)
            except (av.FFmpegError, OverflowError):
                return
            with closing(pictures_of(stream, demuxed(stream), on_fault)) as pictures:
                first, times = next(pictures, None), RisingTimes(self._clock)
                if first and (landing := self._clock.time_of(first.frame)) is not None:
                    for index, picture in enumerate(itertools.chain([first], pictures), index_at(landing)):
                        yield index, self._time_of(picture.frame, times), picture

        return self._landed(since, read, on_fault) if self.by_time else self._from_start(on_fault)

    def _landed(self, since: float, read: _Read, on_fault: Callable[[], None]) -> Generator[Timed]:
        for earlier in _ever_earlier(since):
            with opened_video(self._path) as stream, closing(read(stream, earlier)) as timed:
                if (first := next(timed, None)) and first[1] <= since + TOLERANCE_S:
                    yield first
                    del first
                    yield from timed
                    return
        yield from self._from_start(on_fault)

    def _from_start(self, on_fault: Callable[[], None]) -> Generator[Timed]:
        times, stamps = RisingTimes(self._clock), dict[int, int | None]()
        with opened_video(self._path) as stream:
            packets = self._trail.marked(demuxed(stream), stamps) if self._clock.joinable else demuxed(stream)
            with closing(pictures_of(stream, packets, on_fault)) as pictures:
                for index, picture in enumerate(pictures):
                    frame, row = picture.frame, picture.frame.pts or 0
                    if self._clock.joinable:
                        frame.pts = stamps.pop(row, None)
                    time = self._time_of(frame, times)
                    if self._clock.joinable:
                        self._trail.add(row, index, time)
                    yield index, time, picture

    def _time_of(self, frame: av.VideoFrame, times: RisingTimes) -> float:
        time = times.of_next(frame)
        if not times.seekable:
            self.by_time, self.first_restart = False, times.first_restart or self.first_restart
        return time


def _ever_earlier(time: float) -> Iterator[float]:
    """Some containers land after the key frame that is needed."""
    lead = 0.0
    while time > lead:
        yield time - lead
        lead = 4 * lead + 1
