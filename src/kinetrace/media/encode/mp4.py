"""Writes MP4 files that every player opens: H.264, 8-bit 4:2:0, with the index at the front."""

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

TimedFrame = tuple[float, av.VideoFrame]

_MAX_SIDE_PX = 1920
_TIME_BASE = Fraction(1, 90_000)
_BT709 = 1


def playable_size(size: tuple[int, int], max_side: int = _MAX_SIDE_PX) -> tuple[int, int]:
    """Returns a size with even sides, scaled down if necessary so that every hardware decoder supports it."""
    scale = min(1, max_side / max(size))
    return max(2, 2 * round(size[0] * scale / 2)), max(2, 2 * round(size[1] * scale / 2))


def write_mp4(path: Path, images: Iterable[tuple[float, np.ndarray]], quickly: bool = False) -> None:
    """Encodes pairs of an increasing time in seconds and an (H, W, 3) uint8 RGB image, all of one `playable_size`.

    Encoding `quickly` gives the same PSNR in about half the time, and a file that is about a third larger.
    """
    options = {"crf": "23", "preset": "superfast"} if quickly else {"crf": "21", "preset": "veryfast"}
    with open_output(path) as file:
        for packet in encode_h264(file, rgb_to_yuv(images), options):
            file.mux(packet)


def open_output(path: Path) -> OutputContainer:
    """Creates an MP4 file, or a WebM file if the path has that suffix."""
    container_format, options = ("webm", {}) if path.suffix == ".webm" else ("mp4", {"movflags": "+faststart"})
    return av.open(f"file:{path.absolute()}", "w", format=container_format, container_options=options)


def rgb_to_yuv(images: Iterable[tuple[float, np.ndarray]]) -> Iterator[TimedFrame]:
    reformatter = VideoReformatter()
    for time, rgb in images:
        frame = reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(rgb, format="rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        frame.colorspace = frame.color_primaries = frame.color_trc = _BT709
        yield time, frame


def encode_h264(file: OutputContainer, frames: Iterable[TimedFrame], options: dict[str, str]) -> Iterator[av.Packet]:
    """Adds a stream to `file` immediately, and returns its packets. Frames are limited-range yuv420p of one size."""
    remaining = iter(frames)
    first = list(itertools.islice(remaining, 2))
    period, template = first[1][0] - first[0][0] if len(first) > 1 else 1.0, first[0][1]
    stream = file.add_stream("libx264", Fraction(1 / period).limit_denominator(1001) or Fraction(1), options)
    codec = stream.codec_context
    codec.width, codec.height = template.width, template.height
    codec.pix_fmt, codec.thread_type = "yuv420p", "AUTO"
    codec.time_base = stream.time_base = _TIME_BASE
    codec.colorspace = template.colorspace
    codec.color_primaries = template.color_primaries
    codec.color_trc = template.color_trc
    codec.color_range = ColorRange.MPEG

    def packets() -> Iterator[av.Packet]:
        last_pts = -1
        for time, frame in itertools.chain(first, remaining):
            frame.pts = last_pts = max(round(time / _TIME_BASE), last_pts + 1)
            frame.time_base, frame.pict_type = _TIME_BASE, 0  # otherwise the encoder copies a decoded frame's type
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return _with_durations(packets(), max(1, round(period / _TIME_BASE)))


def _with_durations(packets: Iterator[av.Packet], ticks: int) -> Iterator[av.Packet]:
    """Sets each packet's duration, because players skip a last frame that has none."""
    for packet in packets:
        packet.duration = ticks
        yield packet
