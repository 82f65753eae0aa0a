"""What a reading of a video shows of damage, and of an end that comes too soon.

Frames of a video file, streamed or by seeking.
"""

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
from kinetrace.core.files import cached_sha256
from kinetrace.media.decode.container import (
    DecodedFrame,
    coded_pixel_aspect,
    decode_packets,
    demux,
    has_format_flag,
    open_video_stream,
)
from kinetrace.media.decode.conversion import FrameConverter
from kinetrace.media.decode.seeking import IndexedFrame, VideoSeeker
from kinetrace.media.decode.timestamps import TIME_TOLERANCE_S, PacketIndex, VideoClock
from kinetrace.media.frame import Frame


class DamageLog:
    """Is told of each frame and each fault, in the order in which they come. Times are stored times.

    Args:
        from_start: whether reading starts at the file's first packet.

    Attributes:
        last_time: the time of the latest frame.
        shown_until: when the frames so far would leave a player's screen.
    """

    def __init__(self, clock: VideoClock, from_start: bool) -> None:
        self._clock, self.last_time, self.shown_until = clock, 0.0, 0.0
        # After a seek, or in a recording of a stream, what comes before the first key frame is not meant to decode.
        self._started = from_start and not clock.concatenable
        self._error_times: list[float] = []

    def add_frame(self, time: float, ticks: int) -> None:
        """One that lasts so many ticks."""
        self._started, self.last_time = True, time
        self.shown_until = max(self.shown_until, time + ticks * self._clock.time_base)

    def add_error(self) -> None:
        if self._started:
            self._error_times.append(self.last_time)

    def notes(self, ended: bool) -> list[str]:
        """`ended` is whether the file was read to its end."""
        duration, faults, notes = self._clock.duration, self._error_times, []
        slack = max(0.25, 3 / self._clock.rate)
        early = duration is not None and self._clock.duration_reliable and self.shown_until < duration - slack
        if ended and (early or (faults and faults[-1] >= self.last_time - slack)):
            whole = f" of {duration:.2f} s" if early else ""
            notes.append(f"The video breaks off at {self.last_time:.2f} s{whole}; the frames before that are kept.")
            faults = [time for time in faults if time < self.last_time - slack]
        if faults:
            notes.append(f"The video is damaged near {faults[0]:.2f} s; what would not decode is left out.")
        return notes


class NoFramesError(InputError):
    """What was asked for holds no frame."""


@dataclass(frozen=True)
class CodecInfo:
    """`plain` is 8-bit 4:2:0, not interlaced, with packets that say when and in what shape to show each frame."""

    codec: str
    browser_compatible: bool
    has_audio: bool

    @classmethod
    def from_stream(cls, stream: av.VideoStream, first: DecodedFrame, clock: VideoClock) -> "CodecInfo":
        frame, codec = first.frame, stream.codec_context
        in_order = clock.timestamp_field == "pts" or not codec.has_b_frames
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
        with self.open_stream() as stream:
            with closing(decode_packets(stream, demux(stream))) as pictures:
                first = next(pictures, None)
            if first is None:
                raise InputError(f"{path}: no frame of this video decodes. Copy or export it again.")
            self.container, self.clock = (
                stream.container.format.name.split(",")[0],
                VideoClock.from_stream(stream, first.frame, fps),
            )
            self._converter, self.codec_info = (
                FrameConverter(first, path),
                CodecInfo.from_stream(stream, first, self.clock),
            )
            self._fps = fps or self._tagged_rate(stream.container.metadata)
            # These store the times of some frames or of none. FFmpeg works out the rest, and differently after a seek.
            worked_out = self.container == "mpeg" or has_format_flag(stream, Flags.no_timestamps)
        self.size, self.rate = self._converter.size, self._fps or self.clock.rate
        self.slowdown = self.rate / self.clock.rate
        self._media_times: dict[int, float] = {}
        self._first_index: int | None = None
        self._seeker, self._indexed = (
            VideoSeeker(path, self.clock, self.clock.origin is not None and not worked_out),
            False,
        )
        limits.require_within(limits.FRAME_RATE, self.rate, path)
        if self.clock.duration and (frames := self.expected_frames):
            limits.require_length(frames, frames / self.rate, path)
        if self.clock.rate_assumed:
            self.notes.append(f"The video states no frame rate, so {self.rate:g} frames/s is assumed. Give --fps.")

    @property
    def expected_frames(self) -> int | None:
        """How many `frames` should yield, if the file says."""
        duration = len(self.packet_index.times) / self.clock.rate if self.clock.concatenable else self.clock.duration
        return round(max(min(self.end, duration) - self.start, 0) * self.clock.rate) if duration else None

    @functools.cached_property
    def packet_index(self) -> PacketIndex:
        """Raises InputError if it shows the video to be past a limit."""
        with self.open_stream() as stream:
            listing = PacketIndex.from_stream(stream, self.clock, self.end)
        self._seeker.can_seek_by_time &= not listing.restarts
        self._indexed = True
        times = listing.times if listing.has_valid_times else np.arange(len(listing.times)) / self.clock.rate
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
        part.start, part.end, part._first_index, part._media_times, part.notes = start, end, first_index, {}, []
        part._seeker = copy.copy(self._seeker)
        return part

    def media_times(self, indices: Sequence[int]) -> np.ndarray:
        """Of frames that `frames` has already yielded."""
        return np.array([self._media_times[index] for index in indices])

    def real_times(self, indices: np.ndarray, stored_times: np.ndarray) -> np.ndarray:
        """Of frames that were read in parts. From now on they can be read again, as if `frames` had yielded them."""
        self._media_times = dict(zip(indices.tolist(), stored_times.tolist(), strict=True))
        self._seeker.can_seek_by_time &= not self.packet_index.restarts
        return indices / self._fps if self._fps else stored_times

    def sha256(self) -> str:
        return cached_sha256(self.path)

    def frames(self) -> Generator[Frame]:
        """Every frame from the start to the end that were asked for."""
        with closing(self._decode()) as decoded:
            yield from (self._to_frame(picture, index, time) for index, time, picture in decoded)

    def encoder_frames(self, size: tuple[int, int]) -> Generator[tuple[float, av.VideoFrame, bool]]:
        """The same frames for an encoder: the stored time, the picture at this size, and whether it is a key frame."""
        converter = VideoReformatter()
        with closing(self._decode()) as decoded:
            for _, time, picture in decoded:
                yield time, self._converter.to_encoder_frame(picture, size, converter), picture.frame.key_frame

    def includes(self, stored_times: np.ndarray) -> np.ndarray:
        """Whether each lies between the start and the end."""
        return (stored_times >= self.start - TIME_TOLERANCE_S) & (stored_times < self.end - TIME_TOLERANCE_S)

    def open_stream(self) -> AbstractContextManager[av.VideoStream]:
        return open_video_stream(self.path)

    def read_range(self, first: int, stop: int) -> list[Frame]:
        """Frames `first` to `stop - 1` again, which `frames` has already yielded."""
        return list(self._read_at_times({self._media_times[index]: index for index in range(first, stop)}))

    def read_indices(self, indices: list[int]) -> Generator[Frame]:
        """These rising frames, which `frames` has already yielded. A long stretch between two is sought past."""
        leaps = np.flatnonzero((np.diff(indices) > 5 * self.clock.rate) & self._can_seek_by_time()) + 1
        for run in np.split(np.array(indices, int), leaps) if indices else ():
            yield from self._read_at_times({self._media_times[index]: index for index in run.tolist()})

    def frames_at(self, stored_times: dict[int, float], delays: np.ndarray) -> Generator[tuple[int, Frame]]:
        """A few frames by their rising rows, with one seek to each key frame, which lies `delays[row]` before."""
        for _, rows in itertools.groupby(stored_times, lambda row: self._can_seek_by_time() and row - delays[row]):
            yield from ((frame.index, frame) for frame in self._read_at_times({stored_times[row]: row for row in rows}))

    def _decode(self) -> Generator[IndexedFrame]:
        damage, first, count, ended = DamageLog(self.clock, not self.start), math.inf, 0, False
        with closing(self._decode_from(self.start, self._first_index, damage.add_error)) as timed:
            try:
                for index, time, picture in timed:
                    if time >= self.end - TIME_TOLERANCE_S:
                        break
                    damage.add_frame(time, picture.frame.duration)
                    if time >= self.start - TIME_TOLERANCE_S:
                        number = index if self._first_index is None else self._first_index + count
                        first, count = min(first, time), count + 1
                        self._require_length(count, time - first)
                        self._media_times[number] = time
                        yield number, time, picture
                else:
                    ended = True
            finally:  # a reader that stops early has still met these
                self.notes += damage.notes(ended)
                if (join := self._seeker.first_restart) and self.start < join <= damage.last_time:
                    self.notes.append(f"The video's clock jumps at {join:.2f} s, as in joined files; times ignore it.")
        if not self._media_times:
            raise NoFramesError(
                f"{self.path}: there is no frame between --start and --end; "
                f"the video is {self.clock.duration or damage.shown_until:.2f} s long."
            )

    def _read_at_times(self, wanted: dict[float, int]) -> Generator[Frame]:
        """The frames at these stored times, given these indices."""
        first, last = min(wanted), max(wanted)
        passed = self._seeker.is_indexed(last)
        with closing(
            self._seeker.seek_by_index(first) if passed else self._decode_from(first, 0, lambda: None)
        ) as timed:
            for _, time, picture in timed:
                if time in wanted:
                    yield self._to_frame(picture, wanted[time], time)
                if time >= last:
                    return

    def _decode_from(
        self, since: float, first_index: int | None, on_fault: Callable[[], None]
    ) -> Generator[IndexedFrame]:
        """From `since` or earlier. A caller that knows indices saves the count."""
        if since and first_index is None:
            return self._seeker.seek_by_time(since, self.packet_index.count_before, on_fault)
        return self._seeker.seek_by_time(since if since and self._can_seek_by_time() else 0, lambda _: 0, on_fault)

    def _can_seek_by_time(self) -> bool:
        """A join may lie beyond all that has been decoded."""
        return self._seeker.can_seek_by_time and (
            self._indexed or not self.clock.concatenable or not self.packet_index.restarts
        )

    def _to_frame(self, picture: DecodedFrame, index: int, stored_time: float) -> Frame:
        return self._converter.to_frame(picture, index, index / self._fps if self._fps else stored_time)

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
