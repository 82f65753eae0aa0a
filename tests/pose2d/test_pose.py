"""The fusion of several estimates of one pose."""

import numpy as np

from kinetrace.pose2d.pose import Pose, fuse_poses
from kinetrace.pose2d.roi import Roi


def test_fusion_follows_the_majority_for_each_keypoint():
    truth = np.random.default_rng(0).uniform(0, 200, (33, 2))
    estimates = np.stack([truth + 1, truth - 1, truth])
    estimates[2, 15] += 80
    poses = [
        Pose(points, np.ones(33), np.full(33, 0.8), 1.0, Roi(100, 100, 250), np.zeros((7, 3))) for points in estimates
    ]
    np.testing.assert_allclose(fuse_poses(poses).points, truth, atol=0.3)
