"""Starts decoding at a given time, so that each frame gets the time that it would have if read from the start.

A video with reliable timestamps is sought by time. Any other is sought by the byte offsets of its keyframes, which are
recorded while it is read from the start.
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

IndexedFrame = tuple[int, float, DecodedFrame]  # a frame's index, its media time, and the frame
_MAX_STRAY_PACKETS = 3  # partial packets of an earlier frame that may come first after a byte seek
_ReadFrom = Callable[[av.VideoStream, float], Generator[IndexedFrame]]


class _KeyframeLocation(NamedTuple):
    """A keyframe's packet, which comes `lag` packets after the one at byte `offset`. Some packets have no offset."""

    offset: int
    checksum: int
    row: int
    lag: int


class KeyframeIndex:
    """The byte offsets of keyframes, recorded while a video is read from the start.

    A frame is identified by its packet's sequence number (`row`), which is passed through the decoder as its pts.
    """

    def __init__(self) -> None:
        self._locations: dict[int, _KeyframeLocation] = {}  # by row
        self._frames: dict[int, tuple[int, float]] = {}  # index and media time, by row
        self._starts: list[tuple[float, _KeyframeLocation]] = []  # in order of media time
        self.last_time = -1.0  # the media time up to which the index is complete

    def index_packets(self, packets: Iterable[av.Packet], true_pts: dict[int, int | None]) -> Iterator[av.Packet]:
        """Yields all of a stream's packets with their row as their pts. `true_pts` collects the real values."""
        # After a seek, the first packet may begin with the end of the previous one, so record the offset before last.
        offsets, rows_by_checksum = [(0, 0)] * 2, dict[int, int]()
        for row, packet in enumerate(packets):
            if packet.pos is not None and packet.pos != offsets[1][0]:
                offsets = [offsets[1], (packet.pos, row)]
            if packet.is_keyframe:
                checksum, (offset, offset_row) = zlib.crc32(memoryview(packet)), offsets[0]
                # Skip a keyframe if a search from that offset would find an identical packet first.
                if rows_by_checksum.get(checksum, -1) < offset_row:
                    self._locations[row] = _KeyframeLocation(offset, checksum, row, row - offset_row)
                rows_by_checksum[checksum] = row
            true_pts[row], packet.pts = packet.pts, row
            yield packet

    def add_frame(self, row: int, index: int, time: float) -> None:
        if time > self.last_time:
            self._frames[row] = index, time
            if row in self._locations:
                self._starts.append((time, self._locations[row]))
            self.last_time = time

    def decode_from(self, stream: av.VideoStream, since: float) -> Generator[IndexedFrame]:
        """Decodes from the last keyframe at or before this media time. It may yield nothing, or start late."""
        position = bisect.bisect_right(self._starts, since, key=lambda start: start[0])
        if not position:
            return
        start, location = self._starts[position - 1]
        with suppress(av.FFmpegError), closing(decode_packets(stream, _packets_from(location, stream))) as frames:
            for decoded in frames:
                index, time = self._frames.get(decoded.frame.pts or 0, (0, -1.0))
                if time >= start:  # an earlier frame depends on the previous group of pictures
                    yield index, time, decoded
                if time >= self.last_time:
                    return


def _packets_from(location: _KeyframeLocation, stream: av.VideoStream) -> Iterator[av.Packet]:
    container_of(stream).seek(location.offset, unsupported_byte_offset=True)
    packets = demux(stream)
    for first in itertools.islice(packets, location.lag + 1 + _MAX_STRAY_PACKETS):
        if first.size and zlib.crc32(memoryview(first)) == location.checksum:
            for row, packet in enumerate(itertools.chain([first], packets), location.row):
                packet.pts = row
                yield packet
            return


class VideoSeeker:
    """Both seek methods yield frames that start at the media time `since`, or earlier.

    Attributes:
        can_seek_by_time: whether seeking to a timestamp is reliable, as far as is known.
        first_restart: the media time of the first timestamp discontinuity that was found.
    """

    def __init__(self, path: Path, clock: VideoClock, can_seek_by_time: bool) -> None:
        self._path, self._clock, self.can_seek_by_time = path, clock, can_seek_by_time
        self.first_restart: float | None = None
        self._keyframes = KeyframeIndex()

    def is_indexed(self, time: float) -> bool:
        """Returns whether `seek_by_index` can reach this media time."""
        return time <= self._keyframes.last_time

    def seek_by_index(self, since: float) -> Generator[IndexedFrame]:
        return self._seek_with_retries(since, self._keyframes.decode_from, lambda: None)

    def seek_by_time(
        self, since: float, index_at: Callable[[float], int], on_error: Callable[[], None]
    ) -> Generator[IndexedFrame]:
        """`index_at` maps the media time at which a seek lands to that frame's index."""

        def read(stream: av.VideoStream, time: float) -> Generator[IndexedFrame]:
            try:
                timestamp = (self._clock.origin or 0) + round(time / self._clock.time_base)
                container_of(stream).seek(timestamp, stream=stream)
            except (av.FFmpegError, OverflowError):
                return
            with closing(decode_packets(stream, demux(stream), on_error)) as frames:
                first, times = next(frames, None), MonotonicTimes(self._clock)
                if first and (landing := self._clock.media_time(first.frame)) is not None:
                    for index, decoded in enumerate(itertools.chain([first], frames), index_at(landing)):
                        yield index, self._next_time(decoded.frame, times), decoded

        if self.can_seek_by_time:
            return self._seek_with_retries(since, read, on_error)
        return self._read_from_start(on_error)

    def _seek_with_retries(
        self, since: float, read: _ReadFrom, on_error: Callable[[], None]
    ) -> Generator[IndexedFrame]:
        for target in _seek_targets(since):
            with open_video_stream(self._path) as stream, closing(read(stream, target)) as indexed:
                if (first := next(indexed, None)) and first[1] <= since + TIME_TOLERANCE_S:
                    yield first
                    del first
                    yield from indexed
                    return
        yield from self._read_from_start(on_error)

    def _read_from_start(self, on_error: Callable[[], None]) -> Generator[IndexedFrame]:
        times, true_pts = MonotonicTimes(self._clock), dict[int, int | None]()
        with open_video_stream(self._path) as stream:
            packets = demux(stream)
            if self._clock.concatenable:
                packets = self._keyframes.index_packets(packets, true_pts)
            with closing(decode_packets(stream, packets, on_error)) as frames:
                for index, decoded in enumerate(frames):
                    frame, row = decoded.frame, decoded.frame.pts or 0
                    if self._clock.concatenable:
                        frame.pts = true_pts.pop(row, None)
                    time = self._next_time(frame, times)
                    if self._clock.concatenable:
                        self._keyframes.add_frame(row, index, time)
                    yield index, time, decoded

    def _next_time(self, frame: av.VideoFrame, times: MonotonicTimes) -> float:
        time = times.next_time(frame)
        if not times.seekable:
            self.can_seek_by_time, self.first_restart = False, times.first_restart or self.first_restart
        return time


def _seek_targets(time: float) -> Iterator[float]:
    """Yields ever earlier times to seek to, because some containers land after the keyframe that is needed."""
    margin = 0.0
    while time > margin:
        yield time - margin
        margin = 4 * margin + 1
