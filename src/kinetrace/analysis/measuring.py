"""Every measure of one person."""

from dataclasses import replace
from itertools import pairwise
from weakref import WeakKeyDictionary

from kinetrace.analysis.falls import find_falls
from kinetrace.analysis.gait import find_walks, summarise
from kinetrace.analysis.jumps import find_jumps
from kinetrace.analysis.measures import Fall, Jump, Measures
from kinetrace.analysis.repetitions import described, sets_in
from kinetrace.analysis.stretches import stretches_of
from kinetrace.core.capture import Person

_LONGEST_REBOUND_S = 1.0
_measured: WeakKeyDictionary[Person, Measures] = WeakKeyDictionary()  # the tables and the page both ask


def measure(person: Person) -> Measures:
    """Repetitions, gait, jumps and falls, each only where that movement is there. None spans an unseen gap."""
    if person not in _measured:
        _measured[person] = _measure(person)
    return _measured[person]


def _measure(person: Person) -> Measures:
    sets, walks, jumps, falls = [], [], [], []
    for stretch in stretches_of(person.motion):
        its_walks = find_walks(stretch)
        its_jumps = find_jumps(stretch, its_walks)
        sets += sets_in(stretch, its_walks, its_jumps)
        walks += its_walks
        its_falls = find_falls(stretch)
        jumps += _with_contacts([jump for jump in its_jumps if not any(_ends_in(jump, fall) for fall in its_falls)])
        falls += its_falls
    return Measures(described(sets, person.motion, person.angles), summarise(walks), tuple(jumps), tuple(falls))


def _with_contacts(jumps: list[Jump]) -> list[Jump]:
    contacts = ((jump, jump.takeoff_s - last.landing_s) for last, jump in pairwise(jumps))
    return jumps[:1] + [replace(jump, contact_s=s) if s < _LONGEST_REBOUND_S else jump for jump, s in contacts]


def _ends_in(jump: Jump, fall: Fall) -> bool:
    """A body that slips or trips is in free fall too."""
    return jump.takeoff_s < fall.impact_s and jump.landing_s > fall.start_s
