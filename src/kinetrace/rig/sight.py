"""What one camera of several saw."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.keypoints import Keypoints


@dataclass(frozen=True, eq=False)
class Sight:
    """Attributes:
    frames: (T,) numbers of every frame, those with nobody in them too.
    times: (T,) seconds on the view's own clock.
    tracks: each person as this view alone followed them, in the pixels of the picture, distortion included.
    offset: seconds to add to `times` for the clock that the views share, which is the first one's.
    """

    name: str
    camera: Camera
    frames: np.ndarray
    times: np.ndarray
    tracks: tuple[Keypoints, ...]
    offset: float = 0.0
