"""The pinhole camera."""

from dataclasses import replace

import numpy as np
from support.bodies import CAMERA

from kinetrace.core.geometry import rotation_from_vector


def test_the_assumed_camera_is_level_and_right_handed():
    assert np.linalg.det(CAMERA.rotation) == 1
    np.testing.assert_allclose(CAMERA.world_rays(np.array([640.0, 360])), [0, 1, 0])
    right, _, up = CAMERA.world_rays(np.array([1280.0, 0]))
    assert right > 0 and up > 0


def test_a_relative_pose_maps_one_cameras_coordinates_to_the_others():
    rng = np.random.default_rng(0)
    first, second = (
        replace(CAMERA, rotation=rotation_from_vector(vector), translation=translation)
        for vector, translation in rng.normal(size=(2, 2, 3))
    )
    points = rng.normal(size=(5, 3))
    in_second = second.relative_to(first).world_to_camera(first.world_to_camera(points))
    np.testing.assert_allclose(in_second, second.world_to_camera(points))
