"""From what a user names as a live source, to its frames."""

import re
from dataclasses import dataclass
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike
from kinetrace.media import arriving
from kinetrace.media.feed import Feed
from kinetrace.media.source import open_source
from kinetrace.media.video import Video
from kinetrace.pipeline.options import Options

_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,3})")


@dataclass(frozen=True)
class Origin:
    """`name` is safe to show and to store. `video` is for a file, the only kind that can be read again."""

    name: str
    feed: Feed
    video: Video | None = None
    is_camera: bool = False


def opened(source: int | PathLike, options: Options, every_frame: bool) -> Origin:
    number = _CAMERA.fullmatch(str(source))
    if number or arriving.is_address(source):
        name = f"camera {number[1]}" if number else arriving.public_name(str(source))
        for option, given in (("--fps", options.fps), ("--start", options.start), ("--every-frame", every_frame)):
            if given:
                raise InputError(f"{name}: {option} is for a file. Leave it out.")
        frames = arriving.from_camera(int(number[1])) if number else arriving.from_stream(str(source))
        return Origin(name, Feed(frames), is_camera=bool(number))
    path = Path(str(source))
    if "@" in str(source) and not path.exists():  # perhaps a mistyped address, with its password
        raise InputError("there is no such file, and a stream's address starts as rtsp:// does. Check the source.")
    video = open_source(path.absolute(), options.fps, options.start, options.end)
    if not isinstance(video, Video):
        raise InputError(f"{path}: live takes a camera's number, a stream or a video. Give photos to `kinetrace run`.")
    feed = Feed(arriving.from_video(video, paced=not every_frame), patient=True, lossless=every_frame)
    return Origin(str(video.path), feed, video)
