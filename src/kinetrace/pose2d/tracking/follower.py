"""Follows one person from frame to frame, forwards or backwards."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import NamedTuple

from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.blazepose.networks import BlazePoseLandmarker
from kinetrace.pose2d.pose import Pose, fuse_poses
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking import flow

LOST = 0.3  # the score under which there is no one in the crop
_POOR, _DOUBTFUL = 0.5, 0.65
_MOST_SAVED_LOOKS, _PLENTY_OF_LOOKS, _FEW_LOOKS = 44, 40, 8
_COST_OF_A_PASS = 0.3  # in looks by the referee
_SLOWEST_TO_ALTERNATE = 20  # frames a second
_PATIENCE_S, _MOST_MISSES = 0.25, 8
_LONGEST_LEAP_S, _LONGEST_LEAP = 0.21, 12  # seconds and frames
_CALM_LEAP = 4  # frames


class FollowResult(NamedTuple):
    """Poses by frame number; more or better ones that other cores are at work on; and how it ended."""

    poses: dict[int, Pose]
    to_come: list[Future[dict[int, Pose]]]
    lost: bool
    last: Roi

    def collect(self) -> dict[int, Pose]:
        return self.poses | {index: pose for future in self.to_come for index, pose in future.result().items()}


class RoiFollower:
    """Each crop is aimed by the poses before it, so the frames form a chain that only one core can work on.

    While the person is calm, the chain leaps over frames and leaves them to other cores. Those are followed
    by optical flow, and where that fails, read by the network in crops aimed from both sides.

    Hard frames get a second look, from savings that grow with each frame. That bounds the cost of someone who
    is always hard to see. `savings` is the share of the most that can be saved which is there at the start.
    """

    def __init__(
        self, networks: BlazePoseBackend, pool: Executor, rate: float, frame: Frame, pose: Pose, savings: float
    ) -> None:
        self._networks, self._effort, self._pool = networks, networks.effort, pool
        self._alternates = rate >= _SLOWEST_TO_ALTERNATE
        self._frame, self.pose = frame, pose
        self._earlier: tuple[float, Roi] | None = None
        self._usual_score = pose.score
        self._looks = _MOST_SAVED_LOOKS * savings
        self._misses = 0
        self._leap = 1
        self.lost = False

    def follow(self, frames: Sequence[Frame]) -> FollowResult:
        """Until the frames end or the person is lost."""
        poses, to_come = {}, []
        at = 0
        while at < len(frames) and not self.lost:
            *between, frame = frames[at : at + self._leap]
            aim = self._aim(frame.time)
            pose = self._read(frame, aim, not between and self._mirrors(frame), self.pose)
            if between and (pose.score < _POOR or aim.mismatch(pose.roi) > 2):
                self._leap = 1
                continue
            at += len(between) + 1
            self._looks = min(self._looks + self._effort.second_looks * (len(between) + 1), _MOST_SAVED_LOOKS)
            troubled = self._needs_another_look(aim, pose)
            if troubled and pose.score >= _POOR and aim.mismatch(pose.roi) <= 2:
                # Good enough to aim the next crop by, so the chain need not wait for the second opinion.
                to_come.append(self._pool.submit(self._seconded, self._second_reader(), frame, aim, [pose]))
            elif troubled:
                pose = self._look_again(frame, aim, pose)
            if pose.score < LOST:
                self._misses, self._leap = self._misses + 1, 1
                overdue = self._misses > 1 and abs(frame.time - self._frame.time) > _PATIENCE_S
                self.lost = overdue or self._misses > _MOST_MISSES
                continue
            if between:
                to_come.append(self._pool.submit(self._between, [self._frame, *between, frame], self.pose, pose))
            poses[frame.index] = pose
            self._accept(frame, pose, len(between) + 1, troubled and self._looks >= _FEW_LOOKS)
        return FollowResult(poses, to_come, self.lost, self.pose.roi)

    def _between(self, frames: list[Frame], first: Pose, last: Pose) -> dict[int, Pose]:
        poses = self._bridged(frames, first, last)
        return {frame.index: pose for frame, pose in zip(frames[1:-1], poses, strict=True) if pose.score >= LOST}

    def _bridged(self, frames: list[Frame], first: Pose, last: Pose) -> list[Pose]:
        """For `frames[1:-1]`. Where flow fails, the network reads the middle frame, and each half is tried again."""
        if len(frames) == 2:
            return []
        if not self._effort.thorough and (poses := flow.propagate_poses(frames, first, last)):
            return poses
        at = len(frames) // 2
        aim = first.roi.interpolate(last.roi, at / (len(frames) - 1))
        middle = self._read(frames[at], aim, len(frames) <= 4 and self._mirrors(frames[at]), first, last)
        # A poor reading may be of someone else, so it neither aims the other crops nor starts a flow.
        anchor = middle if middle.score >= _POOR else replace(middle, roi=aim, visibility=0 * middle.visibility)
        return [*self._bridged(frames[: at + 1], first, anchor), middle, *self._bridged(frames[at:], anchor, last)]

    def _aim(self, time: float) -> Roi:
        """The hips and the turn go on as they were; size is too noisy to extrapolate."""
        last = self.pose.roi
        if self._earlier is None:
            return last
        earlier_time, earlier = self._earlier
        ahead = min((time - self._frame.time) / (self._frame.time - earlier_time), 3)
        moved, turned = (earlier.interpolate(last, 1 + ahead * trust) for trust in (0.8, 0.4))
        return Roi(moved.x, moved.y, earlier.interpolate(last, 0.75).side, turned.angle)

    def _read(self, frame: Frame, region: Roi, mirrored: bool, *like: Pose) -> Pose:
        sides = (False, True) if self._effort.thorough else (mirrored,)
        return fuse_poses([self._networks.pose_model.estimate(frame, region.snap(), side, like) for side in sides])

    def _mirrors(self, frame: Frame) -> bool:
        """Mirroring every other frame is free, and `steadied` then averages the two opinions."""
        return self._alternates and frame.index % 2 == 1

    def _needs_another_look(self, aim: Roi, pose: Pose) -> bool:
        if pose.score < LOST or aim.mismatch(pose.roi) > 2:
            return True
        worse = pose.score < self._usual_score - 0.1 or aim.mismatch(pose.roi) > 1
        # What is saved is kept for sudden trouble. Someone who is quick and always hard to see gets what is over.
        spare = self._looks >= _PLENTY_OF_LOOKS and self._leap < _CALM_LEAP
        return self._looks >= 1 if worse else pose.score < _DOUBTFUL and spare

    def _look_again(self, frame: Frame, aim: Roi, first: Pose) -> Pose:
        poses = [first]
        # A crop that is turned or too tight is the usual cause; a vault or a somersault does both at once.
        others = (self.pose.roi, aim.adjust(1.1, 0.6), aim.adjust(1.1, -0.6), aim.adjust(1.3)._replace(angle=0.0))
        for region in others if self._misses < 2 else ():
            if max(pose.score for pose in poses) >= min(_POOR, self._usual_score - 0.1) or self._looks < 1:
                break
            poses.append(self._networks.pose_model.estimate(frame, region.snap()))
            self._looks -= _COST_OF_A_PASS
        worth_it = max(pose.score for pose in poses) >= LOST / 2 or not self._misses
        return self._seconded(self._second_reader() if worth_it else None, frame, aim, poses)[frame.index]

    def _second_reader(self) -> BlazePoseLandmarker:
        """The referee, if a look can be paid for."""
        if self._looks < 1:
            return self._networks.pose_model
        self._looks -= 1
        return self._networks.refinement_model

    def _seconded(
        self, reader: BlazePoseLandmarker | None, frame: Frame, aim: Roi, poses: list[Pose]
    ) -> dict[int, Pose]:
        if reader:
            best = max(poses, key=lambda pose: pose.score)
            region = best.roi if best.score >= LOST else aim
            poses = [*poses, reader.estimate(frame, region.snap(), not self._mirrors(frame))]
        return {frame.index: fuse_poses([poses[0], *(pose for pose in poses[1:] if not _someone_else(aim, pose))])}

    def _accept(self, frame: Frame, pose: Pose, frames: int, troubled: bool) -> None:
        period = abs(frame.time - self._frame.time) / (frames + self._misses)
        change_a_frame = self.pose.roi.mismatch(pose.roi) / frames
        reach = min(_LONGEST_LEAP, _LONGEST_LEAP_S / period, 1.2 / max(change_a_frame, 1e-6), 2 * frames + 1)
        self._leap = 1 if troubled else max(1, int(reach))
        self._usual_score += (pose.score - self._usual_score) * -math.expm1(-period * frames)
        self._earlier = (self._frame.time, self.pose.roi)
        self._frame, self.pose, self._misses = frame, pose, 0


def _someone_else(aim: Roi, pose: Pose) -> bool:
    return math.dist(aim[:2], pose.roi[:2]) > 0.3 * aim.side
