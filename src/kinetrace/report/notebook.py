"""Shows a capture in a notebook: its report in a frame, with a small copy of the video embedded in it."""

import base64
import html
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress
from kinetrace.media.encode import mp4
from kinetrace.media.source import reopen_source
from kinetrace.report import capture_page
from kinetrace.report.footage import ViewFootage, prepare_footage
from kinetrace.report.page_data import MICROSECOND, pack_array

# A notebook stores every output, and a cell should answer in seconds.
_MAX_VIDEO_FRAMES, _MAX_POSES = 1800, 20_000
_VIDEO_SIDE_PX = 640
_ENCODER_OPTIONS = {"preset": "veryfast", "crf": "28", "g": "30"}
_FRAME_STYLE = "width:100%;height:720px;border:0;resize:vertical"


def render(capture: CaptureData) -> str:
    """The HTML of a cell's output. The page's script runs in a sandbox, apart from the notebook's own."""
    caption = f"<p><code>{html.escape(repr(capture))}</code></p>"
    if sum(len(person.motion.frames) for person in capture.people) > _MAX_POSES:
        return f"{caption}<p>It is too long to play in a notebook. Open the report that <code>export</code> writes.</p>"
    with tempfile.TemporaryDirectory() as name:
        views = (_embed_footage(capture, index, Path(name)) for index in range(len(capture.views)))
        capture_page.write_with_footage(capture, [view for view in views if view], Path(name))
        page = html.escape(Path(name, capture_page.NAME).read_text(encoding="utf-8"))
    return f'{caption}<iframe title="Capture" sandbox="allow-scripts" style="{_FRAME_STYLE}" srcdoc="{page}"></iframe>'


def _embed_footage(capture: CaptureData, index: int, folder: Path) -> ViewFootage | None:
    view, people, path = capture.views[index], capture.people, folder / "view.mp4"
    if view.kind not in ("video", "sequence"):
        return prepare_footage(capture, index, people, path, no_progress, (), people)
    without_images = replace(capture, views=tuple(replace(each, kind="keypoints") for each in capture.views))
    if (footage := prepare_footage(without_images, index, people, path, no_progress, ())) is None:
        return None
    if sum(len(each.frames) for each in capture.views) > _MAX_VIDEO_FRAMES:
        return replace(footage, notes=("The video is too long for a notebook. The exported report has it.",))
    try:
        source = reopen_source(capture, view, "the player")
        size, times = mp4.playable_size(source.size, _VIDEO_SIDE_PX), (view.times - view.times[0]) * source.slowdown
        with mp4.open_output(path) as file, closing(source.frames()) as frames:
            images = mp4.rgb_to_yuv((time, frame.rgb(size)) for time, frame in zip(times, frames, strict=False))
            file.mux(list(mp4.encode_h264(file, images, _ENCODER_OPTIONS)))
    except InputError as error:  # the notebook may be shared, so it must not reveal folders
        return replace(footage, notes=(str(error).replace(view.source, footage.name, 1),))
    url = "data:video/mp4;base64," + base64.b64encode(path.read_bytes()).decode()
    video = {"url": url, "sound": False, "times": pack_array(times, MICROSECOND)}
    return replace(footage, data=footage.data | {"video": video})
