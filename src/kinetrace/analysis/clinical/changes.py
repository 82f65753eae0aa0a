"""Compares two sessions of one person, such as before and after treatment, each of one or more trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np

from kinetrace.analysis.clinical.gait_analysis import pool_gait
from kinetrace.analysis.kinematics.signals import split_unit
from kinetrace.analysis.measures.estimates import REAL_BEYOND_SD, Estimate, angles_with_sd, estimate_means, known
from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.results import Repetition, whole_repetitions
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import both_sides, other_side

Movement = Literal["gait", "repetitions", "jumps", "range_of_motion"]

_LEG_ANGLES = both_sides("hip_flexion", "knee_flexion", "ankle_dorsiflexion")
_ARM_ANGLES = both_sides("shoulder_elevation", "elbow_flexion")
_OTHER_ANGLES = (*both_sides("hip_adduction"), "trunk_flexion", "trunk_bend", "trunk_rotation", "neck_flexion")
_LEG_EXERCISE_VALUES = ("depth_m", *both_sides("knee_valgus_deg"))
_EXERCISE_VALUES = ("trunk_lean_deg", "outward_s", "hold_s", "return_s")

_Samples = Iterator[tuple[str, float | None, float | None]]  # name, value and SD


@dataclass(frozen=True)
class Change:
    """One measure in both sessions.

    Attributes:
        name: as in the tables, ending in its unit, such as `left_knee_flexion_max_deg`.
        margin: twice the standard deviation of the difference, with the sessions' errors taken as independent.
    """

    movement: Movement
    name: str
    before: Estimate
    after: Estimate
    margin: float

    @property
    def difference(self) -> float:
        return self.after.value - self.before.value

    @property
    def exceeds_error(self) -> bool:
        return abs(self.difference) > self.margin


def find_changes(before: Sequence[Person], after: Sequence[Person]) -> tuple[Change, ...]:
    """Compares the movements that both sessions have, or else their ranges of motion."""
    scale_sd = abs(mean_stature(after) / mean_stature(before) - 1)
    sessions, changes = [_summarise(trials, main_sets(before)) for trials in (before, after)], []
    shared = [movement for movement in sessions[0] if sessions[0][movement] and sessions[1][movement]]
    for movement in shared[:-1] or shared:  # The range of motion comes last.
        for name, first in sessions[0][movement].items():
            if (second := sessions[1][movement].get(name)) and first.sd is not None and second.sd is not None:
                # One person has one height, so a difference between the sessions' heights is an error of scale.
                from_scale = scale_sd * second.value * (split_unit(name)[1] in ("m", "m_s") and movement != "jumps")
                sd = float(np.linalg.norm([first.sd, second.sd, from_scale]))
                changes.append(Change(movement, name, first, second, REAL_BEYOND_SD * sd))
    return tuple(changes)


def mean_stature(trials: Sequence[Person]) -> float:
    return float(np.mean([person.quality.get("stature_m", 1) for person in trials]))


def main_sets(trials: Sequence[Person]) -> list[tuple[Person, Sequence[Repetition]]]:
    """The longest set of each trial that has one, without the repetitions that are cut off."""
    sets = []
    for person in trials:
        groups = (list(members) for _, members in groupby(measure(person).repetitions, key=lambda each: each.set))
        if longest := max(groups, key=len, default=None):
            sets.append((person, whole_repetitions(longest)))
    return sets


def _summarise(
    trials: Sequence[Person], reference_sets: Sequence[tuple[Person, Sequence[Repetition]]]
) -> dict[Movement, dict[str, Estimate]]:
    gait, names = pool_gait(trials), _exercise_values(reference_sets[0][1][0]) if reference_sets else []
    repetitions = [repetition for _, members in main_sets(trials) for repetition in members]
    return {
        "gait": gait.parameters if gait else {},
        "repetitions": estimate_means(
            (name, each.values[name], each.sd[name]) for name in names for each in repetitions
        ),
        "jumps": estimate_means(sample for person in trials for sample in _jump_samples(person)),
        "range_of_motion": estimate_means(sample for person in trials for sample in _extreme_samples(person)),
    }


def _exercise_values(repetition: Repetition) -> list[str]:
    """The columns of `repetitions.csv` that describe this exercise. Comparing all would mark some by chance."""
    main = sorted({repetition.angle, other_side(repetition.angle)})
    angles = dict.fromkeys((*(_ARM_ANGLES if repetition.works_the_arms else _LEG_ANGLES), *main))
    extremes = [f"{angle}_{kind}_deg" for angle in angles for kind in ("max", "min")]
    return [*(() if repetition.works_the_arms else _LEG_EXERCISE_VALUES), *_EXERCISE_VALUES, *extremes]


def _jump_samples(person: Person) -> _Samples:
    for jump in measure(person).jumps:
        yield "height_m", jump.height_m, jump.height_sd_m
        yield "flight_s", jump.flight_s, jump.time_sd_s
        yield "contact_s", jump.contact_s, jump.time_sd_s
        yield "reactive_strength_m_s", jump.reactive_strength_m_s, jump.reactive_strength_sd_m_s


def _extreme_samples(person: Person) -> _Samples:
    angles = angles_with_sd(person)
    for name in (*_LEG_ANGLES, *_ARM_ANGLES, *_OTHER_ANGLES):
        if angles is not None and np.isfinite(angles[name]).any():
            for kind, row in (("max", np.nanargmax(angles[name])), ("min", np.nanargmin(angles[name]))):
                sd = None if angles.sd is None else known(angles.sd[row, angles.names.index(name)])
                yield f"{name}_{kind}_deg", float(angles[name][row]), sd
