"""Gives a live session the caller's own frames, one at a time, on the caller's thread."""

import time
from array import array
from collections.abc import Iterable, Iterator
from typing import Any

from kinetrace.core.errors import InputError
from kinetrace.media.arrays import as_rgb, require_same_size
from kinetrace.media.frame import Frame
from kinetrace.media.live.feed import ReceivedFrame


class ArrayFeed:
    """Has the interface of `FrameFeed`, and drops no frame. Without `images`, each is given to `receive`."""

    first_index = 0
    error = None

    def __init__(self, images: Iterable[Any] | None, fps: float | None) -> None:
        self.times, self.size, self.stopped = array("d"), (0, 0), False
        self.is_pushed, self._fps = images is None, fps
        self._images = iter(() if images is None else images)
        self._pending: ReceivedFrame | None = None
        if not self.is_pushed and not self._pull():
            raise InputError("`source` has no frames. An iterator can be used only once.")

    def __iter__(self) -> Iterator[ReceivedFrame]:
        while not self.stopped and (received := self._pending or self._pull()):
            self._pending = None
            yield received

    def receive(self, image: Any, seconds: float | None = None) -> ReceivedFrame:
        """Makes this the next frame. It is copied, because the caller may reuse or draw on their buffer."""
        index, now = len(self.times), time.perf_counter()
        name = "`image`" if self.is_pushed else f"Frame {index} of `source`"
        if seconds is None:
            if self._fps is None:
                raise InputError("The frames need times. Give `fps` to `live`" + ", or `time`" * self.is_pushed + ".")
            seconds = index / self._fps
        if not (self.times[-1] if index else -float("inf")) < seconds < float("inf"):
            raise InputError(f"`time` must be finite, and later than the last frame's; got {seconds:g}.")
        frame = Frame.from_rgb(as_rgb(image, name).copy(), index, float(seconds))
        require_same_size(frame.size, self.size if index else frame.size, name)
        self.times.append(frame.time)
        self.size, self._pending = frame.size, ReceivedFrame(frame, now)
        return self._pending

    def stop(self) -> None:
        self.stopped = True

    close = stop

    def _pull(self) -> ReceivedFrame | None:
        return next(map(self.receive, self._images), None)
