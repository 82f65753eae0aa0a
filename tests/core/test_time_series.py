"""Interpolation, gaps, and the checks on per-frame data."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import random_capture

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import in_short_gap, interpolate, nearest_rows

seeds = pytest.mark.parametrize("seed", range(5))


@seeds
def test_interpolation_agrees_with_numpy(seed):
    rng = np.random.default_rng(seed)
    times, values, at = np.sort(rng.random(9)), rng.normal(size=(9, 2)), rng.uniform(-0.2, 1.2, 30)
    np.testing.assert_allclose(interpolate(at, times, values)[:, 1], np.interp(at, times, values[:, 1]))


def test_nearest_rows_match_a_brute_force_search():
    rng = np.random.default_rng(0)
    times, at = np.sort(rng.random(9)), rng.uniform(-0.2, 1.2, 100)
    np.testing.assert_array_equal(nearest_rows(at, times), np.abs(at[:, None] - times).argmin(axis=1))


def test_only_short_gaps_between_observations_are_marked():
    seen = np.array([0, 1, 0, 1, 0, 0, 0, 1, 0], bool)[:, None]
    assert np.flatnonzero(in_short_gap(seen, np.arange(9) / 10, max_gap_s=0.3)).tolist() == [2]


def test_wrong_shapes_repeated_frames_and_unknown_joints_are_rejected():
    keypoints = random_capture(0).people[0].keypoints
    with pytest.raises(ValueError, match="points must have shape"):
        replace(keypoints, points=keypoints.points[:, :5])
    with pytest.raises(ValueError, match="strictly increasing"):
        Keypoints.join([keypoints, keypoints])
    with pytest.raises(ValueError, match="no joint named 'tail'"):
        Skeleton(("head",), (("head", "tail"),))
