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
from kinetrace.media.decode.video import Video
from kinetrace.media.encode import mp4
from kinetrace.media.encode.remux import PacketRange, remux_audio
from kinetrace.media.source import FrameSource

MAX_COPY_BYTES = 500_000_000  # bytes
_CONTAINERS = {"h264": ".mp4", "vp9": ".mp4", "av1": ".mp4", "vp8": ".webm"}  # HEVC plays only on some hardware
_LINKABLE_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm")
_MAX_COPIED_SIDE_PX = 4096
_ENCODED_SIDE_PX = 960
_ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "25", "g": "60"}  # key frames come often, so that seeking is quick


@dataclass(frozen=True, eq=False)
class BrowserVideo:
    """The arrays have a row for each frame that the source yields.

    Attributes:
        url: from the folder that the video was written to.
        times: seconds on a browser's player.
        media_times: seconds in the source.
        keyframe_offsets: how many frames of the source lie between each and its key frame.
        linked: the video is the source itself.
        encoded: its pictures were made anew, and not copied.
    """

    url: str
    times: np.ndarray
    media_times: np.ndarray
    keyframe_offsets: np.ndarray
    has_audio: bool
    linked: bool = False
    encoded: bool = False


def make_browser_video(source: FrameSource, frames: int, place: Path, progress: Progress) -> BrowserVideo:
    """Links to a huge video, copies the packets of another, and encodes only what is left.

    Args:
        frames: how many the source yields.
        place: where the video goes, less its suffix.
    """
    if isinstance(source, Video) and (playable := _link_or_remux(source, frames, place)):
        return playable
    path = place.with_name(f"{place.name}.mp4")
    for with_sound in (True, False):  # the container may refuse the sound's packets
        with _suppress_muxer_errors():
            playable = _transcode(source, frames, path, progress, with_sound)
            if len(playable.times) == frames:
                return playable
    path.unlink(missing_ok=True)
    raise InputError(f"{source.path}: it could not be made into a video that browsers play. Export it as H.264.")


@contextmanager
def _suppress_muxer_errors() -> Iterator[None]:
    """A container may refuse some packets, and there is then another way. A full disk is not that."""
    try:
        yield
    except (av.FFmpegError, ValueError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror) from error  # type: ignore[union-attr]


def _link_or_remux(video: Video, frames: int, place: Path) -> BrowserVideo | None:
    coding = video.codec_info
    if coding.codec not in _CONTAINERS or not coding.browser_compatible or max(video.size) > _MAX_COPIED_SIDE_PX:
        return None
    stretch = PacketRange.from_video(video)
    if stretch is None or len(stretch.times) != frames:  # where packets and frames differ, only decoding tells how
        return None
    # Browsers disagree on the clock of a file that does not start at 0.
    if (
        stretch.size_bytes > MAX_COPY_BYTES
        and video.clock.origin_s == 0
        and video.path.suffix.lower() in _LINKABLE_SUFFIXES
    ):
        url = video.path.absolute().as_uri()
        return BrowserVideo(url, stretch.times, stretch.times, stretch.keyframe_offsets, coding.has_audio, linked=True)
    path = place.with_name(place.name + _CONTAINERS[coding.codec])
    with _suppress_muxer_errors():
        with mp4.open_output(path) as file, video.open_stream() as stream:
            for packet in _interleave_audio(
                stretch.remux(stream, file), file, video, stretch.keyframe_time, stretch.times[-1]
            ):
                file.mux(packet)
            sound = bool(file.streams.audio)
        return BrowserVideo(
            quote(path.name), stretch.times - stretch.keyframe_time, stretch.times, stretch.keyframe_offsets, sound
        )
    path.unlink(missing_ok=True)
    return None


def _transcode(source: FrameSource, frames: int, path: Path, progress: Progress, with_sound: bool) -> BrowserVideo:
    times: list[float] = []
    delays: list[int] = []

    def from_zero(pictures: Iterator[tuple[float, av.VideoFrame, bool]]) -> Iterator[mp4.TimedFrame]:
        for time, picture, is_key in pictures:
            times.append(time)
            delays.append(0 if is_key or not delays else delays[-1] + 1)
            progress("Video for the page", len(times), frames)
            yield time - times[0], picture

    with mp4.open_output(path) as file, closing(_encoder_frames(source)) as pictures:
        packets = mp4.encode_h264(file, from_zero(pictures), _ENCODER_OPTIONS)
        if with_sound and isinstance(source, Video):
            packets = _interleave_audio(packets, file, source, times[0], source.end)
        for packet in packets:
            file.mux(packet)
        sound = bool(file.streams.audio)
    stored_times = np.array(times)
    return BrowserVideo(quote(path.name), stored_times - times[0], stored_times, np.array(delays), sound, encoded=True)


def _encoder_frames(source: FrameSource) -> Generator[tuple[float, av.VideoFrame, bool]]:
    """As `Video.shrunk` gives them. Every photo is a key frame."""
    size = mp4.playable_size(source.size, _ENCODED_SIDE_PX)
    if isinstance(source, Video):
        return source.encoder_frames(size)
    return ((*timed, True) for timed in mp4.rgb_to_yuv((frame.time, frame.rgb(size)) for frame in source.frames()))


def _interleave_audio(
    pictures: Iterator[av.Packet], file: OutputContainer, video: Video, start: float, end: float
) -> Iterator[av.Packet]:
    """In order of time, with the video's sound between those stored times if browsers play it as it is."""
    with video.open_stream() as stream:
        sound = remux_audio(stream.container, file, video.clock.origin_s + start, video.clock.origin_s + end)
        yield from heapq.merge(pictures, sound, key=lambda packet: float((packet.dts or 0) * packet.time_base))
