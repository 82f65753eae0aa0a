"""Jitter removal."""

import numpy as np
from support.bodies import project_keypoints, walking_poses

from kinetrace.core.keypoints import Keypoints
from kinetrace.pose2d.config import LinkingConfig
from kinetrace.pose2d.tracking.tracklet import remove_jitter


def test_jitter_is_removed_but_motion_and_jumps_are_kept():
    times = np.arange(60) / 30
    true = project_keypoints(walking_poses(times), times)
    points = true.points + 1.5 * (-1) ** np.arange(60)[:, None, None]
    points[30, 0] += 150
    jittery = Keypoints(true.skeleton, true.frames, times, points, true.confidence, true.scores)
    result = remove_jitter(jittery, LinkingConfig().max_jitter).points
    assert np.abs(result - true.points)[2:-2, 1:].max() < 0.5
    np.testing.assert_array_equal(result[30, 0], points[30, 0])
