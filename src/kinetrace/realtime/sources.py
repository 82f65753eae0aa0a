"""Opens a live source, which is a camera's number, a stream's URL, a video file or the caller's own frames."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import cast

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike
from kinetrace.media.arrays import ARRAY_SOURCE, Image, is_single_image
from kinetrace.media.decode.video import Video
from kinetrace.media.live import sources
from kinetrace.media.live.array_feed import ArrayFeed
from kinetrace.media.live.feed import FrameFeed
from kinetrace.media.source import open_source
from kinetrace.pipeline.options import CaptureOptions

LiveSource = int | PathLike | Iterable[Image] | None

_CAMERA_NUMBER = re.compile(r"(?:/dev/video)?([0-9]{1,3})")


@dataclass(frozen=True)
class LiveInput:
    """An open source. `name` has no password. `video` is set only for a file, which can be read again."""

    name: str
    feed: FrameFeed | ArrayFeed
    video: Video | None = None
    is_camera: bool = False


def is_in_memory(source: LiveSource) -> bool:
    """Whether the caller supplies the frames."""
    return not isinstance(source, Integral | str | os.PathLike)


def open_live_input(source: LiveSource, options: CaptureOptions, every_frame: bool) -> LiveInput:
    options.refuse_single_view_options("a live session")
    if is_in_memory(source):
        if options.start:
            raise InputError("`start` applies only to a video file. Leave it out.")
        if is_single_image(source):
            raise InputError("`source` is one image. Give an iterable of frames, or None and then each to update.")
        return LiveInput(ARRAY_SOURCE, ArrayFeed(cast(Iterable[Image] | None, source), options.fps))
    number = _CAMERA_NUMBER.fullmatch(str(source))
    if number or sources.is_url(source):
        name = f"camera {number[1]}" if number else sources.redact_url(str(source))
        for option, given in (("fps", options.fps), ("start", options.start), ("every_frame", every_frame)):
            if given:
                raise InputError(f"{name}: `{option}` applies only to a video file. Leave it out.")
        frames = sources.read_camera(int(number[1])) if number else sources.read_stream(str(source))
        return LiveInput(name, FrameFeed(frames), is_camera=bool(number))
    path = Path(str(source))
    if "@" in str(source) and not path.exists():  # it may be a mistyped URL with a password, so it is not shown
        raise InputError("the source is not a file, or a stream's URL such as rtsp://camera/path. Check its spelling.")
    video = open_source(path.absolute(), options.fps, options.start, options.end)
    if not isinstance(video, Video):
        raise InputError(
            f"{path}: a live source must be a camera, a stream or a video. Give photos to `kinetrace run`."
        )
    feed = FrameFeed(sources.replay_video(video, paced=not every_frame), lazy_start=True, lossless=every_frame)
    return LiveInput(str(video.path), feed, video)
