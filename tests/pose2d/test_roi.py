"""ROIs and tiles."""

import math

import numpy as np
import pytest

from kinetrace.pose2d.roi import Roi, tile_image


@pytest.mark.parametrize("seed", range(5))
def test_an_roi_has_the_hips_in_its_centre_and_the_head_above(seed):
    hips, top = np.random.default_rng(seed).uniform(0, 500, (2, 2))
    roi = Roi.from_alignment_points(hips, top)
    for flipped in (False, True):
        matrix = roi.to_image(100, flipped)
        np.testing.assert_allclose(matrix @ [[50, 50], [50, 10], [1, 1]], np.column_stack([hips, top]))
        assert (np.linalg.det(matrix[:, :2]) < 0) == flipped
    assert roi.mismatch(roi.snap()) < 0.6
    assert roi.snap().snap() == pytest.approx(roi.snap())


def test_interpolation_rotates_the_short_way_round():
    halfway = Roi(0, 0, 100, 3.0).interpolate(Roi(10, 0, 400, -3.0), 0.5)
    assert halfway == pytest.approx((5, 0, 200, math.pi))


@pytest.mark.parametrize("size", [(1920, 1080), (500, 2000), (640, 480)])
def test_tiles_cover_the_image(size):
    tiles = np.array(tile_image(size, 1 / 3.5))
    points = np.random.default_rng(0).random((500, 2)) * size
    assert (np.abs(points[:, None] - tiles[:, :2]).max(axis=2) <= 0.56 * tiles[:, 2]).any(axis=1).all()
