"""Clips for timing: a real one, enlarged and looped back and forth, as H.264 at CRF 20."""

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

_MOST_FRAMES = 300  # of the original


def looped(original: Path, size: tuple[int, int], rate: int, seconds: int) -> Path:
    """The original fills `size` as far as its shape allows, with black beside it."""

    def cycle(path: Path) -> None:
        pictures = _pictures(original, 0, _MOST_FRAMES)
        _encode(pictures + pictures[-2:0:-1], path, size, rate)

    def repeated(path: Path) -> None:
        _repeat(_kept(original, size, rate, "cycle", cycle), path, rate * seconds)

    return _kept(original, size, rate, f"{seconds}s", repeated)


def cut(original: Path, size: tuple[int, int], rate: int, first: int, seconds: int) -> Path:
    """Enlarged likewise, from its frame `first` on."""

    def encoded(path: Path) -> None:
        _encode(_pictures(original, first, rate * seconds), path, size, rate)

    return _kept(original, size, rate, f"{seconds}s-from-{first}", encoded)


def _kept(original: Path, size: tuple[int, int], rate: int, ending: str, make: Callable[[Path], None]) -> Path:
    path = WORK / f"{original.stem}-{size[0]}x{size[1]}-{rate}fps-{ending}.mp4"
    if not path.exists():
        with staging_folder(WORK) as stage:
            make(stage / path.name)
    return path


def _pictures(original: Path, first: int, count: int) -> list[np.ndarray]:
    return [frame.rgb() for frame in itertools.islice(open_source(original).frames(), first, first + count)]


def _encode(pictures: list[np.ndarray], path: Path, size: tuple[int, int], rate: int) -> None:
    scale = min(size[0] / pictures[0].shape[1], size[1] / pictures[0].shape[0])
    with av.open(path, "w", format="mp4") as file:
        stream = file.add_stream("libx264", rate, {"crf": "20"})
        stream.width, stream.height, stream.thread_type = *size, "AUTO"
        for picture in pictures:
            large = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            x, y = size[0] - large.shape[1], size[1] - large.shape[0]
            whole = cv2.copyMakeBorder(large, y // 2, y - y // 2, x // 2, x - x // 2, cv2.BORDER_CONSTANT)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(whole, format="rgb24")))
        file.mux(stream.encode(None))


def _repeat(cycle: Path, path: Path, frames: int) -> None:
    """Copies the cycle's packets end to end, which costs a decoder the same as encoding it all would."""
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
