"""Tracks people by their keypoints alone, for files that have no IDs and no images."""

from dataclasses import dataclass

import numpy as np

from kinetrace.pose2d.config import KeypointTrackerConfig
from kinetrace.pose2d.matching import match_optimal

_DEFAULT_CONFIG = KeypointTrackerConfig()


@dataclass(eq=False)
class _KeypointTrack:
    """Points are complex, x + iy in pixels. A keypoint that is not visible is carried along with the rest."""

    track_id: int
    time: float
    points: np.ndarray  # (J,)
    weights: np.ndarray  # (J,) 0 for a keypoint that was never seen
    size: float  # pixels
    velocity: complex = 0j
    pose_count: int = 1

    def update(
        self, time: float, points: np.ndarray, weights: np.ndarray, size: float, config: KeypointTrackerConfig
    ) -> None:
        gap, shared = time - self.time, self.weights * weights
        step = shared @ (points - self.points) / shared.sum()
        self.velocity += (step / gap - self.velocity) * max(gap / (gap + config.velocity_window_s), 1 / self.pose_count)
        self.points = np.where(weights > 0, points, self.points + step)
        # The weight of an unseen keypoint decays towards a quarter.
        self.weights = np.where(weights > 0, weights, np.minimum(self.weights, 0.05 + 0.8 * self.weights))
        self.size = max(size, config.size_decay * self.size)
        self.time, self.pose_count = time, self.pose_count + 1


def assign_track_ids(
    times: np.ndarray, points: np.ndarray, confidence: np.ndarray, config: KeypointTrackerConfig = _DEFAULT_CONFIG
) -> np.ndarray:
    """Returns (N,) the ID of each pose's person, who has at most one pose at any time.

    Args:
        times: (N,) seconds of each pose, in any order.
        points: (N, J, 2) pixels; NaN where missing.
        confidence: (N, J) 0 where missing.
    """
    poses = np.nan_to_num(points[..., 0] + 1j * points[..., 1])
    sizes = np.fmax(np.linalg.norm(np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1), axis=-1), 1)
    ids, order = np.full(len(times), -1), np.argsort(times, kind="stable")
    frame_times, starts = np.unique(times[order], return_index=True)
    tracks: list[_KeypointTrack] = []
    for time, rows in zip(frame_times.tolist(), np.split(order, starts[1:]), strict=False):
        if tracks := [track for track in tracks if time - track.time <= config.max_gap_s]:
            costs = _match_costs(tracks, time, poses[rows], confidence[rows], sizes[rows], config)
            for index, column in match_optimal(costs, config.max_cost):
                row = rows[column]
                tracks[index].update(time, poses[row], confidence[row], sizes[row], config)
                ids[row] = tracks[index].track_id
        for row in rows[ids[rows] < 0]:
            tracks.append(_KeypointTrack(row, time, poses[row], confidence[row], sizes[row]))
            ids[row] = row
    return ids


def _match_costs(
    tracks: list[_KeypointTrack],
    time: float,
    poses: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    config: KeypointTrackerConfig,
) -> np.ndarray:
    """Returns (tracks, poses): roughly the negative log likelihood that each pose continues each track."""
    gap, size, pose_count = np.array([(time - t.time, t.size, t.pose_count) for t in tracks]).T[..., None]
    travel = np.array([track.velocity for track in tracks])[:, None] * np.minimum(gap, config.max_coast_s)
    track_weights = np.array([track.weights for track in tracks])[:, None]
    offsets, shared = poses - np.array([track.points for track in tracks])[:, None], track_weights * weights
    scale = np.maximum(shared.sum(axis=-1) * np.maximum(size, sizes), 1e-12)
    moving, still = ((shared * np.abs(offsets - shift)).sum(axis=-1) / scale for shift in (travel[..., None], 0))
    distance = np.minimum(moving, still + config.reversal_penalty)

    unknown_speed = (pose_count == 1) * config.initial_spread_per_s * (gap < config.velocity_window_s)
    spread = config.spread + (config.spread_per_s + unknown_speed) * gap
    # A pose should have the keypoints that the track has. Above all, a stray limb must not revive a lost track.
    explained = ((track_weights > 0) * weights).sum(axis=-1) / weights.sum(axis=-1)
    covered = (track_weights * (weights > 0)).sum(axis=-1) / track_weights.sum(axis=-1)
    missing_cost = config.missing_keypoint_cost * (1 - covered) * np.minimum(gap / config.velocity_window_s, 1)
    youth_cost = config.young_track_cost * np.maximum(1 - pose_count / config.mature_poses, 0)
    cost = np.log(spread / config.spread) + 2 * np.log1p((distance / spread) ** 2) + 2 * (1 - explained)
    cost += missing_cost + youth_cost
    return np.where((explained > 0) & (distance <= config.gate + config.gate_spreads * spread), cost, np.inf)
