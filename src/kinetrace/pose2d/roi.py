"""The turned square around a person that the landmark network is shown."""

import math
from typing import NamedTuple

import numpy as np

from kinetrace.core import geometry
from kinetrace.core.skeleton import TORSO_JOINTS, Skeleton
from kinetrace.media.frame import Frame

SIDE_PER_REACH = 2.5  # a crop's side over the distance from the hips to the farthest joint
_REACH_PER_TRUNK = 1.6
_MARGIN = 1.25
_PLACE_STEP, _SIDE_STEP, _ANGLE_STEP = 0.04, 1.09, math.pi / 18


class Roi(NamedTuple):
    """Centre and side in pixels; `angle` is radians clockwise from upright."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @classmethod
    def from_alignment_points(cls, hips: np.ndarray, crown: np.ndarray) -> "Roi":
        """From BlazePose's two aiming points: mid-hip, and above the head on a circle that holds the body."""
        (x, y), (dx, dy) = hips.tolist(), (crown - hips).tolist()
        return cls(x, y, max(2 * _MARGIN * math.hypot(dx, dy), 1.0), math.atan2(dx, -dy))

    @classmethod
    def around_keypoints(cls, points: np.ndarray, skeleton: Skeleton) -> "Roi":
        """From a person's (J, 2) pixels, of which some may be NaN. With no trunk to aim by, it is upright."""
        if set(TORSO_JOINTS) <= set(skeleton.joints):
            shoulders, hips = points[skeleton.indices(TORSO_JOINTS)].reshape(2, 2, 2).mean(axis=1)
            if np.isfinite(up := shoulders - hips).all():
                reach = max(np.nanmax(np.linalg.norm(points - hips, axis=1)), _REACH_PER_TRUNK * math.hypot(*up))
                return cls(
                    float(hips[0]), float(hips[1]), max(SIDE_PER_REACH * float(reach), 1.0), math.atan2(up[0], -up[1])
                )
        low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        x, y = ((low + high) / 2).tolist()
        return cls(x, y, max(1.5 * float((high - low).max()), 1.0))

    def to_image(self, pixels: int, mirrored: bool = False) -> np.ndarray:
        """The (2, 3) map from a square crop of this many pixels a side to the picture."""
        cos, sin = math.cos(self.angle) * self.side, math.sin(self.angle) * self.side
        (a, c), (b, d) = ((-cos, -sin) if mirrored else (cos, sin)), (-sin, cos)
        return np.array(
            [[a / pixels, b / pixels, self.x - (a + b) / 2], [c / pixels, d / pixels, self.y - (c + d) / 2]]
        )

    def adjust(self, scale: float = 1.0, turn: float = 0.0) -> "Roi":
        return Roi(self.x, self.y, self.side * scale, self.angle + turn)

    def interpolate(self, other: "Roi", share: float) -> "Roi":
        """`share` of the way to another region; past 1 it extrapolates."""
        return Roi(
            self.x + share * (other.x - self.x),
            self.y + share * (other.y - self.y),
            self.side * (other.side / self.side) ** share,
            self.angle + share * math.remainder(other.angle - self.angle, math.tau),
        )

    def snap(self) -> "Roi":
        """The nearest of a fixed set of crops, all close enough to serve.

        Moving a crop by a hair moves keypoints by most of a crop pixel. Snapped, a still person gets the same
        crop in every frame, and two copies of a video get the same crops.
        """
        side = _SIDE_STEP ** round(math.log(self.side, _SIDE_STEP))
        x, y = (round(at / (_PLACE_STEP * side)) * _PLACE_STEP * side for at in (self.x, self.y))
        return Roi(x, y, side, round(self.angle / _ANGLE_STEP) * _ANGLE_STEP)

    def mismatch(self, other: "Roi") -> float:
        """How unlike two crops are. Up to about 1, the network does as well on either."""
        return math.hypot(
            math.hypot(other.x - self.x, other.y - self.y) / (0.07 * self.side),
            math.log(other.side / self.side) / 0.2,
            math.remainder(other.angle - self.angle, math.tau) / 0.4,
        )


_MAX_LEAN_RAD = math.pi / 3  # these networks are trained on people who lean up to about so far


class BoxRoi(NamedTuple):
    """A box with its score, and how far to turn the crop about its middle: radians clockwise."""

    frame: Frame
    box: np.ndarray
    angle: float = 0.0

    @classmethod
    def around_keypoints(cls, frame: Frame, points: np.ndarray, skeleton: Skeleton, score: float = 1.0) -> "BoxRoi":
        """From where someone's joints are thought to be. One who lies or is upside down is turned upright."""
        angle = Roi.around_keypoints(points, skeleton).angle
        angle *= abs(angle) > _MAX_LEAN_RAD
        box = geometry.box_around_keypoints(points @ rotation_matrix(angle))
        middle = geometry.box_centre(box)
        return cls(frame, np.append(box + np.tile(rotation_matrix(angle) @ middle - middle, 2), score), angle)


def rotation_matrix(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
