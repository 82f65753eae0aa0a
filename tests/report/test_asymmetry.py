"""A left/right difference is called real only beyond its uncertainty."""

import numpy as np
import pytest

from kinetrace.analysis.measures.results import Gait, GaitStep
from kinetrace.core.motion import Angles
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.report.asymmetry import peak_differences, step_differences
from kinetrace.report.plots import build_plots


def knee_differences(sd):
    return peak_differences(build_plots(Angles(both_sides("knee_flexion"), np.array([[0, 60.0], [72, 0]]), sd), BODY))


def test_peaks_are_compared_with_the_sd_at_each_peak():
    certain = knee_differences(np.array([[20, 5.0], [5, 20]]))["knee_flexion"]
    assert (certain.value, certain.sd, certain.is_real) == (12, pytest.approx(np.sqrt(35)), True)
    assert not knee_differences(np.full((2, 2), 7.0))["knee_flexion"].is_real
    assert not knee_differences(None)


@pytest.mark.parametrize(
    ("durations", "is_real"),
    [([0.7, 0.5, 0.7, 0.5], True), ([0.54, 0.5, 0.54, 0.5], False), ([0.9, 0.3, 0.5, 0.7], False), ([0.7, 0.5], None)],
)
def test_step_times_must_differ_by_more_than_their_scatter_and_the_frame_period(durations, is_real):
    steps = tuple(GaitStep(SIDES[n % 2], n, None, duration, None) for n, duration in enumerate(durations))
    differences = step_differences(Gait(steps, 100, None, None, None, None), 1 / 30)
    assert {name: difference.is_real for name, difference in differences.items()} == (
        {} if is_real is None else {"time": is_real}
    )
