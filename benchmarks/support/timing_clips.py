"""Makes the clips for timing: real footage, enlarged and encoded as H.264 at CRF 20."""

import itertools
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.peers.environments import WORK
from kinetrace.core.files import staging_folder
from kinetrace.media.source import open_source

_MAX_FRAMES = 300  # of the original
_ENCODER_OPTIONS = {
    "libx264": {"crf": "20"},
    "libx265": {"crf": "20", "preset": "ultrafast", "x265-params": "log-level=0:open-gop=0"},
}


def loop_clip(
    original: Path, size: tuple[int, int], rate: int, seconds: int, codec: str = "libx264", step: int = 1
) -> Path:
    """Plays one frame in `step` of the original forwards and backwards in a loop, letterboxed to `size`."""
    prefix = ("" if codec == "libx264" else f"{codec}-") + ("" if step == 1 else f"step{step}-")

    def write_cycle(path: Path) -> None:
        images = _read_images(original, 0, _MAX_FRAMES * step)[::step]
        _encode(images + images[-2:0:-1], path, size, rate, codec)

    def write_repeated(path: Path) -> None:
        _repeat(_cached_clip(original, size, rate, f"{prefix}cycle", write_cycle), path, rate * seconds)

    return _cached_clip(original, size, rate, f"{prefix}{seconds}s", write_repeated)


def cut_clip(original: Path, size: tuple[int, int], rate: int, first: int, seconds: int) -> Path:
    """Cuts a clip that starts at the frame `first`, letterboxed to `size`."""

    def write_cut(path: Path) -> None:
        _encode(_read_images(original, first, rate * seconds), path, size, rate)

    return _cached_clip(original, size, rate, f"{seconds}s-from-{first}", write_cut)


def _cached_clip(original: Path, size: tuple[int, int], rate: int, suffix: str, write: Callable[[Path], None]) -> Path:
    path = WORK / f"{original.stem}-{size[0]}x{size[1]}-{rate}fps-{suffix}.mp4"
    if not path.exists():
        with staging_folder(WORK) as stage:
            write(stage / path.name)
    return path


def _read_images(original: Path, first: int, count: int) -> list[np.ndarray]:
    return [frame.rgb() for frame in itertools.islice(open_source(original).frames(), first, first + count)]


def _encode(images: list[np.ndarray], path: Path, size: tuple[int, int], rate: int, codec: str = "libx264") -> None:
    scale = min(size[0] / images[0].shape[1], size[1] / images[0].shape[0])
    with av.open(path, "w", format="mp4") as file:
        stream = file.add_stream(codec, rate, _ENCODER_OPTIONS[codec])
        stream.width, stream.height, stream.thread_type = *size, "AUTO"
        for image in images:
            enlarged = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            x, y = size[0] - enlarged.shape[1], size[1] - enlarged.shape[0]
            padded = cv2.copyMakeBorder(enlarged, y // 2, y - y // 2, x // 2, x - x // 2, cv2.BORDER_CONSTANT)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(padded, format="rgb24")))
        file.mux(stream.encode(None))


def _repeat(cycle: Path, path: Path, frames: int) -> None:
    """Concatenates the cycle's packets. This saves encoding time, and the result takes as long to decode."""
    with av.open(path, "w") as file:
        stream, written, start = None, 0, Fraction(0)
        while written < frames:
            with av.open(cycle) as source:
                original = source.streams.video[0]
                stream = stream or file.add_stream_from_template(original)
                for packet in source.demux(original):
                    if packet.dts is not None and written < frames:
                        packet.pts, packet.dts, packet.stream = packet.pts + int(start), packet.dts + int(start), stream
                        file.mux(packet)
                        written += 1
                start += original.frames / original.average_rate / original.time_base
