"""Follows people from frame to frame by their keypoints alone, for files that give no IDs and no pictures."""

from dataclasses import dataclass

import numpy as np

LONGEST_ABSENCE_S = 3.0
_MOMENT_S = 0.2  # over which velocity is averaged
_LONGEST_COAST_S = 1.5
_SETTLED = 8  # sightings, after which a track is more likely a person than a piece of one
# Distances are in body sizes: the diagonal of the box around the joints.
_SPREAD, _SPREAD_PER_S = 0.04, 0.3
_REACH, _REACH_SPREADS = 0.4, 2.0
_FIRST_SPEED = 2.0  # a second, added to the spread until the track's own speed is known
_TURNING_BACK = 0.3  # added to the distance from where someone vanished, as against where they were heading
_NO_MATCH, _STRAY, _YOUNG = 8.0, 2.0, 1.0  # costs


@dataclass(eq=False)
class _KeypointTrack:
    """Points are complex, x + iy in pixels. A joint that is out of sight is carried along with the rest."""

    owner: int
    time: float
    pose: np.ndarray  # (J,)
    weights: np.ndarray  # (J,) 0 for a joint never seen
    size: float
    velocity: complex = 0j
    sightings: int = 1

    def update(self, time: float, pose: np.ndarray, weights: np.ndarray, size: float) -> None:
        gap, shared = time - self.time, self.weights * weights
        step = shared @ (pose - self.pose) / shared.sum()
        self.velocity += (step / gap - self.velocity) * max(gap / (gap + _MOMENT_S), 1 / self.sightings)
        self.pose = np.where(weights > 0, pose, self.pose + step)
        self.weights = np.where(weights > 0, weights, np.minimum(self.weights, 0.05 + 0.8 * self.weights))
        self.size = max(size, 0.9 * self.size)
        self.time, self.sightings = time, self.sightings + 1


def assign_track_ids(times: np.ndarray, points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(N,) a number for each person, who has at most one pose at any time.

    Args:
        times: (N,) seconds of each pose, in any order.
        points: (N, J, 2) pixels; NaN where missing.
        confidence: (N, J) 0 where missing.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and files with IDs do without

    poses = np.nan_to_num(points[..., 0] + 1j * points[..., 1])
    sizes = np.fmax(np.linalg.norm(np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1), axis=-1), 1)
    owners, order = np.full(len(times), -1), np.argsort(times, kind="stable")
    moments, starts = np.unique(times[order], return_index=True)
    tracks: list[_KeypointTrack] = []
    for time, rows in zip(moments.tolist(), np.split(order, starts[1:]), strict=False):
        if tracks := [track for track in tracks if time - track.time <= LONGEST_ABSENCE_S]:
            costs = _costs(tracks, time, poses[rows], confidence[rows], sizes[rows])
            # No pair costs more than going unmatched, so a track need not push another off its best match.
            for index, column in zip(*linear_sum_assignment(np.fmin(costs, _NO_MATCH)), strict=True):
                if costs[index, column] < _NO_MATCH:
                    row = rows[column]
                    tracks[index].update(time, poses[row], confidence[row], sizes[row])
                    owners[row] = tracks[index].owner
        for row in rows[owners[rows] < 0]:
            tracks.append(_KeypointTrack(row, time, poses[row], confidence[row], sizes[row]))
            owners[row] = row
    return owners


def _costs(
    tracks: list[_KeypointTrack], time: float, poses: np.ndarray, weights: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """(tracks, poses): roughly minus the log likelihood that the pose continues the track."""
    gap, size, sightings = np.array([(time - t.time, t.size, t.sightings) for t in tracks]).T[..., None]
    travel = np.array([track.velocity for track in tracks])[:, None] * np.minimum(gap, _LONGEST_COAST_S)
    known = np.array([track.weights for track in tracks])[:, None]
    offsets, shared = poses - np.array([track.pose for track in tracks])[:, None], known * weights
    scale = np.maximum(shared.sum(axis=-1) * np.maximum(size, sizes), 1e-12)
    onward, back = ((shared * np.abs(offsets - shift)).sum(axis=-1) / scale for shift in (travel[..., None], 0))
    distance = np.minimum(onward, back + _TURNING_BACK)

    spread = _SPREAD + (_SPREAD_PER_S + (sightings == 1) * _FIRST_SPEED * (gap < _MOMENT_S)) * gap
    # A pose should have the joints that the track has. A stray limb, above all, does not bring back someone lost.
    explained = ((known > 0) * weights).sum(axis=-1) / weights.sum(axis=-1)
    covered = (known * (weights > 0)).sum(axis=-1) / known.sum(axis=-1)
    cost = np.log(spread / _SPREAD) + 2 * np.log1p((distance / spread) ** 2) + 2 * (1 - explained)
    cost += _STRAY * (1 - covered) * np.minimum(gap / _MOMENT_S, 1) + _YOUNG * np.maximum(1 - sightings / _SETTLED, 0)
    return np.where((explained > 0) & (distance <= _REACH + _REACH_SPREADS * spread), cost, np.inf)
