"""A lifter's answer for one person."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_between


@dataclass(frozen=True, eq=False)
class Lifted:
    """A row for each frame in which the person was found, and for each in a short gap. Joints are `BODY`'s.

    Attributes:
        poses: (T, J, 3) metres about the pelvis, with a guess for every joint, seen or not. The axes are those of
            a camera turned to look at `centres`, so they do not depend on the lens.
        centres: (T, 2) pixels.
        pixels: (T, J, 2) the keypoints that were lifted.
        confidence: (T, J) in those; 0 where a joint has none.
        states: (T, J) values of `State`.
    """

    frames: np.ndarray
    times: np.ndarray
    poses: np.ndarray
    centres: np.ndarray
    pixels: np.ndarray
    confidence: np.ndarray
    states: np.ndarray

    def poses_for(self, camera: Camera) -> np.ndarray:
        """(T, J, 3) in this camera's own axes."""
        return self.poses @ rotation_between(np.array([0.0, 0, 1]), camera.rays(self.centres)).swapaxes(1, 2)
