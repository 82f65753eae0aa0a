"""What a source of keypoints or of motion holds, before a body is fitted to it."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.arrays import require_timeline
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion


@dataclass(frozen=True, eq=False)
class Recording:
    """Either `keypoints` or `motions` has an entry for each person.

    Attributes:
        frames: (T,) numbers of every frame, those with nobody in them too.
        times: (T,) seconds.
        keypoints: joints are named as in `BLAZEPOSE` or `BODY` where they are the same point.
        motions: of `BODY`, in metres with Z up, and NaN and unseen where the source lacks a joint; not fitted.
        size: of the picture, if known.
        ids: each person's ID, if the source numbers them as we do.
        notes: what was assumed or passed over in reading, in words.
        camera_moves_at: the time at which the background was first seen to move, if it was.
    """

    frames: np.ndarray
    times: np.ndarray
    keypoints: tuple[Keypoints, ...] = ()
    motions: tuple[Motion, ...] = ()
    size: tuple[int, int] | None = None
    ids: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
    camera_moves_at: float | None = None

    def __post_init__(self) -> None:
        require_timeline(self.frames, self.times)
