"""Which of several references an attempt is."""

from collections.abc import Mapping
from dataclasses import dataclass

from kinetrace.analysis.bones import pointing
from kinetrace.analysis.likeness import SAME_MOVEMENT
from kinetrace.analysis.matching import match
from kinetrace.analysis.routine import Routine
from kinetrace.core.motion import Motion

_HANDICAP = 0.03  # of a mirrored match, so that it loses to the same movement done on the same side


@dataclass(frozen=True)
class Candidate:
    name: str
    similarity: float
    mirrored: bool


@dataclass(frozen=True)
class Recognition:
    """`candidates` are all the references, the likeliest first."""

    candidates: tuple[Candidate, ...]

    @property
    def name(self) -> str | None:
        """None if the attempt is none of them."""
        return self.candidates[0].name if self.candidates[0].similarity >= SAME_MOVEMENT else None


def rank(attempt: Motion, references: Mapping[str, Routine]) -> Recognition:
    """A routine done on the other side is still that routine."""
    ours, candidates = pointing(attempt, "the attempt"), []
    for name, routine in references.items():
        plain, mirrored = (match(ours, routine, mirror).similarity for mirror in (False, True))
        candidates.append(Candidate(name, max(plain, mirrored - _HANDICAP), mirrored - _HANDICAP > plain))
    return Recognition(tuple(sorted(candidates, key=lambda candidate: -candidate.similarity)))
