"""Opens a video, an image or a folder of images as a source of frames."""

import math
import os
import queue
import sys
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

from kinetrace.core.capture import CaptureData, View
from kinetrace.core.errors import InputError
from kinetrace.core.options import usable_cores
from kinetrace.media.arrays import ARRAY_SOURCE, ArraySequence
from kinetrace.media.decode.video import Video
from kinetrace.media.depth import ShadedDepth
from kinetrace.media.frame import NO_REORIENTATION, Frame, Reorientation
from kinetrace.media.images import IMAGE_SUFFIXES, ImageSequence

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg"}
VIDEO_SUFFIXES |= {".wmv", ".flv", ".3gp", ".3g2", ".mxf", ".dv", ".ogv", ".gif", ".h264", ".h265", ".hevc"}
# One person's inferences run in sequence, so they get priority over decoding. FFmpeg's threads inherit this.
_DECODER_NICENESS = 10

FrameSource = Video | ImageSequence


def open_source(
    path: Path,
    fps: float | None = None,
    start: float | None = None,
    end: float | None = None,
    reorientation: Reorientation = NO_REORIENTATION,
    is_depth: bool = False,
) -> FrameSource:
    """Opens a video, an image, or a folder of images taken at `fps`. `start` and `end` are media times.

    With `is_depth`, the images are depth images, and are shaded.
    """
    start, end = start or 0.0, math.inf if end is None else end
    require_exists(path)
    if path.is_dir() and fps is None:
        raise InputError(f"{path}: this is a folder. Pass `fps` if its photos are the frames of one clip.")
    source_type = ImageSequence if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES else Video
    return (ShadedDepth if is_depth else source_type)(path, fps, start, end, reorientation)


def require_exists(path: Path) -> None:
    try:
        if not path.exists():
            raise InputError(f"{path}: there is no such file. Check the name and the folder.")
        if not path.is_dir() and path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty. Copy or export it again.")
    except OSError as error:
        raise InputError(f"{path}: it cannot be opened ({error.strerror}).") from error


def read_ahead(frames: Generator[Frame], depth: int) -> Generator[Frame]:
    """Yields the same frames, decoded on another thread up to `depth` frames ahead of the caller."""
    ready: queue.Queue[Frame | BaseException | None] = queue.Queue(depth)
    abandoned = threading.Event()

    def decode() -> None:
        if sys.platform == "linux" and usable_cores() > 1:  # elsewhere, it would apply to the whole process
            with suppress(OSError):
                os.nice(_DECODER_NICENESS)
        try:
            with closing(frames):
                for frame in frames:
                    ready.put(frame)
                    if abandoned.is_set():
                        return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=decode, name="decode", daemon=True)
    thread.start()
    try:
        while (item := ready.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        abandoned.set()
        while thread.is_alive():
            while not ready.empty():
                ready.get()
            thread.join(0.01)


def reopen_arrays(view: View, images: object, fps: float | None) -> ArraySequence:
    """Raises InputError unless these are the images that the view was made from."""
    end, reorientation = math.inf if view.end is None else view.end, Reorientation(view.rotation, view.mirrored)
    if view.kind == "photo" and isinstance(images, list):
        images = images[0]
    source = ArraySequence(images, fps, view.start or 0, end, reorientation, "images")
    if source.sha256() != view.sha256:
        raise InputError("`images` are not those that this capture was made from, or they have been changed since.")
    return source


def reopen_source(capture: CaptureData, view: View, purpose: str) -> FrameSource:
    """Opens a view's source again, because a capture holds no frames.

    Raises InputError if the source has moved or changed. `purpose` names what needs it, for the message.
    """
    path = Path(view.source)
    moved = InputError(f"{path}: {purpose} needs this source, which has moved. Put it back, or run it again.")
    changed = InputError(f"{path}: {purpose} needs this source, which has changed. Run it again.")
    fps = capture.settings.get("fps")
    if view.source == ARRAY_SOURCE:
        if view.images is None:
            raise InputError(
                f"{purpose.capitalize()} needs the frames, which a capture does not keep. Call with_images."
            )
        return reopen_arrays(view, view.images, None if fps is None else float(fps))
    try:
        if not path.exists():
            raise moved
        try:
            source = open_source(
                path,
                None if fps is None else float(fps),
                view.start,
                view.end,
                Reorientation(view.rotation, view.mirrored),
                is_depth=view.depth_sha256 == view.sha256,
            )
        except InputError as error:
            raise changed from error
        if source.sha256() != view.sha256:
            raise changed
    except OSError as error:
        raise InputError(f"{path}: {purpose} needs this source, which cannot be read ({error.strerror}).") from error
    return source
