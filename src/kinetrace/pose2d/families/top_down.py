"""What top-down pose models share: each estimates one person in a crop around a box, cut as MMPose cuts it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.geometry import box_centre, box_width_height
from kinetrace.core.keypoints import JointHeatmaps
from kinetrace.core.skeleton import Skeleton
from kinetrace.media.frame import Frame
from kinetrace.pose2d.families.model_file import IMAGENET, ModelFile
from kinetrace.pose2d.pose import ConfidenceScale, Pose
from kinetrace.pose2d.roi import BoxRoi, rotation_matrix

_DEFAULT_BOX_MARGIN = 1.25
_INVERSE_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class TopDownModel(ABC):
    """A `BoxPoseEstimator`. A family implements `decode` and `unflip`, and perhaps `decode_3d` and `decode_heatmaps`.

    Attributes:
        has_decoder: whether the `decoder` option applies.
        udp: whether the crop's first and last pixels lie on the edges of its box (Huang et al. 2020).
    """

    detects_people: Literal[False] = False
    has_decoder = False
    udp = False
    confidence_scale = ConfidenceScale()

    def __init__(self, file: ModelFile, joint_count: int | None, outputs: list[int], exact: bool = False) -> None:
        self.size, self.skeleton = file.size, file.read_skeleton(joint_count or 0)
        self.network = file.load_network(outputs, IMAGENET, exact)
        (self._margin,) = file.read_numbers("box_margin", (_DEFAULT_BOX_MARGIN,), minimum=0.1)
        self._mirror = self.skeleton.mirror
        has_sides, flip_test = self._mirror != sorted(self._mirror), file.options.flip_test
        if flip_test and not has_sides:
            raise InputError(f"{file.path}: a flip test needs joints named left_ and right_. Leave out `flip_test`.")
        self._flip_test = has_sides and file.is_best_quality if flip_test is None else flip_test

    @abstractmethod
    def decode(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Returns (N, J, 2) pixels in the crops, and (N, J) confidence."""

    @abstractmethod
    def unflip(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        """Converts the outputs for flipped crops into what they would be for the plain ones."""

    def decode_3d(self, outputs: list[np.ndarray]) -> np.ndarray | None:
        """Returns (N, J, 3) metres from the pelvis, with x and y along the crop's axes; None for a 2D model."""
        return None

    def decode_heatmaps(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray] | None:
        """Returns the first crop's (J, H, W) heatmaps and their (2,) stride in crop pixels; None if there are none."""
        return None

    def estimate(self, rois: Sequence[BoxRoi]) -> list[Pose]:
        size = self.network.batch
        return [
            pose for start in range(0, len(rois), size) for pose in self._estimate_batch(rois[start : start + size])
        ]

    def estimate_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> Pose:
        return self.estimate([BoxRoi.around_keypoints(frame, points, skeleton)])[0]

    def heatmaps_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> JointHeatmaps | None:
        roi = BoxRoi.around_keypoints(frame, points, skeleton)
        if (decoded := self.decode_heatmaps(self._infer(self.crop(roi)[None]))) is None:
            return None
        heatmaps, stride = decoded
        return JointHeatmaps(self.skeleton, heatmaps.clip(0, 1).astype(np.float32), self.to_image(roi) * [*stride, 1])

    def to_image(self, roi: BoxRoi) -> np.ndarray:
        """Returns the (2, 3) map from the crop's pixels to the image's, both counted from 0 at the first pixel.

        MMPose and rtmlib define it by three points in float32. With the same rounding, a photo's crop equals rtmlib's
        to the byte.
        """
        size, centre, (width, height) = (
            np.array(self.size),
            box_centre(roi.box),
            box_width_height(roi.box) * self._margin,
        )
        half_width = max(width, height * (self.size[0] / self.size[1]), 1.0) / 2
        centre, above = np.array([centre, centre - rotation_matrix(roi.angle)[:, 1] * half_width], np.float32)
        beside = above + (centre - above)[::-1] * np.array([-1, 1], np.float32)
        crop_points = (size - size[0] * np.array([[0, 0], [0, 1], [1, 1]])) / 2 * (size - self.udp) / size
        to_crop = cv2.getAffineTransform(np.stack([centre, above, beside]), crop_points.astype(np.float32))
        return cv2.invertAffineTransform(to_crop)

    def crop(self, roi: BoxRoi) -> np.ndarray:
        """Returns the network's (H, W, 3) uint8 RGB input."""
        to_image = self.to_image(roi)
        if roi.frame.is_plain_rgb:
            return cv2.warpAffine(roi.frame.planes[0], to_image, self.size, flags=_INVERSE_WARP)
        to_image[:, 2] += 0.5 - to_image[:, :2].sum(axis=1) / 2  # a frame counts from a pixel's corner
        return roi.frame.crop(to_image, self.size, black_border=True, smooth=False)

    def _estimate_batch(self, rois: Sequence[BoxRoi]) -> list[Pose]:
        crops = np.stack([self.crop(roi) for roi in rois])
        outputs, poses = self._infer(crops), []
        (crop_points, confidence), crop_points_3d = self.decode(outputs), self.decode_3d(outputs)
        for row, roi in enumerate(rois):
            to_image = self.to_image(roi)
            points = crop_points[row] @ to_image[:, :2].T + to_image[:, 2]
            points_3d = None if crop_points_3d is None else _roll(crop_points_3d[row], roi.angle)
            estimate = points, confidence[row], roi.box, roi.frame.size, crops[row], crop_points[row], points_3d
            poses.append(Pose.from_box(self.skeleton, self.confidence_scale, *estimate))
        return poses

    def _infer(self, crops: np.ndarray) -> list[np.ndarray]:
        if not self._flip_test:
            return self.network(crops)
        outputs = self.network(np.concatenate([crops, crops[:, :, ::-1]]))
        unflipped = self.unflip([output[len(crops) :] for output in outputs])
        return [(output[: len(crops)] + second) / 2 for output, second in zip(outputs, unflipped, strict=True)]


def _roll(points: np.ndarray, angle: float) -> np.ndarray:
    """Rotates (J, 3) points about the optical axis, from a rotated crop's axes to the camera's."""
    return np.column_stack([points[:, :2] @ rotation_matrix(angle).T, points[:, 2]])
