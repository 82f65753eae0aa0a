"""Writes the kind of MP4 that every player opens: H.264, 8-bit 4:2:0, BT.709, index at the front."""

import itertools
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

_LONGEST_SIDE = 1920
_TICK = Fraction(1, 90_000)
_BT709 = 1


def playable_size(size: tuple[int, int]) -> tuple[int, int]:
    """Even sides, and no larger than hardware decoders all manage."""
    scale = min(1, _LONGEST_SIDE / max(size))
    return max(2, 2 * round(size[0] * scale / 2)), max(2, 2 * round(size[1] * scale / 2))


def write_mp4(path: Path, pictures: Iterable[tuple[float, np.ndarray]]) -> None:
    """`pictures` are rising times in seconds, each with (H, W, 3) uint8 RGB of one `playable_size`."""
    remaining = iter(pictures)
    first = list(itertools.islice(remaining, 2))
    period = first[1][0] - first[0][0] if len(first) > 1 else 1.0
    with av.open(f"file:{path.absolute()}", "w", format="mp4", container_options={"movflags": "+faststart"}) as file:
        rate = Fraction(1 / period).limit_denominator(1001) or Fraction(1)
        stream = file.add_stream("libx264", rate, {"crf": "21", "preset": "veryfast"})
        stream.height, stream.width = first[0][1].shape[:2]
        stream.pix_fmt, stream.thread_type = "yuv420p", "AUTO"
        codec = stream.codec_context
        codec.time_base = stream.time_base = _TICK
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = ColorRange.MPEG
        converter, last_tick = VideoReformatter(), -1
        for time, rgb in itertools.chain(first, remaining):
            frame = converter.reformat(
                av.VideoFrame.from_numpy_buffer(rgb, format="rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            frame.pts = last_tick = max(round(time / _TICK), last_tick + 1)
            frame.time_base = _TICK
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
