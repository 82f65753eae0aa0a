"""One estimate of one person in one frame, and how several become one."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS, Skeleton
from kinetrace.pose2d import appearance
from kinetrace.pose2d.roi import Roi

_AGREEMENT = 0.035  # of a crop's side: estimates of a joint that lie closer are the same answer
_LIMB_REACH = 0.045  # of a crop's side: about the thickness of a thigh


@functools.cache
def main_joints(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """Those that a pose is judged by, and their twins: the nose and the limbs, or with no limbs, all."""
    main = np.array(
        skeleton.present_indices(("nose", *LIMB_JOINTS))
        if skeleton.present_indices(LIMB_JOINTS)
        else range(len(skeleton))
    )
    return main, np.array(skeleton.mirror)[main]


@dataclass(frozen=True, eq=False, slots=True)
class Pose:
    """
    Attributes:
        points: (J, 2) pixels; those outside the picture are guesses.
        visibility: (J,) 0 to 1, and 0 outside the picture.
        peaks: (J,) 0 to 1, the height of each joint's heatmap at its point.
        presence: 0 to 1 that there is a person at all.
        roi: the crop that would frame this pose best.
        colours: from `clothing.sample`.
        score: 0 to 1. Presence is near 1 on many a wrong pose; the peaks are what tells good from bad.
    """

    points: np.ndarray
    visibility: np.ndarray
    peaks: np.ndarray
    presence: float
    roi: Roi
    colours: np.ndarray
    skeleton: Skeleton = BLAZEPOSE
    score: float = field(init=False)

    def __post_init__(self) -> None:
        main, _ = main_joints(self.skeleton)
        weights, doubt = np.sqrt(self.visibility[main]), min(len(main) / 26, 0.5)
        object.__setattr__(self, "score", self.presence * float(self.peaks[main] @ weights / (weights.sum() + doubt)))

    @classmethod
    def in_box(
        cls,
        skeleton: Skeleton,
        points: np.ndarray,
        confidence: np.ndarray,
        box: np.ndarray,
        size: tuple[int, int],
        crop: np.ndarray,
        in_crop: np.ndarray,
    ) -> "Pose":
        """Of a network with one confidence a joint, in a scored box and a picture of this size.

        `in_crop` are the points in the pixels of `crop`, which shows the clothing.
        """
        inside = ((points >= 0) & (points <= size)).all(axis=1)
        peaks = np.nan_to_num(confidence).clip(0, 1).astype(np.float32)
        left, top, right, bottom, score = box[:5].tolist()
        region = Roi((left + right) / 2, (top + bottom) / 2, max(1.25 * max(right - left, bottom - top), 1.0))
        visibility = np.clip((peaks - 0.1) / 0.3, 0.01, 1) * inside
        colours = appearance.sample_colours(crop, np.nan_to_num(in_crop), skeleton)
        return cls(
            np.nan_to_num(points).astype(np.float32), visibility, peaks, min(score, 1) ** 0.5, region, colours, skeleton
        )

    def likeness(self, other: "Pose") -> float:
        """The share of the less seen body's joints that lie on the other's, whichever way round their sides are."""
        side = (self.roi.side + other.roi.side) / 2
        if abs(self.roi.x - other.roi.x) > side or abs(self.roi.y - other.roi.y) > side:
            return 0.0
        shares, (main, twins) = [], main_joints(self.skeleton)
        for theirs in (main, twins):
            near = _nearness(self.points[main] - other.points[theirs], side)
            weights = np.minimum(self.visibility[main], other.visibility[theirs])
            shares.append(float(near @ weights / (weights.sum() + 0.5)))
        return max(shares)

    def covers(self, points: np.ndarray) -> np.ndarray:
        """(N,) whether (N, 2) pixels lie on this body."""
        body = np.concatenate([appearance.body_samples(self.skeleton) @ self.points, self.points])
        return ((points[:, None] - body) ** 2).sum(axis=-1).min(axis=1) < (_LIMB_REACH * self.roi.side) ** 2

    def is_ghost_of(self, other: "Pose") -> bool:
        """Given a badly aimed crop, the network draws a second skeleton on a body, often upside down."""
        if math.dist(self.roi[:2], other.roi[:2]) > (self.roi.side + other.roi.side) / 2:
            return False
        main, _ = main_joints(self.skeleton)
        inside = self.visibility[main] > 0
        covered = other.covers(self.points[main][inside]).sum() / max(inside.sum(), 1)
        turned = abs(math.remainder(self.roi.angle - other.roi.angle, math.tau)) > 0.9
        return covered > (0.2 if turned else 0.6 if self.score < other.score - 0.12 else 0.8)


def fuse_poses(poses: Sequence[Pose]) -> Pose:
    """Each joint goes where most estimates agree, those with sharp peaks counting most."""
    best = max(poses, key=lambda pose: pose.score)
    if len(poses) == 1:
        return best
    points, peaks = np.stack([pose.points for pose in poses]), np.stack([pose.peaks for pose in poses])
    trust = np.array([(pose.score + 1e-3) / (best.score + 1e-3) for pose in poses], np.float32) ** 5
    support = _nearness(points[:, None] - points, best.roi.side) * (trust[:, None] * (peaks + 0.05) ** 2)
    weights = support[support.sum(axis=1).argmax(axis=0), :, np.arange(len(best.skeleton))].T
    weights /= weights.sum(axis=0)
    visibility = np.stack([pose.visibility for pose in poses])
    return replace(
        best,
        points=(points * weights[..., None]).sum(axis=0),
        visibility=(visibility * weights).sum(axis=0) * (((visibility > 0) * weights).sum(axis=0) > 0.5),
        peaks=(peaks * weights).sum(axis=0),
    )


def _nearness(offsets: np.ndarray, side: float) -> np.ndarray:
    return np.exp((offsets**2).sum(axis=-1) / (-2 * (_AGREEMENT * side) ** 2))
