"""A video that was encoded for one page serves the next, so that a source such as HEVC is decoded only once for all."""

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
    """As `make_browser_video`, with a folder to `cache_folder` it in. Failing to keep it, or to find it, only costs time."""
    if cache_folder is None:
        return make_browser_video(source, len(view.frames), video_stem, progress)
    stem = f"page-{view.sha256[:12]}-{view.frames[0]}-{view.frames[-1]}"
    kept, clock, path = (
        cache_folder / f".{stem}.mp4",
        cache_folder / f".{stem}.npy",
        video_stem.with_name(f"{video_stem.name}.mp4"),
    )
    with suppress(OSError, ValueError, EOFError):
        times, stored_times, delays, sound = np.load(clock)
        _link_or_copy(kept, path)
        return BrowserVideo(quote(path.name), times, stored_times, delays.astype(int), bool(sound[0]), encoded=True)
    playable = make_browser_video(source, len(view.frames), video_stem, progress)
    if playable.encoded:
        with suppress(OSError), staging_folder(cache_folder, ".partial-") as stage:
            _link_or_copy(path, stage / kept.name)
            rows = np.broadcast_arrays(
                playable.times, playable.media_times, playable.keyframe_offsets, playable.has_audio
            )
            np.save(stage / clock.name, np.stack(rows))
    return playable


def _link_or_copy(file: Path, place: Path) -> None:
    try:
        place.hardlink_to(file)
    except OSError:  # another disk, or one that has no links
        shutil.copyfile(file, place)
