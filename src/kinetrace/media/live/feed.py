"""Reads a live source on a background thread, and keeps only its newest frame."""

import threading
from array import array
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from kinetrace.core.errors import InputError
from kinetrace.media.frame import Frame

_POLL_INTERVAL_S = 0.1  # how often a waiting thread checks whether to stop


class ReceivedFrame(NamedTuple):
    """A frame, and the `time.perf_counter` value at which it arrived."""

    frame: Frame
    received_at: float


class FrameFeed:
    """Iterates over the newest frames, so that a slow consumer drops frames instead of falling behind.

    The first frame is read at once on the caller's thread, because macOS asks for camera permission only on the main
    thread.

    Args:
        lazy_start: read no further until the first frame has been processed. This suits sources that can wait.
        lossless: wait for the consumer instead of dropping frames.

    Attributes:
        times: the times of all received frames, including dropped ones. Their indices count from `first_index`.
        error: the reason if the source ended unexpectedly.
    """

    def __init__(self, frames: Generator[ReceivedFrame], lazy_start: bool = False, lossless: bool = False) -> None:
        self._frames, self._lossless, self._stopped, self._ended = frames, lossless, False, False
        self._changed = threading.Condition()
        first = next(frames)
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
                received, self._newest = self._newest, None
                self._changed.notify_all()
            if received is None or self._stopped:
                return
            yield received
            if self._thread.ident is None:
                self._thread.start()

    def stop(self) -> None:
        """Takes no lock, so a signal handler may call it."""
        self._stopped = True

    def close(self) -> None:
        """Does not wait for a stalled source, whose own timeout will end the thread."""
        self.stop()
        if self._thread.ident is None:
            self._frames.close()
        else:
            self._thread.join(0.5)

    def _read(self) -> None:
        try:
            with closing(self._frames):
                for received in self._frames:
                    with self._changed:
                        while self._lossless and self._newest and not self._stopped:
                            self._changed.wait(_POLL_INTERVAL_S)
                        if self._stopped:
                            return
                        self.times.append(received.frame.time)
                        self._newest = received
                        self._changed.notify_all()
        except InputError as error:
            self.error = str(error)
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()
