"""A source as a video that browsers play, with as little work as that takes."""

import errno
import heapq
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np
from av.container import OutputContainer

from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.media import mp4
from kinetrace.media.packets import Stretch, copied_sound
from kinetrace.media.source import Source
from kinetrace.media.video import Video

LARGEST_COPY = 500_000_000  # bytes
_CONTAINERS = {"h264": ".mp4", "vp9": ".mp4", "av1": ".mp4", "vp8": ".webm"}  # HEVC plays only on some hardware
_PLAYED_IN_PLACE = (".mp4", ".m4v", ".mov", ".webm")
_LARGEST_SIDE = 4096
_ENCODED_SIDE = 960
_ENCODING = {"preset": "ultrafast", "crf": "25", "g": "60"}  # key frames come often, so that seeking is quick


@dataclass(frozen=True, eq=False)
class Playable:
    """The arrays have a row for each frame that the source yields.

    Attributes:
        url: from the folder that the video was written to.
        times: seconds on a browser's player.
        stored_times: seconds in the source.
        delays: how many frames of the source lie between each and its key frame.
        linked: the video is the source itself.
        encoded: its pictures were made anew, and not copied.
    """

    url: str
    times: np.ndarray
    stored_times: np.ndarray
    delays: np.ndarray
    sound: bool
    linked: bool = False
    encoded: bool = False


def for_browser(source: Source, frames: int, place: Path, progress: Progress) -> Playable:
    """Links to a huge video, copies the packets of another, and encodes only what is left.

    Args:
        frames: how many the source yields.
        place: where the video goes, less its suffix.
    """
    if isinstance(source, Video) and (playable := _as_it_is(source, frames, place)):
        return playable
    path = place.with_name(f"{place.name}.mp4")
    for with_sound in (True, False):  # the container may refuse the sound's packets
        with _unless_refused():
            playable = _encoded(source, frames, path, progress, with_sound)
            if len(playable.times) == frames:
                return playable
    path.unlink(missing_ok=True)
    raise InputError(f"{source.path}: it could not be made into a video that browsers play. Export it as H.264.")


@contextmanager
def _unless_refused() -> Iterator[None]:
    """A container may refuse some packets, and there is then another way. A full disk is not that."""
    try:
        yield
    except (av.FFmpegError, ValueError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror) from error  # type: ignore[union-attr]


def _as_it_is(video: Video, frames: int, place: Path) -> Playable | None:
    coding = video.coding
    if coding.codec not in _CONTAINERS or not coding.plain or max(video.size) > _LARGEST_SIDE:
        return None
    stretch = Stretch.of(video)
    if stretch is None or len(stretch.times) != frames:  # where packets and frames differ, only decoding tells how
        return None
    # Browsers disagree on the clock of a file that does not start at 0.
    if stretch.bytes > LARGEST_COPY and video.clock.origin_s == 0 and video.path.suffix.lower() in _PLAYED_IN_PLACE:
        url = video.path.absolute().as_uri()
        return Playable(url, stretch.times, stretch.times, stretch.delays, coding.sound, linked=True)
    path = place.with_name(place.name + _CONTAINERS[coding.codec])
    with _unless_refused():
        with mp4.created(path) as file, video.opened() as stream:
            for packet in _with_sound(stretch.copied(stream, file), file, video, stretch.key_time, stretch.times[-1]):
                file.mux(packet)
            sound = bool(file.streams.audio)
        return Playable(quote(path.name), stretch.times - stretch.key_time, stretch.times, stretch.delays, sound)
    path.unlink(missing_ok=True)
    return None


def _encoded(source: Source, frames: int, path: Path, progress: Progress, with_sound: bool) -> Playable:
    times: list[float] = []
    delays: list[int] = []

    def from_zero(pictures: Iterator[tuple[float, av.VideoFrame, bool]]) -> Iterator[mp4.Timed]:
        for time, picture, is_key in pictures:
            times.append(time)
            delays.append(0 if is_key or not delays else delays[-1] + 1)
            progress("Video for the page", len(times), frames)
            yield time - times[0], picture

    with mp4.created(path) as file, closing(_pictures(source)) as pictures:
        packets = mp4.encoded(file, from_zero(pictures), _ENCODING)
        if with_sound and isinstance(source, Video):
            packets = _with_sound(packets, file, source, times[0], source.end)
        for packet in packets:
            file.mux(packet)
        sound = bool(file.streams.audio)
    stored_times = np.array(times)
    return Playable(quote(path.name), stored_times - times[0], stored_times, np.array(delays), sound, encoded=True)


def _pictures(source: Source) -> Generator[tuple[float, av.VideoFrame, bool]]:
    """As `Video.shrunk` gives them. Every photo is a key frame."""
    size = mp4.playable_size(source.size, _ENCODED_SIDE)
    if isinstance(source, Video):
        return source.shrunk(size)
    return ((*timed, True) for timed in mp4.from_rgb((frame.time, frame.rgb(size)) for frame in source.frames()))


def _with_sound(
    pictures: Iterator[av.Packet], file: OutputContainer, video: Video, start: float, end: float
) -> Iterator[av.Packet]:
    """In order of time, with the video's sound between those stored times if browsers play it as it is."""
    with video.opened() as stream:
        sound = copied_sound(stream.container, file, video.clock.origin_s + start, video.clock.origin_s + end)
        yield from heapq.merge(pictures, sound, key=lambda packet: float((packet.dts or 0) * packet.time_base))
