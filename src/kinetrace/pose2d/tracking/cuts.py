"""Finds the cuts of an edited video, from how much each frame differs from the one before.

A cut to another view changes much of the image at once. A jump cut changes only the people, as a caption changes only
a corner, so a small sudden change is a cut only if someone's keypoints jump with it.
"""

from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import cv2
import numpy as np

from kinetrace.core.time_series import frame_period
from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import CutConfig
from kinetrace.pose2d.tracking.tracklet import Tracklet

_CELLS = 40  # along each side of the thumbnail; each is the mean of four samples


@dataclass(frozen=True, eq=False)
class FrameChanges:
    """How each frame differs from the one before. The first differs in nothing.

    Attributes:
        fractions: (T,) of the image that changed.
        unrelated: (T,) whether the edges changed too, which they do not when the lighting or the exposure does.
        first, last: the thumbnails of the end frames, to compare with those of the neighbouring chunks.
    """

    fractions: np.ndarray
    unrelated: np.ndarray
    first: np.ndarray
    last: np.ndarray


class ChangeMeter:
    """Measures frames as they are decoded."""

    def __init__(self, config: CutConfig) -> None:
        self._config = config
        self._changes: list[tuple[float, bool]] = []
        self._thumbnails: list[np.ndarray] = []

    def measure(self, frames: Generator[Frame]) -> Generator[Frame]:
        """Yields the same frames. It cannot wait for later ones, so it may mark the start of a quick pan as a cut."""
        config, recent = self._config, deque[float](maxlen=self._config.max_window_frames)
        with closing(frames):
            for frame in frames:
                to_image = np.array([[frame.size[0] / (2 * _CELLS), 0, 0], [0, frame.size[1] / (2 * _CELLS), 0]])
                samples = frame.grey_crop(to_image, (2 * _CELLS, 2 * _CELLS), smooth=False)
                self._thumbnails.append(cv2.resize(samples, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA))
                fraction, unrelated = _compare(self._thumbnails[-2:][0], self._thumbnails[-1], config)
                self._changes.append((fraction, unrelated))
                starts_shot = unrelated and len(self._changes) > 2 and _stands_out(fraction, max(recent), config)
                sudden = fraction > max(config.min_jump_fraction, config.min_jump_ratio * max(recent, default=1))
                if not starts_shot:
                    recent.append(fraction)
                yield (
                    replace(frame, starts_shot=starts_shot, changes_suddenly=sudden) if starts_shot or sudden else frame
                )

    def result(self, frame_count: int) -> FrameChanges:
        """For the first `frame_count` frames, since more may have been decoded than were tracked."""
        fractions, unrelated = map(np.array, zip(*self._changes[:frame_count], strict=True))
        return FrameChanges(fractions, unrelated, self._thumbnails[0], self._thumbnails[frame_count - 1])


def find_cuts(
    chunks: Sequence[FrameChanges],
    frames: np.ndarray,
    times: np.ndarray,
    tracklets: Sequence[Tracklet],
    config: CutConfig,
) -> tuple[int, ...]:
    """Returns the first frame after each cut, given consecutive chunks and their (T,) frames and times."""
    if len(frames) < 4:
        return ()
    fractions = np.concatenate([chunk.fractions for chunk in chunks])
    unrelated = np.concatenate([chunk.unrelated for chunk in chunks])
    for row, (before, after) in zip(
        accumulate(len(chunk.fractions) for chunk in chunks), pairwise(chunks), strict=False
    ):
        fractions[row], unrelated[row] = _compare(before.last, after.first, config)
    period = frame_period(times)
    radius = int(np.clip(round(config.window_s / period), 2, config.max_window_frames))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(fractions, radius), 2 * radius + 1)
    nearby = np.maximum(windows[:, :radius].max(axis=1), windows[:, radius + 1 :].max(axis=1))

    def is_cut(row: int) -> bool:
        if unrelated[row] and _stands_out(fractions[row], nearby[row], config):
            return True
        # After frames were dropped or repeated, people have moved further without any cut.
        repeats = int(np.argmax(fractions[max(row - radius, 0) : row][::-1] > 0))
        steps = max((times[row] - times[row - 1]) / period, 1) + repeats
        is_sudden = fractions[row] > config.min_jump_ratio * nearby[row]
        return is_sudden and _someone_jumps(tracklets, frames[row], steps, config)

    # Nothing follows the last frame to tell a cut from the start of a flicker or a pan.
    candidates = np.flatnonzero(fractions[:-1] > np.maximum(config.min_jump_fraction, nearby[:-1]))
    return tuple(int(frames[row]) for row in candidates.tolist() if is_cut(row))


def _compare(before: np.ndarray, after: np.ndarray, config: CutConfig) -> tuple[float, bool]:
    """Returns one row of `FrameChanges`, from two thumbnails."""
    fraction = np.count_nonzero(cv2.absdiff(before, after) > config.min_contrast) / after.size
    if fraction < config.min_view_fraction:
        return fraction, False
    first, second = (cv2.Laplacian(cv2.blur(image, (2, 2)), cv2.CV_64F).ravel() for image in (before, after))
    return fraction, bool(
        first @ second <= config.max_view_correlation * np.linalg.norm(first) * np.linalg.norm(second)
    )


def _stands_out(fraction: float, nearby: float, config: CutConfig) -> bool:
    return fraction > max(nearby + config.min_view_fraction, config.min_view_ratio * nearby)


def _someone_jumps(tracklets: Sequence[Tracklet], frame: int, steps: float, config: CutConfig) -> bool:
    """Returns whether the largest person before this frame, or else in it, has no counterpart on the other side."""
    nearby = [t for t in tracklets if t.keypoints.frames[0] <= frame + 1 and t.keypoints.frames[-1] >= frame - 2]

    def poses_in(index: int) -> list[tuple[Tracklet, int]]:
        return [(t, int(row)) for t in nearby for row in np.flatnonzero(t.keypoints.frames == index)]

    def distance_to(person: tuple[Tracklet, int], index: int) -> float:
        return min((person[0].distance_to(person[1], *other) for other in poses_in(index)), default=np.inf)

    for here, across, behind in ((frame - 1, frame, frame - 2), (frame, frame - 1, frame + 1)):
        # A jump within a sparsely followed stretch is spread over it, and so does not show.
        dense = [(t, row) for t, row in poses_in(here) if not t.interpolated_or_blank[max(row - 1, 0) : row + 2].any()]
        if reliable := [(t, row) for t, row in dense if t.keypoints.scores[row] >= config.min_score]:
            person = max(reliable, key=lambda pose: pose[0].rois[pose[1], 2])
            expected = config.min_jump_ratio * steps * distance_to(person, behind)
            return distance_to(person, across) > max(config.min_jump_distance, expected)
    return False
