"""Every measure of one person."""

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
_cache: WeakKeyDictionary[Person, Measures] = WeakKeyDictionary()  # the tables and the page both ask


def measure(person: Person) -> Measures:
    """Repetitions, gait, jumps and falls, each only where that movement is there. None spans an unseen gap."""
    if person not in _cache:
        _cache[person] = _compute_measures(person)
    return _cache[person]


def _compute_measures(person: Person) -> Measures:
    sets, walks, jumps, falls = [], [], [], []
    for stretch in split_into_intervals(person.motion):
        its_walks = find_walks(stretch)
        its_jumps = find_jumps(stretch, its_walks)
        sets += find_sets(stretch, its_walks, its_jumps)
        walks += its_walks
        its_falls = find_falls(stretch)
        jumps += _add_contact_times(
            [jump for jump in its_jumps if not any(_overlaps_fall(jump, fall) for fall in its_falls)]
        )
        falls += its_falls
    return Measures(
        measure_repetitions(sets, person.motion, person.angles), summarise_gait(walks), tuple(jumps), tuple(falls)
    )


def _add_contact_times(jumps: list[Jump]) -> list[Jump]:
    contacts = ((jump, jump.takeoff_s - last.landing_s) for last, jump in pairwise(jumps))
    return jumps[:1] + [replace(jump, contact_s=s) if s < _MAX_REBOUND_CONTACT_S else jump for jump, s in contacts]


def _overlaps_fall(jump: Jump, fall: Fall) -> bool:
    """A body that slips or trips is in free fall too."""
    return jump.takeoff_s < fall.impact_s and jump.landing_s > fall.start_s
