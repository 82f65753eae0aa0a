"""The replacement of keypoints that jump away from their path."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.lift.outliers import replace_outliers


def walking(rate, pace=1.0):
    times = np.arange(3 * rate) / rate
    return project_keypoints(walking_poses(pace * times, heading=0), times)


@pytest.mark.parametrize("rows", [[40], [40, 41], [38, 40, 42]])
def test_a_keypoint_that_jumps_away_is_interpolated_and_not_called_measured(rows):
    true = walking(30)
    points, joint, extent = true.points.copy(), true.skeleton.index("left_knee"), np.median(true.extents)
    points[rows, joint] += 0.5 * extent
    result = replace_outliers(replace(true, points=points))
    assert np.abs(result.points - true.points).max() < 0.02 * extent
    assert np.argwhere(result.confidence < CONFIDENCE_THRESHOLD).tolist() == [[row, joint] for row in rows]


@pytest.mark.parametrize("rate", [10, 15, 25, 60, 240])
def test_fast_limbs_and_missing_keypoints_are_left_alone(rate):
    track = walking(rate, pace=2)
    track.points[rate : rate + 3, 5] = np.nan
    np.testing.assert_array_equal(replace_outliers(track).points, track.points)


def test_a_jab_from_rest_is_kept():
    track = walking(30, pace=0)
    reach = np.interp(track.times, [1, 1.1, 1.2], [0, 0.35, 0]) * np.median(track.extents)
    track.points[:, track.skeleton.index("left_wrist"), 0] += reach
    np.testing.assert_array_equal(replace_outliers(track).points, track.points)


@pytest.mark.parametrize(("confidence", "kept"), [(0.3, False), (0.9, True)])
def test_a_wrist_that_jumps_away_and_back_is_kept_only_if_the_model_is_confident(confidence, kept):
    true = walking(30, pace=0)
    points, wrist = true.points.copy(), true.skeleton.index("left_wrist")
    points[40:45, wrist, 0] += 0.35 * np.median(true.extents)
    true.confidence[40:45, wrist] = confidence
    result = replace_outliers(replace(true, points=points))
    np.testing.assert_allclose(result.points, points if kept else true.points, atol=1)


@pytest.mark.parametrize("rows", [np.r_[40:50], np.r_[30:50], np.r_[30:36, 37:44, 45:52]])
def test_a_knee_that_stays_on_the_other_leg_for_under_a_second_is_put_back(rows):
    true = walking(30, pace=0)
    points, knee, extent = true.points.copy(), true.skeleton.index("left_knee"), np.median(true.extents)
    points[rows, knee, 0] += 0.35 * extent
    result = replace_outliers(replace(true, points=points))
    assert np.abs(result.points - true.points).max() < 0.01 * extent
    assert np.flatnonzero(result.confidence[:, knee] < CONFIDENCE_THRESHOLD).tolist() == rows.tolist()


@pytest.mark.parametrize(("rate", "copies"), [(20, 1), (24, 1), (30, 1), (30, 2), (60, 3)])
@pytest.mark.parametrize("start_s", [1, 1.01, 1.02, 1.03])
def test_a_quick_kick_is_kept_also_in_video_with_repeated_frames(rate, copies, start_s):
    track = walking(rate, pace=0)
    shown = track.times[np.arange(len(track.times)) // copies * copies]
    reach = 0.5 * np.sin(np.pi * np.clip((shown - start_s) / 0.4, 0, 1)) ** 2 * np.median(track.extents)
    track.points[:, track.skeleton.index("left_ankle"), 0] += reach
    # The Hampel filter may clip the one picture that shows the turn, if it is repeated.
    assert np.count_nonzero(replace_outliers(track).points != track.points) <= (copies if copies > 1 else 0)
