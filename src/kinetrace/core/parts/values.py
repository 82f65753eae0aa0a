"""The keypoints and the measured angles of one person's hands or face."""

from dataclasses import dataclass, field

import numpy as np

from kinetrace.core.api.values import short_repr
from kinetrace.core.arrays import require_shape
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Angles
from kinetrace.core.parts.skeletons import HAND_ANGLE_NAMES
from kinetrace.core.skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class PartKeypoints(Keypoints):
    """The keypoints of both hands or of the face in one view, with a row for each frame in which any was found.

    Attributes:
        shapes: (T, J, 3) the network's 3D estimate, at an arbitrary scale and origin, in the axes of a camera that
            looks straight at the hand or face (x right, y down, z forward). NaN where it was not found, or
            where the network could not tell the palm from the back of the hand.
    """

    shapes: np.ndarray = field(kw_only=True)

    PER_FRAME = (*Keypoints.PER_FRAME, "shapes")
    __repr__ = Keypoints.__repr__

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("shapes", self.shapes, len(self.frames), len(self.skeleton), 3)

    @classmethod
    def empty(cls, skeleton: Skeleton) -> "PartKeypoints":
        return cls(**vars(Keypoints.empty(skeleton)), shapes=np.zeros((0, len(skeleton), 3)))


@dataclass(frozen=True, eq=False)
class TrackedPart:
    """One person's hands or face.

    Attributes:
        views: the keypoints in each view of the capture, of the skeleton `HANDS` or `FACE`.
        times: (T,) seconds, those of the person's motion.
        angles: `HAND_ANGLE_NAMES` or `HEAD_ANGLE_NAMES`; NaN where the part is unseen.
        states: (T, 2) a `State` for the left and the right hand, or (T, 1) for the face.
    """

    views: tuple[PartKeypoints, ...]
    times: np.ndarray
    angles: Angles
    states: np.ndarray

    __repr__ = short_repr

    def __post_init__(self) -> None:
        require_shape("degrees", self.angles.degrees, len(self.times), len(self.angles.names))
        require_shape("states", self.states, len(self.times), 2 if self.angles.names == HAND_ANGLE_NAMES else 1)

    @property
    def keypoints(self) -> PartKeypoints:
        """The 2D keypoints in the first view."""
        return self.views[0]
