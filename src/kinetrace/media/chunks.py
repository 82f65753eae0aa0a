"""A long source cut into spans, each of which can be read without the others.

Frames that have already gone by.
"""

import itertools
import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.time_series import nearest_rows
from kinetrace.media.decode.timestamps import TIME_TOLERANCE_S
from kinetrace.media.decode.video import NoFramesError, Video
from kinetrace.media.frame import Frame
from kinetrace.media.images import ImageSequence
from kinetrace.media.source import FrameSource

_CHUNK_FRAMES = 1500
_MAX_UNSPLIT_FRAMES, _MAX_UNSPLIT_S = 2250, 75  # a source within either is not cut
_MAX_GOP_FRAMES = 1000  # frames from one key frame to the next, past which seeking saves too little
# These store every frame's time. Of others FFmpeg works some out, and differently after a seek.
_FULLY_TIMED_CONTAINERS = ("mov", "matroska", "mpegts", "avi", "flv", "asf")
_CUT_MARGIN_FRAMES = 8  # frames either side of a cut that must have times of their own
_CutPoints = tuple[np.ndarray, np.ndarray]  # the places at which a span can start: at a key frame, and at all


@dataclass(frozen=True)
class ChunkRange:
    """Attributes:
    offset: how many of the source's frames come before it.
    frame_count: how many it has. Both are counted from packets, so they are too many where some do not decode.
    start: the stored time that it is sought by; None where the only way there is through all that comes before.
    end: the stored time at which it stops.
    """

    offset: int
    frame_count: int
    start: float | None
    end: float

    def remainder(self, frames: int, last_time: float) -> "ChunkRange":
        """What is left once so many frames have been read, up to this stored time."""
        return replace(
            self,
            offset=self.offset + frames,
            frame_count=self.frame_count - frames,
            start=last_time + 2 * TIME_TOLERANCE_S,
        )


class ChunkedVideo:
    """The cuts depend only on the file and on `seconds`, the length of a span in a player if it is given."""

    def __init__(self, source: FrameSource, seconds: float | None = None) -> None:
        self.source, self.seconds = source, seconds
        self._paused_decoders: list[tuple[int, Generator[Frame]]] = []  # decoders, with how many frames each has given
        self._first_index, times, cuts = (
            _video_cut_points(source) if isinstance(source, Video) else _image_cut_points(source)
        )
        rate = source.rate / source.slowdown
        if seconds:
            count = max(1, round(len(times) / max(seconds * rate, 1)))
        else:
            count = (
                1
                if len(times) <= max(_MAX_UNSPLIT_FRAMES, _MAX_UNSPLIT_S * rate)
                else math.ceil(len(times) / _CHUNK_FRAMES)
            )
        places = np.arange(count) * len(times) // count
        if cuts is not None:
            at_key, anywhere = (_nearest_allowed(allowed, places) for allowed in cuts)
            places = np.unique(np.where(abs(at_key - places) <= len(times) / count / 6, at_key, anywhere))
        ends = [*times[places[1:]].tolist(), source.end]
        starts = [None] * len(ends) if cuts is None else [source.start, *ends[:-1]]
        counts = np.diff(places, append=len(times))
        self.ranges = [
            ChunkRange(*fields) for fields in zip(places.tolist(), counts.tolist(), starts, ends, strict=True)
        ]
        self.expected_frames = len(times)

    def open_chunk(self, span: ChunkRange) -> "Chunk":
        if span.start is None:
            return Chunk(self.source, span, self)
        first = self._first_index + span.offset if span.offset else None
        return Chunk(self.source.between(span.start, span.end, first), span)

    def read_sequentially(self, span: ChunkRange) -> Generator[Frame]:
        """The span's frames without a seek. The decoder then waits, to go on with a later span."""
        behind = [paused for paused in self._paused_decoders if paused[0] <= span.offset]
        given, frames = max(behind, key=lambda paused: paused[0]) if behind else (0, self.source.frames())
        self._paused_decoders = [paused for paused in self._paused_decoders if paused[1] is not frames]
        count = None if span == self.ranges[-1] else span.offset + span.frame_count - given
        try:
            for frame in itertools.islice(frames, count):
                given += 1
                if given > span.offset:
                    yield frame
        finally:
            self._paused_decoders.append((given, frames))
        if given <= span.offset:
            raise NoFramesError(f"{self.source.path}: the video ends before its packets do.")


class Chunk:
    """One span, read as a source is."""

    def __init__(self, source: FrameSource, span: ChunkRange, reel: ChunkedVideo | None = None) -> None:
        self.source, self._range, self._video = source, span, reel
        self.size, self.rate, self.expected_frames = source.size, source.rate, span.frame_count

    def frames(self) -> Generator[Frame]:
        """Raises NoFrames if none decodes."""
        with closing(self._video.read_sequentially(self._range) if self._video else self.source.frames()) as frames:
            yield from frames

    def read_range(self, first: int, stop: int) -> list[Frame]:
        return self.source.read_range(first, stop)


def _nearest_allowed(allowed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return allowed[nearest_rows(wanted, allowed)]


def _image_cut_points(photos: ImageSequence) -> tuple[int, np.ndarray, _CutPoints]:
    places = np.arange(len(photos.indices))
    return photos.indices[0], photos.media_times(photos.indices), (places, places)


def _video_cut_points(video: Video) -> tuple[int, np.ndarray, _CutPoints | None]:
    """The first frame's number, each frame's stored time, and the places at which reading can start, if any."""
    listing = video.packet_index
    if not listing.has_valid_times:
        times = np.arange(len(listing.times)) / video.clock.rate
        return 0, times[video.includes(times)], None
    times = np.sort(listing.times[video.includes(listing.times)])
    # A frame whose time repeats is moved on a little, and must not be moved across a cut.
    repeats = np.flatnonzero(np.diff(times) < 2 * TIME_TOLERANCE_S)
    places = np.arange(len(times))
    clear = np.searchsorted(repeats, places - _CUT_MARGIN_FRAMES) == np.searchsorted(
        repeats, places + _CUT_MARGIN_FRAMES
    )
    keys = np.isin(times, listing.times[listing.is_keyframe])
    cuts = np.union1d([0], places[clear & keys]), np.union1d([0], places[clear])
    usable = np.diff(cuts[0], append=len(times)).max() <= _MAX_GOP_FRAMES and (np.diff(repeats) > 1).all()
    return (
        listing.count_before(video.start - TIME_TOLERANCE_S),
        times,
        cuts if usable and video.container in _FULLY_TIMED_CONTAINERS else None,
    )


_HISTORY_CACHE_BYTES = 80_000_000
_HISTORY_REREAD_BYTES = 60_000_000


class FrameHistory:
    """The latest frames are kept; older ones are decoded again."""

    def __init__(self, source: Chunk) -> None:
        self._source = source
        self._recent: deque[Frame] = deque()
        self._first_index: int | None = None

    def add(self, frame: Frame) -> None:
        if self._first_index is None:
            self._first_index = frame.index
        self._recent.append(frame)
        if len(self._recent) > max(2, _HISTORY_CACHE_BYTES // frame.nbytes):
            self._recent.popleft()

    def before(self, index: int) -> Iterator[Frame]:
        """The frames before this one, latest first."""
        yield from (frame for frame in reversed(self._recent) if frame.index < index)
        first, stop = self._first_index or 0, min(index, self._recent[0].index)
        length = max(2, _HISTORY_REREAD_BYTES // self._recent[0].nbytes)
        for end in range(stop, first, -length):
            yield from reversed(self._source.read_range(max(first, end - length), end))
