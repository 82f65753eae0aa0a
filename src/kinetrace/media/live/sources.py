"""What can feed a live session: a camera, a stream, or a video played at its own rate.

Each raises InputError when its frames do not start, or break off.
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
_PREFERRED_CAMERA_SETTINGS = {
    cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"MJPG"),  # uncompressed 720p does not fit USB 2 at 30 frames/s
    cv2.CAP_PROP_FRAME_WIDTH: 1280,
    cv2.CAP_PROP_FRAME_HEIGHT: 720,
    cv2.CAP_PROP_FPS: 30,
}
_CAMERA_TIMEOUT_S, _CONNECT_TIMEOUT_S, _READ_TIMEOUT_S = 2.0, 10.0, 5.0
_MIN_STEP_S, _MAX_JUMP_S = 1e-3, 2.0


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.match(source))


def redact_url(address: str) -> str:
    """The scheme and the host. Passwords and keys come before the host, in the path and in the query."""
    scheme, _, rest = address.partition("://")
    authority, *after = re.split(r"[/?#;&\s]", rest, maxsplit=1)
    return f"{scheme}://{'...' if '@' in ''.join(after) else authority.rpartition('@')[2]}"


def read_camera(number: int) -> Generator[ReceivedFrame]:
    """A camera that cannot do 720p at 30 frames/s gives the nearest that it can."""
    camera = cv2.VideoCapture(number)
    try:
        if not camera.isOpened():
            raise InputError(
                f"camera {number}: it cannot be opened. Check that it is plugged in, that no other program has it, "
                "and that this one may use it; or give another number, a stream or a video."
            )
        for wish in _PREFERRED_CAMERA_SETTINGS.items():
            camera.set(*wish)
        index, clock, heard = 0, _ArrivalClock(), time.perf_counter()
        while True:
            grabbed, now = camera.grab(), time.perf_counter()
            decoded, bgr = camera.retrieve() if grabbed else (False, None)
            if decoded and bgr is not None:
                yield ReceivedFrame(
                    Frame.from_rgb(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), index, clock.next_time(now)), now
                )
                index, heard = index + 1, time.perf_counter()
            elif now - heard < _CAMERA_TIMEOUT_S:
                time.sleep(0.02)
            else:
                break
        raise InputError(
            f"camera {number}: it {'stopped sending' if index else 'sends no'} pictures. Is it plugged in?"
        )
    finally:
        camera.release()


def read_stream(address: str) -> Generator[ReceivedFrame]:
    """FFmpeg's errors hold the whole address, so none is passed on."""
    name, (scheme, _, rest) = redact_url(address), address.partition("://")
    if scheme.lower() not in _SCHEMES:
        raise InputError(f"{name}: a stream's address starts with one of {', '.join(_SCHEMES)}.")
    # A playlist may not lead to a local file. FFmpeg would otherwise study a stream for 5 s before its first frame.
    options = {"protocol_whitelist": ",".join((*_SCHEMES, "tls", "crypto", "httpproxy")), "analyzeduration": "500000"}
    started, cause = False, "it ended"
    try:
        limits = _CONNECT_TIMEOUT_S, _READ_TIMEOUT_S
        with open_input(f"{scheme.lower()}://{rest}", options=options, timeout=limits) as file:
            for arrival in _decode_stream(name, file):
                started = True
                yield arrival
    except av.FFmpegError as error:
        cause = "it went silent" if isinstance(error, av.ExitError) else error.strerror or "it broke"
    if started:
        raise InputError(f"{name}: the stream stopped ({cause}).")
    raise InputError(f"{name}: no picture came from this stream ({cause}). Check the address, and that it is sending.")


def _decode_stream(name: str, container: InputContainer) -> Generator[ReceivedFrame]:
    if not container.streams.video or container.streams.video[0].codec_context is None:
        raise InputError(f"{name}: this stream has no video that FFmpeg can decode. Send H.264 or MJPEG.")
    stream = container.streams.video[0]
    stream.codec_context.thread_type = "SLICE"  # each thread that works on a frame of its own holds one frame back
    stamped = not has_format_flag(stream, Flags.no_timestamps)  # or FFmpeg makes them up, at 25 frames/s
    numbers, clock, decoder, orientation = itertools.count(), _ArrivalClock(), VideoDecoder(stream), None
    for packet in demux(stream):
        now = time.perf_counter()
        try:
            pictures = list(decoder.decode(packet))
        except av.InvalidDataError:  # as after a lost packet, or before the first key frame
            continue
        for picture in pictures:
            orientation = orientation or FrameConverter(picture, name)
            since_first = clock.next_time(now, picture.frame.time if stamped else None)
            yield ReceivedFrame(orientation.to_frame(picture, next(numbers), since_first), now)


class _ArrivalClock:
    """Rising seconds from the first frame: by the sender's stamps, and by arrival where those are absent or jump."""

    def __init__(self) -> None:
        self._last: tuple[float, float | None] | None = None
        self._time = 0.0

    def next_time(self, now: float, stamp: float | None = None) -> float:
        if self._last:
            waited, earlier = now - self._last[0], self._last[1]
            step = waited if stamp is None or earlier is None else stamp - earlier
            self._time += max(step if 0 < step < waited + _MAX_JUMP_S else waited, _MIN_STEP_S)
        self._last = now, stamp
        return self._time


def replay_video(video: Video, paced: bool = True) -> Generator[ReceivedFrame]:
    """Each frame arrives when it is due, counted from when the second is asked for."""
    with closing(video.frames()) as frames:
        first = next(frames)
        yield ReceivedFrame(first, time.perf_counter())
        zero = None
        for frame in frames:
            zero = zero or time.perf_counter() - frame.time  # a decoder takes a moment to get going
            due = zero + frame.time if paced else time.perf_counter()
            time.sleep(max(due - time.perf_counter(), 0))
            yield ReceivedFrame(frame, due)
