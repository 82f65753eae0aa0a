"""What a video's packets say of its frames, which is had without decoding any."""

from dataclasses import dataclass

import av
import numpy as np

from kinetrace.media.clock import RESTART_S, Clock
from kinetrace.media.demuxing import packets_of

_REORDERING_S, _MOST_REORDERED = 2, 17  # seconds and frames


@dataclass(frozen=True, eq=False)
class Listing:
    """A row for each packet, in the order of decoding.

    Attributes:
        times: stored times; NaN where there is none.
        keys: whether decoding can start there.
        sizes: bytes.
        damaged: a packet is corrupt, or the file could not be read to its end.
        restarts: the timestamps start again somewhere, so that a seek could land on either side of that.
    """

    times: np.ndarray
    keys: np.ndarray
    sizes: np.ndarray
    damaged: bool
    restarts: bool

    @classmethod
    def of(cls, stream: av.VideoStream, clock: Clock, end: float) -> "Listing":
        """Up to the stored time `end`, unless the same times may come again later."""
        rows, damaged = [], False
        try:
            for packet in packets_of(stream):
                time = clock.time_of(packet)
                if time is not None and time > end + _REORDERING_S and not clock.joinable:
                    break
                rows.append((time, packet.is_keyframe, packet.size))
                damaged |= packet.is_corrupt
        except av.FFmpegError:
            damaged = True
        times, keys, sizes = np.array(rows, float).reshape(-1, 3).T
        latest = np.fmax.accumulate(times)
        back = latest - times > np.where(keys, RESTART_S, max(RESTART_S, _MOST_REORDERED / clock.rate))
        return cls(times, keys > 0, sizes, damaged, bool(back.any() or (np.diff(latest) > clock.leap_s).any()))

    @property
    def timed(self) -> bool:
        """Whether every packet's time is its frame's stored time."""
        return not (self.restarts or np.isnan(self.times).any())

    def count_before(self, time: float) -> int:
        return int(np.count_nonzero((self.times >= 0) & (self.times < time)))
