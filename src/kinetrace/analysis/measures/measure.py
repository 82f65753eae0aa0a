"""Computes all measures of one person."""

from dataclasses import replace
from itertools import pairwise
from weakref import WeakKeyDictionary

from kinetrace.analysis.measures.falls import find_falls
from kinetrace.analysis.measures.gait import find_walks, summarise_gait
from kinetrace.analysis.measures.intervals import split_into_intervals
from kinetrace.analysis.measures.jumps import find_jumps
from kinetrace.analysis.measures.repetitions import find_sets, measure_repetitions
from kinetrace.analysis.measures.results import Fall, Jump, Measures
from kinetrace.core.capture import Person

_MAX_REBOUND_CONTACT_S = 1.0
_cache: WeakKeyDictionary[Person, Measures] = WeakKeyDictionary()  # The CSV export and the report both need them.


def measure(person: Person) -> Measures:
    """Finds the person's repetitions, gait, jumps and falls. No measure spans a long gap in tracking."""
    if person not in _cache:
        _cache[person] = _compute_measures(person)
    return _cache[person]


def _compute_measures(person: Person) -> Measures:
    sets, all_walks, all_jumps, all_falls = [], [], [], []
    for interval in split_into_intervals(person.motion):
        walks = find_walks(interval)
        flights = find_jumps(interval, walks)
        falls = find_falls(interval)
        jumps = [flight for flight in flights if not any(_overlaps_fall(flight, fall) for fall in falls)]
        sets += find_sets(interval, walks, flights)
        all_walks += walks
        all_jumps += _add_contact_times(jumps)
        all_falls += falls
    repetitions = measure_repetitions(sets, person.motion, person.angles)
    return Measures(repetitions, summarise_gait(all_walks), tuple(all_jumps), tuple(all_falls))


def _overlaps_fall(flight: Jump, fall: Fall) -> bool:
    """A person who slips or trips is also in free fall, but has not jumped."""
    return flight.takeoff_s < fall.impact_s and flight.landing_s > fall.start_s


def _add_contact_times(jumps: list[Jump]) -> list[Jump]:
    result = jumps[:1]
    for previous, jump in pairwise(jumps):
        contact_s = jump.takeoff_s - previous.landing_s
        result.append(replace(jump, contact_s=contact_s) if contact_s < _MAX_REBOUND_CONTACT_S else jump)
    return result
