"""Clips for timing: a real one, enlarged and looped back and forth, as H.264 at CRF 20."""

import itertools
from fractions import Fraction
from pathlib import Path

import av
import cv2

from benchmarks.peer import WORK
from kinetrace.core.files import staged
from kinetrace.media.source import open_source

_MOST_FRAMES = 300  # of the original


def looped(original: Path, size: tuple[int, int], rate: int, seconds: int) -> Path:
    """The original fills `size` as far as its shape allows, with black beside it."""
    path = WORK / f"{original.stem}-{size[0]}x{size[1]}-{rate}fps-{seconds}s.mp4"
    if not path.exists():
        with staged(WORK) as stage:
            cycle = stage / "cycle"
            _encode_cycle(original, cycle, size, rate)
            _repeat(cycle, stage / path.name, rate * seconds)
            cycle.unlink()
    return path


def _encode_cycle(original: Path, path: Path, size: tuple[int, int], rate: int) -> None:
    pictures = [frame.rgb() for frame in itertools.islice(open_source(original).frames(), _MOST_FRAMES)]
    scale = min(size[0] / pictures[0].shape[1], size[1] / pictures[0].shape[0])
    with av.open(path, "w", format="mp4") as file:
        stream = file.add_stream("libx264", rate, {"crf": "20"})
        stream.width, stream.height, stream.thread_type = *size, "AUTO"
        for picture in pictures + pictures[-2:0:-1]:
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
