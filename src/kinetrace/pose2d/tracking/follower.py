"""Follows one person from frame to frame, forwards or backwards, in ROIs predicted from the poses before."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinetrace.core.arrays import equal_part_size
from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.interfaces import RoiPoseEstimator
from kinetrace.pose2d.pose import Pose, fuse_poses
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking import flow

_MAX_RETRIED_MISSES = 2  # after this many failed frames in a row, other ROIs are no longer tried
_MAX_FLIPPED_SPAN = 4  # frames: the middle of a longer span anchors optical flow, and so is never flipped


class FollowResult(NamedTuple):
    """What a follower found in some frames.

    Attributes:
        poses: by frame number.
        pending: more or better poses, on which other cores are at work.
        last_roi: where the person was last seen.
    """

    poses: dict[int, Pose]
    pending: list[Future[dict[int, Pose]]]
    lost: bool
    last_roi: Roi

    def collect(self) -> dict[int, Pose]:
        """Waits for the pending poses, and returns all of them by frame number."""
        return self.poses | {index: pose for future in self.pending for index, pose in future.result().items()}


class RoiFollower:
    """Each ROI depends on the poses before it, so only one core can work on this sequence.

    The follower strides over frames, the further the calmer the person is, and leaves them to other cores. Those are
    filled by optical flow, and where that fails, by the network in ROIs interpolated from both sides.

    Hard frames are run again with the refinement model, from a budget that grows with each frame. That bounds the cost
    of someone who is always hard to see.

    Args:
        fps: of the video, which decides whether alternate frames are flipped, and whether any are always skipped.
        frame, pose: where to start.
        budget_fraction: of the largest refinement budget, that is there at the start.
    """

    def __init__(
        self,
        pose_model: RoiPoseEstimator,
        refinement_model: RoiPoseEstimator,
        pool: Executor,
        config: PoseConfig,
        fps: float,
        frame: Frame,
        pose: Pose,
        budget_fraction: float,
    ) -> None:
        self._pose_model, self._refinement_model, self._pool = pose_model, refinement_model, pool
        self._config, self._flow_config = config.follower, config.flow
        self._subject_config = config.subjects
        self._alternates_flips = fps >= self._config.min_alternating_flip_fps
        self._frame, self._pose, self._estimated_at = frame, pose, frame.time
        self._previous: tuple[float, Roi] | None = None  # the time and ROI of the pose before the last
        self._mean_score = pose.score
        self._budget = self._config.max_budget * budget_fraction
        self._misses = 0
        self._stride = 1
        self._min_stride = min(2 if fps >= self._config.min_striding_fps else 1, self._config.max_stride_frames)
        self.lost = self._flipped = self._calm = False

    def follow(self, frames: Sequence[Frame], sparse: bool = False) -> FollowResult:
        """Goes on until the frames end or the person is lost.

        If `sparse`, it does only what it takes not to lose them: it strides further, interpolates in between,
        and follows someone who hardly moves by optical flow.
        """
        poses, pending, position = dict[int, Pose](), list[Future[dict[int, Pose]]](), 0
        while position < len(frames) and not self.lost:
            # Equal strides reach the last frame with no short one left over.
            ahead = frames[position : position + equal_part_size(len(frames) - position, self._stride)]
            if (found := self._advance(ahead, sparse, pending)) is None:
                self._stride = self._min_stride if len(ahead) > self._min_stride else 1
            else:
                poses |= found
                position += len(ahead)
        return FollowResult(poses, pending, self.lost, self._pose.roi)

    def _advance(
        self, ahead: Sequence[Frame], sparse: bool, pending: list[Future[dict[int, Pose]]]
    ) -> dict[int, Pose] | None:
        """Finds the pose in the last of the frames `ahead`, and adds the work on the others to `pending`.

        Returns the poses that are known so far, or None if a shorter stride should be tried.
        """
        config, frame, steps = self._config, ahead[-1], len(ahead)
        roi, flipped = self._predict_roi(frame.time), self._flips_next(steps) if steps > 1 else self._is_flipped(frame)
        pose = self._track_by_flow(frame) if sparse and steps > 1 else None
        pose = pose or self._estimate(frame, roi, flipped, self._pose)
        reliable = pose.score >= config.poor_score and roi.mismatch(pose.roi) <= config.severe_mismatch
        if steps > 1 and not reliable and not self._is_usable(roi, pose, steps):
            return None

        self._flipped = flipped
        self._budget = min(self._budget + config.refinement_per_frame * steps, config.max_budget)
        hard = not (sparse and reliable) and self._needs_refinement(roi, pose)
        if hard and reliable:
            # It is good enough to place the next ROI, so the follower need not wait for the refinement.
            pending.append(self._pool.submit(self._refine, self._spend_on_refinement(), frame, roi, flipped, [pose]))
        elif hard:
            pose = self._recover(frame, roi, flipped, pose)
        if pose.score < config.lost_score:
            self._miss(frame)
            return {}

        interval = [self._frame, *ahead]
        between = _interpolate_poses(interval, self._pose, pose) if sparse else {}
        if steps > 1 and not sparse:
            pending.append(self._pool.submit(self._fill_skipped, interval, self._pose, pose))
        self._accept(frame, pose, steps, hard, self._subject_config.stride_factor if sparse else 1)
        return between | {frame.index: pose}

    def _miss(self, frame: Frame) -> None:
        self._misses, self._stride = self._misses + 1, 1
        overdue = self._misses > 1 and abs(frame.time - self._frame.time) > self._config.max_miss_s
        self.lost = overdue or self._misses > self._config.max_misses

    def _predict_roi(self, time: float) -> Roi:
        """Extrapolates the ROI's centre and rotation, and smooths its size."""
        config, last = self._config, self._pose.roi
        if self._previous is None:
            return last
        previous_time, previous = self._previous
        ahead = min((time - self._frame.time) / (self._frame.time - previous_time), config.max_extrapolation)
        moved = previous.interpolate(last, 1 + ahead * config.position_momentum)
        rotated = previous.interpolate(last, 1 + ahead * config.rotation_momentum)
        return Roi(moved.x, moved.y, previous.interpolate(last, config.size_update).side, rotated.angle)

    def _estimate(self, frame: Frame, roi: Roi, flipped: bool, *like: Pose) -> Pose:
        flips = (False, True) if self._config.flip_test else (flipped,)
        like = like if self._config.narrow_crops else ()
        return fuse_poses([self._pose_model.estimate(frame, self._snap(roi), flip, like) for flip in flips])

    def _track_by_flow(self, frame: Frame) -> Pose | None:
        """Returns the last pose moved to this frame by optical flow, if the network has confirmed it lately."""
        if not self._config.use_flow or abs(frame.time - self._estimated_at) > self._subject_config.max_flow_s:
            return None
        return flow.track_pose(self._frame, frame, self._pose, self._flow_config)

    def _snap(self, roi: Roi) -> Roi:
        return roi.snap() if self._config.snap_rois else roi

    def _is_flipped(self, frame: Frame) -> bool:
        """Flipping every other frame costs nothing, and `remove_jitter` then averages the plain and flipped results."""
        return self._alternates_flips and frame.index % 2 == 1

    def _flips_next(self, steps: int) -> bool:
        """Returns whether to flip the frame that ends a stride. `flow.average_along_flow` averages it with the last.

        For someone who is calm and clearly visible, that gains nothing.
        """
        useful = steps <= self._min_stride or self._mean_score < self._config.clear_score
        return self._alternates_flips and useful and not self._flipped

    def _accept(self, frame: Frame, pose: Pose, steps: int, hard: bool, stride_factor: float) -> None:
        """Moves on to this pose, `steps` frames after the last, and chooses the next stride."""
        config = self._config
        period = abs(frame.time - self._frame.time) / (steps + self._misses)
        mismatch_per_frame = self._pose.roi.mismatch(pose.roi) / steps
        limit = min(
            config.max_stride_frames,
            config.max_stride_s / period,
            config.max_stride_mismatch / max(mismatch_per_frame, 1e-6),
        )
        self._stride = max(self._min_stride, 0 if hard else int(stride_factor * min(limit, 2 * steps + 1)))
        self._calm = limit >= config.calm_stride_frames
        self._mean_score += (pose.score - self._mean_score) * -math.expm1(-period * steps)  # over about a second
        self._previous = (self._frame.time, self._pose.roi)
        self._frame, self._pose, self._misses = frame, pose, 0
        self._estimated_at = self._estimated_at if pose.interpolated else frame.time

    def _fill_skipped(self, frames: list[Frame], first: Pose, last: Pose) -> dict[int, Pose]:
        poses = zip(frames[1:-1], self._bisect(frames, first, last), strict=True)
        return {frame.index: pose for frame, pose in poses if pose.score >= self._config.lost_score}

    def _bisect(self, frames: list[Frame], first: Pose, last: Pose, strict: bool = False) -> list[Pose]:
        """Returns poses for `frames[1:-1]`. Where flow fails, the network runs halfway and each half is tried again."""
        if len(frames) == 2:
            return []
        if self._config.use_flow and (poses := flow.propagate_poses(frames, first, last, self._flow_config, strict)):
            return poses
        half = len(frames) // 2
        roi = first.roi.interpolate(last.roi, half / (len(frames) - 1))
        flipped = len(frames) <= _MAX_FLIPPED_SPAN and self._is_flipped(frames[half])
        anchor = middle = self._estimate(frames[half], roi, flipped, first, last)
        if middle.score < self._config.poor_score:
            # It may be of someone else, so it neither places the other ROIs nor starts a flow.
            anchor = replace(middle, roi=roi, visibility=0 * middle.visibility)
        # Where the estimates of a calm person disagree, more of them help to tell which is right.
        strict = strict or len(frames) - 1 > self._config.calm_stride_frames
        before = self._bisect(frames[: half + 1], first, anchor, strict)
        return [*before, middle, *self._bisect(frames[half:], anchor, last, strict)]

    def _is_usable(self, roi: Roi, pose: Pose, steps: int) -> bool:
        """Returns whether to keep an unreliable pose at the end of a stride, as a shorter one would do no better."""
        config = self._config
        usual = steps <= self._min_stride or pose.score >= self._mean_score - config.score_drop
        return usual and pose.score >= config.lost_score and roi.mismatch(pose.roi) <= config.severe_mismatch

    def _needs_refinement(self, roi: Roi, pose: Pose) -> bool:
        config, mismatch = self._config, roi.mismatch(pose.roi)
        if pose.score < config.lost_score or mismatch > config.severe_mismatch:
            return True
        if pose.score < self._mean_score - config.score_drop or mismatch > config.slight_mismatch:
            return self._budget >= 1
        # The budget is kept for sudden trouble. Someone who is quick and always hard to see gets only the surplus.
        spare = self._budget >= config.spare_budget and not self._calm
        return pose.score < config.doubtful_score and spare

    def _recover(self, frame: Frame, roi: Roi, flipped: bool, failed: Pose) -> Pose:
        """Tries other ROIs, and then the refinement model.

        The usual cause is an ROI that is rotated wrongly or too tight. A vault or a somersault does both at once.
        """
        config, poses = self._config, [failed]
        retries = [self._pose.roi] if config.retry_previous_roi else []
        retries += [roi.adjust(scale, rotation) for scale, rotation in config.retry_rois]
        retries += [roi.adjust(scale)._replace(angle=0.0) for scale in config.retry_upright_scales]
        good_score = min(config.poor_score, self._mean_score - config.score_drop)
        for retry in retries if self._misses < _MAX_RETRIED_MISSES else ():
            if max(pose.score for pose in poses) >= good_score or self._budget < 1:
                break
            poses.append(self._pose_model.estimate(frame, self._snap(retry)))
            self._budget -= config.retry_cost
        promising = max(pose.score for pose in poses) >= config.lost_score / 2 or not self._misses
        model = self._spend_on_refinement() if promising else None
        return self._refine(model, frame, roi, flipped, poses)[frame.index]

    def _spend_on_refinement(self) -> RoiPoseEstimator:
        """Returns the refinement model if the budget allows, and otherwise the ordinary one."""
        if self._budget < 1:
            return self._pose_model
        self._budget -= 1
        return self._refinement_model

    def _refine(
        self, model: RoiPoseEstimator | None, frame: Frame, roi: Roi, flipped: bool, poses: list[Pose]
    ) -> dict[int, Pose]:
        """Adds the model's estimate, with the opposite flip, and fuses those that are of this person."""
        if model:
            best = max(poses, key=lambda pose: pose.score)
            best_roi = best.roi if best.score >= self._config.lost_score else roi
            poses = [*poses, model.estimate(frame, self._snap(best_roi), not flipped)]
        max_distance = self._config.other_person_distance * roi.side
        return {frame.index: fuse_poses([poses[0], *(p for p in poses[1:] if roi.distance(p.roi) <= max_distance)])}


def _interpolate_poses(frames: Sequence[Frame], first: Pose, last: Pose) -> dict[int, Pose]:
    """Returns poses for `frames[1:-1]` by frame number, on straight lines between those at the ends."""
    template = replace(first, visibility=np.minimum(first.visibility, last.visibility), points_3d=None)
    fractions = {
        frame.index: (frame.time - frames[0].time) / (frames[-1].time - frames[0].time) for frame in frames[1:-1]
    }
    return {
        index: replace(
            template,
            points=first.points + fraction * (last.points - first.points),
            roi=first.roi.interpolate(last.roi, fraction),
            interpolated=True,
        )
        for index, fraction in fractions.items()
    }
