"""From a file's timestamps to stored times, which are seconds in a player, from the first frame.

What a video's packets say of its frames, which is had without decoding any.
"""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.format import Flags

from kinetrace.core import limits
from kinetrace.media.decode.container import data_packets, has_format_flag

TIME_TOLERANCE_S = 1e-4
MAX_BACKWARD_STEP_S = 0.5  # timestamps that go back further have started again, as in joined files
_MAX_FORWARD_STEP_S = 10  # and so have those that go on further, if the format allows it; FFmpeg's own threshold
_MATROSKA_SEGMENT_ID = b"\x18\x53\x80\x67"
_ASSUMED_RATE = 25  # as players do
_DTS_CONTAINERS = ("avi", "asf")  # they have no presentation times, and those that FFmpeg makes up can be out of order


@dataclass(frozen=True)
class VideoClock:
    """Attributes:
    rate: frames in a second of stored time, on average.
    rate_assumed: the rate is neither stated nor given.
    time_base: the seconds in which the file counts time.
    timestamp_field: which of FFmpeg's timestamps says when to show a frame.
    origin: the first frame's timestamp, in ticks; None where timestamps mean nothing.
    concatenable: files of this kind can be put end to end, so nothing at the start speaks for the whole.
    duration: stored seconds that the file claims, which one that was cut short still claims.
    duration_reliable: frames that end before the duration show that the file was cut short.
    """

    rate: float
    rate_assumed: bool
    time_base: float
    timestamp_field: str
    origin: int | None
    concatenable: bool
    duration: float | None
    duration_reliable: bool

    @classmethod
    def from_stream(cls, stream: av.VideoStream, first: av.VideoFrame, fps: float | None) -> "VideoClock":
        """`fps` is the rate of a file that states none."""
        bare = has_format_flag(stream, Flags.no_timestamps)
        if bare:  # the average is then FFmpeg's default
            rate = float(stream.codec_context.framerate or 0)
        else:  # with nothing to go by, FFmpeg guesses a frame for each tick
            guess = stream.guessed_rate or 0
            rate = float(stream.average_rate or (guess if guess <= limits.FRAME_RATE.maximum else 0))
        tick, stamp = float(stream.time_base or 0), "dts" if stream.container.format.name in _DTS_CONTAINERS else "pts"
        origin = None if bare and not rate else getattr(first, stamp)
        joinable = bare or has_format_flag(stream, Flags.ts_discont)
        duration = None if joinable else _declared_duration(stream)
        if duration and stamp == "pts" and origin is not None and stream.start_time is not None:
            duration -= max(origin - stream.start_time, 0) * tick  # what comes before a key frame does not decode
        assumed = origin is None and not (rate or fps)
        return cls(
            rate or fps or _ASSUMED_RATE,
            assumed,
            tick,
            stamp,
            origin,
            joinable,
            duration,
            _is_duration_reliable(stream),
        )

    @property
    def origin_s(self) -> float:
        return (self.origin or 0) * self.time_base

    @property
    def max_step_s(self) -> float:
        """The longest step from one frame to the next that is time gone by, and not a join."""
        return max(_MAX_FORWARD_STEP_S, 2 / self.rate) if self.concatenable else math.inf

    def media_time(self, item: av.VideoFrame | av.Packet) -> float | None:
        """By its own timestamp alone."""
        stamp = getattr(item, self.timestamp_field)
        return None if stamp is None or self.origin is None else (stamp - self.origin) * self.time_base


class MonotonicTimes:
    """Where timestamps are missing, repeat or start again, time goes on at the usual rate.

    Attributes:
        first_restart: the stored time at which they first started again.
        seekable: the times so far would be the same after any seek.
    """

    def __init__(self, clock: VideoClock) -> None:
        self._clock, self._period, self._max_step_s = clock, 1 / clock.rate, clock.max_step_s
        self._shift = 0.0
        self._shift_before: float | None = None  # if the last frame started again
        self._previous: float | None = None
        self.first_restart: float | None = None
        self.seekable = True

    def next_time(self, frame: av.VideoFrame) -> float:
        time, previous = self._clock.media_time(frame), self._previous
        before, self._shift_before = self._shift_before, None
        if (
            before is not None
            and time is not None
            and previous
            and abs(time + before - previous) < MAX_BACKWARD_STEP_S / 2
        ):
            self._shift = before  # that was one stray timestamp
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
            self.seekable &= not frame.key_frame  # a repeat is moved on in the same way, unless a seek lands on it
        self._previous = time
        return time


def _is_duration_reliable(stream: av.VideoStream) -> bool:
    """ASF states the length of its longest stream. AVI and Matroska may hold a last frame without saying so in it."""
    name = stream.container.format.name.split(",")[0]
    if name in ("avi", "matroska"):
        with Path(stream.container.name.removeprefix("file:")).open("rb") as file:
            return _declared_size(file.read(256)) != file.seek(0, os.SEEK_END)
    return name != "asf"


def _declared_size(head: bytes) -> int:
    """Where a file that starts so should end: with its RIFF chunk, or its Matroska Segment."""
    if head.startswith(b"RIFF"):
        return 8 + int.from_bytes(head[4:8], "little")
    rest = head.partition(_MATROSKA_SEGMENT_ID)[2] or b"\x80"
    width = 9 - rest[0].bit_length()  # the first bit that is set gives the size's length, and is no part of it
    return len(head) - len(rest) + width + int.from_bytes(rest[:width]) % 2 ** (7 * width)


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


_MAX_REORDER_S, _MAX_REORDERED_FRAMES = 2, 17  # seconds and frames


@dataclass(frozen=True, eq=False)
class PacketIndex:
    """A row for each packet, in the order of decoding.

    Attributes:
        times: stored times; NaN where there is none.
        is_keyframe: whether decoding can start there.
        sizes: bytes.
        damaged: a packet is corrupt, or the file could not be read to its end.
        restarts: the timestamps start again somewhere, so that a seek could land on either side of that.
    """

    times: np.ndarray
    is_keyframe: np.ndarray
    sizes: np.ndarray
    damaged: bool
    restarts: bool

    @classmethod
    def from_stream(cls, stream: av.VideoStream, clock: VideoClock, end: float) -> "PacketIndex":
        """Up to the stored time `end`, unless the same times may come again later."""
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
        times, keys, sizes = np.array(rows, float).reshape(-1, 3).T
        latest = np.fmax.accumulate(times)
        back = latest - times > np.where(
            keys, MAX_BACKWARD_STEP_S, max(MAX_BACKWARD_STEP_S, _MAX_REORDERED_FRAMES / clock.rate)
        )
        return cls(times, keys > 0, sizes, damaged, bool(back.any() or (np.diff(latest) > clock.max_step_s).any()))

    @property
    def has_valid_times(self) -> bool:
        """Whether every packet's time is its frame's stored time."""
        return not (self.restarts or np.isnan(self.times).any())

    def count_before(self, time: float) -> int:
        return int(np.count_nonzero((self.times >= 0) & (self.times < time)))
