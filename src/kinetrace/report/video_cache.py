"""Reuses a page's video: from a cache, so that it is transcoded only once, or from the capture's earlier report."""

import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import numpy as np

from kinetrace.core.capture import View
from kinetrace.core.errors import InputError
from kinetrace.core.files import staging_folder
from kinetrace.core.options import Progress
from kinetrace.media.decode.video import Video
from kinetrace.media.encode.browser import BrowserVideo, make_browser_video, read_browser_video
from kinetrace.media.source import FrameSource


def cached_browser_video(
    source: FrameSource, view: View, video_stem: Path, progress: Progress, cache_folder: Path | None
) -> BrowserVideo:
    """Calls `make_browser_video` unless its result is cached. Cache errors are ignored, as they only cost time."""
    key = _label(view)
    if cache_folder is None:
        return make_browser_video(source, len(view.frames), video_stem, progress, key)
    cached_video, cached_index = cache_folder / f".{key}.mp4", cache_folder / f".{key}.npy"
    path = video_stem.with_name(f"{video_stem.name}.mp4")
    with suppress(OSError, ValueError, EOFError):
        times, media_times, offsets, has_audio = np.load(cached_index)
        _link_or_copy(cached_video, path)
        return BrowserVideo(quote(path.name), times, media_times, offsets.astype(int), bool(has_audio[0]), encoded=True)

    video = make_browser_video(source, len(view.frames), video_stem, progress, key)
    if video.encoded:
        with suppress(OSError), staging_folder(cache_folder, ".partial-") as staging:
            _link_or_copy(path, staging / cached_video.name)
            rows = np.broadcast_arrays(video.times, video.media_times, video.keyframe_offsets, video.has_audio)
            np.save(staging / cached_index.name, np.stack(rows))
    return video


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
    reoriented = f"-{view.rotation}-{view.mirrored:d}" if view.rotation or view.mirrored else ""
    return f"page-{view.sha256[:12]}-{view.frames[0]}-{view.frames[-1]}{reoriented}"


def _link_or_copy(source: Path, destination: Path) -> None:
    try:
        destination.hardlink_to(source)
    except OSError:  # They are on different file systems, or on one without hard links.
        shutil.copyfile(source, destination)
