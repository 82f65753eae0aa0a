"""Pools the gait of one or more trials: mean curves over the cycle, and spatiotemporal parameters for each side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.analysis.measures.estimates import (
    REAL_BEYOND_SD,
    Estimate,
    contact_time_sd,
    estimate_means,
    known,
    relative_length_sd,
    side_difference_sd,
)
from kinetrace.analysis.measures.gait_cycles import GAIT_ANGLES
from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.results import Gait, GaitCycle
from kinetrace.core.api.values import short_repr
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import SIDES

_SAGITTAL_ANGLES = GAIT_ANGLES[:3]
_MIN_CURVE_COVERAGE = 0.9  # A curve's extremes need this much of the cycle.
_MAX_WALKING_CADENCE, _MAX_WALKING_SPEED_M_S = 145.0, 2.2


@dataclass(frozen=True, eq=False)
class GaitCurve:
    """One angle at 0 to 100 % of the gait cycle. Each array is (101,) degrees, and NaN where it is unknown.

    Attributes:
        spread: the standard deviation between cycles.
        sd: the standard deviation of the measurement error, which does not average out.
        count: the number of cycles at each point.
    """

    mean: np.ndarray
    spread: np.ndarray
    sd: np.ndarray
    count: np.ndarray

    def at(self, percent: int) -> Estimate:
        spread, count = known(self.spread[percent]), int(self.count[percent])
        sd = known(np.hypot(self.sd[percent], (spread or 0) / count**0.5))
        return Estimate(float(self.mean[percent]), sd, spread, count)

    __repr__ = short_repr


@dataclass(frozen=True, eq=False)
class GaitAnalysis:
    """The pooled gait of one person.

    Attributes:
        parameters: by name, such as `speed_m_s`, `left_stance_pct` or `right_knee_flexion_max_deg`.
        curves: by side and angle, such as `left_knee_flexion`.
        cycle_counts: the number of complete cycles of each side. A side with none has curves from partial cycles.
        trial_count: the number of trials that have gait.
    """

    parameters: dict[str, Estimate]
    curves: dict[str, GaitCurve]
    cycle_counts: dict[str, int]
    trial_count: int

    @property
    def is_walking(self) -> bool:
        speed = self.parameters.get("speed_m_s")
        return is_walking_pace(self.parameters["cadence_per_min"].value, speed.value if speed else None)

    def sides_differ(self, name: str) -> bool:
        """Whether the left and right values of a parameter, such as `stance_pct`, differ by more than their error."""
        left, right = (self.parameters.get(f"{side}_{name}") for side in SIDES)
        if not (left and right and left.sd and right.sd):
            return False
        return abs(left.value - right.value) > REAL_BEYOND_SD * side_difference_sd(left.sd, right.sd)

    __repr__ = short_repr


def is_walking_pace(cadence_per_min: float, speed_m_s: float | None) -> bool:
    return cadence_per_min < _MAX_WALKING_CADENCE and (speed_m_s or 0) < _MAX_WALKING_SPEED_M_S


def pool_gait(trials: Sequence[Person]) -> GaitAnalysis | None:
    """Every step and every cycle counts equally. Returns None if no trial has gait."""
    gaits = [(person, gait) for person in trials if (gait := measure(person).gait)]
    if not gaits:
        return None
    parameters = estimate_means(sample for trial in gaits for sample in _spatiotemporal_samples(*trial))
    if support := _total_double_support(parameters):
        parameters["double_support_pct"] = support

    curves: dict[str, GaitCurve] = {}
    counts = {}
    for side in SIDES:
        cycles = [cycle for _, gait in gaits for cycle in gait.cycles if cycle.side == side]
        counts[side] = sum(cycle.complete for cycle in cycles)
        if cycles := [cycle for cycle in cycles if cycle.complete or not counts[side]]:
            curves |= {f"{side}_{name}": curve for name, curve in _mean_curves(cycles).items()}
    for name, curve in curves.items():
        if name.endswith(_SAGITTAL_ANGLES) and np.mean(curve.count > 0) >= _MIN_CURVE_COVERAGE:
            parameters[f"{name}_max_deg"] = curve.at(int(np.nanargmax(curve.mean)))
            parameters[f"{name}_min_deg"] = curve.at(int(np.nanargmin(curve.mean)))
    return GaitAnalysis(parameters, curves, counts, len(gaits))


def _spatiotemporal_samples(person: Person, gait: Gait) -> Iterator[tuple[str, float | None, float]]:
    """The name, value and SD of each measurement."""
    contact_sd, length_sd = contact_time_sd(person), relative_length_sd(person)
    step_sd, stride_s = contact_sd / 2**0.5, 120 / gait.cadence_per_min  # Two strikes share part of their error.
    # Timing errors cancel between consecutive steps, so only those of the first and last strike remain, and the
    # variation of one step. This SD is a fraction.
    variation = np.std([step.duration_s for step in gait.steps if step.duration_s] or [0])
    cadence_sd = float(np.hypot(step_sd, variation)) / (stride_s / 2 * (gait.step_count - 1))
    yield "speed_m_s", gait.speed_m_s, (gait.speed_m_s or 0) * float(np.hypot(length_sd, cadence_sd))
    yield "cadence_per_min", gait.cadence_per_min, gait.cadence_per_min * cadence_sd
    for step in sorted(gait.steps, key=lambda step: step.side):
        percent = 100 / (step.stride_s or stride_s)
        support_pct = None if step.double_support_s is None else percent * step.double_support_s
        yield f"{step.side}_step_length_m", step.length_m, abs(step.length_m or 0) * length_sd
        yield f"{step.side}_step_time_s", step.duration_s, step_sd
        yield f"{step.side}_stride_time_s", step.stride_s, stride_s * cadence_sd
        yield f"{step.side}_stance_s", step.contact_s, contact_sd
        yield f"{step.side}_swing_s", step.swing_s, contact_sd
        yield f"{step.side}_stance_pct", step.stance_pct, percent * contact_sd
        yield f"{step.side}_swing_pct", step.stance_pct and 100 - step.stance_pct, percent * contact_sd
        yield f"{step.side}_double_support_s", step.double_support_s, contact_sd
        yield f"{step.side}_double_support_pct", support_pct, percent * contact_sd


def _total_double_support(parameters: dict[str, Estimate]) -> Estimate | None:
    """A cycle has two periods of double support, whose errors have the same cause."""
    left, right = (parameters.get(f"{side}_double_support_pct") for side in SIDES)
    if not (left and right):
        return None
    return Estimate(left.value + right.value, (left.sd or 0) + (right.sd or 0), None, min(left.count, right.count))


def _mean_curves(cycles: list[GaitCycle]) -> dict[str, GaitCurve]:
    def average(values: np.ndarray, lost_degrees_of_freedom: int = 0) -> np.ndarray:
        divisor = np.isfinite(values).sum(axis=0) - lost_degrees_of_freedom
        return np.nansum(values, axis=0) / np.where(divisor > 0, divisor, np.nan)

    degrees = np.array([cycle.degrees for cycle in cycles])
    mean, count = average(degrees), np.isfinite(degrees).sum(axis=0)
    spread, sd = np.sqrt(average((degrees - mean) ** 2, 1)), average(np.array([cycle.sd for cycle in cycles]))
    return {
        name: GaitCurve(mean[:, column], spread[:, column], sd[:, column], count[:, column])
        for column, name in enumerate(GAIT_ANGLES)
        if count[:, column].any()
    }
