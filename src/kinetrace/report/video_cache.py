"""Reuses a page's video: from a cache, so that it is transcoded only once, or from the capture's earlier report."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import numpy as np

from kinetrace.core.capture import View
from kinetrace.core.errors import InputError
from kinetrace.core.files import staging_folder
from kinetrace.core.options import Progress
from kinetrace.media.chunks import ChunkedVideo
from kinetrace.media.decode.video import Video
from kinetrace.media.encode.browser import (
    BrowserVideo,
    make_browser_video,
    needs_transcoding,
    read_browser_video,
    transcode_alongside,
)
from kinetrace.media.frame import Reorientation
from kinetrace.media.source import FrameSource


def cached_browser_video(
    source: FrameSource, view: View, video_stem: Path, progress: Progress, cache_folder: Path | None
) -> BrowserVideo:
    """Calls `make_browser_video` unless its result is cached. Cache errors are ignored, as they only cost time."""
    key = _label(view)
    if cache_folder is None:
        return make_browser_video(source, len(view.frames), video_stem, progress, key)
    cached_video, cached_index = _cache_paths(cache_folder, key)
    path = video_stem.with_name(f"{video_stem.name}.mp4")
    with suppress(OSError, ValueError, EOFError):
        times, media_times, offsets, has_audio = np.load(cached_index)
        _link_or_copy(cached_video, path)
        return BrowserVideo(quote(path.name), times, media_times, offsets.astype(int), bool(has_audio[0]), encoded=True)

    video = make_browser_video(source, len(view.frames), video_stem, progress, key)
    if video.encoded:
        _store(video, path, cache_folder, key)
    return video


@contextmanager
def cache_while_reading(source: FrameSource, cache_folder: Path) -> Iterator[None]:
    """If browsers cannot play a video, such as a phone's HEVC, transcodes it from the frames that the block reads."""
    if not (isinstance(source, Video) and needs_transcoding(source)):
        yield
        return
    chunks, path = ChunkedVideo(source), cache_folder / ".partial-video.mp4"
    indices = range(chunks.first_index, chunks.first_index + chunks.expected_frames)
    key = _label_of(source.sha256(), indices.start, indices.stop - 1, source.reorientation)
    try:
        with transcode_alongside(source, indices, path, key) as result:
            yield
        if video := result.result():
            _store(video, path, cache_folder, key)
    finally:
        with suppress(OSError):
            path.unlink()


def _cache_paths(cache_folder: Path, key: str) -> tuple[Path, Path]:
    return cache_folder / f".{key}.mp4", cache_folder / f".{key}.npy"


def _store(video: BrowserVideo, path: Path, cache_folder: Path, key: str) -> None:
    with suppress(OSError), staging_folder(cache_folder, ".partial-") as staging:
        cached_video, cached_index = _cache_paths(staging, key)
        _link_or_copy(path, cached_video)
        rows = np.broadcast_arrays(video.times, video.media_times, video.keyframe_offsets, video.has_audio)
        np.save(cached_index, np.stack(rows))


def reuse_report_video(view: View, view_index: int, video_stem: Path) -> tuple[Video, BrowserVideo] | None:
    """Takes the video from the report beside a loaded capture, for when the source is gone. None if there is none."""
    if view.capture_folder is None:
        return None
    name = re.compile(rf"report-view{view_index + 1}(-copy)*\.(mp4|webm)")
    for path in sorted(Path(view.capture_folder).glob("report-view*")):
        with suppress(InputError):
            if name.fullmatch(path.name) and (
                video := read_browser_video(copy := Video(path), len(view.frames), _label(view))
            ):
                destination = video_stem.with_name(video_stem.name + path.suffix)
                if not (destination.exists() and destination.samefile(path)):
                    _link_or_copy(path, destination)
                return copy, replace(video, url=quote(destination.name))
    return None


def _label(view: View) -> str:
    return _label_of(view.sha256, view.frames[0], view.frames[-1], Reorientation(view.rotation, view.mirrored))


def _label_of(sha256: str, first_frame: int, last_frame: int, reorientation: Reorientation) -> str:
    reoriented = f"-{reorientation.rotation}-{reorientation.mirrored:d}" if any(reorientation) else ""
    return f"page-{sha256[:12]}-{first_frame}-{last_frame}{reoriented}"


def _link_or_copy(source: Path, destination: Path) -> None:
    try:
        destination.hardlink_to(source)
    except OSError:  # They are on different file systems, or on one without hard links.
        shutil.copyfile(source, destination)
