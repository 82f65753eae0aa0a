"""From a file's timestamps to stored times, which are seconds in a player, from the first frame."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import av
from av.format import Flags

from kinetrace.core import limits
from kinetrace.media.demuxing import has_flag

TOLERANCE_S = 1e-4
RESTART_S = 0.5  # timestamps that go back further have started again, as in joined files
_LEAP_S = 10  # and so have those that go on further, if the format allows it; FFmpeg's own threshold
_SEGMENT = b"\x18\x53\x80\x67"
_ASSUMED_RATE = 25  # as players do
_UNORDERED = ("avi", "asf")  # they have no presentation times, and those that FFmpeg makes up can be out of order


@dataclass(frozen=True)
class Clock:
    """Attributes:
    rate: frames in a second of stored time, on average.
    assumed: the rate is neither stated nor given.
    tick: the seconds in which the file counts time.
    stamp: which of FFmpeg's timestamps says when to show a frame.
    origin: the first frame's timestamp, in ticks; None where timestamps mean nothing.
    joinable: files of this kind can be put end to end, so nothing at the start speaks for the whole.
    duration: stored seconds that the file claims, which one that was cut short still claims.
    vouches: frames that end before the duration show that the file was cut short.
    """

    rate: float
    assumed: bool
    tick: float
    stamp: str
    origin: int | None
    joinable: bool
    duration: float | None
    vouches: bool

    @classmethod
    def of(cls, stream: av.VideoStream, first: av.VideoFrame, fps: float | None) -> "Clock":
        """`fps` is the rate of a file that states none."""
        bare = has_flag(stream, Flags.no_timestamps)
        if bare:  # the average is then FFmpeg's default
            rate = float(stream.codec_context.framerate or 0)
        else:  # with nothing to go by, FFmpeg guesses a frame for each tick
            guess = stream.guessed_rate or 0
            rate = float(stream.average_rate or (guess if guess <= limits.FRAME_RATE.most else 0))
        tick, stamp = float(stream.time_base or 0), "dts" if stream.container.format.name in _UNORDERED else "pts"
        origin = None if bare and not rate else getattr(first, stamp)
        joinable = bare or has_flag(stream, Flags.ts_discont)
        duration = None if joinable else _stated_duration(stream)
        if duration and stamp == "pts" and origin is not None and stream.start_time is not None:
            duration -= max(origin - stream.start_time, 0) * tick  # what comes before a key frame does not decode
        assumed = origin is None and not (rate or fps)
        return cls(rate or fps or _ASSUMED_RATE, assumed, tick, stamp, origin, joinable, duration, _vouches(stream))

    @property
    def origin_s(self) -> float:
        return (self.origin or 0) * self.tick

    @property
    def leap_s(self) -> float:
        """The longest step from one frame to the next that is time gone by, and not a join."""
        return max(_LEAP_S, 2 / self.rate) if self.joinable else math.inf

    def time_of(self, item: av.VideoFrame | av.Packet) -> float | None:
        """By its own timestamp alone."""
        stamp = getattr(item, self.stamp)
        return None if stamp is None or self.origin is None else (stamp - self.origin) * self.tick


class RisingTimes:
    """Where timestamps are missing, repeat or start again, time goes on at the usual rate.

    Attributes:
        first_restart: the stored time at which they first started again.
        seekable: the times so far would be the same after any seek.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock, self._period, self._leap = clock, 1 / clock.rate, clock.leap_s
        self._shift = 0.0
        self._shift_before: float | None = None  # if the last frame started again
        self._previous: float | None = None
        self.first_restart: float | None = None
        self.seekable = True

    def of_next(self, frame: av.VideoFrame) -> float:
        time, previous = self._clock.time_of(frame), self._previous
        before, self._shift_before = self._shift_before, None
        if before is not None and time is not None and previous and abs(time + before - previous) < RESTART_S / 2:
            self._shift = before  # that was one stray timestamp
        if previous is None:
            time = time or 0.0
        elif time is None:
            time = previous + self._period
        elif not -RESTART_S <= (time := time + self._shift) - previous <= self._leap:
            self._shift_before, self._shift = self._shift, self._shift + previous + self._period - time
            time = previous + self._period
            self.first_restart, self.seekable = self.first_restart or time, False
        elif time <= previous:
            time = previous + self._period / 2
            self.seekable &= not frame.key_frame  # a repeat is moved on in the same way, unless a seek lands on it
        self._previous = time
        return time


def _vouches(stream: av.VideoStream) -> bool:
    """ASF states the length of its longest stream. AVI and Matroska may hold a last frame without saying so in it."""
    name = stream.container.format.name.split(",")[0]
    if name in ("avi", "matroska"):
        with Path(stream.container.name.removeprefix("file:")).open("rb") as file:
            return _stated_bytes(file.read(256)) != file.seek(0, os.SEEK_END)
    return name != "asf"


def _stated_bytes(head: bytes) -> int:
    """Where a file that starts so should end: with its RIFF chunk, or its Matroska Segment."""
    if head.startswith(b"RIFF"):
        return 8 + int.from_bytes(head[4:8], "little")
    rest = head.partition(_SEGMENT)[2] or b"\x80"
    width = 9 - rest[0].bit_length()  # the first bit that is set gives the size's length, and is no part of it
    return len(head) - len(rest) + width + int.from_bytes(rest[:width]) % 2 ** (7 * width)


def _stated_duration(stream: av.VideoStream) -> float | None:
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
