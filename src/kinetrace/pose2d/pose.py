"""One estimate of one person in one frame, and the fusion of several estimates."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS, Skeleton
from kinetrace.pose2d import appearance
from kinetrace.pose2d.roi import Roi

_KERNEL_SIGMA = 0.035  # ROI sides: estimates of a keypoint that are closer than this agree
_LIMB_RADIUS = 0.045  # ROI sides: about the thickness of a thigh
_BOX_MARGIN = 1.25
_MIN_CONFIDENCE = 0.01  # of a keypoint inside the image; 0 is kept for those outside it


@dataclass(frozen=True)
class ConfidenceScale:
    """What a model's raw confidence in a keypoint means. Raw values are clipped to between 0 and 1.

    The defaults suit heatmap peaks. With BlazePose on LSP, half of the keypoints are correct at a peak of 0.4, and
    95 % from 0.7.

    Attributes:
        floor: the raw value that means nothing was seen.
        visible_span: how far above the floor a keypoint is fully visible, for a model with no visibility output.
        certain_span: how far above the floor `Keypoints.confidence` reaches 1.
        calibrated: whether the score thresholds in `config` hold for this model. If not, a detector's score decides
            who is a person wherever there is one.
    """

    floor: float = 0.1
    visible_span: float = 0.3
    certain_span: float = 0.6
    calibrated: bool = False

    def to_visibility(self, peaks: np.ndarray) -> np.ndarray:
        return np.clip((peaks - self.floor) / self.visible_span, _MIN_CONFIDENCE, 1)

    def to_confidence(self, peaks: np.ndarray) -> np.ndarray:
        return np.clip((peaks - self.floor) / self.certain_span, _MIN_CONFIDENCE, 1)


@functools.cache
def main_joints(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """Returns the joints by which a pose is scored, and their mirror joints: the nose and limbs, or else all joints."""
    has_limbs = skeleton.present_indices(LIMB_JOINTS)
    joints = np.array(skeleton.present_indices(("nose", *LIMB_JOINTS)) if has_limbs else range(len(skeleton)))
    return joints, np.array(skeleton.mirror)[joints]


@dataclass(frozen=True, eq=False, slots=True)
class Pose:
    """One person's keypoints in one frame.

    Attributes:
        points: (J, 2) pixels; those outside the image are extrapolated by the model.
        visibility: (J,) from 0 to 1, and 0 outside the image.
        peaks: (J,) the model's raw confidence, which is usually the height of each heatmap's peak.
        presence: from 0 to 1, that there is a person at all.
        roi: the ROI that would frame this pose best.
        colours: from `appearance.sample_colours`.
        points_3d: (J, 3) metres from the pelvis in the camera's axes, or None if the model outputs only 2D.
        interpolated: whether it only keeps track of a bystander, and is not exact enough to report.
        flow_residual: if it comes from optical flow, (J, 2) pixels from the flow's end to the later estimate.
        score: from 0 to 1. Presence is near 1 for many wrong poses, so it is weighted by the peaks.
    """

    points: np.ndarray
    visibility: np.ndarray
    peaks: np.ndarray
    presence: float
    roi: Roi
    colours: np.ndarray
    skeleton: Skeleton = BLAZEPOSE
    confidence_scale: ConfidenceScale = ConfidenceScale()
    points_3d: np.ndarray | None = None
    interpolated: bool = False
    flow_residual: np.ndarray | None = None
    score: float = field(init=False)

    def __post_init__(self) -> None:
        joints, _ = main_joints(self.skeleton)
        # The prior lowers the score of a pose with few visible keypoints.
        weights, prior = np.sqrt(self.visibility[joints]), min(len(joints) / 26, 0.5)
        object.__setattr__(self, "score", self.presence * float(self.peaks[joints] @ weights / (weights.sum() + prior)))

    @classmethod
    def from_box(
        cls,
        skeleton: Skeleton,
        scale: ConfidenceScale,
        points: np.ndarray,
        confidence: np.ndarray,
        box: np.ndarray,
        image_size: tuple[int, int],
        crop: np.ndarray,
        crop_points: np.ndarray,
        points_3d: np.ndarray | None = None,
    ) -> "Pose":
        """From a network that gives one confidence for each keypoint, in a scored box.

        `crop_points` are the same (J, 2) points in the pixels of `crop`, from which the colours are sampled.
        """
        inside = ((points >= 0) & (points <= image_size)).all(axis=1)
        peaks = np.nan_to_num(confidence).clip(0, 1).astype(np.float32)
        return cls(
            np.nan_to_num(points).astype(np.float32),
            scale.to_visibility(peaks) * inside,
            peaks,
            min(float(box[4]), 1) ** 0.5,
            Roi.around_box(box, _BOX_MARGIN),
            appearance.sample_colours(crop, np.nan_to_num(crop_points), skeleton),
            skeleton,
            scale,
            points_3d,
        )

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Returns (N,) whether each of (N, 2) pixels lies on this body."""
        body = np.concatenate([appearance.sample_weights(self.skeleton) @ self.points, self.points])
        return ((points[:, None] - body) ** 2).sum(axis=-1).min(axis=1) < (_LIMB_RADIUS * self.roi.side) ** 2


def fuse_poses(poses: Sequence[Pose]) -> Pose:
    """Moves each keypoint to where most estimates agree. Good poses and high peaks have the most weight."""
    best = max(poses, key=lambda pose: pose.score)
    if len(poses) == 1:
        return best
    points, peaks = np.stack([pose.points for pose in poses]), np.stack([pose.peaks for pose in poses])
    pose_weights = np.array([(pose.score + 1e-3) / (best.score + 1e-3) for pose in poses], np.float32) ** 5
    support = keypoint_kernel(points[:, None] - points, best.roi.side) * (pose_weights[:, None] * (peaks + 0.05) ** 2)
    weights = support[support.sum(axis=1).argmax(axis=0), :, np.arange(len(best.skeleton))].T
    weights /= weights.sum(axis=0)
    visibility = np.stack([pose.visibility for pose in poses])
    return replace(
        best,
        points=(points * weights[..., None]).sum(axis=0),
        visibility=(visibility * weights).sum(axis=0) * (((visibility > 0) * weights).sum(axis=0) > 0.5),
        peaks=(peaks * weights).sum(axis=0),
    )


def keypoint_kernel(offsets: np.ndarray, roi_side: float) -> np.ndarray:
    """Returns (...) Gaussian agreement from 0 to 1, as in OKS, for (..., 2) pixels between estimates of a keypoint."""
    return np.exp((offsets**2).sum(axis=-1) / (-2 * (_KERNEL_SIGMA * roi_side) ** 2))
