"""Every measure of one person."""

from weakref import WeakKeyDictionary

from kinetrace.analysis.falls import find_falls
from kinetrace.analysis.gait import find_walks, summarise
from kinetrace.analysis.jumps import find_jumps
from kinetrace.analysis.measures import Measures
from kinetrace.analysis.repetitions import described, sets_in
from kinetrace.analysis.stretches import stretches_of
from kinetrace.core.capture import Person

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
        jumps += its_jumps
        falls += find_falls(stretch)
    return Measures(described(sets, person.motion, person.angles), summarise(walks), tuple(jumps), tuple(falls))
