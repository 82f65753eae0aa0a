"""Live sources: a camera, a network stream, or a video replayed in real time.

Each is a generator of `ReceivedFrame`, and raises InputError if its frames never start or stop unexpectedly.
"""

import itertools
import re
import time
from collections.abc import Generator
from contextlib import closing

import av
import cv2
from av.container import InputContainer
from av.format import Flags

from kinetrace.core.errors import InputError
from kinetrace.media.decode.container import VideoDecoder, demux, has_format_flag, open_input
from kinetrace.media.decode.conversion import FrameConverter
from kinetrace.media.decode.video import Video
from kinetrace.media.frame import Frame
from kinetrace.media.live.feed import ReceivedFrame

_URL = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "srt", "tcp", "udp", "rtp")
_MOTION_JPEG = cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")  # raw 720p does not fit USB 2 at 30 frames/s
# V4L2 offers only the sizes and rates of the current format, and DirectShow resets the format when either is set.
_PREFERRED_CAMERA_SETTINGS = (
    _MOTION_JPEG,
    (cv2.CAP_PROP_FRAME_WIDTH, 1280),
    (cv2.CAP_PROP_FRAME_HEIGHT, 720),
    (cv2.CAP_PROP_FPS, 30),
    _MOTION_JPEG,
)
_CAMERA_TIMEOUT_S, _CONNECT_TIMEOUT_S, _READ_TIMEOUT_S = 2.0, 10.0, 5.0
_MIN_STEP_S, _MAX_JUMP_S = 1e-3, 2.0


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.match(source))


def redact_url(url: str) -> str:
    """Keeps only the scheme and the host, since credentials may be in the user info, the path or the query."""
    scheme, _, rest = url.partition("://")
    authority, *after = re.split(r"[/?#;&\s]", rest, maxsplit=1)
    return f"{scheme}://{'...' if '@' in ''.join(after) else authority.rpartition('@')[2]}"


def read_camera(number: int) -> Generator[ReceivedFrame]:
    """Asks for 720p at 30 frames/s. A camera that cannot do that uses its nearest mode."""
    camera = cv2.VideoCapture(number)
    try:
        if not camera.isOpened():
            raise InputError(
                f"camera {number}: it cannot be opened. Check that it is plugged in, that it is not in use, "
                "and that this program has camera permission; or give another number, a stream or a video."
            )
        for setting in _PREFERRED_CAMERA_SETTINGS:
            camera.set(*setting)
        index, clock, last_frame_at = 0, _ArrivalClock(), time.perf_counter()
        while True:
            grabbed, now = camera.grab(), time.perf_counter()
            decoded, bgr = camera.retrieve() if grabbed else (False, None)
            if decoded and bgr is not None:
                rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
                yield ReceivedFrame(Frame.from_rgb(rgb, index, clock.next_time(now)), now)
                index, last_frame_at = index + 1, time.perf_counter()
            elif now - last_frame_at < _CAMERA_TIMEOUT_S:
                time.sleep(0.02)
            else:
                break
        raise InputError(f"camera {number}: it {'stopped sending' if index else 'sends no'} frames. Is it plugged in?")
    finally:
        camera.release()


def read_stream(url: str) -> Generator[ReceivedFrame]:
    """Reads a network stream. FFmpeg's error messages are not passed on, because they contain the whole URL."""
    name, (scheme, _, rest) = redact_url(url), url.partition("://")
    if scheme.lower() not in _SCHEMES:
        raise InputError(f"{name}: a stream's address starts with one of {', '.join(_SCHEMES)}.")
    # The whitelist stops a playlist from naming a local file. By default FFmpeg would probe the stream for 5 s.
    options = {"protocol_whitelist": ",".join((*_SCHEMES, "tls", "crypto", "httpproxy")), "analyzeduration": "500000"}
    started, cause = False, "it ended"
    try:
        timeouts = _CONNECT_TIMEOUT_S, _READ_TIMEOUT_S
        with open_input(f"{scheme.lower()}://{rest}", options=options, timeout=timeouts) as file:
            for received in _decode_stream(name, file):
                started = True
                yield received
    except av.FFmpegError as error:
        cause = "it timed out" if isinstance(error, av.ExitError) else error.strerror or "unknown error"
    if started:
        raise InputError(f"{name}: the stream stopped ({cause}).")
    raise InputError(f"{name}: no frame arrived from this stream ({cause}). Check the address, and that it is sending.")


def _decode_stream(name: str, container: InputContainer) -> Generator[ReceivedFrame]:
    if not container.streams.video or container.streams.video[0].codec_context is None:
        raise InputError(f"{name}: this stream has no video that FFmpeg can decode. Send H.264 or MJPEG.")
    stream = container.streams.video[0]
    stream.codec_context.thread_type = "SLICE"  # frame threading would add a frame of latency for each thread
    has_timestamps = not has_format_flag(stream, Flags.no_timestamps)  # otherwise FFmpeg generates them at 25 frames/s
    indices, clock, decoder, converter = itertools.count(), _ArrivalClock(), VideoDecoder(stream), None
    for packet in demux(stream):
        now = time.perf_counter()
        try:
            frames = list(decoder.decode(packet))
        except av.InvalidDataError:  # after a lost packet, or before the first keyframe
            continue
        for decoded in frames:
            converter = converter or FrameConverter(decoded, name)
            since_first = clock.next_time(now, decoded.frame.time if has_timestamps else None)
            yield ReceivedFrame(converter.to_frame(decoded, next(indices), since_first), now)


class _ArrivalClock:
    """Gives increasing seconds from the first frame: by timestamp, or by arrival if timestamps are missing or jump."""

    def __init__(self) -> None:
        self._last: tuple[float, float | None] | None = None
        self._time = 0.0

    def next_time(self, now: float, timestamp: float | None = None) -> float:
        if self._last:
            elapsed, previous_timestamp = now - self._last[0], self._last[1]
            step = elapsed if timestamp is None or previous_timestamp is None else timestamp - previous_timestamp
            self._time += max(step if 0 < step < elapsed + _MAX_JUMP_S else elapsed, _MIN_STEP_S)
        self._last = now, timestamp
        return self._time


def replay_video(video: Video, paced: bool = True) -> Generator[ReceivedFrame]:
    """Yields each frame when it is due, if `paced`. The clock starts when the second frame is requested."""
    with closing(video.frames()) as frames:
        first = next(frames)
        yield ReceivedFrame(first, time.perf_counter())
        started_at = None
        for frame in frames:
            started_at = started_at or time.perf_counter() - frame.time  # excludes the decoder's start-up time
            due = started_at + frame.time if paced else time.perf_counter()
            time.sleep(max(due - time.perf_counter(), 0))
            yield ReceivedFrame(frame, due)
