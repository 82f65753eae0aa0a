"""The simulated cameras and their keypoint noise."""

import numpy as np
import pytest
from support.bodies import walking_poses

from kinetrace.core.skeleton import BODY
from kinetrace.evaluate.simulation import virtual_cameras


def test_keypoint_noise_has_the_stated_size_and_dropout_rate():
    times = np.arange(6000) / 30
    truth = np.repeat(walking_poses(np.zeros(1), 0.4) + np.array([0, 0, 0.9]), len(times), axis=0)
    camera = virtual_cameras.place_camera(truth, np.random.default_rng(0))
    knee = truth[0, BODY.index("left_knee")] @ camera.rotation.T + camera.translation
    for noise in (virtual_cameras.KeypointNoise(drift=0), virtual_cameras.KeypointNoise(white=0)):
        keypoints = virtual_cameras.simulate_keypoints(truth, times, camera, 1.7, np.random.default_rng(1), noise)
        metres = camera.rays(keypoints.points[:, keypoints.skeleton.index("left_knee")])[:, :2] * knee[2]
        np.testing.assert_allclose(np.nanstd(metres, axis=0), 0.017, rtol=0.2)
        np.testing.assert_allclose(np.nanmean(metres, axis=0), knee[:2], atol=0.004)
        assert np.mean(keypoints.confidence == 0) == pytest.approx(0.02, abs=0.003)
