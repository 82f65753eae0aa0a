"""Fall detection on synthetic falls."""

import numpy as np
import pytest
from support.movements import (
    drop_joints,
    exercise_motion,
    fall_motion,
    frame_times,
    measure_motion,
    transform_motion,
)


@pytest.mark.parametrize(("rate", "scale"), [(10, 1), (30, 0.6), (250, 1.1)])
def test_a_fall_is_detected_but_lying_down_slowly_is_not(rate, scale):
    (fall,) = measure_motion(transform_motion(fall_motion(frame_times(4, rate), 0.9), 2, scale)).falls
    assert fall.impact_s == pytest.approx(1.9, abs=0.06)
    assert fall.drop_m == pytest.approx(scale, rel=0.1)  # the mid-trunk, from 1.18 m to the length of a foot
    assert not measure_motion(transform_motion(fall_motion(frame_times(9, rate), 6), 2, scale)).falls


def test_no_fall_is_reported_across_a_gap_or_for_a_quick_deep_squat():
    assert not measure_motion(drop_joints(fall_motion(frame_times(4), 0.9), first=1.3, last=2)).falls
    times = frame_times(4)
    assert not measure_motion(exercise_motion(times, squat=1.45 * np.clip((times - 1) / 0.5, 0, 1))).falls
