"""Converts a file's timestamps to media times (seconds in a player, from the first frame), and indexes its packets."""

import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.format import Flags

from kinetrace.core import limits
from kinetrace.media.decode.container import data_packets, has_format_flag

TIME_TOLERANCE_S = 1e-4
MAX_BACKWARD_STEP_S = 0.5  # a larger step back is a discontinuity, as in concatenated files
_MAX_FORWARD_STEP_S = 10  # so is a larger step forward, if the format allows them; this is FFmpeg's threshold
_MATROSKA_SEGMENT_ID = b"\x18\x53\x80\x67"
_ASSUMED_RATE = 25  # as players do
# These have no presentation timestamps, and those that FFmpeg generates can be out of order.
_DTS_CONTAINERS = ("avi", "asf")
_MAX_REORDER_S, _MAX_REORDERED_FRAMES = 2, 17


@dataclass(frozen=True)
class VideoClock:
    """How a video stream measures time.

    Attributes:
        rate: the average number of frames per second of media time.
        rate_assumed: whether the rate is a default, because neither the file nor the user gave one.
        time_base: seconds per tick of a timestamp.
        timestamp_field: "pts" or "dts", whichever says when to show a frame.
        origin: the first frame's timestamp in ticks; None if timestamps are meaningless.
        concatenable: whether files of this format can be joined end to end, so that the header may not describe the
            whole file.
        duration: the declared duration in seconds of media time, which a truncated file still declares.
        duration_reliable: whether frames that end before `duration` show that the file is truncated.
        first_time: the media time of the frame at `origin`. See `_late_start_ticks`.
    """

    rate: float
    rate_assumed: bool
    time_base: float
    timestamp_field: str
    origin: int | None
    concatenable: bool
    duration: float | None
    duration_reliable: bool
    first_time: float = 0.0

    @classmethod
    def from_stream(cls, stream: av.VideoStream, frames: Iterator[av.VideoFrame], fps: float | None) -> "VideoClock":
        """`frames` are the stream's, of which it takes three at most. `fps` is used if it declares no frame rate."""
        is_raw_stream = has_format_flag(stream, Flags.no_timestamps)
        if is_raw_stream:  # the average rate is then just FFmpeg's default
            rate = float(stream.codec_context.framerate or 0)
        else:  # without any information, FFmpeg guesses one frame per tick
            guess = stream.guessed_rate or 0
            rate = float(stream.average_rate or (guess if guess <= limits.FRAME_RATE.maximum else 0))
        time_base = float(stream.time_base or 0)
        field = "dts" if stream.container.format.name in _DTS_CONTAINERS else "pts"
        first, is_avi = next(frames), stream.container.format.name == "avi"
        origin = None if is_raw_stream and not rate else getattr(first, field)
        concatenable = is_raw_stream or has_format_flag(stream, Flags.ts_discont)
        duration = None if concatenable else _declared_duration(stream)
        if duration and field == "pts" and origin is not None and stream.start_time is not None:
            # Frames before the first keyframe cannot be decoded.
            duration -= max(origin - stream.start_time, 0) * time_base
        assumed = origin is None and not (rate or fps)
        return cls(
            rate or fps or _ASSUMED_RATE,
            assumed,
            time_base,
            field,
            origin,
            concatenable,
            duration,
            _is_duration_reliable(stream),
            _late_start_ticks([first, *itertools.islice(frames, 2)]) * time_base if is_avi else 0.0,
        )

    @property
    def origin_s(self) -> float:
        return (self.origin or 0) * self.time_base

    @property
    def max_step_s(self) -> float:
        """The longest step between two frames that counts as elapsed time rather than a discontinuity."""
        return max(_MAX_FORWARD_STEP_S, 2 / self.rate) if self.concatenable else math.inf

    def media_time(self, item: av.VideoFrame | av.Packet) -> float | None:
        """Converts a frame's or packet's timestamp to media time, without correcting for discontinuities."""
        timestamp = getattr(item, self.timestamp_field)
        if timestamp is None or self.origin is None:
            return None
        return self.first_time if timestamp == self.origin else (timestamp - self.origin) * self.time_base


class MonotonicTimes:
    """Gives frames strictly increasing media times.

    Where timestamps are missing, repeat or restart, time advances at the average frame rate.

    Attributes:
        first_restart: the media time of the first discontinuity.
        seekable: whether the times so far would be the same after any seek.
    """

    def __init__(self, clock: VideoClock) -> None:
        self._clock, self._period, self._max_step_s = clock, 1 / clock.rate, clock.max_step_s
        self._shift = 0.0
        self._shift_before: float | None = None  # set if the previous frame was a discontinuity
        self._previous: float | None = None
        self.first_restart: float | None = None
        self.seekable = True

    def next_time(self, frame: av.VideoFrame) -> float:
        time, previous = self._clock.media_time(frame), self._previous
        earlier_shift, self._shift_before = self._shift_before, None
        if (
            earlier_shift is not None
            and time is not None
            and previous
            and abs(time + earlier_shift - previous) < MAX_BACKWARD_STEP_S / 2
        ):
            self._shift = earlier_shift  # it was a single outlier, not a restart
        if previous is None:
            time = time or 0.0
        elif time is None:
            time = previous + self._period
        elif not -MAX_BACKWARD_STEP_S <= (time := time + self._shift) - previous <= self._max_step_s:
            self._shift_before, self._shift = self._shift, self._shift + previous + self._period - time
            time = previous + self._period
            self.first_restart, self.seekable = self.first_restart or time, False
        elif time <= previous:
            time = previous + self._period / 2
            # A repeated time is always shifted in the same way, unless a seek lands on it.
            self.seekable &= not frame.key_frame
        self._previous = time
        return time


def _late_start_ticks(frames: list[av.VideoFrame]) -> int:
    """Returns how late the first of an AVI file's first three frames really is.

    AVI has no start time. If a video starts late, as after a cut between two keyframes, FFmpeg puts its first frame at
    zero and pads up to the second. The movement between those two would then seem far too slow.
    """
    timestamps = [frame.dts for frame in frames if frame.dts is not None]
    if len(timestamps) < 3:
        return 0
    first_step, second_step = np.diff(timestamps).tolist()
    return first_step - second_step if first_step > 1.5 * second_step > 0 else 0


def _is_duration_reliable(stream: av.VideoStream) -> bool:
    """Returns whether frames that end before the declared duration show that the file is truncated.

    ASF declares the length of its longest stream. AVI and Matroska may hold the last frame on screen without recording
    that in the frame, so their duration counts only if the file's size is not the declared one.
    """
    name = stream.container.format.name.split(",")[0]
    if name in ("avi", "matroska"):
        with Path(stream.container.name.removeprefix("file:")).open("rb") as file:
            return _declared_size(file.read(256)) != file.seek(0, os.SEEK_END)
    return name != "asf"


def _declared_size(header: bytes) -> int:
    """Returns the file size in bytes that this header declares, in its RIFF chunk or Matroska Segment."""
    if header.startswith(b"RIFF"):
        return 8 + int.from_bytes(header[4:8], "little")
    rest = header.partition(_MATROSKA_SEGMENT_ID)[2] or b"\x80"
    width = 9 - rest[0].bit_length()  # the first set bit marks the size field's length, and is not part of its value
    return len(header) - len(rest) + width + int.from_bytes(rest[:width]) % 2 ** (7 * width)


def _declared_duration(stream: av.VideoStream) -> float | None:
    if stream.container.format.name == "avi" and stream.frames and stream.time_base:
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    try:  # Matroska and WebM
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
    except (KeyError, ValueError):
        return None
    duration = 3600 * hours + 60 * minutes + seconds - float((stream.start_time or 0) * (stream.time_base or 0))
    return duration if 0 < duration < math.inf else None


@dataclass(frozen=True, eq=False)
class PacketIndex:
    """A row for each packet of a video, in decoding order. It is built without decoding.

    Attributes:
        times: media times; NaN where a packet has no timestamp.
        is_keyframe: whether decoding can start at the packet.
        sizes: bytes.
        damaged: whether a packet is corrupt, or the file could not be read to its end.
        restarts: whether the timestamps have a discontinuity, so that a seek could land on either side of it.
    """

    times: np.ndarray
    is_keyframe: np.ndarray
    sizes: np.ndarray
    damaged: bool
    restarts: bool

    @classmethod
    def from_stream(cls, stream: av.VideoStream, clock: VideoClock, end: float) -> "PacketIndex":
        """Indexes up to the media time `end`, or the whole file if its timestamps might restart."""
        rows, damaged = [], False
        try:
            for packet in data_packets(stream):
                time = clock.media_time(packet)
                if time is not None and time > end + _MAX_REORDER_S and not clock.concatenable:
                    break
                rows.append((time, packet.is_keyframe, packet.size))
                damaged |= packet.is_corrupt
        except av.FFmpegError:
            damaged = True
        times, keyframes, sizes = np.array(rows, float).reshape(-1, 3).T
        latest = np.fmax.accumulate(times)
        reordering_s = max(MAX_BACKWARD_STEP_S, _MAX_REORDERED_FRAMES / clock.rate)  # allows for B-frames
        steps_back = latest - times > np.where(keyframes, MAX_BACKWARD_STEP_S, reordering_s)
        restarts = bool(steps_back.any() or (np.diff(latest) > clock.max_step_s).any())
        return cls(times, keyframes > 0, sizes, damaged, restarts)

    @property
    def has_valid_times(self) -> bool:
        """Whether every packet's time is its frame's media time."""
        return not (self.restarts or np.isnan(self.times).any())

    def count_before(self, time: float) -> int:
        return int(np.count_nonzero((self.times >= 0) & (self.times < time)))
