"""A view's pictures for a page: a video beside it, a photo inside it, or the reason that there is neither."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kinetrace.core.capture import Capture, Person
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.report.bodies import track_data
from kinetrace.report.packing import MICROSECOND, Json, jpeg_url, packed

_PHOTO_SIDE = 1600


@dataclass(frozen=True)
class Footage:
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


def footage_of(
    capture: Capture,
    index: int,
    people: Sequence[Person],
    place: Path,
    progress: Progress,
    sources: Collection[str],
    sitters: Sequence[Person] = (),
    keep: Path | None = None,
) -> Footage | None:
    """View `index` with these people on it, or None if it is a file of motion.

    Args:
        place: where a video goes, less its suffix.
        sources: paths whose names that video must not take, in case it ends up in their folder.
        sitters: who gets a portrait.
        keep: a folder in which a video that had to be encoded is kept for other pages.
    """
    view = capture.views[index]
    if view.camera is None:
        return None
    name, (width, height) = Path(view.source).name, view.camera.size
    data: Json = {
        "size": (width, height),
        "sight": view.camera.rotation[2].tolist(),
        "frames": packed(view.frames, 1),
        "times": packed(view.times + view.clock_offset, MICROSECOND),
        "tracks": [track_data(person, index) for person in people],
    }
    if view.kind == "keypoints":
        return Footage(name, data, width / height)

    # Here, since PyAV and OpenCV take longer to import than a page with no picture takes to write.
    from kinetrace.media.mp4 import playable_size
    from kinetrace.media.recorded import reopen
    from kinetrace.report.kept_video import video_for
    from kinetrace.report.portraits import portraits_of

    while place.name.casefold() in {Path(source).stem.casefold() for source in sources}:
        place = place.with_name(f"{place.name}-copy")
    notes: tuple[str, ...] = ()
    try:
        source, playable = reopen(capture, view, "the page's picture"), None
        if view.kind == "photo":
            data["photo"] = jpeg_url(next(source.frames()).rgb(playable_size(source.size, _PHOTO_SIDE)))
        else:
            playable = video_for(source, view, place, progress, keep)
            data["video"] = {"url": playable.url, "sound": playable.sound, "times": packed(playable.times, MICROSECOND)}
            if playable.linked:
                notes = (f"{name} is too large to copy: the page plays it from where it is, on this computer only.",)
        tracks = {person.id: person.views[index] for person in sitters}
        return Footage(name, data, width / height, portraits_of(tracks, view, source, playable), notes=notes)
    except InputError as error:
        missing = str(error).replace(view.source, name, 1)  # a page may be sent on, and needs no folder's name
        return Footage(name, data, width / height, missing=missing, notes=(missing,))
