"""Caches a video that was re-encoded for one page, so that a source such as HEVC is transcoded only once."""

import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np

from kinetrace.core.capture import View
from kinetrace.core.files import staging_folder
from kinetrace.core.options import Progress
from kinetrace.media.encode.browser import BrowserVideo, make_browser_video
from kinetrace.media.source import FrameSource


def cached_browser_video(
    source: FrameSource, view: View, video_stem: Path, progress: Progress, cache_folder: Path | None
) -> BrowserVideo:
    """Calls `make_browser_video` unless its result is cached. Cache errors are ignored, as they only cost time."""
    if cache_folder is None:
        return make_browser_video(source, len(view.frames), video_stem, progress)
    key = f"page-{view.sha256[:12]}-{view.frames[0]}-{view.frames[-1]}"
    cached_video, cached_index = cache_folder / f".{key}.mp4", cache_folder / f".{key}.npy"
    path = video_stem.with_name(f"{video_stem.name}.mp4")
    with suppress(OSError, ValueError, EOFError):
        times, media_times, offsets, has_audio = np.load(cached_index)
        _link_or_copy(cached_video, path)
        return BrowserVideo(quote(path.name), times, media_times, offsets.astype(int), bool(has_audio[0]), encoded=True)

    video = make_browser_video(source, len(view.frames), video_stem, progress)
    if video.encoded:
        with suppress(OSError), staging_folder(cache_folder, ".partial-") as staging:
            _link_or_copy(path, staging / cached_video.name)
            rows = np.broadcast_arrays(video.times, video.media_times, video.keyframe_offsets, video.has_audio)
            np.save(staging / cached_index.name, np.stack(rows))
    return video


def _link_or_copy(source: Path, destination: Path) -> None:
    try:
        destination.hardlink_to(source)
    except OSError:  # They are on different file systems, or on one without hard links.
        shutil.copyfile(source, destination)
