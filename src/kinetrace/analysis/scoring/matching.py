"""On which side an attempt does a routine, and which of several people does it.

Which of several references an attempt is.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.alignment import TimeWarp, find_warps, mean_similarity
from kinetrace.analysis.scoring.bones import BoneDirections, scorable_directions
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.similarity import MIN_MATCH_SIMILARITY
from kinetrace.core.motion import Motion

MIRROR_MARGIN = 0.1  # more similar, which the noise of one camera does not make a symmetrical movement's mirror image
SIGNIFICANT_SIMILARITY, _EARLY_STOP_SIMILARITY = (
    0.4,
    0.6,
)  # similarities: what one of many tries must reach, and what ends the search


@dataclass(frozen=True, eq=False)
class RoutineMatch:
    """`routine` is as it was compared: with left and right exchanged, if `mirrored`."""

    routine: Routine
    warps: list[TimeWarp]
    mirrored: bool

    @property
    def similarity(self) -> float:
        return mean_similarity(self.warps)


def match_routine(
    attempt: BoneDirections, routine: Routine, mirror: bool | None, attempt_repetitions: tuple[Repetition, ...] = ()
) -> RoutineMatch:
    """With `mirror` None, the whole routine may be done on either side. `attempt_repetitions` are the attempt's repetitions."""
    side = routine.mirror() if mirror else routine
    found = RoutineMatch(side, _find_routine_warps(attempt, side, attempt_repetitions), bool(mirror))
    if mirror is None and found.similarity < 1 - MIRROR_MARGIN:
        other = match_routine(attempt, routine, True, attempt_repetitions)
        if other.similarity >= max(found.similarity + MIRROR_MARGIN, SIGNIFICANT_SIMILARITY):
            return other
    return found


def _find_routine_warps(attempt: BoneDirections, routine: Routine, own: tuple[Repetition, ...]) -> list[TimeWarp]:
    """A loose likeness shows better with the way into and out of the routine, which is still not scored."""
    passes = find_warps(attempt, routine.bones, routine.repetitions, own)
    if not routine.trimmed or mean_similarity(passes) >= SIGNIFICANT_SIMILARITY:
        return passes
    start, end = routine.bones.times[[0, -1]]
    wider = [
        replace(one, times=one.times[inside], reference_times=one.reference_times[inside])
        for one in find_warps(attempt, routine.untrimmed_bones, routine.repetitions, own)
        if (inside := (one.reference_times >= start) & (one.reference_times <= end)).mean() > 0.5
    ]
    return max(passes, wider or passes, key=mean_similarity)


def first_matching_index(similarities: Iterable[float]) -> int | None:
    """Of people in order of prominence, the first who does the routine, however poorly; if any does."""
    found = []
    for similarity in similarities:
        found.append(similarity)
        if similarity >= _EARLY_STOP_SIMILARITY:
            break
    least = [max(SIGNIFICANT_SIMILARITY if at else MIN_MATCH_SIMILARITY, max(found) / 2) for at in range(len(found))]
    return next((at for at, similarity in enumerate(found) if similarity >= least[at]), None)


_MIRROR_PENALTY = 0.03  # of a mirrored match, so that it loses to the same movement done on the same side


@dataclass(frozen=True)
class ReferenceCandidate:
    name: str
    similarity: float
    mirrored: bool


@dataclass(frozen=True)
class Recognition:
    """`candidates` are all the references, the likeliest first."""

    candidates: tuple[ReferenceCandidate, ...]

    @property
    def name(self) -> str | None:
        """None if the attempt is none of them."""
        return self.candidates[0].name if self.candidates[0].similarity >= MIN_MATCH_SIMILARITY else None


def rank_references(attempt: Motion, references: Mapping[str, Routine]) -> Recognition:
    """A routine done on the other side is still that routine."""
    ours, candidates = scorable_directions(attempt, "the attempt"), []
    for name, routine in references.items():
        plain, mirrored = (match_routine(ours, routine, mirror).similarity for mirror in (False, True))
        candidates.append(
            ReferenceCandidate(name, max(plain, mirrored - _MIRROR_PENALTY), mirrored - _MIRROR_PENALTY > plain)
        )
    return Recognition(tuple(sorted(candidates, key=lambda candidate: -candidate.similarity)))
