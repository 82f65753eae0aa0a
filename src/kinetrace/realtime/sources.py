"""From what a user names as a live source, to its frames."""

import re
from dataclasses import dataclass
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike
from kinetrace.media.decode.video import Video
from kinetrace.media.live import sources
from kinetrace.media.live.feed import FrameFeed
from kinetrace.media.source import open_source
from kinetrace.pipeline.options import CaptureOptions

_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,3})")


@dataclass(frozen=True)
class LiveInput:
    """`name` is safe to show and to store. `video` is for a file, the only kind that can be read again."""

    name: str
    feed: FrameFeed
    video: Video | None = None
    is_camera: bool = False


def open_live_input(source: int | PathLike, options: CaptureOptions, every_frame: bool) -> LiveInput:
    number = _CAMERA.fullmatch(str(source))
    if number or sources.is_url(source):
        name = f"camera {number[1]}" if number else sources.redact_url(str(source))
        for option, given in (("--fps", options.fps), ("--start", options.start), ("--every-frame", every_frame)):
            if given:
                raise InputError(f"{name}: {option} is for a file. Leave it out.")
        frames = sources.read_camera(int(number[1])) if number else sources.read_stream(str(source))
        return LiveInput(name, FrameFeed(frames), is_camera=bool(number))
    path = Path(str(source))
    if "@" in str(source) and not path.exists():  # perhaps a mistyped address, with its password
        raise InputError("there is no such file, and a stream's address starts as rtsp:// does. Check the source.")
    video = open_source(path.absolute(), options.fps, options.start, options.end)
    if not isinstance(video, Video):
        raise InputError(f"{path}: live takes a camera's number, a stream or a video. Give photos to `kinetrace run`.")
    feed = FrameFeed(sources.replay_video(video, paced=not every_frame), lazy_start=True, lossless=every_frame)
    return LiveInput(str(video.path), feed, video)
