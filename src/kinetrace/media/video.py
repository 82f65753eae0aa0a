"""Frames of a video file, streamed or by seeking."""

import copy
import functools
import itertools
import math
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.format import Flags
from av.video.reformatter import VideoReformatter

from kinetrace.core import limits
from kinetrace.core.capture import SourceKind
from kinetrace.core.errors import InputError
from kinetrace.core.files import remembered_sha256
from kinetrace.media.clock import TOLERANCE_S, Clock
from kinetrace.media.damage import Damage
from kinetrace.media.decoded import Orientation
from kinetrace.media.demuxing import Picture, coded_pixel_aspect, demuxed, has_flag, opened_video, pictures_of
from kinetrace.media.frame import Frame
from kinetrace.media.listing import Listing
from kinetrace.media.seeking import Seeker
from kinetrace.media.trail import Timed


class NoFrames(InputError):
    """What was asked for holds no frame."""


@dataclass(frozen=True)
class Coding:
    """`plain` is 8-bit 4:2:0, not interlaced, with packets that say when and in what shape to show each frame."""

    codec: str
    plain: bool
    sound: bool

    @classmethod
    def of(cls, stream: av.VideoStream, first: Picture, clock: Clock) -> "Coding":
        frame, codec = first.frame, stream.codec_context
        in_order = clock.stamp == "pts" or not codec.has_b_frames
        in_shape = abs(first.pixel_aspect - coded_pixel_aspect(stream)) * frame.width < 1
        plain = frame.format.name in ("yuv420p", "yuvj420p") and not frame.interlaced_frame and in_order and in_shape
        return cls(codec.codec.canonical_name, plain, bool(stream.container.streams.audio))


class Video:
    """Each frame comes at its own timestamp, unless the true capture rate is given or tagged.

    Attributes:
        size: width and height of the upright picture.
        rate: real frames a second, on average.
        slowdown: seconds in a player for each real second.
        container: FFmpeg's name for the kind of file.
        start, end: the stored times between which to read. Stored times are seconds in a player, from the first frame.
        notes: what was assumed or went wrong; complete once `frames` has ended.
    """

    kind: SourceKind = "video"

    def __init__(self, path: Path, fps: float | None = None, start: float = 0, end: float = math.inf) -> None:
        self.path, self.start, self.end = path, start, end
        self.notes: list[str] = []
        with self.opened() as stream:
            with closing(pictures_of(stream, demuxed(stream))) as pictures:
                first = next(pictures, None)
            if first is None:
                raise InputError(f"{path}: no frame of this video decodes. Copy or export it again.")
            self.container, self.clock = stream.container.format.name.split(",")[0], Clock.of(stream, first.frame, fps)
            self._orientation, self.coding = Orientation(first, path), Coding.of(stream, first, self.clock)
            self._fps = fps or self._tagged_rate(stream.container.metadata)
            # These store the times of some frames or of none. FFmpeg works out the rest, and differently after a seek.
            worked_out = self.container == "mpeg" or has_flag(stream, Flags.no_timestamps)
        self.size, self.rate = self._orientation.size, self._fps or self.clock.rate
        self.slowdown = self.rate / self.clock.rate
        self._stored_times: dict[int, float] = {}
        self._first_index: int | None = None
        self._seeker, self._listed = Seeker(path, self.clock, self.clock.origin is not None and not worked_out), False
        limits.require_within(limits.FRAME_RATE, self.rate, path)
        if self.clock.duration and (frames := self.expected_frames):
            limits.require_length(frames, frames / self.rate, path)
        if self.clock.assumed:
            self.notes.append(f"The video states no frame rate, so {self.rate:g} frames/s is assumed. Give --fps.")

    @property
    def expected_frames(self) -> int | None:
        """How many `frames` should yield, if the file says."""
        duration = len(self.listing.times) / self.clock.rate if self.clock.joinable else self.clock.duration
        return round(max(min(self.end, duration) - self.start, 0) * self.clock.rate) if duration else None

    @functools.cached_property
    def listing(self) -> Listing:
        """Raises InputError if it shows the video to be past a limit."""
        with self.opened() as stream:
            listing = Listing.of(stream, self.clock, self.end)
        self._seeker.by_time &= not listing.restarts
        self._listed = True
        times = listing.times if listing.timed else np.arange(len(listing.times)) / self.clock.rate
        if len(times := np.unique(times[self.includes(times)])) > 1:
            self._require_length(len(times), times[-1] - times[0])
            limits.require_within(limits.FRAME_RATE, self._fps or (len(times) - 1) / np.ptp(times), self.path)
        return listing

    def __getstate__(self) -> dict[str, object]:
        """Less the listing, which is large, and which whoever reads one part has no use for."""
        return {name: value for name, value in vars(self).items() if name != "listing"}

    def between(self, start: float, end: float, first_index: int | None = None) -> "Video":
        """A part of this video, with notes of its own. Its frames count from `first_index`, if that is given."""
        part = copy.copy(self)
        part.start, part.end, part._first_index, part._stored_times, part.notes = start, end, first_index, {}, []
        part._seeker = copy.copy(self._seeker)
        return part

    def stored_times(self, indices: Sequence[int]) -> np.ndarray:
        """Of frames that `frames` has already yielded."""
        return np.array([self._stored_times[index] for index in indices])

    def real_times(self, indices: np.ndarray, stored_times: np.ndarray) -> np.ndarray:
        """Of frames that were read in parts. From now on they can be read again, as if `frames` had yielded them."""
        self._stored_times = dict(zip(indices.tolist(), stored_times.tolist(), strict=True))
        self._seeker.by_time &= not self.listing.restarts
        return indices / self._fps if self._fps else stored_times

    def sha256(self) -> str:
        return remembered_sha256(self.path)

    def frames(self) -> Generator[Frame]:
        """Every frame from the start to the end that were asked for."""
        with closing(self._decoded()) as decoded:
            yield from (self._frame(picture, index, time) for index, time, picture in decoded)

    def shrunk(self, size: tuple[int, int]) -> Generator[tuple[float, av.VideoFrame, bool]]:
        """The same frames for an encoder: the stored time, the picture at this size, and whether it is a key frame."""
        converter = VideoReformatter()
        with closing(self._decoded()) as decoded:
            for _, time, picture in decoded:
                yield time, self._orientation.shrunk(picture, size, converter), picture.frame.key_frame

    def includes(self, stored_times: np.ndarray) -> np.ndarray:
        """Whether each lies between the start and the end."""
        return (stored_times >= self.start - TOLERANCE_S) & (stored_times < self.end - TOLERANCE_S)

    def opened(self) -> AbstractContextManager[av.VideoStream]:
        return opened_video(self.path)

    def window(self, first: int, stop: int) -> list[Frame]:
        """Frames `first` to `stop - 1` again, which `frames` has already yielded."""
        return list(self._sought({self._stored_times[index]: index for index in range(first, stop)}))

    def again(self, indices: list[int]) -> Generator[Frame]:
        """These rising frames, which `frames` has already yielded. A long stretch between two is sought past."""
        leaps = np.flatnonzero((np.diff(indices) > 5 * self.clock.rate) & self._seeks_by_time()) + 1
        for run in np.split(np.array(indices, int), leaps) if indices else ():
            yield from self._sought({self._stored_times[index]: index for index in run.tolist()})

    def frames_at(self, stored_times: dict[int, float], delays: np.ndarray) -> Generator[tuple[int, Frame]]:
        """A few frames by their rising rows, with one seek to each key frame, which lies `delays[row]` before."""
        for _, rows in itertools.groupby(stored_times, lambda row: self._seeks_by_time() and row - delays[row]):
            yield from ((frame.index, frame) for frame in self._sought({stored_times[row]: row for row in rows}))

    def _decoded(self) -> Generator[Timed]:
        damage, first, count, ended = Damage(self.clock, not self.start), math.inf, 0, False
        with closing(self._timed(self.start, self._first_index, damage.fault)) as timed:
            try:
                for index, time, picture in timed:
                    if time >= self.end - TOLERANCE_S:
                        break
                    damage.frame(time, picture.frame.duration)
                    if time >= self.start - TOLERANCE_S:
                        number = index if self._first_index is None else self._first_index + count
                        first, count = min(first, time), count + 1
                        self._require_length(count, time - first)
                        self._stored_times[number] = time
                        yield number, time, picture
                else:
                    ended = True
            finally:  # a reader that stops early has still met these
                self.notes += damage.notes(ended)
                if (join := self._seeker.first_restart) and self.start < join <= damage.last:
                    self.notes.append(f"The video's clock jumps at {join:.2f} s, as in joined files; times ignore it.")
        if not self._stored_times:
            raise NoFrames(
                f"{self.path}: there is no frame between --start and --end; "
                f"the video is {self.clock.duration or damage.shown_until:.2f} s long."
            )

    def _sought(self, wanted: dict[float, int]) -> Generator[Frame]:
        """The frames at these stored times, given these indices."""
        first, last = min(wanted), max(wanted)
        passed = self._seeker.has_passed(last)
        with closing(self._seeker.retraced(first) if passed else self._timed(first, 0, lambda: None)) as timed:
            for _, time, picture in timed:
                if time in wanted:
                    yield self._frame(picture, wanted[time], time)
                if time >= last:
                    return

    def _timed(self, since: float, first_index: int | None, on_fault: Callable[[], None]) -> Generator[Timed]:
        """From `since` or earlier. A caller that knows indices saves the count."""
        if since and first_index is None:
            return self._seeker.sought(since, self.listing.count_before, on_fault)
        return self._seeker.sought(since if since and self._seeks_by_time() else 0, lambda _: 0, on_fault)

    def _seeks_by_time(self) -> bool:
        """A join may lie beyond all that has been decoded."""
        return self._seeker.by_time and (self._listed or not self.clock.joinable or not self.listing.restarts)

    def _frame(self, picture: Picture, index: int, stored_time: float) -> Frame:
        return self._orientation.frame(picture, index, index / self._fps if self._fps else stored_time)

    def _require_length(self, frames: int, stored_seconds: float) -> None:
        seconds = frames / self._fps if self._fps else stored_seconds
        limits.require_length(frames, seconds, self.path)
        if not self._fps:
            limits.require_within(limits.EMPTY_SECONDS, seconds - frames, self.path)

    def _tagged_rate(self, tags: dict[str, str]) -> float | None:
        """Android stores slow motion at 30 frames/s and tags the true rate. It tags ordinary clips too."""
        tag = tags.get("com.android.capture.fps", "")
        rate = float(tag) if tag.replace(".", "", 1).isdecimal() else 0.0
        if rate < max(100, 1.9 * self.clock.rate):
            return None
        self.notes.append(f"The video is tagged as slow motion: times are real, at {rate:g} frames/s.")
        return rate
