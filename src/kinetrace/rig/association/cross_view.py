"""Cross-view association: which detections of one frame, at most one from each view, show the same person.

Distances are in statures. `rows` are (D,) indices of the frame's detections, and G counts groups.
"""

from dataclasses import dataclass, fields

import numpy as np

from kinetrace.rig.association.config import AssociationConfig
from kinetrace.rig.association.detections import (
    COMMON_JOINT_COUNT,
    COMMON_SKELETON,
    MIN_JOINTS,
    RayDetections,
    row_medians,
)
from kinetrace.rig.triangulation import INLIER_THRESHOLD_STATURES, mirror_indices, triangulate_rays


@dataclass(frozen=True, eq=False)
class PoseGroups:
    """Groups of detections that each show one person in one frame.

    Attributes:
        members: (G, C) detection indices; -1 where a view has none.
        poses: (G, J, 3) the triangulated joints of `COMMON_SKELETON`; NaN where no two rays intersect.
        statures: (G,) in world units.
    """

    members: np.ndarray
    poses: np.ndarray
    statures: np.ndarray

    def take(self, rows: np.ndarray | list[int]) -> "PoseGroups":
        return PoseGroups(self.members[rows], self.poses[rows], self.statures[rows])

    @classmethod
    def join(cls, parts: list["PoseGroups"]) -> "PoseGroups":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def group_detections(
    detections: RayDetections, rows: np.ndarray, predicted: np.ndarray, statures: np.ndarray, config: AssociationConfig
) -> PoseGroups:
    """Groups one frame's detections, given the (P, J, 3) predicted poses and (P,) statures of tracked people.

    Predicted people whom three views confirm are selected first. Only the remaining detections are tried in pairs, so
    the cost is linear in the number of views, and a group of only two views must compete again in every frame.
    """
    selector = _GreedySelector(detections, rows, config)
    if len(predicted):
        costs = pose_costs(detections, rows, predicted, statures, config)[0]
        members = assign_greedily(detections, rows, costs, config.max_prediction_residual)
        selector.add_candidates(members, config.prediction_bonus)
        selector.select(min_views=3)
    selector.add_candidates(_candidate_pairs(detections, rows[selector.unclaimed], config), 1.0)
    selector.select(min_views=2)
    return selector.result()


class _GreedySelector:
    """Selects among candidate people: the one that explains the most keypoints claims its detections, and so on."""

    def __init__(self, detections: RayDetections, rows: np.ndarray, config: AssociationConfig) -> None:
        self._detections, self._rows, self._config = detections, rows, config
        self.unclaimed = np.ones(len(rows), bool)
        views = len(detections.origins)
        self._in_view = detections.views[rows] == np.arange(views)[:, None]
        self._candidates = PoseGroups(np.empty((0, views), int), np.empty((0, COMMON_JOINT_COUNT, 3)), np.empty(0))
        self._costs, self._gains = np.empty((2, 0, len(rows)))
        self._seeds = np.empty((0, len(rows)), bool)  # the detections from which each candidate was triangulated
        self._selected: list[int] = []

    def add_candidates(self, members: np.ndarray, bonus: float) -> None:
        """Triangulates (G, C) groups of detections as candidates, whose scores are multiplied by `bonus`."""
        members = members[np.count_nonzero(members >= 0, axis=1) > 1]
        if not len(members):
            return
        groups = _triangulate_groups(self._detections, members)
        costs, weights = pose_costs(self._detections, self._rows, groups.poses, groups.statures, self._config)
        seeds = members[:, self._detections.views[self._rows]] == self._rows
        if self._config.correct_seed_bias:  # a pose is biased towards the rays from which it was triangulated
            count = seeds.sum(axis=1, keepdims=True)
            costs = np.where(seeds, costs * count / (count - 1), costs)
        gains = bonus * weights * np.maximum(1 - costs / self._config.max_residual, 0)
        self._candidates, self._seeds = PoseGroups.join([self._candidates, groups]), np.vstack([self._seeds, seeds])
        self._costs, self._gains = np.vstack([self._costs, costs]), np.vstack([self._gains, gains])

    def select(self, min_views: int) -> None:
        """Selects candidates for as long as one fits unclaimed detections in at least `min_views` views."""
        while len(self._gains) and self.unclaimed.any():
            gains = self._gains * self.unclaimed
            gains_by_view = gains[:, None] * self._in_view
            view_gains = gains_by_view.max(axis=-1)
            has_seeds = np.count_nonzero(gains * self._seeds, axis=1) > 1
            scores = view_gains.sum(axis=1) * (has_seeds & (np.count_nonzero(view_gains, axis=1) >= min_views))
            best = int(scores.argmax())
            if scores[best] <= 0:
                return
            self._gains[best] = 0
            self.unclaimed[gains_by_view[best].argmax(axis=-1)[view_gains[best] > 0]] = False
            # A 2D model may detect one person twice, or in pieces.
            poses, radius = self._candidates.poses, self._config.duplicate_distance * self._candidates.statures[best]
            if not (self._selected and (pose_distances(poses[[best]], poses[self._selected]) < radius).any()):
                self._selected.append(best)

    def result(self) -> PoseGroups:
        """The selected people. Where two overlap in a view, the detection goes to the one that it fits better."""
        selected = self._candidates.take(self._selected)
        members = assign_greedily(self._detections, self._rows, self._costs[self._selected], self._config.max_residual)
        valid = np.count_nonzero(members >= 0, axis=1) > 1
        if np.array_equal(members, selected.members):
            return selected.take(valid)
        return _triangulate_groups(self._detections, members[valid])


def _candidate_pairs(detections: RayDetections, rows: np.ndarray, config: AssociationConfig) -> np.ndarray:
    """(G, C) pairs: each detection with the one of another view whose rays pass nearest to its own."""
    if len(rows) < 2:
        return np.empty((0, len(detections.origins)), int)
    views, rays = detections.views[rows], detections.rays[rows, :COMMON_JOINT_COUNT].swapaxes(0, 1)
    origins, confidence = detections.origins[views], np.sqrt(detections.weights[rows, :COMMON_JOINT_COUNT].T)
    baselines = np.linalg.norm(origins[:, None] - origins, axis=-1)
    # The reciprocal product of two lines in Plücker coordinates is their distance times the sine of their angle.
    products = rays @ np.cross(origins - origins[0], rays).swapaxes(1, 2)
    sines = np.sqrt(np.maximum(1 - (rays @ rays.swapaxes(1, 2)) ** 2, 1e-6))
    statures = baselines * (detections.angular_heights[rows, None] + detections.angular_heights[rows]) / 2 + 1e-12
    max_gap = 2 * config.max_joint_residual
    gaps = np.minimum(np.abs(products + products.swapaxes(1, 2)) / sines / statures, max_gap)
    weights = confidence[..., None] * confidence[:, None]
    costs = ((gaps * weights).sum(axis=0) + config.max_joint_residual) / (weights.sum(axis=0) + 1e-12)
    costs[views[:, None] == views] = np.inf
    unique = {(min(a, b), max(a, b)) for a, b in enumerate(costs.argmin(axis=1).tolist()) if costs[a, b] < max_gap}
    pairs = np.array(sorted(unique), int).reshape(-1, 2)
    members = np.full((len(pairs), len(detections.origins)), -1)
    members[np.arange(len(pairs))[:, None], views[pairs]] = rows[pairs]
    return members


def _triangulate_groups(detections: RayDetections, members: np.ndarray) -> PoseGroups:
    """Triangulates the poses of (G, C) detections, and estimates the people's statures."""
    rays, weights = detections.gather(members, COMMON_JOINT_COUNT)
    # The inlier threshold needs a stature and so a distance, for which the intersection of the mean rays suffices.
    mean_rays = np.einsum("gjcx,gjc->gcx", rays, weights)
    mean_rays /= np.maximum(np.sqrt(np.einsum("gcx,gcx->gc", mean_rays, mean_rays)), 1e-12)[..., None]
    present = (members >= 0)[..., None, None]
    projectors = (np.eye(3) - mean_rays[..., None] * mean_rays[..., None, :]) * present
    rhs = np.einsum("gcxy,cy->gx", projectors, detections.origins)
    centres = np.linalg.solve(projectors.sum(axis=1) + 1e-9 * np.eye(3), rhs[..., None])[..., 0]
    thresholds = INLIER_THRESHOLD_STATURES * _estimate_statures(detections, members, centres)
    poses = triangulate_rays(detections.origins, rays, weights, thresholds, COMMON_SKELETON).nearest
    return PoseGroups(members, poses, _estimate_statures(detections, members, pose_centres(poses)))


def _estimate_statures(detections: RayDetections, members: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(centres[:, None] - detections.origins, axis=-1)
    return row_medians(np.where(members >= 0, distances * detections.angular_heights[members], np.nan)) + 1e-12


def pose_centres(poses: np.ndarray) -> np.ndarray:
    """(..., 3) the median of (..., J, 3) joints, some of which may be NaN or outliers."""
    return row_medians(poses.swapaxes(-1, -2))


def pose_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(A, B) the median joint distance between (A, J, 3) and (B, J, 3) poses; NaN if they share no joint."""
    return row_medians(np.linalg.norm(first[:, None] - second, axis=-1))


def pose_costs(
    detections: RayDetections, rows: np.ndarray, poses: np.ndarray, statures: np.ndarray, config: AssociationConfig
) -> tuple[np.ndarray, np.ndarray]:
    """(G, D) the mean residual of each (G, J, 3) pose in each detection, and the (G, D) total weight of its joints.

    Each keypoint is compared with the nearer of its joint and the mirror joint, so left/right swaps cost nothing.
    """
    rays, weights = detections.rays[rows, :COMMON_JOINT_COUNT], detections.weights[rows, :COMMON_JOINT_COUNT]
    to_joints = poses[:, None] - detections.origins[detections.views[rows], None]
    squared_ranges = np.einsum("gdjx,gdjx->gdj", to_joints, to_joints)
    along, mirror = np.einsum("gdjx,djx->gdj", to_joints, rays), mirror_indices(COMMON_SKELETON)
    along_mirrored = np.einsum("gdjx,djx->gdj", to_joints[:, :, mirror], rays)
    squared_residuals = np.fmin(
        squared_ranges - along * np.abs(along), squared_ranges[..., mirror] - along_mirrored * np.abs(along_mirrored)
    )
    weights = weights * (squared_ranges == squared_ranges)
    residuals = np.fmin(np.sqrt(np.abs(squared_residuals)) / statures[:, None, None], config.max_joint_residual)
    total = weights.sum(axis=-1) + 1e-12
    mean_ranges = (np.sqrt(np.fmax(squared_ranges, 0)) * weights).sum(axis=-1) / total
    size_errors = np.abs(np.log(mean_ranges * detections.angular_heights[rows] / statures[:, None] + 1e-12))
    size_costs = config.size_cost * np.clip(size_errors - config.size_tolerance, 0, 1) * (total / COMMON_JOINT_COUNT)
    costs = (residuals * weights).sum(axis=-1) / total + size_costs
    return np.where(np.count_nonzero(weights, axis=-1) >= MIN_JOINTS - 1, costs, np.inf), total


def assign_greedily(detections: RayDetections, rows: np.ndarray, costs: np.ndarray, max_cost: float) -> np.ndarray:
    """(G, C) detection indices from (G, D) costs. The cheapest pairs go first, and no detection is used twice."""
    members, taken = [[-1] * len(detections.origins) for _ in costs], set()
    groups, columns = np.nonzero(costs < max_cost)
    order = np.argsort(costs[groups, columns], kind="stable")
    ranked = rows[columns[order]]
    views = detections.views[ranked]
    for group, row, view in zip(groups[order].tolist(), ranked.tolist(), views.tolist(), strict=True):
        if members[group][view] < 0 and row not in taken:
            members[group][view] = row
            taken.add(row)
    return np.array(members, int).reshape(len(costs), len(detections.origins))
