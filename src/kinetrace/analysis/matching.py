"""On which side an attempt does a routine, and which of several people does it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from kinetrace.analysis.alignment import Pass, find_passes, mean_similarity
from kinetrace.analysis.bones import Pointing
from kinetrace.analysis.likeness import SAME_MOVEMENT
from kinetrace.analysis.measures import Repetition
from kinetrace.analysis.routine import Routine

CLEARLY = 0.1  # more similar, which the noise of one camera does not make a symmetrical movement's mirror image
NO_CHANCE, _SURE = 0.4, 0.6  # similarities: what one of many tries must reach, and what ends the search


@dataclass(frozen=True, eq=False)
class Match:
    """`routine` is as it was compared: with left and right exchanged, if `mirrored`."""

    routine: Routine
    passes: list[Pass]
    mirrored: bool

    @property
    def similarity(self) -> float:
        return mean_similarity(self.passes)


def match(attempt: Pointing, routine: Routine, mirror: bool | None, own: tuple[Repetition, ...] = ()) -> Match:
    """With `mirror` None, the whole routine may be done on either side. `own` are the attempt's repetitions."""
    side = routine.mirrored() if mirror else routine
    found = Match(side, _passes(attempt, side, own), bool(mirror))
    if mirror is None and found.similarity < 1 - CLEARLY:
        other = match(attempt, routine, True, own)
        if other.similarity >= max(found.similarity + CLEARLY, NO_CHANCE):
            return other
    return found


def _passes(attempt: Pointing, routine: Routine, own: tuple[Repetition, ...]) -> list[Pass]:
    """A loose likeness shows better with the way into and out of the routine, which is still not scored."""
    passes = find_passes(attempt, routine.pointing, routine.repetitions, own)
    if not routine.trimmed or mean_similarity(passes) >= NO_CHANCE:
        return passes
    start, end = routine.pointing.times[[0, -1]]
    wider = [
        replace(one, times=one.times[inside], reference_times=one.reference_times[inside])
        for one in find_passes(attempt, routine.whole, routine.repetitions, own)
        if (inside := (one.reference_times >= start) & (one.reference_times <= end)).mean() > 0.5
    ]
    return max(passes, wider or passes, key=mean_similarity)


def first_alike(similarities: Iterable[float]) -> int | None:
    """Of people in order of prominence, the first who does the routine, however poorly; if any does."""
    found = []
    for similarity in similarities:
        found.append(similarity)
        if similarity >= _SURE:
            break
    least = [max(NO_CHANCE if at else SAME_MOVEMENT, max(found) / 2) for at in range(len(found))]
    return next((at for at, similarity in enumerate(found) if similarity >= least[at]), None)
