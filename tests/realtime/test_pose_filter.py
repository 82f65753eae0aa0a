"""The smoothing of live poses."""

import numpy as np

from kinetrace.realtime.pose_filter import OneEuroFilter


def test_the_one_euro_filter_smooths_a_still_joint_and_does_not_lag_a_fast_one():
    times = np.arange(90) / 30
    truth = np.stack([np.zeros((90, 3)), np.outer(2 * times, [1, 0, 0])], axis=1)
    one_euro, noisy = OneEuroFilter(), truth + np.random.default_rng(0).normal(0, 0.005, truth.shape)
    errors = np.array([one_euro.update(points, time) for points, time in zip(noisy, times, strict=True)]) - truth
    assert errors[15:, 0].std() < 0.003 and np.abs(errors[15:, 1]).max() < 2 / 30 / 2  # under half a frame behind
