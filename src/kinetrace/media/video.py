"""Frames of a video file, streamed or by seeking."""

import copy
import functools
import itertools
import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from kinetrace.core.capture import SourceKind
from kinetrace.core.errors import InputError
from kinetrace.core.files import remembered_sha256
from kinetrace.core.options import usable_cores
from kinetrace.media.decoded import Orientation
from kinetrace.media.frame import Frame, require_usable_size
from kinetrace.media.listing import RESTART_S, Listing

TOLERANCE_S = 1e-4


class NoFrames(InputError):
    """What was asked for holds no frame."""


@dataclass(frozen=True)
class Coding:
    """`plain` is 8-bit 4:2:0, not interlaced, with timestamps that say when to show each frame."""

    codec: str
    plain: bool
    sound: bool


class Video:
    """Each frame comes at its own timestamp, unless the true capture rate is given or tagged.

    Attributes:
        size: width and height of the upright picture.
        rate: real frames a second, on average.
        slowdown: seconds in a player for each real second.
        container: FFmpeg's name for the kind of file.
        tick: the seconds in which the file counts time.
        expected_frames: how many `frames` should yield, if the file says.
        start, end: the stored times between which to read. Stored times are seconds in a player, from the first frame.
        notes: what was assumed or went wrong; complete once `frames` has ended.
    """

    kind: SourceKind = "video"

    def __init__(self, path: Path, fps: float | None = None, start: float = 0, end: float = math.inf) -> None:
        self.path, self.start, self.end = path, start, end
        self.notes: list[str] = []
        with self._open() as container:
            stream = self._stream(container)
            self._stored_rate = float(stream.average_rate or stream.guessed_rate or 25)
            self.tick = float(stream.time_base or 0)
            self.container, self._duration = container.format.name.split(",")[0], _stated_duration(stream)
            # AVI has no presentation times, and the ones that FFmpeg makes up for it can be out of order.
            self._stamp_name = "dts" if self.container == "avi" else "pts"
            self._fps = fps or self._tagged_rate(container)
            with closing(_decode(container, stream, [])) as frames:
                first = next(frames, None)
            if first is None:
                raise InputError(f"{path}: no frame of this video decodes. Copy or export it again.")
            self._origin = getattr(first, self._stamp_name)
            self._orientation = Orientation(first, float(stream.sample_aspect_ratio or 1))
            in_order = self._stamp_name == "pts" or not stream.codec_context.has_b_frames
            plain = first.format.name in ("yuv420p", "yuvj420p") and not first.interlaced_frame and in_order
            self.coding = Coding(stream.codec_context.codec.canonical_name, plain, bool(container.streams.audio))
        self.size = self._orientation.size
        require_usable_size(path, self.size)
        self.rate = self._fps or self._stored_rate
        self.slowdown = self.rate / self._stored_rate
        self.expected_frames = round((min(end, self._duration) - start) * self._stored_rate) if self._duration else None
        self._stored_times: dict[int, float] = {}
        self._first_index: int | None = None
        self._can_seek = self._origin is not None and not (start and self.listing.restarts(self._stored_rate))

    @functools.cached_property
    def listing(self) -> Listing:
        with self.opened() as stream:
            return Listing.of(stream, self.stored_time, self.end)

    def __getstate__(self) -> dict[str, object]:
        """Less the listing, which is large, and which whoever reads one part has no use for."""
        return {name: value for name, value in vars(self).items() if name != "listing"}

    def between(self, start: float, end: float, first_index: int | None = None) -> "Video":
        """A part of this video, with notes of its own. Its frames count from `first_index`, if that is given."""
        part = copy.copy(self)
        part.start, part.end, part._first_index, part._stored_times, part.notes = start, end, first_index, {}, []
        return part

    def stored_times(self, indices: Sequence[int]) -> np.ndarray:
        """Of frames that `frames` has already yielded."""
        return np.array([self._stored_times[index] for index in indices])

    def real_times(self, indices: np.ndarray, stored_times: np.ndarray) -> np.ndarray:
        """Of frames that were read in parts. From now on they can be read again, as if `frames` had yielded them."""
        self._stored_times = dict(zip(indices.tolist(), stored_times.tolist(), strict=True))
        self._can_seek &= not self.listing.restarts(self._stored_rate)
        return indices / self._fps if self._fps else stored_times

    def sha256(self) -> str:
        return remembered_sha256(self.path)

    def frames(self) -> Generator[Frame]:
        """Every frame from the start to the end that were asked for."""
        with closing(self._decoded()) as decoded:
            yield from (self._frame(frame, index, time) for index, time, frame in decoded)

    def shrunk(self, size: tuple[int, int]) -> Generator[tuple[float, av.VideoFrame, bool]]:
        """The same frames for an encoder: the stored time, the picture at this size, and whether it is a key frame."""
        converter = VideoReformatter()
        with closing(self._decoded()) as decoded:
            for _, time, frame in decoded:
                yield time, self._orientation.shrunk(frame, size, converter), frame.key_frame

    def includes(self, stored_times: np.ndarray) -> np.ndarray:
        """Whether each lies between the start and the end."""
        return (stored_times >= self.start - TOLERANCE_S) & (stored_times < self.end - TOLERANCE_S)

    @contextmanager
    def opened(self) -> Iterator[av.VideoStream]:
        with self._open() as container:
            yield self._stream(container)

    def _decoded(self) -> Generator[tuple[int, float, av.VideoFrame]]:
        faults: list[float] = []
        last, numbers = None, itertools.count(self._first_index or 0)
        with closing(self._timed(self.start, faults, self._first_index)) as timed:
            try:
                for index, time, decoded in timed:
                    if time >= self.end - TOLERANCE_S:
                        break
                    last = time
                    if time >= self.start - TOLERANCE_S:
                        number = index if self._first_index is None else next(numbers)
                        self._stored_times[number] = time
                        yield number, time, decoded
                else:
                    self._note_a_break(last or 0.0, faults)
            finally:  # a reader that stops early has still met the damage
                if faults:
                    self.notes.append(
                        f"The video is damaged near {faults[0]:.2f} s; what would not decode is left out."
                    )
        if not self._stored_times:
            raise NoFrames(
                f"{self.path}: there is no frame between --start and --end; "
                f"the video is {self._duration or last or 0:.2f} s long."
            )

    def window(self, first: int, stop: int) -> list[Frame]:
        """Frames `first` to `stop - 1` again, which `frames` has already yielded."""
        wanted = {self._stored_times[index]: index for index in range(first, stop)}
        return list(self._sought(wanted))

    def again(self, indices: list[int]) -> Generator[Frame]:
        """These rising frames, which `frames` has already yielded. A long stretch between two is sought past."""
        leaps = np.flatnonzero((np.diff(indices) > 5 * self._stored_rate) & self._can_seek) + 1
        for run in np.split(np.array(indices, int), leaps) if indices else ():
            yield from self._sought({self._stored_times[index]: index for index in run.tolist()})

    def frames_at(self, stored_times: dict[int, float], delays: np.ndarray) -> Generator[tuple[int, Frame]]:
        """A few frames by their rising rows, with one seek to each key frame, which lies `delays[row]` before."""
        for _, rows in itertools.groupby(stored_times, lambda row: self._can_seek and row - delays[row]):
            yield from ((frame.index, frame) for frame in self._sought({stored_times[row]: row for row in rows}))

    def _sought(self, wanted: dict[float, int]) -> Generator[Frame]:
        """The frames at these stored times, given these indices."""
        last = max(wanted)
        with closing(self._timed(min(wanted), [], first_index=min(wanted.values()))) as timed:
            for _, time, decoded in timed:
                if time in wanted:
                    yield self._frame(decoded, wanted[time], time)
                if time >= last:
                    return

    def _frame(self, decoded: av.VideoFrame, index: int, stored_time: float) -> Frame:
        return self._orientation.frame(decoded, index, index / self._fps if self._fps else stored_time)

    def _timed(
        self, since: float, faults: list[float], first_index: int | None = None
    ) -> Generator[tuple[int, float, av.VideoFrame]]:
        """Index, stored time and frame, from `since` or earlier. A caller that knows indices saves the count."""
        lead = 0.0
        while self._can_seek and since > lead:
            with self._open() as container:
                stream = self._stream(container)
                try:
                    container.seek(self._origin + round((since - lead) / self.tick), stream=stream)
                except av.FFmpegError:
                    break
                with closing(_decode(container, stream, faults)) as frames:
                    first = next(frames, None)
                    time = self.stored_time(first) if first else None
                    if first and time is not None and time <= since + TOLERANCE_S:
                        index = self.listing.count_before(time) if first_index is None else first_index
                        yield from self._rising(itertools.chain([first], frames), index)
                        return
            faults.clear()
            lead = 4 * lead + 1  # some containers land after the key frame that is needed
        with self._open() as container, closing(_decode(container, self._stream(container), faults)) as frames:
            yield from self._rising(frames, 0)

    def _rising(
        self, frames: "itertools.chain[av.VideoFrame] | Generator[av.VideoFrame]", first_index: int
    ) -> Generator[tuple[int, float, av.VideoFrame]]:
        """Where timestamps are missing, repeat or start again (joined files), time goes on at the usual rate."""
        shift, previous = 0.0, -1 / self._stored_rate
        for index, decoded in enumerate(frames, first_index):
            time = self.stored_time(decoded)
            if time is None:
                time = previous + 1 / self._stored_rate
            elif (time := time + shift) <= previous:
                restart = previous - time > RESTART_S
                step = (1 if restart else 0.5) / self._stored_rate
                shift += previous + step - time if restart else 0
                time = previous + step
                # A repeat is moved on in the same way after any seek, unless the seek lands on it.
                self._can_seek &= not (restart or decoded.key_frame)
            previous = time
            yield index, time, decoded

    def stored_time(self, item: av.VideoFrame | av.Packet) -> float | None:
        stamp = getattr(item, self._stamp_name)
        return None if stamp is None or self._origin is None else (stamp - self._origin) * self.tick

    def _note_a_break(self, last: float, faults: list[float]) -> None:
        slack = max(0.25, 3 / self._stored_rate)
        ends_early = self._duration is not None and last < self._duration - slack
        if ends_early or (faults and faults[-1] - self.origin_s >= last - slack):
            whole = f" of {self._duration:.2f} s" if ends_early else ""
            self.notes.append(f"The video breaks off at {last:.2f} s{whole}; the frames before that are kept.")
            faults[:] = [time for time in faults if time - self.origin_s < last - slack]

    @property
    def origin_s(self) -> float:
        """The container's time of the first frame, from which stored times count."""
        return (self._origin or 0) * self.tick

    def _tagged_rate(self, container: InputContainer) -> float | None:
        """Android stores slow motion at 30 frames/s and tags the true rate. It tags ordinary clips too."""
        tag = container.metadata.get("com.android.capture.fps", "")
        rate = float(tag) if tag.replace(".", "", 1).isdecimal() else 0.0
        if rate < max(100, 1.9 * self._stored_rate):
            return None
        self.notes.append(f"The video is tagged as slow motion: times are real, at {rate:g} frames/s.")
        return rate

    def _open(self) -> InputContainer:
        # The prefix and the list keep a file's name, or a playlist inside it, from reaching a network.
        options = {"protocol_whitelist": "file"}
        try:
            return av.open(f"file:{self.path}", container_options=options, metadata_errors="replace")
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path}: this is not a video or photo that can be read ({error.strerror}). "
                "If its recording or copy was cut short, copy or export it again."
            ) from error

    def _stream(self, container: InputContainer) -> av.VideoStream:
        streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        if not streams or container.format.name == "tty":  # FFmpeg would show a text file as a video
            raise InputError(f"{self.path}: there is no video in this file. Give a video or a photo.")
        if streams[0].codec_context is None:
            raise InputError(f"{self.path}: FFmpeg has no decoder for this video. Export it as H.264.")
        require_usable_size(self.path, (streams[0].width, streams[0].height))
        return streams[0]


def _stated_duration(stream: av.VideoStream) -> float | None:
    """Seconds that the file claims for this stream, which a file that was cut short still claims."""
    if stream.container.format.name == "avi" and stream.frames and stream.time_base:
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    try:  # Matroska and WebM
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
    except (KeyError, ValueError):
        return None
    return 3600 * hours + 60 * minutes + seconds - float((stream.start_time or 0) * (stream.time_base or 0))


def _decode(container: InputContainer, stream: av.VideoStream, faults: list[float]) -> Generator[av.VideoFrame]:
    """The frames that decode. The container's time of each fault is added to `faults`."""
    stream.thread_type, stream.thread_count = "AUTO", usable_cores()
    if min(stream.width, stream.height) >= 720:
        # Deblocking frames that no other depends on is a tenth of the work, and shrinking a crop hides its lack.
        stream.codec_context.options = {"skip_loop_filter": "noref"}
    time = 0.0
    try:
        for packet in container.demux(stream):
            time = float(packet.dts * packet.time_base) if packet.dts is not None else time
            try:
                yield from packet.decode()
            except av.FFmpegError:
                faults.append(time)
    except av.FFmpegError:
        faults.append(time)
        try:
            yield from stream.decode(None)
        except av.FFmpegError:
            return
