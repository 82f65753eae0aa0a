"""Tells a fixed camera from one that is carried, panned or zoomed, by tracking corners of the background."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import CameraMotionConfig
from kinetrace.pose2d.pose import Pose

_THUMBNAIL_PX = 240
_PERSON_BORDER = 0.2  # ROI sides: the thickness of the outline that widens a person's mask
_MAX_CORNERS, _CORNER_QUALITY, _CORNER_SPACING_PX = 80, 0.02, 8


class Thumbnailer:
    """Makes small grey copies of frames, for judging what moves. `scale` is thumbnail pixels per image pixel."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.scale = _THUMBNAIL_PX / max(size)
        self._size = (max(1, round(size[0] * self.scale)), max(1, round(size[1] * self.scale)))

    def shrink(self, frame: Frame) -> np.ndarray:
        return frame.grey_crop(np.eye(2, 3) / self.scale, self._size)

    def mask_background(self, people: Sequence[Pose]) -> np.ndarray:
        """Returns a uint8 thumbnail that is 0 on and near these people, and 1 elsewhere."""
        covered = np.zeros(self._size[::-1], np.uint8)
        for pose in people:
            outline = cv2.convexHull((pose.points * self.scale).astype(np.int32))
            thickness = max(1, min(round(_PERSON_BORDER * pose.roi.side * self.scale), 999))
            cv2.fillConvexPoly(covered, outline, 1)
            cv2.polylines(covered, [outline], True, 1, thickness)
        return 1 - covered


@dataclass(frozen=True, eq=False)
class BackgroundSample:
    """A grey thumbnail at a time in seconds, and a mask that is 1 where it shows nobody."""

    time: float
    grey: np.ndarray
    mask: np.ndarray


class CameraMotionDetector:
    """Tracks corners of the background from where they were first seen. A bare wall shows no movement.

    Attributes:
        moves_at: the seconds at which the camera first moved, if it did.
        samples: the first two, which is as many as it takes to confirm a move since an earlier chunk.
    """

    def __init__(self, size: tuple[int, int], config: CameraMotionConfig) -> None:
        self._thumbnailer, self._config = Thumbnailer(size), config
        self._reference: np.ndarray = np.zeros((0, 0), np.uint8)
        self._corners: np.ndarray = np.zeros((0, 2), np.float32)
        self._suspected_at: float | None = None
        self.moves_at: float | None = None
        self.samples: tuple[BackgroundSample, ...] = ()

    def update(self, frame: Frame, people: Sequence[Pose]) -> None:
        if self.moves_at is None:
            thumbnailer = self._thumbnailer
            self.add_sample(
                BackgroundSample(frame.time, thumbnailer.shrink(frame), thumbnailer.mask_background(people))
            )

    def add_sample(self, sample: BackgroundSample) -> None:
        if self.moves_at is not None:
            return
        self.samples = (*self.samples, sample)[:2]
        config, grey = self._config, sample.grey
        detail = cv2.addWeighted(grey, 2, cv2.GaussianBlur(grey, (0, 0), 3), -2, 128)  # high-pass, against lighting
        if len(self._corners) < config.min_corners:
            mask = sample.mask * (cv2.cornerMinEigenVal(detail, 3) > config.min_corner_response)
            corners = cv2.goodFeaturesToTrack(detail, _MAX_CORNERS, _CORNER_QUALITY, _CORNER_SPACING_PX, mask=mask)
            self._reference, self._corners = detail, self._corners if corners is None else corners[:, 0]
            return
        x, y = self._corners.astype(int).T
        corners = self._corners[sample.mask[y, x] > 0]
        if len(corners) < config.min_corners:
            return
        moved, found, _ = cv2.calcOpticalFlowPyrLK(self._reference, detail, corners, corners.copy(), winSize=(11, 11))
        still = (found[:, 0] > 0) & (np.linalg.norm(moved - corners, axis=1) < config.min_shift * max(detail.shape))
        # Passers-by and leaves move some corners, and a flash hides them all, but only in one sample.
        if still.mean() > config.min_still_fraction:
            self._suspected_at = None
        else:
            self.moves_at, self._suspected_at = self._suspected_at, sample.time
