"""Makes a source playable in a browser, by linking to it, remuxing it or, as a last resort, transcoding it."""

import errno
import heapq
import os
import queue
import re
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np
from av.container import OutputContainer

from kinetrace.core.errors import InputError
from kinetrace.core.files import published_folder
from kinetrace.core.options import Progress, no_progress
from kinetrace.media.decode.seeking import IndexedFrame
from kinetrace.media.decode.video import Video
from kinetrace.media.encode import mp4
from kinetrace.media.encode.remux import PacketRange, remux_audio
from kinetrace.media.frame import NO_REORIENTATION
from kinetrace.media.source import FrameSource

MAX_COPY_BYTES = 500_000_000
_CONTAINERS = {"h264": ".mp4", "vp9": ".mp4", "av1": ".mp4", "vp8": ".webm"}  # HEVC plays only on some hardware
_LINKABLE_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm")
_TAG = "kinetrace {} from frame {}"  # a remuxed video starts at the keyframe before its first frame
_MAX_COPIED_SIDE_PX = 4096
_ENCODED_SIDE_PX = 960
_MAX_WAITING_FRAMES = 4
_ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "25", "g": "60"}  # frequent keyframes make seeking fast


@dataclass(frozen=True, eq=False)
class BrowserVideo:
    """A video that browsers can play. The arrays have a row for each frame that the source yields.

    Attributes:
        url: relative to the folder that the video was written to.
        times: seconds in the browser's player.
        media_times: seconds in the source.
        keyframe_offsets: the number of frames since the last keyframe in the source.
        linked: whether the URL points to the source itself.
        encoded: whether the video was transcoded rather than copied.
    """

    url: str
    times: np.ndarray
    media_times: np.ndarray
    keyframe_offsets: np.ndarray
    has_audio: bool
    linked: bool = False
    encoded: bool = False


def make_browser_video(
    source: FrameSource, frames: int, stem: Path, progress: Progress, label: str = ""
) -> BrowserVideo:
    """Links to a very large compatible video, remuxes a smaller one, and transcodes anything else.

    Args:
        frames: the number of frames that the source yields.
        stem: the output path, without a suffix.
        label: a word that identifies these frames. It is stored in the video, for `read_browser_video`.
    """
    if isinstance(source, Video) and (result := _link_or_remux(source, frames, stem, label)):
        return result
    path = stem.with_name(f"{stem.name}.mp4")
    for with_audio in (True, False):  # the muxer may reject the audio packets
        with _suppress_muxer_errors():
            result = _transcode(source, frames, path, progress, with_audio, label)
            if len(result.times) == frames:
                return result
    path.unlink(missing_ok=True)
    raise InputError(f"{source.path}: it could not be made into a video that browsers play. Export it as H.264.")


def read_browser_video(copy: Video, frames: int, label: str) -> BrowserVideo | None:
    """Describes a video that `make_browser_video` wrote, or returns None if it is of other frames.

    Its media times are its own. A video from an earlier release has no label, and must have just these frames.
    """
    with copy.open_stream() as stream:
        comment = {key.lower(): value for key, value in stream.container.metadata.items()}.get("comment")
        has_audio = bool(stream.container.streams.audio)
    packets, tag = PacketRange.from_video(copy), re.fullmatch(_TAG.format(re.escape(label), r"(\d+)"), comment or "")
    if packets is None or not (tag or (comment is None and len(packets.times) == frames)):
        return None
    first = int(tag[1]) if tag else 0
    times, offsets = packets.times[first : first + frames], packets.keyframe_offsets[first : first + frames]
    return BrowserVideo(quote(copy.path.name), times, times, offsets, has_audio) if len(times) == frames else None


@contextmanager
def _suppress_muxer_errors() -> Iterator[None]:
    """Suppresses a muxer's rejection of packets, so that the caller can try another way. A full disk still raises."""
    try:
        yield
    except (av.FFmpegError, ValueError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror) from error  # type: ignore[union-attr]


def needs_transcoding(video: Video) -> bool:
    """Returns whether browsers cannot play the video's packets as they are, however those are timed."""
    return (
        video.codec_info.codec not in _CONTAINERS
        or not video.codec_info.browser_compatible
        or video.reorientation != NO_REORIENTATION
        or max(video.size) > _MAX_COPIED_SIDE_PX
    )


@contextmanager
def transcode_alongside(video: Video, indices: range, path: Path, label: str) -> Iterator[Future[BrowserVideo | None]]:
    """Transcodes these frames on another thread, as the block reads them, so that they are decoded only once.

    After the block, the result is None if it did not read them all, or if they could not be written.
    """
    waiting, next_index = queue.Queue[IndexedFrame | None](_MAX_WAITING_FRAMES), indices.start
    observed = iter(waiting.get, None)

    def observe(frame: IndexedFrame) -> None:
        nonlocal next_index
        if frame[0] == next_index:  # the others are being read a second time
            next_index += 1
            waiting.put(frame)

    def transcode() -> BrowserVideo | None:
        try:
            with suppress(OSError), _suppress_muxer_errors():
                if first := next(observed, None):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.unlink(missing_ok=True)  # a killed run may have left a hard link to a finished video
                    result = _transcode(video, len(indices), path, no_progress, True, label, _prepend(first, observed))
                    return result if len(result.times) == len(indices) else None
            return None
        finally:
            deque(observed, maxlen=0)  # after a failure, the reader must not wait for room

    with ThreadPoolExecutor(1, "transcode") as thread:
        video.observer = observe
        try:
            yield thread.submit(transcode)
        finally:
            video.observer, next_index = None, -1
            waiting.put(None)


def _prepend(first: IndexedFrame, others: Iterator[IndexedFrame]) -> Generator[IndexedFrame]:
    yield first
    yield from others


def _link_or_remux(video: Video, frames: int, stem: Path, label: str) -> BrowserVideo | None:
    codec_info = video.codec_info
    if needs_transcoding(video):
        return None
    packet_range = PacketRange.from_video(video)
    # If the counts differ, only decoding can match packets to frames.
    if packet_range is None or len(packet_range.times) != frames:
        return None
    times, offsets, start = packet_range.times, packet_range.keyframe_offsets, packet_range.keyframe_time
    # Browsers disagree on the clock of a file that does not start at 0.
    linkable = video.clock.origin_s == 0 and video.path.suffix.lower() in _LINKABLE_SUFFIXES
    if linkable and packet_range.size_bytes > MAX_COPY_BYTES and (url := _relative_url(video.path, stem.parent)):
        return BrowserVideo(url, times, times, offsets, codec_info.has_audio, linked=True)
    path = stem.with_name(stem.name + _CONTAINERS[codec_info.codec])
    with _suppress_muxer_errors():
        with mp4.open_output(path) as file, video.open_stream() as stream:
            file.metadata["comment"] = _TAG.format(label, offsets[0])
            for packet in _interleave_audio(packet_range.remux(stream, file), file, video, start, times[-1]):
                file.mux(packet)
            has_audio = bool(file.streams.audio)
        return BrowserVideo(quote(path.name), times - start, times, offsets, has_audio)
    path.unlink(missing_ok=True)
    return None


def _relative_url(path: Path, page_folder: Path) -> str | None:
    """None if it would pass through the root or the home folder's parent, and so reveal the whole path in the page."""
    path, folder = path.parent.resolve() / path.name, published_folder(page_folder).resolve()
    common = next((parent for parent in path.parents if folder.is_relative_to(parent)), None)
    if common is None or not common.name or common in Path(os.path.realpath(os.path.expanduser("~"))).parents:  # noqa: PTH111
        return None
    return quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))


def _transcode(
    source: FrameSource,
    frames: int,
    path: Path,
    progress: Progress,
    with_audio: bool,
    label: str,
    observed: Generator[IndexedFrame] | None = None,
) -> BrowserVideo:
    times: list[float] = []
    keyframe_offsets: list[int] = []

    def from_zero(images: Iterator[tuple[float, av.VideoFrame, bool]]) -> Iterator[mp4.TimedFrame]:
        for time, image, is_keyframe in images:
            times.append(time)
            keyframe_offsets.append(0 if is_keyframe or not keyframe_offsets else keyframe_offsets[-1] + 1)
            progress("Video for the page", len(times), frames)
            yield time - times[0], image

    with mp4.open_output(path) as file, closing(_encoder_frames(source, observed)) as images:
        file.metadata["comment"] = _TAG.format(label, 0)
        packets = mp4.encode_h264(file, from_zero(images), _ENCODER_OPTIONS)
        if with_audio and isinstance(source, Video):
            packets = _interleave_audio(packets, file, source, times[0], source.end)
        for packet in packets:
            file.mux(packet)
        has_audio = bool(file.streams.audio)
    media_times = np.array(times)
    return BrowserVideo(
        quote(path.name), media_times - times[0], media_times, np.array(keyframe_offsets), has_audio, encoded=True
    )


def _encoder_frames(
    source: FrameSource, observed: Generator[IndexedFrame] | None
) -> Generator[tuple[float, av.VideoFrame, bool]]:
    """Yields the same tuples as `Video.encoder_frames`. Every still image counts as a keyframe."""
    size = mp4.playable_size(source.size, _ENCODED_SIDE_PX)
    if isinstance(source, Video):
        return source.encoder_frames(size, observed)
    return ((*timed, True) for timed in mp4.rgb_to_yuv((frame.time, frame.rgb(size)) for frame in source.frames()))


def _interleave_audio(
    video_packets: Iterator[av.Packet], file: OutputContainer, video: Video, start: float, end: float
) -> Iterator[av.Packet]:
    """Merges in the audio between these media times, in order of time, if browsers can play its codec."""
    with video.open_stream() as stream:
        audio = remux_audio(stream.container, file, video.clock.origin_s + start, video.clock.origin_s + end)
        yield from heapq.merge(video_packets, audio, key=lambda packet: float((packet.dts or 0) * packet.time_base))
