"""The `depth` option: finds a view's depth images, and checks that they belong to it."""

import math
import os
from pathlib import Path

from kinetrace.core.camera import Camera
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.media.depth import DepthFrames
from kinetrace.media.frame import Reorientation
from kinetrace.media.images import IMAGE_SUFFIXES, list_images
from kinetrace.media.source import require_exists
from kinetrace.pipeline.options import CaptureOptions, locate_beside_source

_ASPECT_TOLERANCE = 0.01


def locate_depth(depth: Path, source: Path) -> Path:
    """Looks beside the source too. From a folder, a photo takes the image that has its own name."""
    path = locate_beside_source(depth, source)
    if source.suffix.lower() in IMAGE_SUFFIXES and os.path.isdir(path):  # noqa: PTH112 (it never raises)
        return next((image for image in list_images(path) if image.stem == source.stem), path)
    return path


def is_depth_source(source: Path, options: CaptureOptions) -> bool:
    """Whether the depth images are the input too, because there is no colour."""
    return bool(options.depth and os.path.realpath(locate_depth(options.depth, source)) == os.path.realpath(source))


def open_depth(
    source: Path, options: CaptureOptions, camera: Camera, focal_length_known: bool, reorientation: Reorientation
) -> DepthFrames | None:
    """The depth images of a view with this camera, if any were given."""
    if options.depth is None:
        return None
    require_exists(path := locate_depth(options.depth, source))
    depth = DepthFrames(path, reorientation)
    if not math.isclose(depth.size[0] / depth.size[1], camera.size[0] / camera.size[1], rel_tol=_ASPECT_TOLERANCE):
        own, colour = (" x ".join(map(str, size)) for size in (depth.size, camera.size))
        raise InputError(
            f"{path}: the depth is {own} pixels, and {source.name} is {colour}, which is another shape. "
            "`depth` must be registered to the colour camera, which the sensor's software can do."
        )
    if not focal_length_known:
        raise InputError(
            f"{source}: `depth` gives true sizes only with the focal length, which the file does not state. "
            "Give `focal` or `calibration`."
        )
    return depth


def require_frame_count(depth: DepthFrames, source: Path, count: int, whole: bool) -> None:
    """Images are paired with frames by their order. `count` is of the `whole` source, or up to its last used frame."""
    if len(depth) < count or (whole and len(depth) > count):
        raise InputError(
            f"{depth.path}: `depth` needs one image for each frame, but it has {len(depth)}, and {source.name} has "
            f"{count}{'' if whole else ' or more'}."
        )


def find_depth_of(capture: CaptureData) -> Path | None:
    """The depth images that a capture was made with. It stores only their name and hash."""
    view, name = capture.views[0], capture.settings.get("depth")
    if not view.depth_sha256:
        return None
    source = Path(view.source)
    path = source if view.depth_sha256 == view.sha256 else locate_depth(Path(str(name)), source)
    if not path.exists() or DepthFrames(path).sha256() != view.depth_sha256:
        raise InputError(
            f"This capture was made with the depth images {Path(str(name)).name}, which have moved or changed. "
            f"Put them beside {source.name}, or in the working directory."
        )
    return path
