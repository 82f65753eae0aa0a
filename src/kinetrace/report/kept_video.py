"""A video that was encoded for one page serves the next, so that a source such as HEVC is decoded only once for all."""

import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np

from kinetrace.core.capture import View
from kinetrace.core.files import staged
from kinetrace.core.options import Progress
from kinetrace.media.browser import Playable, for_browser
from kinetrace.media.source import Source


def video_for(source: Source, view: View, place: Path, progress: Progress, keep: Path | None) -> Playable:
    """As `for_browser`, with a folder to `keep` it in. Failing to keep it, or to find it, only costs time."""
    if keep is None:
        return for_browser(source, len(view.frames), place, progress)
    stem = f"page-{view.sha256[:12]}-{view.frames[0]}-{view.frames[-1]}"
    kept, clock, path = keep / f".{stem}.mp4", keep / f".{stem}.npy", place.with_name(f"{place.name}.mp4")
    with suppress(OSError, ValueError, EOFError):
        times, stored_times, delays, sound = np.load(clock)
        _share(kept, path)
        return Playable(quote(path.name), times, stored_times, delays.astype(int), bool(sound[0]), encoded=True)
    playable = for_browser(source, len(view.frames), place, progress)
    if playable.encoded:
        with suppress(OSError), staged(keep, ".partial-") as stage:
            _share(path, stage / kept.name)
            rows = np.broadcast_arrays(playable.times, playable.stored_times, playable.delays, playable.sound)
            np.save(stage / clock.name, np.stack(rows))
    return playable


def _share(file: Path, place: Path) -> None:
    try:
        place.hardlink_to(file)
    except OSError:  # another disk, or one that has no links
        shutil.copyfile(file, place)
