"""Matches an attempt to a routine, mirrored if need be, and recognises which of several routines it is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.alignment import TimeWarp, find_warps, mean_similarity
from kinetrace.analysis.scoring.bones import BoneDirections, scorable_directions
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.similarity import MIN_MATCH_SIMILARITY
from kinetrace.core.motion import Motion

# The mirrored match must be better by this much, which monocular noise does not cause in a symmetrical movement.
MIRROR_MARGIN = 0.1
SIGNIFICANT_SIMILARITY = 0.4  # What a match must reach when it is one of several that were tried.
_MIRROR_PENALTY = 0.03  # In recognition, a mirrored match loses to the same movement on the same side.


@dataclass(frozen=True, eq=False)
class RoutineMatch:
    """The coarse time alignment of an attempt with `routine`, which is already mirrored if `mirrored` is True."""

    routine: Routine
    warps: list[TimeWarp]
    mirrored: bool

    @property
    def similarity(self) -> float:
        return mean_similarity(self.warps)


def match_routine(
    attempt: BoneDirections, routine: Routine, mirror: bool | None, attempt_repetitions: tuple[Repetition, ...] = ()
) -> RoutineMatch:
    """Aligns an attempt with a routine. If `mirror` is None, the routine is mirrored if that clearly fits better."""
    oriented = routine.mirror() if mirror else routine
    match = RoutineMatch(oriented, _find_routine_warps(attempt, oriented, attempt_repetitions), bool(mirror))
    if mirror is None and match.similarity < 1 - MIRROR_MARGIN:
        mirrored_match = match_routine(attempt, routine, True, attempt_repetitions)
        if mirrored_match.similarity >= max(match.similarity + MIRROR_MARGIN, SIGNIFICANT_SIMILARITY):
            return mirrored_match
    return match


def _find_routine_warps(
    attempt: BoneDirections, routine: Routine, attempt_repetitions: tuple[Repetition, ...]
) -> list[TimeWarp]:
    """Retries a weak match with the untrimmed routine, whose lead-in and exit help to align but are not scored."""
    warps = find_warps(attempt, routine.bones, routine.repetitions, attempt_repetitions)
    if not routine.trimmed or mean_similarity(warps) >= SIGNIFICANT_SIMILARITY:
        return warps
    start, end = routine.bones.times[[0, -1]]
    retried = [
        replace(warp, times=warp.times[inside], reference_times=warp.reference_times[inside])
        for warp in find_warps(attempt, routine.untrimmed_bones, routine.repetitions, attempt_repetitions)
        if (inside := (warp.reference_times >= start) & (warp.reference_times <= end)).mean() > 0.5
    ]
    return max(warps, retried or warps, key=mean_similarity)


@dataclass(frozen=True)
class ReferenceCandidate:
    """How similar one reference is to the attempt, and whether it fits better when mirrored."""

    name: str
    similarity: float
    mirrored: bool


@dataclass(frozen=True)
class Recognition:
    """The result of recognition. `candidates` holds all references, the most similar first."""

    candidates: tuple[ReferenceCandidate, ...]

    @property
    def name(self) -> str | None:
        """The name of the most similar reference, or None if the attempt matches none."""
        return self.candidates[0].name if self.candidates[0].similarity >= MIN_MATCH_SIMILARITY else None


def rank_references(attempt: Motion, references: Mapping[str, Routine]) -> Recognition:
    """Ranks routines by their similarity to the attempt. The mirror image of a routine counts as that routine."""
    bones, candidates = scorable_directions(attempt, "the attempt"), []
    for name, routine in references.items():
        same_side = match_routine(bones, routine, False).similarity
        mirrored = match_routine(bones, routine, True).similarity - _MIRROR_PENALTY
        candidates.append(ReferenceCandidate(name, max(same_side, mirrored), mirrored > same_side))
    return Recognition(tuple(sorted(candidates, key=lambda candidate: -candidate.similarity)))
