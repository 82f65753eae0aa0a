"""Reads people again, in crops aimed by where other cameras say that they are."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.options import usable_cores
from kinetrace.core.skeleton import LIMB_JOINTS, TORSO_JOINTS
from kinetrace.media.decode.video import Video
from kinetrace.media.frame import Frame
from kinetrace.pose2d.loader import PoseBackend
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.tracklet import keypoints_from_poses

_NEAR = 0.035  # of a crop's side: a keypoint nearer than this to where it is expected agrees
_POOR, _BETTER, _FAIR = 0.55, 0.15, 0.4  # shares of the limb joints that agree
_MOST_MISSES, _PAUSE = 2, 12  # after so many looks in vain, the person is left alone for so many frames
_SAVED_LOOKS, _LOOKS_A_FRAME = 20, 4.0  # the latter in units of `Effort.second_looks`


@dataclass(frozen=True, eq=False)
class ExpectedKeypoints:
    """A person's own `keypoints` in one view, and the (T, J, 2) pixels expected in its every frame; NaN if unknown."""

    keypoints: Keypoints
    pixels: np.ndarray


@dataclass(frozen=True, eq=False)
class _GuidedCrop:
    person: int
    row: int
    side: float
    agreed: float


def reestimate_keypoints(
    video: Video, networks: PoseBackend, frames: np.ndarray, times: np.ndarray, people: Sequence[ExpectedKeypoints]
) -> dict[int, Keypoints]:
    """New keypoints for those people, by their place in the list, whom a second look has found or put right."""
    if (reader := networks.reader) is None:
        return {}
    looks = sorted(
        (look for n, one in enumerate(people) for look in _looks(n, one, frames, video.size)), key=lambda look: look.row
    )
    allowed = _SAVED_LOOKS + int(_LOOKS_A_FRAME * networks.effort.second_looks * len(frames))
    misses, resume = [0] * len(people), [0] * len(people)
    found: dict[int, dict[int, Pose]] = {}

    def read(look: _GuidedCrop, frame: Frame) -> tuple[Pose, float]:
        pixels, skeleton = people[look.person].pixels[look.row], people[look.person].keypoints.skeleton
        pose, limbs = reader.read_at(frame, pixels, skeleton), skeleton.indices(LIMB_JOINTS)
        return pose, float(_agreed(pose.points, pose.visibility * pose.peaks * 2, pixels, look.side, limbs))

    wanted = {int(frames[row]): list(own) for row, own in itertools.groupby(looks, lambda look: look.row)}
    with ThreadPoolExecutor(usable_cores()) as pool, closing(video.read_indices(list(wanted))) as again:
        while allowed > 0 and (block := list(itertools.islice(again, usable_cores()))):
            due = [(look, frame) for frame in block for look in wanted[frame.index] if look.row >= resume[look.person]]
            for (look, frame), (pose, agreed) in zip(due, pool.map(lambda pair: read(*pair), due), strict=True):
                if agreed >= max(look.agreed + _BETTER, _FAIR):
                    found.setdefault(look.person, {})[frame.index], misses[look.person] = pose, 0
                else:
                    allowed, misses[look.person] = allowed - 1, misses[look.person] + 1
                    resume[look.person] = look.row + _PAUSE * (misses[look.person] >= _MOST_MISSES)
    clock = dict(zip(frames.tolist(), times.tolist(), strict=True))
    return {n: _patched(people[n].keypoints, keypoints_from_poses(poses, clock)) for n, poses in found.items()}


def _looks(person: int, expected: ExpectedKeypoints, frames: np.ndarray, size: tuple[int, int]) -> list[_GuidedCrop]:
    """The frames in which most of the person should be in view, and the view does not agree."""
    pixels, own = expected.pixels, expected.keypoints
    limbs, torso = own.skeleton.indices(LIMB_JOINTS), own.skeleton.indices(TORSO_JOINTS)
    inside = ((pixels[:, limbs] > 0) & (pixels[:, limbs] < size)).all(axis=-1).mean(axis=1)
    in_view = (inside >= 0.75) & np.isfinite(pixels[:, torso]).all(axis=(1, 2))
    sides, agreed, rows = np.zeros(len(frames)), np.zeros(len(frames)), np.searchsorted(frames, own.frames)
    sides[in_view] = [Roi.around_keypoints(points, own.skeleton).side for points in pixels[in_view]]
    if len(rows):
        agreed[rows] = _agreed(own.points, own.confidence, pixels[rows], sides[rows, None], limbs)
    due = np.flatnonzero(in_view & (agreed < _POOR)).tolist()
    return [_GuidedCrop(person, row, float(sides[row]), float(agreed[row])) for row in due]


def _agreed(
    points: np.ndarray, confidence: np.ndarray, expected: np.ndarray, side: np.ndarray | float, limbs: list[int]
) -> np.ndarray:
    """The share of the limb joints that are seen clearly where they are expected."""
    near = np.linalg.norm(points[..., limbs, :] - expected[..., limbs, :], axis=-1) < _NEAR * side
    return np.mean(near & (confidence[..., limbs] >= CONFIDENCE_THRESHOLD), axis=-1)


def _patched(old: Keypoints, new: Keypoints) -> Keypoints:
    return Keypoints.join([old.take(~np.isin(old.frames, new.frames)), new]) if len(old.frames) else new
