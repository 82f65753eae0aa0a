"""The pinhole camera."""

import numpy as np
from support.bodies import CAMERA


def test_the_assumed_camera_is_level_and_right_handed():
    assert np.linalg.det(CAMERA.rotation) == 1
    np.testing.assert_allclose(CAMERA.rays(np.array([640.0, 360])) @ CAMERA.rotation, [0, 1, 0])
    right, _, up = CAMERA.rays(np.array([1280.0, 0])) @ CAMERA.rotation
    assert right > 0 and up > 0
