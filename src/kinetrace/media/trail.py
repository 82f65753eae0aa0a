"""The way back through a video whose timestamps cannot be sought: where in the file its key frames were passed."""

import bisect
import itertools
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import av

from kinetrace.media.demuxing import Picture, container_of, demuxed, pictures_of

Timed = tuple[int, float, Picture]  # a frame's index and its stored time
_STRAYS = 3  # packets that the end of an earlier frame may give, after a seek into it


class _Mark(NamedTuple):
    """A key packet, which comes `lag` packets after the one at `offset` bytes. Not every packet has an offset."""

    offset: int
    checksum: int
    row: int
    lag: int


class Trail:
    """Laid by reading from the start. A frame is known by its packet's row, which a decoder hands on as a timestamp."""

    def __init__(self) -> None:
        self._marks: dict[int, _Mark] = {}  # by row
        self._frames: dict[int, tuple[int, float]] = {}  # index and stored time, by row
        self._starts: list[tuple[float, _Mark]] = []  # by rising stored time
        self.reach = -1.0  # the latest stored time

    def marked(self, packets: Iterable[av.Packet], stamps: dict[int, int | None]) -> Iterator[av.Packet]:
        """All of a stream's packets, with rows for timestamps. `stamps` gains the true ones."""
        # After a seek, the first packet may begin with the end of the one before. So mark the last offset but one.
        offsets, rows_by_checksum = [(0, 0)] * 2, dict[int, int]()
        for row, packet in enumerate(packets):
            if packet.pos is not None and packet.pos != offsets[1][0]:
                offsets = [offsets[1], (packet.pos, row)]
            if packet.is_keyframe:
                checksum, (offset, its_row) = zlib.crc32(memoryview(packet)), offsets[0]
                if rows_by_checksum.get(checksum, -1) < its_row:  # or an equal packet would be found first
                    self._marks[row] = _Mark(offset, checksum, row, row - its_row)
                rows_by_checksum[checksum] = row
            stamps[row], packet.pts = packet.pts, row
            yield packet

    def add(self, row: int, index: int, time: float) -> None:
        if time > self.reach:
            self._frames[row] = index, time
            if row in self._marks:
                self._starts.append((time, self._marks[row]))
            self.reach = time

    def followed(self, stream: av.VideoStream, since: float) -> Generator[Timed]:
        """From the last key frame up to this stored time. There may be none, or they may start late."""
        place = bisect.bisect_right(self._starts, since, key=lambda start: start[0])
        if not place:
            return
        start, mark = self._starts[place - 1]
        with suppress(av.FFmpegError), closing(pictures_of(stream, _packets_from(mark, stream))) as pictures:
            for picture in pictures:
                index, time = self._frames.get(picture.frame.pts or 0, (0, -1.0))
                if time >= start:  # an earlier one needs the group before
                    yield index, time, picture
                if time >= self.reach:
                    return


def _packets_from(mark: _Mark, stream: av.VideoStream) -> Iterator[av.Packet]:
    container_of(stream).seek(mark.offset, unsupported_byte_offset=True)
    packets = demuxed(stream)
    for first in itertools.islice(packets, mark.lag + 1 + _STRAYS):
        if first.size and zlib.crc32(memoryview(first)) == mark.checksum:
            for row, packet in enumerate(itertools.chain([first], packets), mark.row):
                packet.pts = row
                yield packet
            return
