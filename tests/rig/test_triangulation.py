"""Triangulation of random points through known cameras."""

import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.walkers import (
    LEGS,
    ROOM,
)

from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.rig.triangulation import triangulate


def random_points(seed, camera_count, distortion=(0, 0, 0, 0, 0)):
    """Cameras, (N, J, 3) points and their (N, J, C, 2) pixels by OpenCV."""
    rng = np.random.default_rng(seed)
    cameras = [
        replace(camera, distortion=np.array(distortion, float))
        for camera in virtual_cameras.place_rig(ROOM, camera_count, rng)
    ]
    points = rng.uniform([-1.5, -1.5, 0], [1.5, 1.5, 2], (10, 33, 3))
    pixels = [
        cv2.projectPoints(points.reshape(-1, 3), cv2.Rodrigues(c.rotation)[0], c.translation, c.matrix, c.distortion)[0]
        for c in cameras
    ]
    return cameras, points, np.concatenate(pixels, axis=1).reshape(10, 33, camera_count, 2)


def test_two_views_match_opencv():
    cameras, _, pixels = random_points(0, 2)
    pixels += np.random.default_rng(0).normal(0, 0.3, pixels.shape)
    matrices = [camera.matrix @ np.column_stack([camera.rotation, camera.translation]) for camera in cameras]
    reference = cv2.triangulatePoints(*matrices, *pixels.reshape(-1, 2, 2).transpose(1, 2, 0))
    points = triangulate(cameras, pixels, np.ones(pixels.shape[:3]), 0.1).points
    np.testing.assert_allclose(points.reshape(-1, 3), (reference[:3] / reference[3]).T, atol=2e-3)


@pytest.mark.parametrize("camera_count", [4, 5, 9, 16])
def test_outliers_are_rejected_despite_lens_distortion(camera_count):
    cameras, points, pixels = random_points(camera_count, camera_count, distortion=(-0.1, 0.05, 0.002, -0.001, 0.01))
    wrong = np.random.default_rng(camera_count).random(pixels.shape[:3]).argsort(axis=-1) < camera_count // 4
    pixels[wrong] += [0, 150]
    result = triangulate(cameras, pixels, np.ones(wrong.shape), 0.05)
    np.testing.assert_allclose(result.points, points, atol=1e-6)
    np.testing.assert_array_equal(result.agreed, ~wrong)


def test_a_point_needs_two_inlier_rays_that_are_not_parallel():
    cameras, points, pixels = random_points(1, 2)
    pixels[0, 0, 0], pixels[0, 1, 0, 1] = np.nan, pixels[0, 1, 0, 1] + 200
    weights = np.ones(pixels.shape[:3])
    weights[0, 2, 1] = 0
    result = triangulate(cameras, pixels, weights, 0.05).points
    assert np.isnan(result[0, :3]).all()
    np.testing.assert_allclose(result[1:], points[1:], atol=1e-6)
    assert np.isnan(triangulate(cameras[:1] * 2, pixels[:, :, [0, 0]], weights, 0.05).points).all()


def test_a_more_confident_view_has_more_weight():
    cameras, _, pixels = random_points(2, 2)
    pixels[..., 0, 1] += 4
    misses = triangulate(cameras, pixels, np.tile([1, 0.25], (10, 33, 1)), 0.1).misses
    np.testing.assert_allclose(misses[..., 1], 4 * misses[..., 0], rtol=1e-3)


@pytest.mark.parametrize(("camera_count", "swapped_views"), [(3, [0]), (4, [2]), (5, [0, 3])])
def test_left_right_swaps_are_outvoted(camera_count, swapped_views):
    cameras, points, pixels = random_points(camera_count, camera_count)
    legs = BLAZEPOSE.indices(LEGS)
    for view in swapped_views:
        pixels[:, legs, view] = pixels[:, np.array(BLAZEPOSE.mirror)[legs], view]
    result = triangulate(cameras, pixels, np.ones(pixels.shape[:3]), 0.05, BLAZEPOSE)
    np.testing.assert_allclose(result.points, points, atol=1e-6)
    assert result.swapped[:, legs][..., swapped_views].all() and result.swapped.sum() == 10 * len(legs) * len(
        swapped_views
    )


def test_numba_is_imported_lazily_and_works_without_a_cache():
    script = (
        "import sys, kinetrace.rig.bodies, kinetrace.rig.reconstruction; assert 'numba' not in sys.modules;"
        "from kinetrace.rig.triangulation_kernels import triangulate_batch as kernel;"
        "assert kernel.stats.cache_path is None"
    )
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | nowhere)
