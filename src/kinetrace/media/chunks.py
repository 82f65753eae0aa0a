"""Splits a long source into chunks that can be decoded independently, and gives access to earlier frames."""

import itertools
import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.time_series import nearest_rows
from kinetrace.media.decode.container import open_video_stream
from kinetrace.media.decode.timestamps import TIME_TOLERANCE_S
from kinetrace.media.decode.video import NoFramesError, Video
from kinetrace.media.frame import Frame
from kinetrace.media.images import ImageSequence
from kinetrace.media.source import FrameSource

_CHUNK_FRAMES = 1500
_MAX_UNSPLIT_FRAMES, _MAX_UNSPLIT_S = 2250, 75  # a source within either limit is not split
_MAX_GOP_FRAMES = 1000  # with keyframes further apart than this, seeking saves too little
# These containers store every frame's timestamp. For others FFmpeg infers some, and differently after a seek.
_FULLY_TIMED_CONTAINERS = ("mov", "matroska", "mpegts", "avi", "flv", "asf")
_CUT_MARGIN_FRAMES = 8  # frames on each side of a cut that must have distinct timestamps
_CutPoints = tuple[np.ndarray, np.ndarray]  # the offsets at which a chunk can start: keyframes only, and all
_HISTORY_CACHE_BYTES, _EXTENDED_CACHE_BYTES = 80_000_000, 200_000_000
_HISTORY_REREAD_BYTES = 60_000_000


@dataclass(frozen=True)
class ChunkRange:
    """The part of a source that one chunk covers.

    Attributes:
        offset: the number of frames before the chunk.
        frame_count: the number of frames in it. Both numbers count packets, so they are too high if some packets cannot
            be decoded.
        start: the media time to seek to; None if the chunk can only be reached by decoding from the start.
        end: the media time at which it stops.
    """

    offset: int
    frame_count: int
    start: float | None
    end: float

    def remainder(self, frames: int, last_time: float) -> "ChunkRange":
        """Returns the range that is left after reading this many frames, up to the media time `last_time`."""
        return replace(
            self,
            offset=self.offset + frames,
            frame_count=self.frame_count - frames,
            start=last_time + 2 * TIME_TOLERANCE_S,
        )


def is_short_video(path: Path) -> bool:
    """Returns whether the file's header shows that it will be one chunk by default. It decodes nothing."""
    with suppress(InputError, OSError), open_video_stream(path) as stream:
        return 0 < stream.frames <= _MAX_UNSPLIT_FRAMES
    return False


class ChunkedVideo:
    """A source split into `ranges`. The cuts depend only on the file and on `seconds`, a chunk's length if given."""

    def __init__(self, source: FrameSource, seconds: float | None = None) -> None:
        self.source, self.seconds = source, seconds
        # Each paused decoder is stored with the number of frames that it has yielded.
        self._paused_decoders: list[tuple[int, Generator[Frame]]] = []
        self.first_index, times, cuts = (
            _video_cut_points(source) if isinstance(source, Video) else _image_cut_points(source)
        )
        rate = source.rate / source.slowdown
        if seconds:
            count = max(1, round(len(times) / max(seconds * rate, 1)))
        elif len(times) <= max(_MAX_UNSPLIT_FRAMES, _MAX_UNSPLIT_S * rate):
            count = 1
        else:
            count = math.ceil(len(times) / _CHUNK_FRAMES)
        offsets = np.arange(count) * len(times) // count
        if cuts is not None:
            # Cut at a keyframe if there is one within a sixth of a chunk.
            at_keyframe, anywhere = (_nearest_allowed(allowed, offsets) for allowed in cuts)
            offsets = np.unique(np.where(abs(at_keyframe - offsets) <= len(times) / count / 6, at_keyframe, anywhere))
        ends = [*times[offsets[1:]].tolist(), source.end]
        starts = [None] * len(ends) if cuts is None else [source.start, *ends[:-1]]
        counts = np.diff(offsets, append=len(times))
        self.ranges = [
            ChunkRange(*fields) for fields in zip(offsets.tolist(), counts.tolist(), starts, ends, strict=True)
        ]
        self.expected_frames = len(times)

    def open_chunk(self, chunk_range: ChunkRange) -> "Chunk":
        is_whole = self.ranges == [chunk_range]
        if chunk_range.start is None:
            return Chunk(self.source, chunk_range, self, is_whole)
        first = self.first_index + chunk_range.offset if chunk_range.offset else None
        return Chunk(self.source.between(chunk_range.start, chunk_range.end, first), chunk_range, None, is_whole)

    def read_sequentially(self, chunk_range: ChunkRange) -> Generator[Frame]:
        """Yields a chunk's frames without seeking. The decoder is then paused, so that a later chunk can resume it."""
        resumable = [paused for paused in self._paused_decoders if paused[0] <= chunk_range.offset]
        position, frames = max(resumable, key=lambda paused: paused[0]) if resumable else (0, self.source.frames())
        self._paused_decoders = [paused for paused in self._paused_decoders if paused[1] is not frames]
        count = None if chunk_range == self.ranges[-1] else chunk_range.offset + chunk_range.frame_count - position
        try:
            for frame in itertools.islice(frames, count):
                position += 1
                if position > chunk_range.offset:
                    yield frame
        finally:
            self._paused_decoders.append((position, frames))
        if position <= chunk_range.offset:
            raise NoFramesError(f"{self.source.path}: the last frames of this video cannot be decoded.")


class Chunk:
    """One chunk, with the reading interface of a source."""

    def __init__(
        self, source: FrameSource, chunk_range: ChunkRange, video: ChunkedVideo | None, is_whole_source: bool
    ) -> None:
        self.source, self._range, self._video, self.is_whole_source = source, chunk_range, video, is_whole_source
        self.size, self.rate, self.expected_frames = source.size, source.rate, chunk_range.frame_count

    def frames(self) -> Generator[Frame]:
        """Raises NoFramesError if no frame can be decoded."""
        with closing(self._video.read_sequentially(self._range) if self._video else self.source.frames()) as frames:
            yield from frames

    def read_range(self, first: int, stop: int) -> list[Frame]:
        return self.source.read_range(first, stop)


def _nearest_allowed(allowed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return allowed[nearest_rows(wanted, allowed)]


def _image_cut_points(images: ImageSequence) -> tuple[int, np.ndarray, _CutPoints]:
    offsets = np.arange(len(images.indices))
    return images.indices[0], images.media_times(images.indices), (offsets, offsets)


def _video_cut_points(video: Video) -> tuple[int, np.ndarray, _CutPoints | None]:
    """Returns the first frame's index, each frame's media time, and the cut points (None if seeking is unsafe)."""
    packets = video.packet_index
    if not packets.has_valid_times:
        times = np.arange(len(packets.times)) / video.clock.rate
        return 0, times[video.includes(times)], None
    times = np.sort(packets.times[video.includes(packets.times)])
    # A frame with a repeated timestamp is shifted slightly later, and must not be shifted across a cut.
    repeats = np.flatnonzero(np.diff(times) < 2 * TIME_TOLERANCE_S)
    offsets = np.arange(len(times))
    repeats_before = np.searchsorted(repeats, offsets - _CUT_MARGIN_FRAMES)
    clear = repeats_before == np.searchsorted(repeats, offsets + _CUT_MARGIN_FRAMES)
    is_keyframe = np.isin(times, packets.times[packets.is_keyframe])
    cuts = np.union1d([0], offsets[clear & is_keyframe]), np.union1d([0], offsets[clear])
    usable = np.diff(cuts[0], append=len(times)).max() <= _MAX_GOP_FRAMES and (np.diff(repeats) > 1).all()
    return (
        packets.count_before(video.start - TIME_TOLERANCE_S),
        times,
        cuts if usable and video.container in _FULLY_TIMED_CONTAINERS else None,
    )


class FrameHistory:
    """The frames that have been read so far. The latest are cached, and older ones are decoded again on demand."""

    def __init__(self, source: Chunk) -> None:
        self._source = source
        self._recent: deque[Frame] = deque()
        self._first_index: int | None = None

    def add(self, frame: Frame, extended: bool = False) -> None:
        """If `extended`, more frames are cached, because they will probably be needed."""
        if self._first_index is None:
            self._first_index = frame.index
        self._recent.append(frame)
        while len(self._recent) > max(2, (_EXTENDED_CACHE_BYTES if extended else _HISTORY_CACHE_BYTES) // frame.nbytes):
            self._recent.popleft()

    def before(self, index: int) -> Iterator[Frame]:
        """Yields the frames before this index, latest first."""
        yield from (frame for frame in reversed(self._recent) if frame.index < index)
        first, stop = self._first_index or 0, min(index, self._recent[0].index)
        length = max(2, _HISTORY_REREAD_BYTES // self._recent[0].nbytes)
        for end in range(stop, first, -length):
            yield from reversed(self._source.read_range(max(first, end - length), end))
