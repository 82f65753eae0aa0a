"""Google's networks for hands and faces. For each, a detector proposes an ROI and a landmark network reads it."""

import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinetrace.core.parts.skeletons import HAND
from kinetrace.media.frame import Frame
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork
from kinetrace.pose2d.blazepose.ssd import SsdDetection, SsdDetector, sigmoid
from kinetrace.pose2d.roi import Roi, rotation_matrix

# The margins and shifts of the ROIs are those that the networks were published with.
_PALM_SCALE, _PALM_SHIFT, _HAND_SCALE, _HAND_SHIFT, _FACE_SCALE = 2.6, 0.5, 2.0, 0.1, 1.5
_HAND_PX, _FACE_PX = 224, 192
_HAND_DEPTH_SCALE = 2.5  # from the hand network's depths to the crop's pixels
_ROI_JOINTS = [joint for joint, name in enumerate(HAND.joints) if not name.endswith(("dip", "tip"))]
_KNUCKLES = HAND.indices(("index_mcp", "middle_mcp", "middle_mcp", "ring_mcp"))
# The vertex of the face mesh for each of the usual 68 landmarks.
_MESH_VERTICES = [
    *(127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356),
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 197, 5, 4, 98, 97, 2, 326, 327),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
]
_OUTER_EYE_CORNERS = [33, 263]


class PartEstimate(NamedTuple):
    """One hand or face in one frame.

    Attributes:
        points: (J, 2) pixels.
        shape: (J, 3), as in `PartKeypoints.shapes`.
        score: from 0 to 1, that the crop shows a hand or a face.
        roi: the crop that suits these points best.
        left: from 0 to 1, that a hand is a left one.
    """

    points: np.ndarray
    shape: np.ndarray
    score: float
    roi: Roi
    left: float = 0.5

    def interpolate(self, other: "PartEstimate", fraction: float) -> "PartEstimate":
        return PartEstimate(
            self.points + fraction * (other.points - self.points),
            self.shape + fraction * (other.shape - self.shape),
            min(self.score, other.score),
            self.roi.interpolate(other.roi, fraction),
            (self.left + other.left) / 2,
        )

    def shift(self, pixels: np.ndarray) -> "PartEstimate":
        x, y = (pixels + self.roi[:2]).tolist()
        return self._replace(points=self.points + pixels, roi=self.roi._replace(x=x, y=y))


class PartNetworks(ABC):
    """The detector and the landmark network of one kind of part."""

    detector: SsdDetector

    @abstractmethod
    def roi_of(self, detection: SsdDetection, tile: Roi) -> Roi:
        """Returns the landmark network's crop for a detection in this tile."""

    @abstractmethod
    def estimate(self, frame: Frame, roi: Roi) -> PartEstimate:
        """Runs the landmark network."""


class HandNetworks(PartNetworks):
    def __init__(self, detector: Path, landmarks: Path) -> None:
        palms = OpenVinoNetwork(detector, ("Identity", "Identity_1"), (0, 1))
        self.detector = SsdDetector(palms, 192, ((24, 2), (12, 6)))
        self._network = OpenVinoNetwork(landmarks, ("Identity", "Identity_1", "Identity_2", "Identity_3"), (0, 1))

    def roi_of(self, detection: SsdDetection, tile: Roi) -> Roi:
        angle = _angle_of_up(detection.points[2] - detection.points[0])  # from the wrist to the middle knuckle
        x, y = (detection.centre + rotation_matrix(angle) @ (0, -_PALM_SHIFT * detection.side)).tolist()
        return Roi(x, y, max(_PALM_SCALE * detection.side, 1.0), angle)

    def estimate(self, frame: Frame, roi: Roi) -> PartEstimate:
        to_image = roi.to_image(_HAND_PX)
        landmarks, presence, handedness, metres = self._network(frame.crop(to_image, (_HAND_PX,) * 2)[None])
        landmarks = landmarks.reshape(-1, 3)
        points = landmarks[:, :2] @ to_image[:, :2].T + to_image[:, 2]
        angle = _angle_of_up(points[_KNUCKLES].mean(axis=0) - points[0])
        # The network's "left" is for a mirrored image, as from a selfie camera.
        return PartEstimate(
            points,
            _undo_rotation(_combine_shapes(landmarks, metres.reshape(-1, 3)), roi),
            presence.item(),
            _enclose(points[_ROI_JOINTS], angle, _HAND_SCALE, _HAND_SHIFT),
            1 - handedness.item(),
        )


class FaceNetworks(PartNetworks):
    def __init__(self, detector: Path, landmarks: Path) -> None:
        faces = OpenVinoNetwork(detector, ("regressors", "classificators"), (-1, 1))
        self.detector = SsdDetector(faces, 128, ((16, 2), (8, 6)))
        self._network = OpenVinoNetwork(landmarks, ("conv2d_21", "conv2d_31"), (0, 1), exact=True)

    def roi_of(self, detection: SsdDetection, tile: Roi) -> Roi:
        x, y = detection.centre.tolist()
        return Roi(x, y, max(_FACE_SCALE * detection.side, 1.0), tile.angle)  # in profile, the eyes give no angle

    def estimate(self, frame: Frame, roi: Roi) -> PartEstimate:
        to_image = roi.to_image(_FACE_PX)
        landmarks, logit = self._network(frame.crop(to_image, (_FACE_PX,) * 2)[None])
        mesh = landmarks.reshape(-1, 3)
        points = mesh[:, :2] @ to_image[:, :2].T + to_image[:, 2]
        dx, dy = np.diff(points[_OUTER_EYE_CORNERS], axis=0)[0].tolist()
        next_roi = _enclose(points, math.atan2(dy, dx), _FACE_SCALE, 0)
        return PartEstimate(
            points[_MESH_VERTICES], _undo_rotation(mesh[_MESH_VERTICES], roi), sigmoid(logit).item(), next_roi
        )


def _combine_shapes(landmarks: np.ndarray, metres: np.ndarray) -> np.ndarray:
    """Makes one (21, 3) shape from the network's two, in the crop's pixels and in metres.

    The first follows the image but is too flat, and the second curls the fingers. On real footage, the first with the
    mean of both depths keeps the bones' lengths steadier than either.
    """
    landmarks, metres = landmarks - landmarks.mean(axis=0), metres - metres.mean(axis=0)
    scale = np.linalg.norm(landmarks[:, :2]) / np.maximum(np.linalg.norm(metres[:, :2]), 1e-9)
    return np.column_stack([landmarks[:, :2], (landmarks[:, 2] * _HAND_DEPTH_SCALE + metres[:, 2] * scale) / 2])


def _angle_of_up(direction: np.ndarray) -> float:
    """Returns the angle of an ROI in which this (2,) direction points upwards."""
    return math.atan2(direction[0], -direction[1])


def _enclose(points: np.ndarray, angle: float, scale: float, shift: float) -> Roi:
    """Returns the square at this angle around (J, 2) pixels, moved up by `shift` times their height, and scaled."""
    rotation = rotation_matrix(angle)
    upright = points @ rotation
    low, high = upright.min(axis=0), upright.max(axis=0)
    x, y = (rotation @ ((low + high) / 2 - (0, shift * (high[1] - low[1])))).tolist()
    return Roi(x, y, max(scale * float((high - low).max()), 1.0), angle)


def _undo_rotation(shape: np.ndarray, roi: Roi) -> np.ndarray:
    """Rotates (J, 3) points from the axes of a crop into those of the image."""
    return np.column_stack([shape[:, :2] @ rotation_matrix(roi.angle).T, shape[:, 2]]).astype(np.float32)
