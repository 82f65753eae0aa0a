"""What one camera of several saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.keypoints import Keypoints

_GLANCE_S = 0.1


@dataclass(frozen=True, eq=False)
class CameraView:
    """Attributes:
    frames: (T,) numbers of every frame, those with nobody in them too.
    times: (T,) seconds on the view's own clock.
    tracks: each person as this view alone followed them, in the pixels of the picture, distortion included.
    offset: seconds to add to `times` for the clock that the views share, which is the first one's.
    moves_at: the time at which its background was first seen to move, if it was.
    recorded: when it began and ended in seconds since 1970, if a phone dated its file.
    """

    name: str
    camera: Camera
    frames: np.ndarray
    times: np.ndarray
    tracks: tuple[Keypoints, ...]
    offset: float = 0.0
    moves_at: float | None = None
    recorded: tuple[float, float] | None = None


def seconds_of_the_take(sights: Sequence[CameraView]) -> list[float]:
    """How much each view recorded of the time in which two or more have somebody in them."""
    spans = np.array([sight.times[[0, -1]] + sight.offset for sight in sights])
    grid = np.arange(spans.min(), spans.max(), _GLANCE_S)
    sees = np.zeros((len(sights), len(grid)), bool)
    for row, sight in zip(sees, sights, strict=True):
        for track in (track for track in sight.tracks if len(track.times)):
            row[slice(*np.searchsorted(grid, track.times[[0, -1]] + sight.offset))] = True
    return (_GLANCE_S * np.diff(np.searchsorted(grid[sees.sum(axis=0) > 1], spans))[:, 0]).tolist()
