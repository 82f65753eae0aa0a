"""Saves the work on bystanders when only the most prominent people, the subjects, are asked for.

Who they are is known only once the whole video is tracked and linked. So someone who is outranked so far is still
followed, but sparsely, with interpolated poses in between. If such a person turns out to be a subject, those frames are
estimated afterwards.
"""

from collections import deque
from collections.abc import Collection, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import usable_cores
from kinetrace.media.frame import Frame
from kinetrace.media.source import FrameSource
from kinetrace.pose2d.config import PoseConfig, SubjectConfig
from kinetrace.pose2d.interfaces import RoiPoseEstimator
from kinetrace.pose2d.pose import Pose, fuse_poses
from kinetrace.pose2d.prominence import RunningProminence, measure_prominence
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.tracklet import Tracklet, keypoints_from_poses, remove_jitter
from kinetrace.pose2d.truncation import drop_truncated_legs


def choose_bystanders(tracks: Sequence[RunningProminence], fps: float, config: SubjectConfig) -> list[bool]:
    """Returns for each of the tracks in view whether enough others outrank it, both in total and for each frame.

    By the total alone, every newcomer would be a bystander; by the mean alone, a close passer-by would be the subject.
    Each is given the benefit of the doubt that they are about to move.
    """

    def is_bystander(track: RunningProminence) -> bool:
        mean = track.mean(active_frames=config.assumed_activity_s * fps) / config.max_prominence_ratio
        ahead = sum(mean < other.mean() and mean * track.frames < other.mean() * other.frames for other in tracks)
        return config.count is not None and track.frames > 0 and ahead >= config.count

    return list(map(is_bystander, tracks))


def prominence_to_beat(
    tracks: Collection[RunningProminence], in_view: Collection[RunningProminence], frames: int, config: SubjectConfig
) -> float:
    """Returns the prominence per frame that someone would have needed in all `frames` so far to be a subject.

    It is 0 unless the subjects are all `in_view`, since one who is missing must be found again.
    """
    if config.count is None or len(tracks) < config.count:
        return 0.0
    totals = {track: track.mean() * track.frames for track in tracks}
    least = sorted(totals.values())[-config.count]
    return least / frames if all(track in in_view for track, total in totals.items() if total >= least) else 0.0


def complete_subjects(
    people: Sequence[Tracklet],
    source: FrameSource,
    models: tuple[RoiPoseEstimator, RoiPoseEstimator],
    pool: Executor,
    config: PoseConfig,
) -> list[Keypoints]:
    """Returns everyone, the most prominent first. The subjects have no interpolated pose left; the others do.

    `models` are the pose model and the refinement model.
    """
    corners = np.array([(0, 0), source.size], float)
    ranked = sorted(people, key=lambda p: -measure_prominence(drop_truncated_legs(p.keypoints, lambda: corners)))
    subjects, others = ranked[: config.subjects.count], ranked[config.subjects.count :]
    wanted: dict[int, list[tuple[int, int]]] = {}  # the subjects and their rows, by frame number
    for number, person in enumerate(subjects):
        for row in np.flatnonzero(person.interpolated_or_blank).tolist():
            wanted.setdefault(int(person.keypoints.frames[row]), []).append((number, row))

    def estimate(frame: Frame, number: int, row: int) -> tuple[int, int, Pose]:
        keypoints = subjects[number].keypoints
        roi = Roi(*subjects[number].rois[row].tolist())
        if np.isfinite(keypoints.points[row]).any():
            roi = roi._replace(angle=Roi.around_keypoints(keypoints.points[row], keypoints.skeleton).angle)
        flipped = source.rate >= config.follower.min_alternating_flip_fps and frame.index % 2 == 1
        poses = [models[0].estimate(frame, roi.snap(), flipped)]
        if poses[0].score < config.follower.poor_score:
            poses.append(models[1].estimate(frame, roi.snap(), not flipped))
        return number, frame.index, fuse_poses(poses)

    running, results = deque[Future[tuple[int, int, Pose]]](), []
    for frame in source.read_indices(sorted(wanted)):
        running.extend(pool.submit(estimate, frame, *place) for place in wanted[frame.index])
        while len(running) > 2 * usable_cores():  # each holds its frame in memory
            results.append(running.popleft().result())
    results += [future.result() for future in running]
    completed = [
        _replace_interpolated(person, {index: pose for owner, index, pose in results if owner == number}, config)
        for number, person in enumerate(subjects)
    ]
    return [*completed, *(person.keypoints for person in others)]


def _replace_interpolated(person: Tracklet, poses: dict[int, Pose], config: PoseConfig) -> Keypoints:
    """A frame in which the model finds nobody is left out, as the follower would leave it out."""
    keypoints = person.keypoints
    kept = keypoints.take(~person.interpolated_or_blank)
    if not (poses := {index: pose for index, pose in poses.items() if pose.score >= config.follower.lost_score}):
        return kept if len(kept.frames) else replace(keypoints, confidence=0 * keypoints.confidence)
    times = dict(zip(keypoints.frames.tolist(), keypoints.times.tolist(), strict=True))
    return remove_jitter(Keypoints.join([kept, keypoints_from_poses(poses, times)]), config.linking.max_jitter)
