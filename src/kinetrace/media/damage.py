"""What a reading of a video shows of damage, and of an end that comes too soon."""

from kinetrace.media.clock import Clock


class Damage:
    """Is told of each frame and each fault, in the order in which they come. Times are stored times.

    Args:
        from_start: whether reading starts at the file's first packet.

    Attributes:
        last: the time of the latest frame.
        shown_until: when the frames so far would leave a player's screen.
    """

    def __init__(self, clock: Clock, from_start: bool) -> None:
        self._clock, self.last, self.shown_until = clock, 0.0, 0.0
        # After a seek, or in a recording of a stream, what comes before the first key frame is not meant to decode.
        self._begun = from_start and not clock.joinable
        self._faults: list[float] = []

    def frame(self, time: float, ticks: int) -> None:
        """One that lasts so many ticks."""
        self._begun, self.last = True, time
        self.shown_until = max(self.shown_until, time + ticks * self._clock.tick)

    def fault(self) -> None:
        if self._begun:
            self._faults.append(self.last)

    def notes(self, ended: bool) -> list[str]:
        """`ended` is whether the file was read to its end."""
        duration, faults, notes = self._clock.duration, self._faults, []
        slack = max(0.25, 3 / self._clock.rate)
        early = duration is not None and self._clock.vouches and self.shown_until < duration - slack
        if ended and (early or (faults and faults[-1] >= self.last - slack)):
            whole = f" of {duration:.2f} s" if early else ""
            notes.append(f"The video breaks off at {self.last:.2f} s{whole}; the frames before that are kept.")
            faults = [time for time in faults if time < self.last - slack]
        if faults:
            notes.append(f"The video is damaged near {faults[0]:.2f} s; what would not decode is left out.")
        return notes
