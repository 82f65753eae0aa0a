"""Measures the background's motion in every frame. This decodes the frames again, so a fixed camera skips it."""

import itertools
from collections.abc import Collection, Sequence
from contextlib import closing

import numpy as np

from kinetrace.core.camera import BackgroundMotion
from kinetrace.core.options import Progress
from kinetrace.media.chunks import Chunk
from kinetrace.media.source import read_ahead
from kinetrace.pose2d.config import CameraMotionConfig
from kinetrace.pose2d.tracking.background_flow import NO_MOTION, BackgroundFit, Keyframe
from kinetrace.pose2d.tracking.camera_motion import BackgroundSample, Thumbnailer
from kinetrace.pose2d.tracking.tracklet import Tracklet

_READ_AHEAD_FRAMES = 4


class BackgroundTracker:
    """Follows the background through consecutive frames. It takes a new keyframe when the last one no longer serves."""

    def __init__(self, config: CameraMotionConfig) -> None:
        self._config = config
        self._keyframe: Keyframe | None = None
        self._last = BackgroundFit(NO_MOTION, 0, 0.0)  # the frame before
        self._most_inliers = 0  # since the keyframe
        self._rows: list[tuple[np.ndarray, bool, bool, float]] = []

    def add(self, grey: np.ndarray, mask: np.ndarray, starts_shot: bool = False) -> None:
        """Takes the next frame's thumbnail, and a mask that is 1 where it shows nobody."""
        config, keyframe, last = self._config, None if starts_shot else self._keyframe, self._last
        found = keyframe and keyframe.fit(keyframe.follow(grey, mask, last.motion), mask, last.motion)
        fit, self._most_inliers = found or last, max(self._most_inliers, (found or last).inliers)
        is_keyframe = (
            found is None
            or fit.displacement > config.max_keyframe_shift
            or fit.inliers < max(config.min_keyframe_fraction * self._most_inliers, 1.5 * config.min_corners)
        )
        self._rows.append((fit.motion[:4], is_keyframe, found is not None or not keyframe, fit.misfit - last.misfit))
        self._last = fit
        if is_keyframe:
            self._keyframe, self._most_inliers = Keyframe(grey, mask, config, keyframe), 0
            self._last = BackgroundFit(fit.motion * NO_MOTION, 0, 0.0)

    def result(self) -> BackgroundMotion:
        """The motion so far. Its last row is a keyframe, so that more rows can be joined to it."""
        motion = BackgroundMotion(*map(np.array, zip(*self._rows, strict=True)))
        motion.is_keyframe[-1] = True
        return motion


def track_background(
    chunk: Chunk,
    frame_count: int,
    shot_starts: Collection[int],
    tracklets: Sequence[Tracklet],
    config: CameraMotionConfig,
    progress: Progress,
) -> tuple[BackgroundMotion, BackgroundSample]:
    """The motion in a chunk's first `frame_count` frames, and the last of them, to which the next chunk is linked."""
    people: dict[int, list[tuple[np.ndarray, float]]] = {}
    for tracklet in tracklets:
        keypoints = tracklet.keypoints
        for index, points, roi in zip(keypoints.frames.tolist(), keypoints.points, tracklet.rois, strict=True):
            if (present := ~np.isnan(points[:, 0])).any():
                people.setdefault(index, []).append((points[present], roi[2]))
    thumbnailer, tracker = Thumbnailer(chunk.size, config.tracking_px), BackgroundTracker(config)
    with closing(read_ahead(chunk.frames(), _READ_AHEAD_FRAMES)) as frames:
        for done, frame in enumerate(itertools.islice(frames, frame_count), start=1):
            mask = thumbnailer.mask_around(people.get(frame.index, ()))
            tracker.add(thumbnailer.shrink(frame), mask, frame.index in shot_starts)
            progress("Stabilising", done, frame_count)
    small = Thumbnailer(chunk.size)
    last = BackgroundSample(frame.time, small.shrink(frame), small.mask_around(people.get(frame.index, ())))
    return tracker.result(), last


def link_samples(before: BackgroundSample, after: BackgroundSample, config: CameraMotionConfig) -> BackgroundMotion:
    """One row: the motion from the end of a chunk to the first frame of the next, which is a keyframe."""
    tracker = BackgroundTracker(config)
    for sample in (before, after):
        tracker.add(sample.grey, sample.mask)
    return tracker.result().take(slice(1, None))
