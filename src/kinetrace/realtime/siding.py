"""On which side a live attempt does its routine. Chosen afresh each second, no move would be on the wrong side."""

from kinetrace.analysis.bones import pointing
from kinetrace.analysis.matching import CLEARLY, NO_CHANCE, match
from kinetrace.analysis.routine import Routine
from kinetrace.analysis.score import Score
from kinetrace.core.motion import Motion

_LEANING, _SETTLED = 0.05, 1.0  # evidence. A good attempt at a one-sided movement gives about 0.5 a second


class Siding:
    """Follows the evidence so far, and holds once that is enough. Symmetry and chance give next to none."""

    def __init__(self, reference: Motion, mirror: bool | None) -> None:
        self._reference = reference
        self._routine: Routine | None = None
        self._evidence = {None: 0.0, True: _SETTLED, False: -_SETTLED}[mirror]

    @property
    def mirrored(self) -> bool:
        return self._evidence > _LEANING

    def weigh(self, attempt: Motion, score: Score) -> None:
        """`score` is of these seconds, on the present side."""
        if abs(self._evidence) >= _SETTLED:
            return
        self._routine = self._routine or Routine.of(self._reference)
        other = match(pointing(attempt, "the attempt"), self._routine, not score.mirrored).similarity
        own = score.similarity or 0.0
        lead = own - other if score.mirrored else other - own
        if abs(lead) >= CLEARLY:
            self._evidence += lead * max(max(own, other) - NO_CHANCE, 0) / (1 - NO_CHANCE)
