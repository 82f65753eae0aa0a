"""Frames as they come, of which only the newest waits."""

import threading
from array import array
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from kinetrace.core.errors import InputError
from kinetrace.media.frame import Frame

_POLL_INTERVAL_S = 0.1  # how often a wait looks whether it should stop


class ReceivedFrame(NamedTuple):
    """`at` is when the frame reached us, by `time.perf_counter`."""

    frame: Frame
    received_at: float


class FrameFeed:
    """Reads on a thread of its own, so that a slow reader misses frames and never falls behind.

    The first frame is read at once, on the caller's thread: macOS asks for leave to use a camera only on the main one.

    Args:
        patient: the source can wait, and starts only once its first frame has been dealt with.
        lossless: it waits for every frame.

    Attributes:
        times: of every frame that came, the dropped ones too. Their numbers run on from the first's.
        error: why the frames ended, if they should not have.
    """

    def __init__(self, arrivals: Generator[ReceivedFrame], lazy_start: bool = False, lossless: bool = False) -> None:
        self._frames, self._lossless, self._stopped, self._ended = arrivals, lossless, False, False
        self._changed = threading.Condition()
        first = next(arrivals)
        self._newest: ReceivedFrame | None = first
        self.size, self.first_index, self.times = first.frame.size, first.frame.index, array("d", [first.frame.time])
        self.error: str | None = None
        self._thread = threading.Thread(target=self._read, name="feed", daemon=True)
        if not lazy_start:
            self._thread.start()

    def __iter__(self) -> Iterator[ReceivedFrame]:
        while True:
            with self._changed:
                while not (self._newest or self._ended or self._stopped):
                    self._changed.wait(_POLL_INTERVAL_S)
                arrival, self._newest = self._newest, None
                self._changed.notify_all()
            if arrival is None or self._stopped:
                return
            yield arrival
            if self._thread.ident is None:
                self._thread.start()

    def stop(self) -> None:
        """Takes no lock, so a signal handler may call it."""
        self._stopped = True

    def close(self) -> None:
        """A source that has gone silent is not waited for: its own time limit frees the thread."""
        self.stop()
        if self._thread.ident is None:
            self._frames.close()
        else:
            self._thread.join(0.5)

    def _read(self) -> None:
        try:
            with closing(self._frames):
                for arrival in self._frames:
                    with self._changed:
                        while self._lossless and self._newest and not self._stopped:
                            self._changed.wait(_POLL_INTERVAL_S)
                        if self._stopped:
                            return
                        self.times.append(arrival.frame.time)
                        self._newest = arrival
                        self._changed.notify_all()
        except InputError as error:
            self.error = str(error)
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()
