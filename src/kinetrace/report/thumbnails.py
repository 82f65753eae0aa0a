"""A small picture of each person, to tell them apart."""

import numpy as np

from kinetrace.core.capture import View
from kinetrace.core.keypoints import Keypoints
from kinetrace.media.decode.video import Video
from kinetrace.media.encode.browser import BrowserVideo
from kinetrace.media.frame import Frame
from kinetrace.media.source import FrameSource
from kinetrace.report.page_data import jpeg_data_url

_SIZE_PX = (144, 192)
_MARGIN = 1.3
_DECODE_COST_FRAMES = 12  # frames to decode after a key frame, at which a picture is worth half as much


def make_thumbnails(
    tracks: dict[int, Keypoints], view: View, source: FrameSource, playable: BrowserVideo | None
) -> dict[int, str]:
    """A picture's URL for each ID."""
    delays = np.zeros(len(view.frames), int) if playable is None else playable.keyframe_offsets
    sitters: dict[int, list[tuple[int, np.ndarray]]] = {}  # by row of the view
    for id_, keypoints in tracks.items():
        rows = np.searchsorted(view.frames, keypoints.frames).clip(max=len(view.frames) - 1)
        worth = (
            keypoints.confidence.mean(axis=1) ** 2
            * np.sqrt(keypoints.extents)
            / (1 + delays[rows] / _DECODE_COST_FRAMES)
        )
        if worth.any():
            best = int(worth.argmax())
            sitters.setdefault(int(rows[best]), []).append((id_, keypoints.points[best]))
    wanted = sorted(sitters)
    if isinstance(source, Video) and playable is not None:
        frames = source.frames_at({row: float(playable.media_times[row]) for row in wanted}, delays)
    else:
        frames = ((row, source.read_range(int(view.frames[row]), int(view.frames[row]) + 1)[0]) for row in wanted)
    return {id_: jpeg_data_url(_crop_around(points, frame)) for row, frame in frames for id_, points in sitters[row]}


def _crop_around(points: np.ndarray, frame: Frame) -> np.ndarray:
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    scale = min(_MARGIN * max((high - low + 1) / _SIZE_PX), *np.divide(frame.size, _SIZE_PX))
    span = scale * np.array(_SIZE_PX)
    corner = np.clip((low + high - span * [1, 1.05]) / 2, 0, np.maximum(frame.size - span, 0))
    return frame.crop(np.column_stack([scale * np.eye(2), corner]), _SIZE_PX)
