"""The phases of each step, and joint angles normalised to the gait cycle, from one foot strike to that foot's next."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.analysis.measures.estimates import angles_with_sd
from kinetrace.analysis.measures.results import FootSide, GaitCycle, GaitStep
from kinetrace.core.capture import Person
from kinetrace.core.time_series import interpolate, is_covered

CYCLE_PERCENT = np.arange(101)
GAIT_ANGLES = (
    *("hip_flexion", "knee_flexion", "ankle_dorsiflexion"),
    *("hip_adduction", "pelvis_obliquity", "trunk_forward_lean"),
)
_SIDES: tuple[FootSide, FootSide] = ("left", "right")
_TIME_TOLERANCE_S = 1e-6  # a limit of a partial cycle can fall exactly on a sample, and rounding must not decide

Walk = tuple[GaitStep, ...]


def add_phases(walk: Walk) -> Walk:
    """Fills in each step's `stride_s`, `stance_pct` and `double_support_s`."""
    steps, typical_stride = [], _mean_stride_s(walk)
    for index, step in enumerate(walk):
        next_strike = next((later.strike_s for later in walk[index + 1 : index + 3] if later.side == step.side), None)
        stride_s = None if next_strike is None else next_strike - step.strike_s
        stance_pct = None if step.contact_s is None else 100 * step.contact_s / (stride_s or typical_stride)
        other_off = walk[index - 1].off_s if index and walk[index - 1].side != step.side else None
        overlap = None if other_off is None else max(other_off - step.strike_s, 0.0)
        steps.append(replace(step, stride_s=stride_s, stance_pct=stance_pct, double_support_s=overlap))
    return tuple(steps)


def normalise_cycles(person: Person, walks: Sequence[Walk]) -> tuple[GaitCycle, ...]:
    """Each foot's complete cycles. A foot with none gets the partial cycles before and after each of its strikes."""
    if person.angles is None or not walks:
        return ()
    cycles = []
    for side in _SIDES:
        degrees, sd = _gait_angles(person, side)
        strikes = [[step.strike_s for step in walk if step.side == side] for walk in walks]
        spans = [(start, end, start, end) for times in strikes for start, end in pairwise(times)]
        complete = bool(spans)
        for walk, times in () if complete else zip(walks, strikes, strict=True):
            # The person is known to be walking from half a step before the first strike to a step after the last.
            stride = _mean_stride_s(walk)
            limits = walk[0].strike_s - stride / 4, walk[-1].strike_s + stride / 2
            spans += [(start, start + stride, *limits) for time in times for start in (time - stride, time)]
        for start, end, earliest, latest in spans:
            at = np.linspace(start, end, len(CYCLE_PERCENT))
            rows = slice(
                max(np.searchsorted(person.motion.times, start) - 1, 0), np.searchsorted(person.motion.times, end) + 1
            )
            frames, seconds = person.motion.frames[rows], person.motion.times[rows]
            within_limits = (at >= earliest - _TIME_TOLERANCE_S) & (at <= latest + _TIME_TOLERANCE_S)
            inside = (is_covered(at, frames, seconds) & within_limits)[:, None]
            curves, sds = (np.where(inside, interpolate(at, seconds, each[rows]), np.nan) for each in (degrees, sd))
            cycles.append(GaitCycle(side, start, end, complete, curves, sds))
    return tuple(sorted(cycles, key=lambda cycle: cycle.start_s))


def _mean_stride_s(walk: Walk) -> float:
    strides = sum(1 if first.side == second.side else 0.5 for first, second in pairwise(walk))
    return (walk[-1].strike_s - walk[0].strike_s) / strides


def _gait_angles(person: Person, side: FootSide) -> tuple[np.ndarray, np.ndarray]:
    """(T, G) each of `GAIT_ANGLES` and its SD. Pelvic obliquity is positive with this side up."""
    angles, segments = angles_with_sd(person), derive_kinematics(person).segments
    assert angles is not None and angles.sd is not None
    columns = []
    for name in GAIT_ANGLES:
        if f"{name}_deg" in segments:
            columns.append((segments[f"{name}_deg"], segments.sd[f"{name}_deg"]))
            continue
        column = angles.names.index(name if name in angles.names else f"{side}_{name}")
        sign = -1 if (name, side) == ("pelvis_obliquity", "right") else 1
        columns.append((sign * angles.degrees[:, column], angles.sd[:, column]))
    degrees, sd = np.transpose(columns, (1, 2, 0))
    return degrees, sd
