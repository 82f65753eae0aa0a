"""Opens a file or a stream, demuxes it into packets, and decodes those into frames."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.options import usable_cores

# Old cameras write tags that are not UTF-8. PyAV 19, which needs Python 3.12, always tolerates them and has no such
# option.
_LENIENT_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
# PyAV 19 also warns about options that are meant for another container format.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)

_FILE_OPTIONS = {
    # With the `file:` prefix, this stops a file name or a playlist from reaching the network.
    "protocol_whitelist": "file",
    "merge_pmt_versions": "1",  # concatenated transport streams may give their video different IDs
}
_SPARE_THREADS = 4  # beyond the cores, since each frame's thread often waits for its reference frames


def open_input(url: str, **settings: Any) -> InputContainer:
    """Opens a file or URL for reading, with the same behaviour in every supported version of PyAV."""
    return av.open(url, "r", **settings, **_LENIENT_METADATA)


class DecodedFrame(NamedTuple):
    """A PyAV frame with its pixel aspect ratio (width over height), which PyAV's frames do not carry."""

    frame: av.VideoFrame
    pixel_aspect: float


@contextmanager
def open_video_stream(path: Path) -> Iterator[av.VideoStream]:
    """Yields the first video stream of a file. Raises InputError if there is none that can be decoded."""
    try:
        container = open_input(f"file:{path}", container_options=dict(_FILE_OPTIONS))
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: this is not a video or photo that can be read ({error.strerror}). "
            "If its recording or copy was cut short, copy or export it again."
        ) from error
    with container:
        streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        if not streams or container.format.name == "tty":  # FFmpeg would render a text file as a video
            raise InputError(f"{path}: there is no video in this file. Give a video or a photo.")
        if streams[0].codec_context is None:
            raise InputError(f"{path}: FFmpeg has no decoder for this video. Export it as H.264.")
        limits.require_image_size((streams[0].codec_context.width, streams[0].codec_context.height), path)
        yield streams[0]


def container_of(stream: av.VideoStream | av.AudioStream) -> InputContainer:
    assert isinstance(stream.container, InputContainer)
    return stream.container


def has_format_flag(stream: av.VideoStream, flag: Flags) -> bool:
    """Returns whether the stream's container format has this flag."""
    return flag in Flags(stream.container.format.flags)


def demux(stream: av.VideoStream | av.AudioStream) -> Iterator[av.Packet]:
    """Yields the packets that hold data, and then the empty packet that flushes a decoder."""
    for packet in container_of(stream).demux(stream):
        if packet.size:
            yield packet
        elif packet.dts is None and packet.pos is None:
            yield packet
            return  # PyAV would next flush streams that began after it listed them, and fail


def data_packets(stream: av.VideoStream | av.AudioStream) -> Iterator[av.Packet]:
    return (packet for packet in demux(stream) if packet.size)


class VideoDecoder:
    """Decodes packets, and tracks the pixel aspect ratio.

    A ratio declared by the container overrides the codec's, which may change at any keyframe.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream, self._pixel_aspect = stream, float(stream.sample_aspect_ratio or 1)
        self._container_overrides = self._pixel_aspect != coded_pixel_aspect(stream)

    def decode(self, packet: av.Packet | None) -> Iterator[DecodedFrame]:
        frames = self._stream.decode(packet)
        # The codec's aspect ratio describes the newest keyframe.
        newest_keyframe = next((frame for frame in reversed(frames) if frame.key_frame), None)
        for frame in frames:
            if frame is newest_keyframe and not self._container_overrides:
                self._pixel_aspect = coded_pixel_aspect(self._stream)
            yield DecodedFrame(frame, self._pixel_aspect)


def coded_pixel_aspect(stream: av.VideoStream) -> float:
    return float(stream.codec_context.sample_aspect_ratio or 1)


def decode_packets(
    stream: av.VideoStream,
    packets: Iterable[av.Packet],
    on_error: Callable[[], None] = lambda: None,
    threaded: bool = True,
) -> Generator[DecodedFrame]:
    """Calls `on_error` for bad packets. `packets` must end as those of `demux` do.

    If `threaded`, it uses all cores, but decodes several frames before it yields the first.
    """
    codec, cores = stream.codec_context, usable_cores() if threaded else 1
    codec.thread_type, codec.thread_count = "AUTO", cores + _SPARE_THREADS if cores > 1 else 1
    if min(codec.width, codec.height) >= 720:
        # Deblocking B-frames is a fifth of the work, and changes a downscaled crop by under one grey level. In other
        # codecs than H.264 every frame may be a B-frame, and the error would accumulate.
        codec.options = {"skip_loop_filter": "bidir" if codec.name == "h264" else "noref"}
    decoder = VideoDecoder(stream)
    try:
        for packet in packets:
            try:
                yield from decoder.decode(packet)
            except av.FFmpegError:
                on_error()
    except av.FFmpegError:
        with suppress(av.FFmpegError):
            yield from decoder.decode(None)
        on_error()
