"""Tells a fixed camera from one that is carried, panned or zoomed, by the background."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.thumbnails import Thumbnailer

_MOVED = 0.012  # of the long side: about 6 cm where a person stands
_FEWEST_CORNERS = 12
_CRISP = 4e-4  # a corner of about 10 grey levels; fainter ones are noise


@dataclass(frozen=True, eq=False)
class BackgroundSample:
    """A thumbnail, and 1 where it shows no one."""

    time: float
    grey: np.ndarray
    background: np.ndarray


class CameraMotionDetector:
    """Follows corners of the background from where they were first seen. A bare wall shows no movement."""

    def __init__(self, thumbnails: Thumbnailer) -> None:
        self._thumbnails = thumbnails
        self._anchor: np.ndarray = np.zeros((0, 0), np.uint8)
        self._corners: np.ndarray = np.zeros((0, 2), np.float32)
        self._suspected_at: float | None = None
        self.moves_at: float | None = None  # seconds
        self.glimpses: tuple[
            BackgroundSample, ...
        ] = ()  # the first two, which is as many as it takes to be sure of a move

    def update(self, frame: Frame, people: Sequence[Pose]) -> None:
        if self.moves_at is None:
            self.judge(
                BackgroundSample(frame.time, self._thumbnails.of(frame), 1 - self._thumbnails.covered_by(people))
            )

    def judge(self, glimpse: BackgroundSample) -> None:
        if self.moves_at is not None:
            return
        self.glimpses = (*self.glimpses, glimpse)[:2]
        grey, background = glimpse.grey, glimpse.background
        detail = cv2.addWeighted(grey, 2, cv2.GaussianBlur(grey, (0, 0), 3), -2, 128)  # the same in other light
        if len(self._corners) < _FEWEST_CORNERS:
            crisp = cv2.cornerMinEigenVal(detail, 3) > _CRISP
            corners = cv2.goodFeaturesToTrack(detail, 80, 0.02, 8, mask=background * crisp)
            self._anchor, self._corners = detail, self._corners if corners is None else corners[:, 0]
            return
        x, y = self._corners.astype(int).T
        corners = self._corners[background[y, x] > 0]
        if len(corners) < _FEWEST_CORNERS:
            return
        now, found, _ = cv2.calcOpticalFlowPyrLK(self._anchor, detail, corners, corners.copy(), winSize=(11, 11))
        still = (found[:, 0] > 0) & (np.linalg.norm(now - corners, axis=1) < _MOVED * max(detail.shape))
        # Passers-by and leaves move some corners, and a flash hides them all, but only once.
        if still.mean() > 0.35:
            self._suspected_at = None
        else:
            self.moves_at, self._suspected_at = self._suspected_at, glimpse.time
