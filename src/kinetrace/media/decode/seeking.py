"""The way back through a video whose timestamps cannot be sought: where in the file its key frames were passed.

Reads a video from a given time, with each frame at the time that it has when read from the start.
"""

import bisect
import itertools
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import av

from kinetrace.media.decode.container import DecodedFrame, container_of, decode_packets, demux, open_video_stream
from kinetrace.media.decode.timestamps import TIME_TOLERANCE_S, MonotonicTimes, VideoClock

IndexedFrame = tuple[int, float, DecodedFrame]  # a frame's index and its stored time
_MAX_STRAY_PACKETS = 3  # packets that the end of an earlier frame may give, after a seek into it


class _KeyframeLocation(NamedTuple):
    """A key packet, which comes `lag` packets after the one at `offset` bytes. Not every packet has an offset."""

    offset: int
    checksum: int
    row: int
    lag: int


class KeyframeIndex:
    """Laid by reading from the start. A frame is known by its packet's row, which a decoder hands on as a timestamp."""

    def __init__(self) -> None:
        self._locations: dict[int, _KeyframeLocation] = {}  # by row
        self._frames: dict[int, tuple[int, float]] = {}  # index and stored time, by row
        self._starts: list[tuple[float, _KeyframeLocation]] = []  # by rising stored time
        self.last_time = -1.0  # the latest stored time

    def index_packets(self, packets: Iterable[av.Packet], stamps: dict[int, int | None]) -> Iterator[av.Packet]:
        """All of a stream's packets, with rows for timestamps. `stamps` gains the true ones."""
        # After a seek, the first packet may begin with the end of the one before. So mark the last offset but one.
        offsets, rows_by_checksum = [(0, 0)] * 2, dict[int, int]()
        for row, packet in enumerate(packets):
            if packet.pos is not None and packet.pos != offsets[1][0]:
                offsets = [offsets[1], (packet.pos, row)]
            if packet.is_keyframe:
                checksum, (offset, its_row) = zlib.crc32(memoryview(packet)), offsets[0]
                if rows_by_checksum.get(checksum, -1) < its_row:  # or an equal packet would be found first
                    self._locations[row] = _KeyframeLocation(offset, checksum, row, row - its_row)
                rows_by_checksum[checksum] = row
            stamps[row], packet.pts = packet.pts, row
            yield packet

    def add_frame(self, row: int, index: int, time: float) -> None:
        if time > self.last_time:
            self._frames[row] = index, time
            if row in self._locations:
                self._starts.append((time, self._locations[row]))
            self.last_time = time

    def decode_from(self, stream: av.VideoStream, since: float) -> Generator[IndexedFrame]:
        """From the last key frame up to this stored time. There may be none, or they may start late."""
        place = bisect.bisect_right(self._starts, since, key=lambda start: start[0])
        if not place:
            return
        start, mark = self._starts[place - 1]
        with suppress(av.FFmpegError), closing(decode_packets(stream, _packets_from(mark, stream))) as pictures:
            for picture in pictures:
                index, time = self._frames.get(picture.frame.pts or 0, (0, -1.0))
                if time >= start:  # an earlier one needs the group before
                    yield index, time, picture
                if time >= self.last_time:
                    return


def _packets_from(mark: _KeyframeLocation, stream: av.VideoStream) -> Iterator[av.Packet]:
    container_of(stream).seek(mark.offset, unsupported_byte_offset=True)
    packets = demux(stream)
    for first in itertools.islice(packets, mark.lag + 1 + _MAX_STRAY_PACKETS):
        if first.size and zlib.crc32(memoryview(first)) == mark.checksum:
            for row, packet in enumerate(itertools.chain([first], packets), mark.row):
                packet.pts = row
                yield packet
            return


_ReadFrom = Callable[[av.VideoStream, float], Generator[IndexedFrame]]


class VideoSeeker:
    """Every method gives frames from `since` or earlier.

    Attributes:
        can_seek_by_time: whether a seek to a timestamp can be trusted, as far as is known.
        first_restart: the stored time at which timestamps were found to start again.
    """

    def __init__(self, path: Path, clock: VideoClock, by_time: bool) -> None:
        self._path, self._clock, self.can_seek_by_time = path, clock, by_time
        self.first_restart: float | None = None
        self._keyframes = KeyframeIndex()

    def is_indexed(self, time: float) -> bool:
        """Whether `retraced` reaches this stored time."""
        return time <= self._keyframes.last_time

    def seek_by_index(self, since: float) -> Generator[IndexedFrame]:
        return self._seek_with_retries(since, self._keyframes.decode_from, lambda: None)

    def seek_by_time(
        self, since: float, index_at: Callable[[float], int], on_fault: Callable[[], None]
    ) -> Generator[IndexedFrame]:
        """`index_at` gives the index of the frame that a seek lands on, from its stored time."""

        def read(stream: av.VideoStream, time: float) -> Generator[IndexedFrame]:
            try:
                container_of(stream).seek(
                    (self._clock.origin or 0) + round(time / self._clock.time_base), stream=stream
                )
            except (av.FFmpegError, OverflowError):
                return
            with closing(decode_packets(stream, demux(stream), on_fault)) as pictures:
                first, times = next(pictures, None), MonotonicTimes(self._clock)
                if first and (landing := self._clock.media_time(first.frame)) is not None:
                    for index, picture in enumerate(itertools.chain([first], pictures), index_at(landing)):
                        yield index, self._next_time(picture.frame, times), picture

        return (
            self._seek_with_retries(since, read, on_fault) if self.can_seek_by_time else self._read_from_start(on_fault)
        )

    def _seek_with_retries(
        self, since: float, read: _ReadFrom, on_fault: Callable[[], None]
    ) -> Generator[IndexedFrame]:
        for earlier in _seek_targets(since):
            with open_video_stream(self._path) as stream, closing(read(stream, earlier)) as timed:
                if (first := next(timed, None)) and first[1] <= since + TIME_TOLERANCE_S:
                    yield first
                    del first
                    yield from timed
                    return
        yield from self._read_from_start(on_fault)

    def _read_from_start(self, on_fault: Callable[[], None]) -> Generator[IndexedFrame]:
        times, stamps = MonotonicTimes(self._clock), dict[int, int | None]()
        with open_video_stream(self._path) as stream:
            packets = (
                self._keyframes.index_packets(demux(stream), stamps) if self._clock.concatenable else demux(stream)
            )
            with closing(decode_packets(stream, packets, on_fault)) as pictures:
                for index, picture in enumerate(pictures):
                    frame, row = picture.frame, picture.frame.pts or 0
                    if self._clock.concatenable:
                        frame.pts = stamps.pop(row, None)
                    time = self._next_time(frame, times)
                    if self._clock.concatenable:
                        self._keyframes.add_frame(row, index, time)
                    yield index, time, picture

    def _next_time(self, frame: av.VideoFrame, times: MonotonicTimes) -> float:
        time = times.next_time(frame)
        if not times.seekable:
            self.can_seek_by_time, self.first_restart = False, times.first_restart or self.first_restart
        return time


def _seek_targets(time: float) -> Iterator[float]:
    """Some containers land after the key frame that is needed."""
    lead = 0.0
    while time > lead:
        yield time - lead
        lead = 4 * lead + 1
