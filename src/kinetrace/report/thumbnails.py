"""Crops a thumbnail of each person from the footage, so that users can tell them apart."""

from collections import deque

import numpy as np

from kinetrace.core.capture import CaptureData, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.media.decode.video import Video
from kinetrace.media.encode.browser import BrowserVideo
from kinetrace.media.encode.remux import PacketRange
from kinetrace.media.frame import Frame
from kinetrace.media.source import FrameSource, reopen_source
from kinetrace.report.page_data import jpeg_data_url

_SIZE_PX = (144, 192)
_MARGIN = 1.3
_DECODE_COST_FRAMES = 12  # A frame this far after a keyframe has half the score, because it is slower to reach.


def make_thumbnails(
    tracks: dict[int, Keypoints], view: View, source: FrameSource, video: BrowserVideo | None
) -> dict[int, str]:
    """Returns an image URL for each person ID, from a frame in which that person is large and confidently detected."""
    keyframe_offsets = np.zeros(len(view.frames), int) if video is None else video.keyframe_offsets
    people_by_row: dict[int, list[tuple[int, np.ndarray]]] = {}
    for id_, keypoints in tracks.items():
        rows = np.searchsorted(view.frames, keypoints.frames).clip(max=len(view.frames) - 1)
        clarity = keypoints.confidence.mean(axis=1) ** 2 * np.sqrt(keypoints.extents)
        scores = clarity / (1 + keyframe_offsets[rows] / _DECODE_COST_FRAMES)
        if scores.any():
            best = int(scores.argmax())
            people_by_row.setdefault(int(rows[best]), []).append((id_, keypoints.points[best]))
    needed = sorted(people_by_row)
    if isinstance(source, Video) and video is not None:
        frames = source.frames_at({row: float(video.media_times[row]) for row in needed}, keyframe_offsets)
    else:
        frames = ((row, source.read_range(int(view.frames[row]), int(view.frames[row]) + 1)[0]) for row in needed)
    return {
        id_: jpeg_data_url(_crop_around(points, frame)) for row, frame in frames for id_, points in people_by_row[row]
    }


def capture_thumbnails(capture: CaptureData) -> dict[int, str]:
    """Returns an image URL for each person ID, from the first view with images in which that person appears."""
    thumbnails: dict[int, str] = {}
    for index, view in enumerate(capture.views):
        tracks = {person.id: person.views[index] for person in capture.people if person.id not in thumbnails}
        if tracks and view.kind in ("video", "photo"):
            source, video = reopen_source(capture, view, "the app"), None
            packets = PacketRange.from_video(source) if isinstance(source, Video) else None
            if packets and len(packets.times) == len(view.frames):
                video = BrowserVideo("", packets.times, packets.times, packets.keyframe_offsets, False)
            else:
                deque(source.frames(), maxlen=0)  # The packets do not locate the frames, so decode them all once.
            thumbnails |= make_thumbnails(tracks, view, source, video)
    return thumbnails


def _crop_around(points: np.ndarray, frame: Frame) -> np.ndarray:
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    scale = min(_MARGIN * max((high - low + 1) / _SIZE_PX), *np.divide(frame.size, _SIZE_PX))
    crop_size = scale * np.array(_SIZE_PX)
    corner = np.clip((low + high - crop_size * [1, 1.05]) / 2, 0, np.maximum(frame.size - crop_size, 0))
    return frame.crop(np.column_stack([scale * np.eye(2), corner]), _SIZE_PX)
