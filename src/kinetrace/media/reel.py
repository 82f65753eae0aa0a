"""A long source cut into spans, each of which can be read without the others."""

import itertools
import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.timeline import nearest_rows
from kinetrace.media.clock import TOLERANCE_S
from kinetrace.media.frame import Frame
from kinetrace.media.photos import Photos
from kinetrace.media.source import Source
from kinetrace.media.video import NoFrames, Video

_SPAN_FRAMES = 1500
_WHOLE_FRAMES, _WHOLE_S = 2250, 75  # a source within either is not cut
_LONGEST_GROUP = 1000  # frames from one key frame to the next, past which seeking saves too little
# These store every frame's time. Of others FFmpeg works some out, and differently after a seek.
_TIMED = ("mov", "matroska", "mpegts", "avi", "flv", "asf")
_NEIGHBOURS = 8  # frames either side of a cut that must have times of their own
_Cuts = tuple[np.ndarray, np.ndarray]  # the places at which a span can start: at a key frame, and at all


@dataclass(frozen=True)
class Span:
    """Attributes:
    place: how many of the source's frames come before it.
    frames: how many it has. Both are counted from packets, so they are too many where some do not decode.
    start: the stored time that it is sought by; None where the only way there is through all that comes before.
    end: the stored time at which it stops.
    """

    place: int
    frames: int
    start: float | None
    end: float

    def after(self, frames: int, last_time: float) -> "Span":
        """What is left once so many frames have been read, up to this stored time."""
        return replace(self, place=self.place + frames, frames=self.frames - frames, start=last_time + 2 * TOLERANCE_S)


class Reel:
    """The cuts depend only on the file and on `seconds`, the length of a span in a player if it is given."""

    def __init__(self, source: Source, seconds: float | None = None) -> None:
        self.source, self.seconds = source, seconds
        self._paused: list[tuple[int, Generator[Frame]]] = []  # decoders, with how many frames each has given
        self._first, times, cuts = _of_video(source) if isinstance(source, Video) else _of_photos(source)
        rate = source.rate / source.slowdown
        if seconds:
            count = max(1, round(len(times) / max(seconds * rate, 1)))
        else:
            count = 1 if len(times) <= max(_WHOLE_FRAMES, _WHOLE_S * rate) else math.ceil(len(times) / _SPAN_FRAMES)
        places = np.arange(count) * len(times) // count
        if cuts is not None:
            at_key, anywhere = (_nearest(allowed, places) for allowed in cuts)
            places = np.unique(np.where(abs(at_key - places) <= len(times) / count / 6, at_key, anywhere))
        ends = [*times[places[1:]].tolist(), source.end]
        starts = [None] * len(ends) if cuts is None else [source.start, *ends[:-1]]
        counts = np.diff(places, append=len(times))
        self.spans = [Span(*fields) for fields in zip(places.tolist(), counts.tolist(), starts, ends, strict=True)]
        self.expected_frames = len(times)

    def excerpt(self, span: Span) -> "Excerpt":
        if span.start is None:
            return Excerpt(self.source, span, self)
        first = self._first + span.place if span.place else None
        return Excerpt(self.source.between(span.start, span.end, first), span)

    def in_turn(self, span: Span) -> Generator[Frame]:
        """The span's frames without a seek. The decoder then waits, to go on with a later span."""
        behind = [paused for paused in self._paused if paused[0] <= span.place]
        given, frames = max(behind, key=lambda paused: paused[0]) if behind else (0, self.source.frames())
        self._paused = [paused for paused in self._paused if paused[1] is not frames]
        count = None if span == self.spans[-1] else span.place + span.frames - given
        try:
            for frame in itertools.islice(frames, count):
                given += 1
                if given > span.place:
                    yield frame
        finally:
            self._paused.append((given, frames))
        if given <= span.place:
            raise NoFrames(f"{self.source.path}: the video ends before its packets do.")


class Excerpt:
    """One span, read as a source is."""

    def __init__(self, source: Source, span: Span, reel: Reel | None = None) -> None:
        self.source, self._span, self._reel = source, span, reel
        self.size, self.rate, self.expected_frames = source.size, source.rate, span.frames

    def frames(self) -> Generator[Frame]:
        """Raises NoFrames if none decodes."""
        with closing(self._reel.in_turn(self._span) if self._reel else self.source.frames()) as frames:
            yield from frames

    def window(self, first: int, stop: int) -> list[Frame]:
        return self.source.window(first, stop)


def _nearest(allowed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return allowed[nearest_rows(wanted, allowed)]


def _of_photos(photos: Photos) -> tuple[int, np.ndarray, _Cuts]:
    places = np.arange(len(photos.indices))
    return photos.indices[0], photos.stored_times(photos.indices), (places, places)


def _of_video(video: Video) -> tuple[int, np.ndarray, _Cuts | None]:
    """The first frame's number, each frame's stored time, and the places at which reading can start, if any."""
    listing = video.listing
    if not listing.timed:
        times = np.arange(len(listing.times)) / video.clock.rate
        return 0, times[video.includes(times)], None
    times = np.sort(listing.times[video.includes(listing.times)])
    # A frame whose time repeats is moved on a little, and must not be moved across a cut.
    repeats = np.flatnonzero(np.diff(times) < 2 * TOLERANCE_S)
    places = np.arange(len(times))
    clear = np.searchsorted(repeats, places - _NEIGHBOURS) == np.searchsorted(repeats, places + _NEIGHBOURS)
    keys = np.isin(times, listing.times[listing.keys])
    cuts = np.union1d([0], places[clear & keys]), np.union1d([0], places[clear])
    usable = np.diff(cuts[0], append=len(times)).max() <= _LONGEST_GROUP and (np.diff(repeats) > 1).all()
    return (
        listing.count_before(video.start - TOLERANCE_S),
        times,
        cuts if usable and video.container in _TIMED else None,
    )
