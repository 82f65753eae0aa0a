"""Tells a fixed camera from one that is carried, panned or zoomed, by the background."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.thumbnails import Thumbnails

_MOVED = 0.012  # of the long side: about 6 cm where a person stands
_FEWEST_CORNERS = 12


class CameraWatch:
    """Follows corners of the background from where they were first seen. A bare wall shows no movement."""

    def __init__(self, thumbnails: Thumbnails) -> None:
        self._thumbnails = thumbnails
        self._anchor = np.zeros((0, 0), np.uint8)
        self._corners: np.ndarray = np.zeros((0, 2), np.float32)
        self._strikes = 0

    @property
    def moved(self) -> bool:
        return self._strikes >= 2

    def see(self, frame: Frame, people: Sequence[Pose]) -> None:
        if self.moved:
            return
        picture, background = self._thumbnails.of(frame), 1 - self._thumbnails.covered_by(people)
        if len(self._corners) < _FEWEST_CORNERS:
            corners = cv2.goodFeaturesToTrack(picture, 80, 0.02, 8, mask=background)
            self._anchor, self._corners = picture, self._corners if corners is None else corners[:, 0]
            return
        x, y = self._corners.astype(int).T
        corners = self._corners[background[y, x] > 0]
        if len(corners) < _FEWEST_CORNERS:
            return
        now, found, _ = cv2.calcOpticalFlowPyrLK(self._anchor, picture, corners, corners.copy(), winSize=(11, 11))
        shifts = np.where(found[:, 0] > 0, np.linalg.norm(now - corners, axis=1), np.inf)
        # Passers-by and leaves move some corners, and a flash moves them all but once.
        self._strikes = self._strikes + 1 if np.mean(shifts > _MOVED * max(picture.shape)) > 0.6 else 0
