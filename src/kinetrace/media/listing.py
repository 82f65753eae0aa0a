"""What a video's packets say of its frames, which is had without decoding any."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer

RESTART_S = 0.5  # timestamps that go back further have started again, as in joined files
_REORDERING_S, _MOST_REORDERED = 2, 17  # seconds and frames


@dataclass(frozen=True, eq=False)
class Listing:
    """A row for each packet, in the order of decoding.

    Attributes:
        times: stored times; NaN where there is none.
        keys: whether decoding can start there.
        sizes: bytes.
        damaged: a packet is corrupt, or the file could not be read to its end.
    """

    times: np.ndarray
    keys: np.ndarray
    sizes: np.ndarray
    damaged: bool

    @classmethod
    def of(cls, stream: av.VideoStream, time_of: Callable[[av.Packet], float | None], end: float) -> "Listing":
        """Up to the stored time `end`."""
        rows, damaged = [], False
        try:
            for packet in packets_of(stream):
                time = time_of(packet)
                if time is not None and time > end + _REORDERING_S:
                    break
                rows.append((time, packet.is_keyframe, packet.size))
                damaged |= packet.is_corrupt
        except av.FFmpegError:
            damaged = True
        times, keys, sizes = np.array(rows, float).reshape(-1, 3).T
        return cls(times, keys > 0, sizes, damaged)

    def count_before(self, time: float) -> int:
        return int(np.count_nonzero((self.times >= 0) & (self.times < time)))

    def restarts(self, rate: float) -> bool:
        """Whether the timestamps start again somewhere, so that a seek could land on either side of that."""
        behind = np.fmax.accumulate(self.times) - self.times
        return bool((behind > np.where(self.keys, RESTART_S, max(RESTART_S, _MOST_REORDERED / rate))).any())


def packets_of(stream: av.VideoStream | av.AudioStream) -> Iterator[av.Packet]:
    assert isinstance(stream.container, InputContainer)
    return (packet for packet in stream.container.demux(stream) if packet.size)
