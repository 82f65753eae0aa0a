"""Measures the background's motion in every frame of a video whose camera moves."""

import itertools
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from kinetrace.core.camera import BackgroundMotion
from kinetrace.core.options import Progress
from kinetrace.media.chunks import Chunk
from kinetrace.media.frame import Frame
from kinetrace.media.source import read_ahead
from kinetrace.pose2d.config import CameraMotionConfig
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.background_flow import NO_MOTION, BackgroundFit, Keyframe
from kinetrace.pose2d.tracking.camera_motion import BackgroundSample, CameraMotionDetector, Thumbnailer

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


class CameraTracker:
    """Checks a chunk's camera while people are tracked, and measures its motion in every frame if it is unsteady.

    Detecting the motion takes about a second, so the frames before that are decoded again at the end.
    """

    def __init__(self, chunk: Chunk, config: CameraMotionConfig, poses_in: Callable[[int], Sequence[Pose]]) -> None:
        """`poses_in` returns the people who have been found in a frame so far, by its number."""
        self.detector = CameraMotionDetector(chunk.size, config)
        self._chunk, self._config, self._poses_in = chunk, config, poses_in
        self._thumbnailer, self._background = Thumbnailer(chunk.size, config.tracking_px), BackgroundTracker(config)
        self._shot_starts: set[int] = set()
        self._steady_frames = 0
        self._waiting = deque[tuple[int, float, np.ndarray]]()  # each frame's number, seconds and thumbnail
        self._last: Frame | None = None

    def add(self, frame: Frame) -> None:
        """Takes the next frame. It is measured after a delay, in which newcomers are found and followed back to it."""
        if frame.starts_shot:
            self._shot_starts.add(frame.index)
        if not (self._config.stabilise and self.detector.unsteady):
            self._steady_frames += 1
            return
        self._last = frame
        self._waiting.append((frame.index, frame.time, self._thumbnailer.shrink(frame)))
        while self._waiting[0][1] < frame.time - self._config.mask_delay_s:
            index, _, grey = self._waiting.popleft()
            self._measure(self._background, index, grey)

    def finish(self, progress: Progress) -> tuple[BackgroundMotion | None, tuple[BackgroundSample, ...]]:
        """Returns the motion, if it was measured, and the samples by which this chunk is linked to its neighbours."""
        if self._last is None:
            return None, self.detector.samples
        for index, _, grey in self._waiting:
            self._measure(self._background, index, grey)
        earlier, count = BackgroundTracker(self._config), self._steady_frames + 1  # both trackers get one frame
        with closing(read_ahead(self._chunk.frames(), _READ_AHEAD_FRAMES)) as frames:
            for done, frame in enumerate(itertools.islice(frames, count), start=1):
                self._measure(earlier, frame.index, self._thumbnailer.shrink(frame))
                progress("Stabilising", done, count)
        motion = BackgroundMotion.join([earlier.result(), self._background.result().take(slice(1, None))])
        return motion, (*self.detector.samples, self.detector.sample(self._last, self._poses_in(self._last.index)))

    def _measure(self, tracker: BackgroundTracker, index: int, grey: np.ndarray) -> None:
        tracker.add(grey, self._thumbnailer.mask_background(self._poses_in(index)), index in self._shot_starts)


def link_samples(before: BackgroundSample, after: BackgroundSample, config: CameraMotionConfig) -> BackgroundMotion:
    """One row: the motion from the end of a chunk to the first frame of the next, which is a keyframe."""
    tracker = BackgroundTracker(config)
    for sample in (before, after):
        tracker.add(sample.grey, sample.mask)
    return tracker.result().take(slice(1, None))
