"""One camera of a rig, with its clock and its 2D tracks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints


@dataclass(frozen=True, eq=False)
class CameraView:
    """The result of 2D tracking in one camera.

    Attributes:
        frames: (T,) the numbers of all frames, including those that show nobody.
        times: (T,) seconds on the view's own clock.
        tracks: one 2D track for each person, in image pixels with lens distortion.
        offset: seconds to add to `times` to get the reference clock, which is the first view's.
        moves_at: the time at which the camera was first detected to move, or None.
        recorded: the start and end of the recording in Unix seconds, if a phone stored them in the file.
        reidentified: whether people who returned were re-identified by their appearance, as they are in a video.
    """

    name: str
    camera: Camera
    frames: np.ndarray
    times: np.ndarray
    tracks: tuple[Keypoints, ...]
    offset: float = 0.0
    moves_at: float | None = None
    recorded: tuple[float, float] | None = None
    reidentified: bool = False


def list_names(views: Sequence[CameraView]) -> str:
    """The views' names, separated by commas, for messages."""
    return ", ".join(view.name for view in views)


def require_distinct_views(paths: Sequence[Path]) -> None:
    """Raises InputError if there are more views than a rig may have, or if one is given twice."""
    limits.require_within(limits.CAMERAS, len(paths), paths[0])
    resolved = [path.resolve() for path in paths]
    for path, target in zip(paths, resolved, strict=True):
        if resolved.count(target) > 1:
            raise InputError(f"{path}: this view is given twice. Give one file for each camera.")
