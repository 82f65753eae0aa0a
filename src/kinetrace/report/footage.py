"""Prepares one view's footage for a page: a video beside the page, an embedded photo, or the reason for neither."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.report.page_data import MICROSECOND, Json, jpeg_data_url, keypoint_data, pack_array

_MAX_PHOTO_SIDE_PX = 1600


@dataclass(frozen=True)
class ViewFootage:
    """One view as a page shows it.

    Attributes:
        data: what `scripts/video-pane.js` needs.
        aspect: the width divided by the height.
        thumbnails: an image URL for each person ID that has one.
        error: why the source's images could not be read.
        notes: remarks for the user, including `error`.
    """

    name: str
    data: Json
    aspect: float
    thumbnails: dict[int, str] = field(default_factory=dict)
    error: str | None = None
    notes: tuple[str, ...] = ()


def prepare_footage(
    capture: CaptureData,
    view_index: int,
    people: Sequence[Person],
    video_stem: Path,
    progress: Progress,
    sources: Collection[str],
    thumbnail_people: Sequence[Person] = (),
    video_cache: Path | None = None,
) -> ViewFootage | None:
    """Prepares a view with these people's keypoints, and writes its video. Returns None for a motion file.

    Args:
        video_stem: the path of the video to write, without a suffix.
        sources: input paths whose names the video must avoid, in case it ends up in their folder.
        thumbnail_people: the people who need a thumbnail.
        video_cache: a folder in which a re-encoded video is cached for other pages.
    """
    view = capture.views[view_index]
    if view.camera is None:
        return None
    name, (width, height) = Path(view.source).name, view.camera.size
    data: Json = {
        "size": (width, height),
        "direction": view.camera.rotation[2].tolist(),  # The optical axis, in the world frame.
        "frames": pack_array(view.frames, 1),
        "times": pack_array(view.times + view.clock_offset, MICROSECOND),
        "tracks": [keypoint_data(person, view_index) for person in people],
    }
    if view.kind == "keypoints":
        return ViewFootage(name, data, width / height)

    # Importing PyAV and OpenCV takes longer than writing a page without images.
    from kinetrace.media.encode.mp4 import playable_size
    from kinetrace.media.source import reopen_source
    from kinetrace.report.thumbnails import make_thumbnails
    from kinetrace.report.video_cache import cached_browser_video, reuse_report_video

    while video_stem.name.casefold() in {Path(source).stem.casefold() for source in sources}:
        video_stem = video_stem.with_name(f"{video_stem.name}-copy")
    tracks = {person.id: person.views[view_index] for person in thumbnail_people}
    notes: tuple[str, ...] = ()
    try:
        source, video = reopen_source(capture, view, "the page"), None
        if view.kind == "photo":
            data["photo"] = jpeg_data_url(next(source.frames()).rgb(playable_size(source.size, _MAX_PHOTO_SIDE_PX)))
        else:
            video = cached_browser_video(source, view, video_stem, progress, video_cache)
        thumbnails = make_thumbnails(tracks, view, source, video)
    except InputError as error:
        if (reused := reuse_report_video(view, view_index, video_stem)) is None:
            # The page may be shared, so it must not reveal folders.
            message = str(error).replace(view.source, name, 1)
            return ViewFootage(name, data, width / height, error=message, notes=(message,))
        source, video = reused
        scale = source.size[0] / width  # a transcoded copy is smaller
        tracks = {id_: replace(track, points=track.points * scale) for id_, track in tracks.items()}
        thumbnails = make_thumbnails(tracks, view, source, video)
    if video:
        data["video"] = {"url": video.url, "sound": video.has_audio, "times": pack_array(video.times, MICROSECOND)}
        if video.linked:
            notes = (f"{name} is too large to copy, so the page links to it and plays it only on this computer.",)
    return ViewFootage(name, data, width / height, thumbnails, notes=notes)
