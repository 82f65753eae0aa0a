"""One estimate of one person in one frame, and how several become one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS
from kinetrace.pose2d.clothing import BODY_SAMPLES
from kinetrace.pose2d.region import Region

_MAIN = np.array(BLAZEPOSE.indices(("nose", *LIMB_JOINTS)))
_MAIN_MIRRORED = np.array(BLAZEPOSE.mirror)[_MAIN]
_AGREEMENT = 0.035  # of a crop's side: estimates of a joint that lie closer are the same answer
_LIMB_REACH = 0.045  # of a crop's side: about the thickness of a thigh


@dataclass(frozen=True, eq=False, slots=True)
class Pose:
    """`BLAZEPOSE` joints.

    Attributes:
        points: (J, 2) pixels; those outside the picture are guesses.
        visibility: (J,) 0 to 1, and 0 outside the picture.
        peaks: (J,) 0 to 1, the height of each joint's heatmap at its point.
        presence: 0 to 1 that there is a person at all.
        region: the crop that would frame this pose best.
        colours: from `clothing.sample`.
        score: 0 to 1. Presence is near 1 on many a wrong pose; the peaks are what tells good from bad.
    """

    points: np.ndarray
    visibility: np.ndarray
    peaks: np.ndarray
    presence: float
    region: Region
    colours: np.ndarray
    score: float = field(init=False)

    def __post_init__(self) -> None:
        weights = np.sqrt(self.visibility[_MAIN])
        object.__setattr__(self, "score", self.presence * float(self.peaks[_MAIN] @ weights / (weights.sum() + 0.5)))

    def likeness(self, other: "Pose") -> float:
        """The share of the less seen body's joints that lie on the other's, whichever way round their sides are."""
        side = (self.region.side + other.region.side) / 2
        if abs(self.region.x - other.region.x) > side or abs(self.region.y - other.region.y) > side:
            return 0.0
        shares = []
        for theirs in (_MAIN, _MAIN_MIRRORED):
            near = _nearness(self.points[_MAIN] - other.points[theirs], side)
            weights = np.minimum(self.visibility[_MAIN], other.visibility[theirs])
            shares.append(float(near @ weights / (weights.sum() + 0.5)))
        return max(shares)

    def covers(self, points: np.ndarray) -> np.ndarray:
        """(N,) whether (N, 2) pixels lie on this body."""
        body = np.concatenate([BODY_SAMPLES @ self.points, self.points])
        return ((points[:, None] - body) ** 2).sum(axis=-1).min(axis=1) < (_LIMB_REACH * self.region.side) ** 2

    def is_ghost_of(self, other: "Pose") -> bool:
        """Given a badly aimed crop, the network draws a second skeleton on a body, often upside down."""
        if math.dist(self.region[:2], other.region[:2]) > (self.region.side + other.region.side) / 2:
            return False
        inside = self.visibility[_MAIN] > 0
        covered = other.covers(self.points[_MAIN][inside]).sum() / max(inside.sum(), 1)
        turned = abs(math.remainder(self.region.angle - other.region.angle, math.tau)) > 0.9
        return covered > (0.2 if turned else 0.6 if self.score < other.score - 0.12 else 0.8)


def fuse(poses: Sequence[Pose]) -> Pose:
    """Each joint goes where most estimates agree, those with sharp peaks counting most."""
    best = max(poses, key=lambda pose: pose.score)
    if len(poses) == 1:
        return best
    points, peaks = np.stack([pose.points for pose in poses]), np.stack([pose.peaks for pose in poses])
    trust = np.array([(pose.score + 1e-3) / (best.score + 1e-3) for pose in poses], np.float32) ** 5
    support = _nearness(points[:, None] - points, best.region.side) * (trust[:, None] * (peaks + 0.05) ** 2)
    weights = support[support.sum(axis=1).argmax(axis=0), :, np.arange(len(BLAZEPOSE))].T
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
