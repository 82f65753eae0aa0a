"""What the trackers share: pose similarity, pose NMS, and two ways to match the rows and columns of a cost matrix."""

from collections.abc import Sequence

import numpy as np

from kinetrace.pose2d.config import DuplicateConfig
from kinetrace.pose2d.pose import Pose, fuse_poses, keypoint_kernel, main_joints


def pose_similarity(first: Pose, second: Pose) -> float:
    """Returns the fraction of the keypoints visible in both that coincide, with left and right either way round."""
    side = (first.roi.side + second.roi.side) / 2
    if abs(first.roi.x - second.roi.x) > side or abs(first.roi.y - second.roi.y) > side:
        return 0.0
    similarities, (joints, mirror_joints) = [], main_joints(first.skeleton)
    for second_joints in (joints, mirror_joints):
        agreement = keypoint_kernel(first.points[joints] - second.points[second_joints], side)
        weights = np.minimum(first.visibility[joints], second.visibility[second_joints])
        similarities.append(float(agreement @ weights / (weights.sum() + 0.5)))
    return max(similarities)


def is_ghost(pose: Pose, other: Pose, config: DuplicateConfig) -> bool:
    """Returns whether `pose` is a second skeleton on the other's body. A badly placed ROI gives one, often inverted."""
    if not config.suppress_ghosts or pose.roi.distance(other.roi) > (pose.roi.side + other.roi.side) / 2:
        return False
    joints, _ = main_joints(pose.skeleton)
    inside = pose.visibility[joints] > 0
    coverage = other.covers(pose.points[joints][inside]).sum() / max(inside.sum(), 1)
    if pose.roi.angle_between(other.roi) > config.rotated_ghost_rad:
        return coverage > config.rotated_ghost_coverage
    weaker = pose.score < other.score - config.weak_ghost_margin
    return coverage > (config.weak_ghost_coverage if weaker else config.ghost_coverage)


def pose_nms(poses: Sequence[Pose], min_similarity: float) -> list[int]:
    """Returns the indices of the poses that no better pose resembles, best first."""
    return [group[0] for group in _group_poses(poses, min_similarity)]


def merge_duplicates(poses: Sequence[Pose], config: DuplicateConfig, known: Sequence[Pose] = ()) -> list[Pose]:
    """Returns one fused pose for each person who is not already `known`, best first. Ghosts are dropped."""
    groups = _group_poses(poses, config.min_similarity, known, config)
    return [fuse_poses([poses[index] for index in group]) for group in groups]


def _group_poses(
    poses: Sequence[Pose], min_similarity: float, known: Sequence[Pose] = (), ghosts: DuplicateConfig | None = None
) -> list[list[int]]:
    """Puts each pose, best first, with the first group whose leader it resembles. Returns the groups of new people."""
    groups: list[tuple[Pose, list[int]]] = [(pose, []) for pose in known]
    for index, pose in sorted(enumerate(poses), key=lambda item: -item[1].score):
        group = next((group for leader, group in groups if pose_similarity(leader, pose) >= min_similarity), None)
        if group is not None:
            group.append(index)
        elif not (ghosts and any(is_ghost(pose, leader, ghosts) for leader, _ in groups)):
            groups.append((pose, [index]))
    return [group for _, group in groups[len(known) :]]


def match_unambiguous(
    costs: np.ndarray, max_cost: float, rival_ratio: float, rival_margin: float = 0.0
) -> list[tuple[int, int]]:
    """Returns the (row, column) pairs that cost less than `max_cost` and have no rival.

    A rival is another entry of the same row or column that costs at most `rival_ratio` times as much, plus the margin.
    """
    limits = (rival_ratio * costs + rival_margin)[..., None]
    rivals = (costs[:, None, :] <= limits).sum(axis=2) + (limits >= costs.T).sum(axis=2) - 2
    return [(row, column) for row, column in np.argwhere((costs < max_cost) & (rivals == 0)).tolist()]


def match_optimal(costs: np.ndarray, max_cost: float) -> list[tuple[int, int]]:
    """Returns the (row, column) pairs of the cheapest assignment, in which staying unmatched costs `max_cost`.

    No pair costs more than staying unmatched, so a row with no good match never pushes another off its best one.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and most runs do without

    pairs = zip(*linear_sum_assignment(np.fmin(costs, max_cost)), strict=True)
    return [(row, column) for row, column in pairs if costs[row, column] < max_cost]
