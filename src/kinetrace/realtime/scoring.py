"""On which side a live attempt does its routine. Chosen afresh each second, no move would be on the wrong side.

Repetitions and a running score, by the ordinary analyses on the latest stretch of motion.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kinetrace.analysis.measures.repetitions import find_repetitions
from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.bones import scorable_directions
from kinetrace.analysis.scoring.comparison import compare
from kinetrace.analysis.scoring.matching import MIRROR_MARGIN, SIGNIFICANT_SIMILARITY, match_routine
from kinetrace.analysis.scoring.results import ScoreMetrics
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.target_angles import TargetAngleSet, compare_with_targets
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.fit import fit_motion
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.core.options import Rubric

_LEANING, _SETTLED = 0.05, 1.0  # evidence. A good attempt at a one-sided movement gives about 0.5 a second


class _MirrorDetector:
    """Follows the evidence so far, and holds once that is enough. Symmetry and chance give next to none."""

    def __init__(self, reference: Motion, mirror: bool | None) -> None:
        self._reference = reference
        self._routine: Routine | None = None
        self._evidence = {None: 0.0, True: _SETTLED, False: -_SETTLED}[mirror]

    @property
    def mirrored(self) -> bool:
        return self._evidence > _LEANING

    def weigh(self, attempt: Motion, score: ScoreMetrics) -> None:
        """`score` is of these seconds, on the present side."""
        if abs(self._evidence) >= _SETTLED:
            return
        self._routine = self._routine or Routine.from_motion(self._reference)
        other = match_routine(scorable_directions(attempt, "the attempt"), self._routine, not score.mirrored).similarity
        own = score.similarity or 0.0
        lead = own - other if score.mirrored else other - own
        if abs(lead) >= MIRROR_MARGIN:
            self._evidence += lead * max(max(own, other) - SIGNIFICANT_SIMILARITY, 0) / (1 - SIGNIFICANT_SIMILARITY)


_KEPT_S, _SETTLED_S = 45.0, 20.0  # the motion that is looked at, and the age at which a repetition is counted for good
_FINISHED_S = 0.1
_SCORED_S, _LEAST_SCORED_S, _SCORE_EVERY_S = 5.0, 2.0, 1.0


@dataclass(frozen=True)
class RunningScore:
    """Attributes:
    now: of the last five seconds.
    mean: of every such score so far that `matches`, if any did.
    parts: the present score of each body part or target; None where unseen.
    advice: on the worst moment of those seconds.
    mirrored: whether the reference's left and right are exchanged. Once the side is plain, it holds.
    """

    now: float
    mean: float | None
    full_marks: float
    deviation_deg: float
    matches: bool
    parts: dict[str, float | None]
    advice: str | None
    mirrored: bool = False


@dataclass(frozen=True)
class Tally:
    """`count` is of all repetitions so far, and `recent` are the last of them. The newest may yet be revised."""

    count: int = 0
    recent: tuple[Repetition, ...] = ()
    score: RunningScore | None = None


class LiveScorer:
    def __init__(self, reference: Motion | TargetAngleSet | None, rubric: Rubric, mirror: bool | None) -> None:
        self._reference, self._rubric = reference, rubric
        self._siding = _MirrorDetector(reference, mirror) if isinstance(reference, Motion) else None
        self._motion: Motion | None = None
        self._settled, self._last_settled = 0, tuple[Repetition, ...]()
        self._score: RunningScore | None = None
        self._scored_at, self._matched, self._total = -math.inf, 0, 0.0

    def update(self, rows: list[Motion], now: float) -> Tally:
        """`rows` are all that came since the last call."""
        if not (parts := [self._motion, *rows] if self._motion else rows):
            return Tally()
        whole = Motion.join(parts)
        motion = self._motion = whole.take(whole.times > now - _KEPT_S)
        if self._reference and now - self._scored_at >= _SCORE_EVERY_S - 1e-6:
            self._score, self._scored_at = self._running(motion.take(motion.times > now - _SCORED_S)), now

        since = self._last_settled[-1].end_s if self._last_settled else -math.inf
        found = find_repetitions(motion) if len(motion.times) else ()
        fresh = sorted(
            (one for one in found if one.turn_s > since and one.end_s < now - _FINISHED_S), key=lambda one: one.end_s
        )
        tally = Tally(self._settled + len(fresh), (*self._last_settled, *fresh), self._score)
        if settled := [one for one in fresh if one.end_s < now - _SETTLED_S]:
            self._settled, self._last_settled = self._settled + len(settled), (settled[-1],)
        return tally

    def _running(self, motion: Motion) -> RunningScore | None:
        if not len(motion.times) or np.ptp(motion.times) < _LEAST_SCORED_S:
            return None
        try:
            score = self._scored(motion)
        except InputError:  # too little is seen
            return None
        if score.matches:
            self._matched, self._total = self._matched + 1, self._total + float(score.score)
        return RunningScore(
            now=round(float(score.score), 2),
            mean=round(self._total / self._matched, 2) if self._matched else None,
            full_marks=score.full_marks,
            deviation_deg=round(score.deviation_deg, 2),
            matches=bool(score.matches),
            parts={part.name: part.score and round(part.score, 2) for part in score.parts or score.bones},
            advice=score.moments[0].note if score.moments else None,
            mirrored=score.mirrored,
        )

    def _scored(self, motion: Motion) -> ScoreMetrics:
        if isinstance(self._reference, Motion):
            assert self._siding
            on_side = partial(compare, motion, self._reference, self._rubric, level=False)
            score = on_side(self._siding.mirrored)
            self._siding.weigh(motion, score)
            return score if score.mirrored == self._siding.mirrored else on_side(self._siding.mirrored)
        assert self._reference is not None
        person = Person(1, (), motion)
        if any(target.angle for target in self._reference.targets):
            fitted = fit_motion(motion)
            person = replace(person, motion=fitted, angles=joint_angles(fitted, foot_roll=False))
        return compare_with_targets(person, self._reference, self._rubric)
