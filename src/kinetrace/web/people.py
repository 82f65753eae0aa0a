"""The people in a capture, as the app offers them to pick from."""

from collections import deque

from kinetrace.core.capture import Capture, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.media.browser import Playable
from kinetrace.media.packets import Stretch
from kinetrace.media.recorded import reopen
from kinetrace.media.video import Video
from kinetrace.report.colours import colour_of
from kinetrace.report.packing import Json
from kinetrace.report.portraits import portraits_of


def people_in(capture: Capture) -> list[Json]:
    """Each has an ID, a colour, and a portrait from the first view with pictures that saw them, if any did."""
    portraits: dict[int, str] = {}
    for at, view in enumerate(capture.views):
        tracks = {one.id: one.views[at] for one in capture.people if one.id not in portraits}
        if tracks and view.kind in ("video", "photo"):
            portraits |= _portraits(capture, view, tracks)
    return [{"id": one.id, "colour": colour_of(one.id), "portrait": portraits.get(one.id)} for one in capture.people]


def _portraits(capture: Capture, view: View, tracks: dict[int, Keypoints]) -> dict[int, str]:
    source = reopen(capture, view, "the thumbnails")
    stretch = Stretch.of(source) if isinstance(source, Video) else None
    if stretch and len(stretch.times) == len(view.frames):
        return portraits_of(tracks, view, source, Playable("", stretch.times, stretch.times, stretch.delays, False))
    deque(source.frames(), maxlen=0)  # where packets do not say which frame is where, only decoding does
    return portraits_of(tracks, view, source, None)
