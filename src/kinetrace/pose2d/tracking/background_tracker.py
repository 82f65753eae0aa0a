"""Measures the background's motion in every frame of a video whose camera moves."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from kinetrace.core.camera import BackgroundMotion
from kinetrace.media.chunks import Chunk
from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import CameraMotionConfig
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.background_flow import NO_MOTION, BackgroundFit, Keyframe
from kinetrace.pose2d.tracking.camera_motion import BackgroundSample, CameraMotionDetector, Thumbnailer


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


class CameraTracker:
    """Watches a chunk's camera while people are tracked, and measures its motion in every frame if it is unsteady.

    That takes a second or so to show, so the frames before are decoded again. A fixed camera costs only the checks.
    """

    def __init__(self, chunk: Chunk, config: CameraMotionConfig) -> None:
        self.detector = CameraMotionDetector(chunk.size, config)
        self._source, self._stabilise = chunk.source, config.stabilise
        self._thumbnailer, self._background = Thumbnailer(chunk.size, config.tracking_px), BackgroundTracker(config)
        self._unmeasured: dict[int, bool] = {}  # whether each frame starts a shot, by frame number
        self._last: tuple[Frame, Sequence[Pose]] | None = None

    def add(self, frames: Sequence[Frame], poses_in: Callable[[int], Sequence[Pose]]) -> None:
        """Takes the next frames. `poses_in` returns the people in these or any earlier frames, by frame number."""
        if not (self._stabilise and self.detector.unsteady):
            self._unmeasured |= {frame.index: frame.starts_shot for frame in frames}
            return
        earlier, self._unmeasured = self._unmeasured, {}
        for frame in itertools.chain(self._source.read_indices(list(earlier)), frames):
            self._last = frame, poses_in(frame.index)
            mask = self._thumbnailer.mask_background(self._last[1])
            self._background.add(self._thumbnailer.shrink(frame), mask, earlier.get(frame.index, frame.starts_shot))

    def result(self) -> tuple[BackgroundMotion | None, tuple[BackgroundSample, ...]]:
        """The motion, if it was measured, and the samples by which this chunk is linked to its neighbours."""
        if self._last is None:
            return None, self.detector.samples
        return self._background.result(), (*self.detector.samples, self.detector.sample(*self._last))


def link_samples(before: BackgroundSample, after: BackgroundSample, config: CameraMotionConfig) -> BackgroundMotion:
    """One row: the motion from the end of a chunk to the first frame of the next, which is a keyframe."""
    tracker = BackgroundTracker(config)
    for sample in (before, after):
        tracker.add(sample.grey, sample.mask)
    return tracker.result().take(slice(1, None))
