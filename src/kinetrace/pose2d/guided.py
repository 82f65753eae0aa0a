"""A second pass over one view, in ROIs placed where the other cameras say that each person is."""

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
from kinetrace.pose2d.backend import PoseBackend
from kinetrace.pose2d.config import GuidedConfig
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.tracklet import keypoints_from_poses


@dataclass(frozen=True, eq=False)
class ExpectedKeypoints:
    """One person in one view.

    Attributes:
        keypoints: what the view itself found.
        pixels: (T, J, 2) the reprojected keypoints in every frame of the view; NaN where unknown.
    """

    keypoints: Keypoints
    pixels: np.ndarray


@dataclass(frozen=True, eq=False)
class _GuidedCrop:
    """A frame in which to estimate a person again, with the agreement that the first pass reached."""

    person: int
    row: int
    roi_side: float
    agreement: float


def reestimate_keypoints(
    video: Video, backend: PoseBackend, frames: np.ndarray, times: np.ndarray, people: Sequence[ExpectedKeypoints]
) -> dict[int, Keypoints]:
    """Returns new keypoints, by index in `people`, for those whom the second pass found or corrected."""
    if (model := backend.refinement_model) is None:
        return {}
    config = backend.config.guided
    crops = [crop for n, person in enumerate(people) for crop in _plan_crops(n, person, frames, video.size, config)]
    crops.sort(key=lambda crop: crop.row)
    budget_per_frame = config.budget_factor * backend.config.follower.refinement_per_frame
    budget = config.initial_budget + int(budget_per_frame * len(frames))
    failures, resume_rows = [0] * len(people), [0] * len(people)
    improved: dict[int, dict[int, Pose]] = {}

    def estimate(job: tuple[_GuidedCrop, Frame]) -> tuple[Pose, float]:
        crop, frame = job
        pixels, skeleton = people[crop.person].pixels[crop.row], people[crop.person].keypoints.skeleton
        pose, limbs = model.estimate_at(frame, pixels, skeleton), skeleton.indices(LIMB_JOINTS)
        confidence = pose.visibility * pose.peaks * 2
        return pose, float(_agreement(pose.points, confidence, pixels, config.max_distance * crop.roi_side, limbs))

    by_frame = {int(frames[row]): list(group) for row, group in itertools.groupby(crops, lambda crop: crop.row)}
    with ThreadPoolExecutor(usable_cores()) as pool, closing(video.read_indices(list(by_frame))) as decoded:
        while budget > 0 and (block := list(itertools.islice(decoded, usable_cores()))):
            jobs = [(crop, frame) for frame in block for crop in by_frame[frame.index]]
            jobs = [(crop, frame) for crop, frame in jobs if crop.row >= resume_rows[crop.person]]
            for (crop, frame), (pose, agreement) in zip(jobs, pool.map(estimate, jobs), strict=True):
                person = crop.person
                if agreement >= max(crop.agreement + config.min_gain, config.min_agreement):
                    improved.setdefault(person, {})[frame.index], failures[person] = pose, 0
                else:
                    budget, failures[person] = budget - 1, failures[person] + 1
                    resume_rows[person] = crop.row + config.pause_frames * (failures[person] >= config.max_failures)
    frame_times = dict(zip(frames.tolist(), times.tolist(), strict=True))
    return {
        person: _replace_rows(people[person].keypoints, keypoints_from_poses(poses, frame_times))
        for person, poses in improved.items()
    }


def _plan_crops(
    person: int, expected: ExpectedKeypoints, frames: np.ndarray, size: tuple[int, int], config: GuidedConfig
) -> list[_GuidedCrop]:
    """Lists the frames in which most of the person should be in view, but the view's keypoints disagree."""
    pixels, found = expected.pixels, expected.keypoints
    limbs, torso = found.skeleton.indices(LIMB_JOINTS), found.skeleton.indices(TORSO_JOINTS)
    inside = ((pixels[:, limbs] > 0) & (pixels[:, limbs] < size)).all(axis=-1).mean(axis=1)
    in_view = (inside >= config.min_in_view) & np.isfinite(pixels[:, torso]).all(axis=(1, 2))
    sides, agreement, rows = np.zeros(len(frames)), np.zeros(len(frames)), np.searchsorted(frames, found.frames)
    sides[in_view] = [Roi.around_keypoints(points, found.skeleton).side for points in pixels[in_view]]
    if len(rows):
        max_distance_px = config.max_distance * sides[rows, None]
        agreement[rows] = _agreement(found.points, found.confidence, pixels[rows], max_distance_px, limbs)
    poor_rows = np.flatnonzero(in_view & (agreement < config.poor_agreement)).tolist()
    return [_GuidedCrop(person, row, float(sides[row]), float(agreement[row])) for row in poor_rows]


def _agreement(
    points: np.ndarray,
    confidence: np.ndarray,
    expected: np.ndarray,
    max_distance_px: np.ndarray | float,
    limbs: list[int],
) -> np.ndarray:
    """Returns the fraction of the limb keypoints that are confident and near their expected positions."""
    near = np.linalg.norm(points[..., limbs, :] - expected[..., limbs, :], axis=-1) < max_distance_px
    return np.mean(near & (confidence[..., limbs] >= CONFIDENCE_THRESHOLD), axis=-1)


def _replace_rows(old: Keypoints, new: Keypoints) -> Keypoints:
    return Keypoints.join([old.take(~np.isin(old.frames, new.frames)), new]) if len(old.frames) else new
