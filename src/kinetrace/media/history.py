"""Frames that have already gone by."""

from collections import deque
from collections.abc import Iterator

from kinetrace.media.frame import Frame
from kinetrace.media.reel import Excerpt

_RECENT_BYTES = 80_000_000
_WINDOW_BYTES = 60_000_000


class History:
    """The latest frames are kept; older ones are decoded again."""

    def __init__(self, source: Excerpt) -> None:
        self._source = source
        self._recent: deque[Frame] = deque()
        self._first_index: int | None = None

    def add(self, frame: Frame) -> None:
        if self._first_index is None:
            self._first_index = frame.index
        self._recent.append(frame)
        if len(self._recent) > max(2, _RECENT_BYTES // frame.nbytes):
            self._recent.popleft()

    def before(self, index: int) -> Iterator[Frame]:
        """The frames before this one, latest first."""
        yield from (frame for frame in reversed(self._recent) if frame.index < index)
        first, stop = self._first_index or 0, min(index, self._recent[0].index)
        length = max(2, _WINDOW_BYTES // self._recent[0].nbytes)
        for end in range(stop, first, -length):
            yield from reversed(self._source.window(max(first, end - length), end))
