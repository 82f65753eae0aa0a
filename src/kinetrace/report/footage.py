"""A view's pictures for a page: a video beside it, a photo inside it, or the reason that there is neither."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.report.page_data import MICROSECOND, Json, jpeg_data_url, keypoint_data, pack_array

_MAX_PHOTO_SIDE_PX = 1600


@dataclass(frozen=True)
class ViewFootage:
    """Attributes:
    aspect: width over height.
    portraits: a picture's URL for the ID of each person who has one.
    missing: why there is no picture where there should be one.
    notes: what the user should know, `missing` included.
    """

    name: str
    data: Json
    aspect: float
    portraits: dict[int, str] = field(default_factory=dict)
    missing: str | None = None
    notes: tuple[str, ...] = ()


def prepare_footage(
    capture: CaptureData,
    index: int,
    people: Sequence[Person],
    video_stem: Path,
    progress: Progress,
    sources: Collection[str],
    thumbnail_people: Sequence[Person] = (),
    video_cache: Path | None = None,
) -> ViewFootage | None:
    """View `index` with these people on it, or None if it is a file of motion.

    Args:
        video_stem: where a video goes, less its suffix.
        sources: paths whose names that video must not take, in case it ends up in their folder.
        thumbnail_people: who gets a portrait.
        video_cache: a folder in which a video that had to be encoded is kept for other pages.
    """
    view = capture.views[index]
    if view.camera is None:
        return None
    name, (width, height) = Path(view.source).name, view.camera.size
    data: Json = {
        "size": (width, height),
        "sight": view.camera.rotation[2].tolist(),
        "frames": pack_array(view.frames, 1),
        "times": pack_array(view.times + view.clock_offset, MICROSECOND),
        "tracks": [keypoint_data(person, index) for person in people],
    }
    if view.kind == "keypoints":
        return ViewFootage(name, data, width / height)

    # Here, since PyAV and OpenCV take longer to import than a page with no picture takes to write.
    from kinetrace.media.encode.mp4 import playable_size
    from kinetrace.media.source import reopen_source
    from kinetrace.report.thumbnails import make_thumbnails
    from kinetrace.report.video_cache import cached_browser_video

    while video_stem.name.casefold() in {Path(source).stem.casefold() for source in sources}:
        video_stem = video_stem.with_name(f"{video_stem.name}-copy")
    notes: tuple[str, ...] = ()
    try:
        source, playable = reopen_source(capture, view, "the page's picture"), None
        if view.kind == "photo":
            data["photo"] = jpeg_data_url(next(source.frames()).rgb(playable_size(source.size, _MAX_PHOTO_SIDE_PX)))
        else:
            playable = cached_browser_video(source, view, video_stem, progress, video_cache)
            data["video"] = {
                "url": playable.url,
                "sound": playable.has_audio,
                "times": pack_array(playable.times, MICROSECOND),
            }
            if playable.linked:
                notes = (f"{name} is too large to copy: the page plays it from where it is, on this computer only.",)
        tracks = {person.id: person.views[index] for person in thumbnail_people}
        return ViewFootage(name, data, width / height, make_thumbnails(tracks, view, source, playable), notes=notes)
    except InputError as error:
        missing = str(error).replace(view.source, name, 1)  # a page may be sent on, and needs no folder's name
        return ViewFootage(name, data, width / height, missing=missing, notes=(missing,))
