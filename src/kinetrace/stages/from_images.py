"""The stages that run the 2D networks."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.body.people import select_tracks
from kinetrace.core.api.arguments import public
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.options import NetworkKeywords, PathLike, Progress, no_progress
from kinetrace.media.arrays import Image, Images, as_rgb
from kinetrace.media.images import read_image
from kinetrace.media.source import require_exists
from kinetrace.pipeline import single_view
from kinetrace.pipeline.networks import load_pose_networks
from kinetrace.pipeline.options import CaptureOptions


@public
def detect(
    image: PathLike | Image,
    *,
    min_score: float = 0.5,
    progress: Progress = no_progress,
    **networks: Unpack[NetworkKeywords],
) -> np.ndarray:
    """Returns (N, 5) left, top, right and bottom in pixels and a score for each person in an image, best first."""
    if isinstance(image, str | os.PathLike):
        require_exists(Path(image))
        image = read_image(Path(image))
    rgb = as_rgb(image, "`image`")
    boxes = load_pose_networks(progress=progress, **networks).detect_boxes(rgb, min_score)
    return boxes[boxes[:, 4] >= min_score]


@public
def track(
    source: PathLike | Images,
    *,
    fps: float | None = None,
    start: float | None = None,
    end: float | None = None,
    rotate: int | None = None,
    mirrored: bool = False,
    progress: Progress = no_progress,
    **networks: Unpack[NetworkKeywords],
) -> Recording:
    """Returns each person's 2D keypoints, the most prominent first, from whatever `capture` takes but 3D motion."""
    options = CaptureOptions.from_keywords(fps=fps, start=start, end=end, rotate=rotate, mirrored=mirrored, **networks)
    if isinstance(source, str | os.PathLike):
        data = single_view.read_view(Path(source).absolute(), options, progress)
    else:
        data = single_view.track_arrays(source, options, progress)
    if data.camera is None:
        raise InputError(f"{source}: `source` is 3D motion, which has nothing to track. Give it to kinetrace.capture.")
    tracks = select_tracks(data.recording, "all")
    ids = data.recording.ids and tuple(tracks)
    return replace(data.recording, keypoints=tuple(tracks.values()), ids=ids, size=data.camera.size)
