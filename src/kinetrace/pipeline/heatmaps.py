"""A second pass over the videos, for the 2D model's own heatmaps of one person."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import repeat

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.maps import Maps
from kinetrace.core.options import no_progress
from kinetrace.core.timeline import frame_period, nearest_rows
from kinetrace.media.video import Video
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.reading import networks_for
from kinetrace.pose2d.maps import maps_of
from kinetrace.rig.maps.methods import RealMaps

# One person in one view: the video unless it was a keypoint file, their keypoints, and the view's clock offset.
Footage = tuple[Video | None, Keypoints, float]


def real_maps(footage: Sequence[Footage], times: np.ndarray, options: Options) -> RealMaps:
    """At these times of the capture, from each view's nearest frame; None where it did not find the person."""
    return lambda views: zip(*(_of_view(footage[view], times, options) for view in views), strict=True)


def _of_view(footage: Footage, times: np.ndarray, options: Options) -> Iterator[Maps | None]:
    video, keypoints, offset = footage
    clock = times - offset
    if video is None or len(keypoints.times) < 2:
        yield from repeat(None, len(times))
        return
    rows = nearest_rows(clock, keypoints.times)
    near = np.abs(keypoints.times[rows] - clock) < 0.6 * frame_period(keypoints.times)
    networks, last, maps = networks_for(options, no_progress), -1, None
    with closing(video.again(keypoints.frames[np.unique(rows[near])].tolist())) as frames:
        for row, wanted in zip(rows.tolist(), near.tolist(), strict=True):
            if wanted and row != last:
                frame, last = next(frames, None), row
                maps = maps_of(networks, frame, keypoints, row) if frame else None
            yield maps if wanted else None
