"""Regions of interest (ROIs): the parts of an image that are cropped for a network."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinetrace.core.geometry import box_around_keypoints, box_centre
from kinetrace.core.skeleton import TORSO_JOINTS, Skeleton

if TYPE_CHECKING:
    from kinetrace.media.frame import Frame

SIDE_PER_RADIUS = 2.5  # an ROI's side over the distance from the hips to the farthest keypoint
_MIN_RADIUS_PER_TORSO = 1.6
_ALIGNMENT_MARGIN = 1.25
_UPRIGHT_MARGIN = 1.5
_SNAP_POSITION, _SNAP_SIDE_RATIO, _SNAP_ANGLE_RAD = 0.04, 1.09, math.pi / 18  # the first in ROI sides
# The errors that BlazePose's landmark network tolerates: in ROI sides, in the log of the side, and in radians.
_POSITION_TOLERANCE, _SIDE_TOLERANCE, _ANGLE_TOLERANCE_RAD = 0.07, 0.2, 0.4
_MAX_LEAN_RAD = math.pi / 3  # top-down networks are trained on people who lean up to about this far
_MIN_TILE_PX = 120  # smaller tiles would show the detector only blur
_TILE_OVERLAP = 0.35
_TILE_SLACK = 0.15  # of a step: tiles overlap a little less, rather than needing one more


class Roi(NamedTuple):
    """A rotated square. The centre and side are in pixels, and `angle` is in radians clockwise from upright."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @classmethod
    def from_alignment_points(cls, hips: np.ndarray, top: np.ndarray) -> "Roi":
        """From BlazePose's two alignment points: mid-hip, and above the head on a circle that holds the body."""
        (x, y), (dx, dy) = hips.tolist(), (top - hips).tolist()
        return cls(x, y, max(2 * _ALIGNMENT_MARGIN * math.hypot(dx, dy), 1.0), math.atan2(dx, -dy))

    @classmethod
    def around_keypoints(cls, points: np.ndarray, skeleton: Skeleton) -> "Roi":
        """From a person's (J, 2) pixels, of which some may be NaN. Without a torso to align with, it is upright."""
        if set(TORSO_JOINTS) <= set(skeleton.joints):
            shoulders, hips = points[skeleton.indices(TORSO_JOINTS)].reshape(2, 2, 2).mean(axis=1)
            if np.isfinite(up := shoulders - hips).all():
                radius = max(np.nanmax(np.linalg.norm(points - hips, axis=1)), _MIN_RADIUS_PER_TORSO * math.hypot(*up))
                side = max(SIDE_PER_RADIUS * float(radius), 1.0)
                return cls(float(hips[0]), float(hips[1]), side, math.atan2(up[0], -up[1]))
        low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        x, y = ((low + high) / 2).tolist()
        return cls(x, y, max(_UPRIGHT_MARGIN * float((high - low).max()), 1.0))

    @classmethod
    def around_box(cls, box: np.ndarray, margin: float) -> "Roi":
        """Upright, with `margin` times the longer side of a box of left, top, right and bottom."""
        left, top, right, bottom = box[:4].tolist()
        return cls((left + right) / 2, (top + bottom) / 2, max(margin * max(right - left, bottom - top), 1.0))

    def to_image(self, crop_px: int, flipped: bool = False) -> np.ndarray:
        """Returns the (2, 3) affine map to the image from a square crop of this many pixels a side."""
        cos, sin = math.cos(self.angle) * self.side, math.sin(self.angle) * self.side
        (a, c), (b, d) = ((-cos, -sin) if flipped else (cos, sin)), (-sin, cos)
        return np.array(
            [[a / crop_px, b / crop_px, self.x - (a + b) / 2], [c / crop_px, d / crop_px, self.y - (c + d) / 2]]
        )

    def adjust(self, scale: float = 1.0, rotation: float = 0.0) -> "Roi":
        """Returns it scaled, and rotated by some radians, about its centre."""
        return Roi(self.x, self.y, self.side * scale, self.angle + rotation)

    def interpolate(self, other: "Roi", fraction: float) -> "Roi":
        """Returns the ROI `fraction` of the way to another. Beyond 1 it extrapolates."""
        return Roi(
            self.x + fraction * (other.x - self.x),
            self.y + fraction * (other.y - self.y),
            self.side * (other.side / self.side) ** fraction,
            self.angle + fraction * math.remainder(other.angle - self.angle, math.tau),
        )

    def snap(self) -> "Roi":
        """Returns the nearest ROI on a fixed grid, which is fine enough for the network.

        The slightest shift of a crop moves keypoints by most of a crop pixel. With snapping, a still person gets the
        same crop in every frame, and two copies of a video get the same crops.
        """
        side = _SNAP_SIDE_RATIO ** round(math.log(self.side, _SNAP_SIDE_RATIO))
        x, y = (round(value / (_SNAP_POSITION * side)) * _SNAP_POSITION * side for value in (self.x, self.y))
        return Roi(x, y, side, round(self.angle / _SNAP_ANGLE_RAD) * _SNAP_ANGLE_RAD)

    def distance(self, other: "Roi") -> float:
        """Returns the pixels between the two centres."""
        return math.dist(self[:2], other[:2])

    def angle_between(self, other: "Roi") -> float:
        """Returns the rotation between the two, from 0 to pi radians."""
        return abs(math.remainder(self.angle - other.angle, math.tau))

    def mismatch(self, other: "Roi") -> float:
        """Returns how different two ROIs are. Up to about 1, the network does equally well in either."""
        return math.hypot(
            math.hypot(other.x - self.x, other.y - self.y) / (_POSITION_TOLERANCE * self.side),
            math.log(other.side / self.side) / _SIDE_TOLERANCE,
            math.remainder(other.angle - self.angle, math.tau) / _ANGLE_TOLERANCE_RAD,
        )


class BoxRoi(NamedTuple):
    """The input of a top-down model: a scored box in a frame, rotated about its centre by radians clockwise."""

    frame: "Frame"
    box: np.ndarray
    angle: float = 0.0

    @classmethod
    def around_keypoints(cls, frame: "Frame", points: np.ndarray, skeleton: Skeleton, score: float = 1.0) -> "BoxRoi":
        """From a person's expected (J, 2) pixels. Someone who is lying or upside down is rotated upright."""
        angle = Roi.around_keypoints(points, skeleton).angle
        angle *= abs(angle) > _MAX_LEAN_RAD
        box = box_around_keypoints(points @ rotation_matrix(angle))
        centre = box_centre(box)
        return cls(frame, np.append(box + np.tile(rotation_matrix(angle) @ centre - centre, 2), score), angle)


def rotation_matrix(angle: float) -> np.ndarray:
    """Returns the (2, 2) rotation by `angle` radians, which is clockwise in an image."""
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def tile_image(size: tuple[int, int], scale: float) -> list[Roi]:
    """Covers an image with overlapping squares of `scale` times its long side. Returns none if those are too small."""
    side = scale * max(size)
    if side < min(_MIN_TILE_PX, max(size)):
        return []
    columns, rows = (_tile_centres(length, side) for length in size)
    return [Roi(x, y, side) for y in rows for x in columns]


def _tile_centres(length: int, side: float) -> list[float]:
    count = 1 + math.ceil((length - side) / (side * (1 - _TILE_OVERLAP)) - _TILE_SLACK)
    return [length / 2] if count <= 1 else np.linspace(side / 2, length - side / 2, count).tolist()
