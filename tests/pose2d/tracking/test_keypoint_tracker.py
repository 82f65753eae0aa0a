"""Tracking people by their keypoints alone."""

import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses

from kinetrace.pose2d.tracking.keypoint_tracker import assign_track_ids


@pytest.mark.parametrize("rate", [10, 30, 120])
@pytest.mark.parametrize("seed", range(3))
def test_people_keep_their_ids_through_crossings_absences_and_any_order(rate, seed):
    rng, times = np.random.default_rng(seed), np.arange(5 * rate) / rate
    rightward = walking_poses(times, 0) + np.outer(times - 2.5, [1.2, 0, 0])[:, None]
    leftward = walking_poses(times + 0.3, np.pi) + np.outer(2.5 - times, [1.2, 0, 0])[:, None]
    bodies = [(rightward, (0, 5, 0)), (leftward, (0, 5.4, 0)), (walking_poses(0 * times), (2, 7, 0))]
    points = np.concatenate([project_keypoints(body, times, place=position).points for body, position in bodies])
    points += rng.normal(0, 3, points.shape)
    points[rng.random(points.shape[:2]) < 0.1] = np.nan
    truth, pose_times = np.repeat(range(3), len(times)), np.tile(times, 3)
    hidden = (truth == 1) & (np.abs(pose_times - 2.5) < 0.3) | (truth == 2) & (np.abs(pose_times - 3) < 1)
    rows = rng.permutation(np.flatnonzero(~hidden))
    track_ids = assign_track_ids(pose_times[rows], points[rows], np.isfinite(points[rows, :, 0]) * 0.9)
    assert len(set(track_ids)) == len(set(zip(track_ids, truth[rows], strict=True))) == 3
