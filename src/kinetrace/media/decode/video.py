"""Reads the frames of a video file, in sequence or by seeking."""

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
from kinetrace.media.frame import MIRROR_TAG_NOTE, NO_REORIENTATION, Frame, Reorientation
from kinetrace.media.metadata.capture_rate import retimed_capture_rate


class DamageLog:
    """Records frames and decoding errors in order, to report damage and truncation. Times are media times.

    Args:
        from_start: whether reading starts at the file's first packet.

    Attributes:
        last_time: the time of the latest frame.
        shown_until: the time at which a player would finish showing the frames so far.
    """

    def __init__(self, clock: VideoClock, from_start: bool) -> None:
        self._clock, self.last_time, self.shown_until = clock, 0.0, 0.0
        # After a seek, or in a recorded stream, errors before the first keyframe are expected.
        self._started = from_start and not clock.concatenable
        self._error_times: list[float] = []

    def add_frame(self, time: float, ticks: int) -> None:
        """`ticks` is the frame's duration in the stream's time base."""
        self._started, self.last_time = True, time
        self.shown_until = max(self.shown_until, time + ticks * self._clock.time_base)

    def add_error(self) -> None:
        if self._started:
            self._error_times.append(self.last_time)

    def notes(self, ended: bool) -> list[str]:
        """Describes any damage for the user. `ended` is whether the file was read to its end."""
        duration, errors, notes = self._clock.duration, self._error_times, []
        tolerance = max(0.25, 3 / self._clock.rate)
        truncated = duration is not None and self._clock.duration_reliable and self.shown_until < duration - tolerance
        if ended and (truncated or (errors and errors[-1] >= self.last_time - tolerance)):
            of_duration = f" of {duration:.2f} s" if truncated else ""
            notes.append(
                f"The video breaks off at {self.last_time:.2f} s{of_duration}; the frames before that are kept."
            )
            errors = [time for time in errors if time < self.last_time - tolerance]
        if errors:
            notes.append(f"The video is damaged near {errors[0]:.2f} s; frames that cannot be decoded are skipped.")
        return notes


class NoFramesError(InputError):
    """The requested range contains no frame."""


@dataclass(frozen=True)
class CodecInfo:
    """What decides whether a browser can play a video without transcoding.

    `browser_compatible` means progressive 8-bit 4:2:0, in packets that give each frame's time and aspect ratio.
    """

    codec: str
    browser_compatible: bool
    has_audio: bool

    @classmethod
    def from_stream(cls, stream: av.VideoStream, first: DecodedFrame, clock: VideoClock) -> "CodecInfo":
        frame, codec = first.frame, stream.codec_context
        in_order = clock.timestamp_field == "pts" or not codec.has_b_frames
        aspect_matches = abs(first.pixel_aspect - coded_pixel_aspect(stream)) * frame.width < 1
        compatible = (
            frame.format.name in ("yuv420p", "yuvj420p") and not frame.interlaced_frame and in_order and aspect_matches
        )
        return cls(codec.codec.canonical_name, compatible, bool(stream.container.streams.audio))


class Video:
    """A video file. A frame's time is its timestamp, unless the true capture rate is given as `fps` or tagged.

    Attributes:
        size: width and height of the upright image.
        rate: the average number of frames per real second.
        slowdown: seconds of media time per real second.
        container: FFmpeg's name for the container format.
        start, end: the media times between which to read.
        notes: what was assumed or went wrong. The list is complete once `frames` has ended.
        observer: if set, `frames` also gives it each frame that it decodes, here or in a part from `between`.
    """

    kind: SourceKind = "video"
    observer: Callable[[IndexedFrame], None] | None = None
    _opening_frame: DecodedFrame | None = None

    def __init__(
        self,
        path: Path,
        fps: float | None = None,
        start: float = 0,
        end: float = math.inf,
        reorientation: Reorientation = NO_REORIENTATION,
    ) -> None:
        self.path, self.start, self.end, self.reorientation = path, start, end, reorientation
        self.notes: list[str] = []
        with self.open_stream() as stream:
            with closing(decode_packets(stream, demux(stream), threaded=False)) as decoded_frames:
                if (first := next(decoded_frames, None)) is None:
                    raise InputError(f"{path}: no frame of this video can be decoded. Copy or export it again.")
                opening = (decoded.frame for decoded in itertools.chain([first], decoded_frames))
                self.clock = VideoClock.from_stream(stream, opening, fps)
            self.container = stream.container.format.name.split(",")[0]
            self._converter = FrameConverter(first, path, reorientation)
            self.codec_info = CodecInfo.from_stream(stream, first, self.clock)
            self._fps = fps or self._tagged_rate(stream.container.metadata)
            # These formats omit some or all timestamps. FFmpeg infers them, and differently after a seek.
            inferred_timestamps = self.container == "mpeg" or has_format_flag(stream, Flags.no_timestamps)
        self._opening_frame = None if start else first
        self.size, self.rate = self._converter.size, self._fps or self.clock.rate
        self.slowdown = self.rate / self.clock.rate
        self._media_times: dict[int, float] = {}
        self._first_index: int | None = None
        self._seeker = VideoSeeker(path, self.clock, self.clock.origin is not None and not inferred_timestamps)
        self._indexed = False
        limits.require_within(limits.FRAME_RATE, self.rate, path)
        if self.clock.duration and (frames := self.expected_frames):
            limits.require_length(frames, frames / self.rate, path)
        if self.clock.rate_assumed:
            self.notes.append(f"The video states no frame rate, so {self.rate:g} frames/s is assumed. Give --fps.")
        if self._converter.tag_mirrors and not reorientation.mirrored:
            self.notes.append(MIRROR_TAG_NOTE)

    @property
    def expected_frames(self) -> int | None:
        """The number of frames that `frames` should yield, if the file declares it."""
        duration = len(self.packet_index.times) / self.clock.rate if self.clock.concatenable else self.clock.duration
        return round(max(min(self.end, duration) - self.start, 0) * self.clock.rate) if duration else None

    @functools.cached_property
    def packet_index(self) -> PacketIndex:
        """Built on first use. Raises InputError if it shows that the video exceeds a limit."""
        with self.open_stream() as stream:
            packets = PacketIndex.from_stream(stream, self.clock, self.end)
        self._seeker.can_seek_by_time &= not packets.restarts
        self._indexed = True
        times = packets.times if packets.has_valid_times else np.arange(len(packets.times)) / self.clock.rate
        if len(times := np.unique(times[self.includes(times)])) > 1:
            self._require_length(len(times), times[-1] - times[0])
            limits.require_within(limits.FRAME_RATE, self._fps or (len(times) - 1) / np.ptp(times), self.path)
        return packets

    def __getstate__(self) -> dict[str, object]:
        """Leaves out what is large, and what a worker that reads one chunk does not need."""
        return {name: value for name, value in vars(self).items() if name not in ("packet_index", "_opening_frame")}

    def between(self, start: float, end: float, first_index: int | None = None) -> "Video":
        """Returns a part of this video, with its own notes. Its frames are numbered from `first_index`, if given."""
        part = copy.copy(self)
        part.start, part.end, part._first_index, part._media_times, part.notes = start, end, first_index, {}, []
        part._seeker = copy.copy(self._seeker)
        return part

    def media_times(self, indices: Sequence[int]) -> np.ndarray:
        """Returns the media times of frames that `frames` has already yielded."""
        return np.array([self._media_times[index] for index in indices])

    def real_times(self, indices: np.ndarray, media_times: np.ndarray) -> np.ndarray:
        """Returns the real times of frames that were read in chunks.

        It also records their media times, so that they can be read again as if `frames` had yielded them.
        """
        self._media_times = dict(zip(indices.tolist(), media_times.tolist(), strict=True))
        self._seeker.can_seek_by_time &= not self.packet_index.restarts
        return indices / self._fps if self._fps else media_times

    def sha256(self) -> str:
        return cached_sha256(self.path)

    def frames(self) -> Generator[Frame]:
        """Yields every frame between `start` and `end`."""
        with closing(self._decode()) as decoded:
            for index, time, decoded_frame in decoded:
                frame = self._to_frame(decoded_frame, index, time)
                if self.observer:
                    self.observer((index, time, decoded_frame))
                yield frame

    def first_frame(self) -> Frame:
        """Keeps the frame from opening the file, since a trimmed clip may start a hundred frames after a keyframe."""
        if self._opening_frame:
            return self._converter.to_frame(self._opening_frame, 0, 0.0 if self._fps else self.clock.first_time)
        with closing(self.between(self.start, self.end).frames()) as frames:
            return next(frames)

    def encoder_frames(
        self, size: tuple[int, int], observed: Generator[IndexedFrame] | None = None
    ) -> Generator[tuple[float, av.VideoFrame, bool]]:
        """Yields each frame's media time, its yuv420p image at this size, and whether it is a keyframe.

        Given the frames that were `observed`, it does not decode them again.
        """
        reformatter = VideoReformatter()
        with closing(observed or self._decode()) as decoded:
            for _, time, decoded_frame in decoded:
                image = self._converter.to_encoder_frame(decoded_frame, size, reformatter)
                yield time, image, decoded_frame.frame.key_frame

    def rgb_frames(self, size: tuple[int, int]) -> Generator[Frame]:
        """Yields the frames as upright RGB images of this even size, faster than `Frame.rgb` would."""
        reformatters = VideoReformatter(), VideoReformatter()
        with closing(self._decode()) as decoded:
            for index, time, decoded_frame in decoded:
                frame = self._to_frame(decoded_frame, index, time)
                image = self._converter.to_rgb(decoded_frame, frame, size, reformatters)
                yield Frame.from_rgb(image, index, frame.time)

    def includes(self, media_times: np.ndarray) -> np.ndarray:
        """Returns whether each media time lies between `start` and `end`."""
        return (media_times >= self.start - TIME_TOLERANCE_S) & (media_times < self.end - TIME_TOLERANCE_S)

    def open_stream(self) -> AbstractContextManager[av.VideoStream]:
        return open_video_stream(self.path)

    def read_range(self, first: int, stop: int) -> list[Frame]:
        """Decodes frames `first` to `stop - 1` again. `frames` must already have yielded them."""
        return list(self._read_at_times({self._media_times[index]: index for index in range(first, stop)}))

    def read_indices(self, indices: list[int]) -> Generator[Frame]:
        """Decodes these increasing frames again, seeking over long gaps. `frames` must already have yielded them."""
        gaps = np.flatnonzero((np.diff(indices) > 5 * self.clock.rate) & self._can_seek_by_time()) + 1
        for run in np.split(np.array(indices, int), gaps) if indices else ():
            yield from self._read_at_times({self._media_times[index]: index for index in run.tolist()})

    def frames_at(self, media_times: dict[int, float], keyframe_offsets: np.ndarray) -> Generator[tuple[int, Frame]]:
        """Decodes a few frames, with one seek for each group of pictures.

        Args:
            media_times: the time of each wanted frame, by increasing row.
            keyframe_offsets: for each row, the number of frames since its keyframe.
        """
        groups = itertools.groupby(media_times, lambda row: self._can_seek_by_time() and row - keyframe_offsets[row])
        for _, rows in groups:
            yield from ((frame.index, frame) for frame in self._read_at_times({media_times[row]: row for row in rows}))

    def _decode(self) -> Generator[IndexedFrame]:
        damage, first, count, ended = DamageLog(self.clock, not self.start), math.inf, 0, False
        with closing(self._decode_from(self.start, self._first_index, damage.add_error)) as indexed:
            try:
                for index, time, decoded_frame in indexed:
                    if time >= self.end - TIME_TOLERANCE_S:
                        break
                    damage.add_frame(time, decoded_frame.frame.duration)
                    if time >= self.start - TIME_TOLERANCE_S:
                        number = index if self._first_index is None else self._first_index + count
                        first, count = min(first, time), count + 1
                        self._require_length(count, time - first)
                        self._media_times[number] = time
                        yield number, time, decoded_frame
                else:
                    ended = True
            finally:  # report damage even if the caller stops early
                self.notes += damage.notes(ended)
                if (restart := self._seeker.first_restart) and self.start < restart <= damage.last_time:
                    self.notes.append(
                        f"The video's clock jumps at {restart:.2f} s, as in joined files; the jump is ignored."
                    )
        if not self._media_times:
            raise NoFramesError(
                f"{self.path}: there is no frame between `start` and `end`; "
                f"the video is {self.clock.duration or damage.shown_until:.2f} s long."
            )

    def _read_at_times(self, wanted: dict[float, int]) -> Generator[Frame]:
        """Decodes the frames at these media times, and gives them these indices."""
        first, last = min(wanted), max(wanted)
        if self._seeker.is_indexed(last):
            indexed = self._seeker.seek_by_index(first)
        else:
            indexed = self._decode_from(first, 0, lambda: None)
        with closing(indexed):
            for _, time, decoded_frame in indexed:
                if time in wanted:
                    yield self._to_frame(decoded_frame, wanted[time], time)
                if time >= last:
                    return

    def _decode_from(
        self, since: float, first_index: int | None, on_error: Callable[[], None]
    ) -> Generator[IndexedFrame]:
        """Decodes from `since` or earlier. Passing `first_index` avoids indexing the packets to count frames."""
        if since and first_index is None:
            return self._seeker.seek_by_time(since, self.packet_index.count_before, on_error)
        return self._seeker.seek_by_time(since if since and self._can_seek_by_time() else 0, lambda _: 0, on_error)

    def _can_seek_by_time(self) -> bool:
        """Indexes the packets if necessary, because a discontinuity may lie beyond what has been decoded."""
        return self._seeker.can_seek_by_time and (
            self._indexed or not self.clock.concatenable or not self.packet_index.restarts
        )

    def _to_frame(self, decoded_frame: DecodedFrame, index: int, media_time: float) -> Frame:
        return self._converter.to_frame(decoded_frame, index, index / self._fps if self._fps else media_time)

    def _require_length(self, frames: int, media_seconds: float) -> None:
        seconds = frames / self._fps if self._fps else media_seconds
        limits.require_length(frames, seconds, self.path)
        if not self._fps:
            limits.require_within(limits.EMPTY_SECONDS, seconds - frames, self.path)

    def _tagged_rate(self, tags: dict[str, str]) -> float | None:
        if rate := retimed_capture_rate(tags, self.clock.rate):
            kind = "slow motion" if rate > self.clock.rate else "time-lapse"
            self.notes.append(
                f"The video is tagged as {kind}: times are real, at {rate:g} frames/s. If it plays at normal speed, "
                f"give --fps {self.clock.rate:.4g}."
            )
        return rate
