"""Tells a fixed camera from one that is carried, panned or zoomed, by tracking corners of the background."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import CameraMotionConfig
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.background_flow import Keyframe

_THUMBNAIL_PX = 240
_PERSON_BORDER = 0.2  # ROI sides: the thickness of the outline that widens a person's mask


class Thumbnailer:
    """Makes small grey copies of frames, for judging what moves. `scale` is thumbnail pixels per image pixel."""

    def __init__(self, size: tuple[int, int], long_side: int = _THUMBNAIL_PX) -> None:
        self.scale = long_side / max(size)
        self._size = (max(1, round(size[0] * self.scale)), max(1, round(size[1] * self.scale)))
        self._latest = WeakKeyDictionary[Frame, np.ndarray]()  # the search and the camera check use the same frame

    def shrink(self, frame: Frame) -> np.ndarray:
        if (thumbnail := self._latest.get(frame)) is None:
            thumbnail = frame.grey_crop(np.eye(2, 3) / self.scale, self._size)
            self._latest = WeakKeyDictionary({frame: thumbnail})
        return thumbnail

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
        unsteady: whether it moved at all, if only by the shake of a steady hand.
        samples: the first two, which is as many as it takes to confirm a move since an earlier chunk.
    """

    def __init__(self, size: tuple[int, int], config: CameraMotionConfig) -> None:
        self.thumbnailer, self._config = Thumbnailer(size), config
        self._keyframe: Keyframe | None = None
        self._suspected_at: float | None = None
        self._shaken_samples = 0
        self.moves_at: float | None = None
        self.samples: tuple[BackgroundSample, ...] = ()

    @property
    def unsteady(self) -> bool:
        return self.moves_at is not None or self._shaken_samples >= 2

    def start_shot(self) -> None:
        """Forgets the background, since a cut to another view is not a movement."""
        self._keyframe, self._suspected_at = None, None

    def update(self, frame: Frame, people: Sequence[Pose]) -> None:
        if self.moves_at is None:
            self.add_sample(self.sample(frame, people))

    def sample(self, frame: Frame, people: Sequence[Pose]) -> BackgroundSample:
        return BackgroundSample(frame.time, self.thumbnailer.shrink(frame), self.thumbnailer.mask_background(people))

    def add_sample(self, sample: BackgroundSample) -> None:
        if self.moves_at is not None:
            return
        self.samples = (*self.samples, sample)[:2]
        config, keyframe = self._config, self._keyframe
        if keyframe is None or len(keyframe.corners) < config.min_corners:
            self._keyframe = Keyframe(sample.grey, sample.mask, config)
            return
        moved = keyframe.follow(sample.grey, sample.mask)
        shifts = np.linalg.norm(moved - keyframe.corners, axis=1)[~np.isnan(moved[:, 0])] / keyframe.long_side
        if len(shifts) < config.min_corners:
            return
        shift = 0.0
        if (shifts > config.min_shake).sum() >= config.min_corners and (fit := keyframe.fit(moved, sample.mask)):
            shift = fit.displacement
        self._shaken_samples += shift > config.min_shake
        # Passers-by and leaves move some corners, and a flash hides them all, but only in one sample.
        if np.mean(shifts < config.min_shift) > config.min_still_fraction and shift < config.min_shift:
            self._suspected_at = None
        else:
            self.moves_at, self._suspected_at = self._suspected_at, sample.time
