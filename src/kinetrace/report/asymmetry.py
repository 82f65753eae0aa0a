"""Left/right differences, and whether each exceeds its own uncertainty."""

from dataclasses import dataclass

import numpy as np

from kinetrace.analysis.measures.estimates import REAL_BEYOND_SD, side_difference_sd
from kinetrace.analysis.measures.results import Gait
from kinetrace.core.skeleton import SIDES
from kinetrace.report.plots import AnglePlot


@dataclass(frozen=True)
class SideDifference:
    """The left side's value minus the right's, and the standard deviation of that difference."""

    value: float
    sd: float

    @property
    def margin(self) -> float:
        return REAL_BEYOND_SD * self.sd

    @property
    def is_real(self) -> bool:
        return abs(self.value) > self.margin


def peak_differences(plots: list[AnglePlot]) -> dict[str, SideDifference]:
    """The difference of the maxima in degrees, for each angle that has both sides and their SDs."""
    differences = {}
    for plot in plots:
        if len(plot.series) == len(SIDES):
            left, right = plot.series
            if left.max_sd is not None and right.max_sd is not None:
                sd = side_difference_sd(left.max_sd, right.max_sd)
                differences[plot.name] = SideDifference(left.max - right.max, sd)
    return differences


def step_differences(gait: Gait | None, frame_period_s: float) -> dict[str, SideDifference]:
    """The differences of mean step "time" in seconds and "length" in metres, where each side has two steps or more.

    Their SD is the standard error from step to step, plus one frame, since a bias in timing does not average out.
    """
    if gait is None:
        return {}
    differences, travel_m = {}, frame_period_s * (gait.speed_m_s or 0)
    for name, field, resolution in (("time", "duration_s", frame_period_s), ("length", "length_m", travel_m)):
        values = [(step.side, getattr(step, field)) for step in gait.steps]
        left, right = (np.array([value for foot, value in values if foot == side and value]) for side in SIDES)
        if min(len(left), len(right)) >= 2:
            variance = sum(steps.var(ddof=1) / len(steps) for steps in (left, right)) + resolution**2
            differences[name] = SideDifference(float(left.mean() - right.mean()), float(np.sqrt(variance)))
    return differences
