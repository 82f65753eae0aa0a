"""Computes all measures of one person."""

import math
from dataclasses import replace
from itertools import chain
from weakref import WeakKeyDictionary

from kinetrace.analysis.measures.estimates import flight_time_sd
from kinetrace.analysis.measures.falls import find_falls
from kinetrace.analysis.measures.gait import explain_missing_values, summarise_gait
from kinetrace.analysis.measures.gait_cycles import add_phases, normalise_cycles
from kinetrace.analysis.measures.intervals import split_into_intervals
from kinetrace.analysis.measures.jumps import find_jumps
from kinetrace.analysis.measures.lone_repetitions import explain_partial_repetitions, find_single_repetition
from kinetrace.analysis.measures.pedalling import without_pedalling
from kinetrace.analysis.measures.repetition_details import describe_repetitions
from kinetrace.analysis.measures.repetitions import find_sets, measure_repetitions
from kinetrace.analysis.measures.results import Fall, GaitStep, Jump, Measures
from kinetrace.analysis.measures.tempo import find_walks_at_any_tempo
from kinetrace.core.capture import Person

_MAX_REBOUND_CONTACT_S = 1.0
_MAX_JUMP_NOTES = 2
_cache: WeakKeyDictionary[Person, Measures] = WeakKeyDictionary()  # The CSV export and the report both need them.


def measure(person: Person) -> Measures:
    """Finds the person's repetitions, gait, jumps and falls. No measure spans a long gap in tracking."""
    if person not in _cache:
        _cache[person] = _compute_measures(person)
    return _cache[person]


def _compute_measures(person: Person) -> Measures:
    all_walks: list[tuple[GaitStep, ...]] = []
    sets, all_jumps, all_falls = [], [], []
    gait_notes, jump_notes = [], []
    for interval in split_into_intervals(person.motion):
        walks, flights, falls = [], [], []
        for shot in chain.from_iterable(map(without_pedalling, interval.split_at(person.motion.cuts))):
            walking, in_shot = find_walks_at_any_tempo(shot), find_falls(shot)
            jumping = find_jumps(shot, walking.walks)
            jumps = [flight for flight in jumping.jumps if not any(_overlaps_fall(flight, fall) for fall in in_shot)]
            walks += walking.walks
            flights += jumping.jumps
            falls += in_shot
            all_jumps += _add_contact_times(jumps, jumping.initial_landing_s)
            gait_notes += walking.notes
            jump_notes += jumping.notes
        # A set goes on across cuts, since its poses do not depend on the viewpoint.
        found = find_sets(interval, walks, flights)
        sets += found if found or walks or flights or falls else find_single_repetition(interval)
        all_walks += map(add_phases, walks)
        all_falls += falls
    repetitions = describe_repetitions(person, measure_repetitions(sets, person.motion, person.angles))
    all_jumps = [replace(jump, time_sd_s=flight_time_sd(person)) for jump in all_jumps]
    if gait := summarise_gait(all_walks):
        gait = replace(gait, cycles=normalise_cycles(person, all_walks))
    # The steps of a run-up or a landing are not gait that anyone would miss.
    notes = explain_missing_values(gait) if gait else [] if all_jumps else gait_notes[:1]
    notes += jump_notes[:_MAX_JUMP_NOTES] + _explain_missing_heights(all_jumps)
    notes += explain_partial_repetitions(person, repetitions)
    return Measures(repetitions, gait, tuple(all_jumps), tuple(all_falls), tuple(notes))


def _overlaps_fall(flight: Jump, fall: Fall) -> bool:
    """A person who slips or trips is also in free fall, but has not jumped."""
    return flight.takeoff_s < fall.impact_s and flight.landing_s > fall.start_s


def _add_contact_times(jumps: list[Jump], landing_s: float | None) -> list[Jump]:
    """`landing_s` is the landing before the first of the jumps, if there is one."""
    result = []
    for jump in jumps:
        contact_s = math.inf if landing_s is None else jump.takeoff_s - landing_s
        result.append(replace(jump, contact_s=contact_s) if contact_s < _MAX_REBOUND_CONTACT_S else jump)
        landing_s = jump.landing_s
    return result


def _explain_missing_heights(jumps: list[Jump]) -> list[str]:
    times = [jump.takeoff_s for jump in jumps if jump.height_m is None]
    if not times:
        return []
    subject = f"The jump at {times[0]:.1f} s has" if len(times) == 1 else f"{len(times)} jumps have"
    return [
        f"{subject} no height, because the body's path does not agree with gravity. "
        "Check the frame rate (--fps) and the person's height (--height)."
    ]
