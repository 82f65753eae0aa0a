"""What top-down pose networks share: each reads one person in a crop around a box, cut as MMPose cuts it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import cv2
import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import JointHeatmaps
from kinetrace.core.skeleton import Skeleton
from kinetrace.media.frame import Frame
from kinetrace.pose2d.families.model_file import IMAGENET, ModelFile
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import BoxRoi, rotation_matrix

_MARGIN = 1.25
_BY_OUR_MAP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class TopDownModel(ABC):
    """Attributes:
    udp: whether the crop's first and last pixels lie on the edges of its box (Huang et al. 2020).
    """

    udp = False

    def __init__(self, card: ModelFile, joints: int | None, outputs: list[int], exact: bool = False) -> None:
        self.size, self.skeleton = card.size, card.skeleton(joints or 0)
        self.network = card.network(outputs, IMAGENET, exact)
        (self._margin,) = card.numbers("box_margin", (_MARGIN,), least=0.1)
        self._mirror = self.skeleton.mirror
        sided = self._mirror != sorted(self._mirror)
        if card.choices.flip_test and not sided:
            raise InputError(f"{card.path}: a flip test needs joints named left_ and right_. Leave out --flip-test.")
        self._flips = sided and card.thorough if card.choices.flip_test is None else card.choices.flip_test

    @abstractmethod
    def decoded(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """(N, J, 2) pixels of the crops and (N, J) confidence."""

    @abstractmethod
    def unmirrored(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        """The outputs for mirrored crops, as they would be for the plain ones."""

    def heatmaps(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray] | None:
        """The first crop's (J, H, W) maps, and the (2,) crop pixels from cell to cell."""
        return None

    def estimate(self, aims: Sequence[BoxRoi]) -> list[Pose]:
        poses = []
        for at in range(0, len(aims), self.network.batch):
            batch = aims[at : at + self.network.batch]
            crops = np.stack([self.crop(aim) for aim in batch])
            for aim, crop, in_crop, heights in zip(batch, crops, *self.decoded(self._outputs(crops)), strict=True):
                to_picture = self.to_image(aim)
                points = in_crop @ to_picture[:, :2].T + to_picture[:, 2]
                poses.append(Pose.in_box(self.skeleton, points, heights, aim.box, aim.frame.size, crop, in_crop))
        return poses

    def poses(self, frame: Frame, rows: np.ndarray) -> list[Pose]:
        """One in each scored box."""
        return self.estimate([BoxRoi(frame, box) for box in rows])

    def read_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> Pose:
        return self.estimate([BoxRoi.around_keypoints(frame, points, skeleton)])[0]

    def maps_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> JointHeatmaps | None:
        aim = BoxRoi.around_keypoints(frame, points, skeleton)
        if (found := self.heatmaps(self._outputs(self.crop(aim)[None]))) is None:
            return None
        return JointHeatmaps(self.skeleton, found[0].clip(0, 1).astype(np.float32), self.to_image(aim) * [*found[1], 1])

    def to_image(self, aim: BoxRoi) -> np.ndarray:
        """(2, 3) from the crop's pixels to the picture's, both counted from 0 at the first pixel.

        MMPose and rtmlib fix it by three points in float32. Rounded alike, a photo's crop is rtmlib's to the byte.
        """
        size, (low, high) = np.array(self.size), aim.box[:4].reshape(2, 2)
        middle, (width, height) = (low + high) / 2, (high - low) * self._margin
        reach = max(width, height * (self.size[0] / self.size[1]), 1.0) / 2
        middle, above = np.array([middle, middle - rotation_matrix(aim.angle)[:, 1] * reach], np.float32)
        beside = above + (middle - above)[::-1] * np.array([-1, 1], np.float32)
        in_crop = (size - size[0] * np.array([[0, 0], [0, 1], [1, 1]])) / 2 * (size - self.udp) / size
        to_crop = cv2.getAffineTransform(np.stack([middle, above, beside]), in_crop.astype(np.float32))
        return cv2.invertAffineTransform(to_crop)

    def crop(self, aim: BoxRoi) -> np.ndarray:
        """(H, W, 3) uint8 RGB."""
        to_picture = self.to_image(aim)
        if aim.frame.is_plain_rgb:
            return cv2.warpAffine(aim.frame.planes[0], to_picture, self.size, flags=_BY_OUR_MAP)
        to_picture[:, 2] += 0.5 - to_picture[:, :2].sum(axis=1) / 2  # a frame counts from a pixel's corner
        return aim.frame.crop(to_picture, self.size, black_border=True, smooth=False)

    def _outputs(self, crops: np.ndarray) -> list[np.ndarray]:
        if not self._flips:
            return self.network(crops)
        both = self.network(np.concatenate([crops, crops[:, :, ::-1]]))
        back = self.unmirrored([output[len(crops) :] for output in both])
        return [(output[: len(crops)] + turned) / 2 for output, turned in zip(both, back, strict=True)]
