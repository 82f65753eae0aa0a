"""The correction of left/right swaps in 2D tracks."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses

from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.skeleton import LIMB_JOINTS, both_sides
from kinetrace.lift.swaps import correct_swaps

TIMES = np.arange(120) / 30


def add_noise(keypoints, seed):
    return replace(
        keypoints, points=keypoints.points + np.random.default_rng(seed).normal(0, 1.5, keypoints.points.shape)
    )


@pytest.mark.parametrize("length", [1, 2, 5, 10])
@pytest.mark.parametrize("start", [33, 38, 50])
def test_swapped_legs_in_a_side_view_are_corrected_and_recorded(start, length):
    true = add_noise(project_keypoints(walking_poses(1.4 * TIMES, heading=0), TIMES), start)
    legs, points = true.skeleton.indices(both_sides("knee", "ankle")), true.points.copy()
    points[start : start + length, legs] = points[start : start + length][:, np.array(true.skeleton.mirror)[legs]]
    result, (repair,) = correct_swaps(replace(true, points=points))
    np.testing.assert_array_equal(result.points, true.points)
    assert (repair.first_frame, repair.last_frame) == (start, start + length - 1) and "left_knee" in repair.joints


@pytest.mark.parametrize("turns_per_second", [0.5, 2, 3])
def test_a_pirouette_is_not_mistaken_for_a_swap(turns_per_second):
    spin = rotation_from_vector(np.outer(2 * np.pi * turns_per_second * TIMES, [0, 0, 1]))
    keypoints = add_noise(
        project_keypoints(walking_poses(np.array([0.1]))[0] @ spin.swapaxes(1, 2), TIMES, LIMB_JOINTS), 0
    )
    assert correct_swaps(keypoints)[1] == ()


def test_a_front_back_flip_of_one_second_is_corrected_as_one_swap():
    times = np.arange(180) / 60
    truth = project_keypoints(walking_poses(times, heading=-1.4), times)
    points = truth.points.copy()
    points[60:120] = points[60:120, truth.skeleton.mirror]
    points[120] = (points[120] + points[120, truth.skeleton.mirror]) / 2
    corrected, repairs = correct_swaps(replace(truth, points=points))
    assert np.array_equal(np.delete(corrected.points, 120, 0), np.delete(truth.points, 120, 0))
    assert len(repairs) == 1 and len(repairs[0].joints) == 12
