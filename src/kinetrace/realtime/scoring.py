"""Counts repetitions and keeps a running score, by applying the offline analyses to the most recent motion."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.measures.repetitions import find_repetitions
from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.bones import scorable_directions
from kinetrace.analysis.scoring.comparison import Criteria, compare
from kinetrace.analysis.scoring.matching import MIRROR_MARGIN, SIGNIFICANT_SIMILARITY, match_routine
from kinetrace.analysis.scoring.movement.measurement import VIDEO_SD_DEG, BoneMeasurement
from kinetrace.analysis.scoring.results import ScoreMetrics
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.target_angles import TargetAngleSet, compare_with_targets
from kinetrace.body.ik.fit import fit_motion
from kinetrace.body.people import assemble_person
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion

_HISTORY_S = 45.0  # of motion that is searched for repetitions
_FINISHED_AGE_S, _FINAL_AGE_S = 0.1, 20.0  # how long after its end a repetition is counted, and is no longer revised
_SCORE_WINDOW_S, _MIN_SCORE_WINDOW_S, _SCORE_INTERVAL_S = 5.0, 2.0, 1.0
# The evidence at which the attempt counts as mirrored, and at which the choice is locked. A good attempt at an
# asymmetric movement gives about 0.5 per second.
_MIRRORED_EVIDENCE, _LOCKED_EVIDENCE = 0.05, 1.0


@dataclass(frozen=True)
class RunningScore:
    """The score during a live session. The field names are keys of the JSON output.

    Values are exact, so that each display rounds them once.

    Attributes:
        now: the score of the last five seconds.
        mean: of all such scores so far for which `matches` was true, if there are any.
        parts: the current score of each body part or target; None where it is unseen.
        advice: about the worst moment of the last five seconds.
        mirrored: whether the reference's left and right are exchanged. It is locked once the evidence is clear.
        interval: the plausible range of `now`, under the movement rubric.
    """

    now: float
    mean: float | None
    full_marks: float
    deviation_deg: float
    matches: bool
    parts: dict[str, float | None]
    advice: str | None
    mirrored: bool = False
    interval: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Tally:
    """The `count` of all repetitions so far, the most `recent` ones, and the score. The newest may yet be revised."""

    count: int = 0
    recent: tuple[Repetition, ...] = ()
    score: RunningScore | None = None


class LiveScorer:
    """Scores a growing motion against a performer's routine or target angles. With no reference, it only counts."""

    def __init__(self, reference: Routine | TargetAngleSet | None, criteria: Criteria) -> None:
        self._reference, self._criteria = reference, criteria
        self._mirror = _MirrorDetector(reference, criteria.mirror) if isinstance(reference, Routine) else None
        self._motion: Motion | None = None
        self._final_count, self._last_final = 0, tuple[Repetition, ...]()
        self._score: RunningScore | None = None
        self._score_time, self._matched_count, self._matched_total = -math.inf, 0, 0.0

    def update(self, rows: list[Motion], now: float) -> Tally:
        """`rows` is all the motion since the last call."""
        if not (parts := [self._motion, *rows] if self._motion else rows):
            return Tally()
        joined = Motion.join(parts)
        motion = self._motion = joined.take(joined.times > now - _HISTORY_S)
        if self._reference and now - self._score_time >= _SCORE_INTERVAL_S - 1e-6:
            self._score, self._score_time = self._running_score(motion.take(motion.times > now - _SCORE_WINDOW_S)), now

        since = self._last_final[-1].end_s if self._last_final else -math.inf
        found = find_repetitions(motion) if len(motion.times) else ()
        provisional = sorted(
            (rep for rep in found if rep.turn_s > since and rep.end_s < now - _FINISHED_AGE_S),
            key=lambda rep: rep.end_s,
        )
        tally = Tally(self._final_count + len(provisional), (*self._last_final, *provisional), self._score)
        if final := [rep for rep in provisional if rep.end_s < now - _FINAL_AGE_S]:
            self._final_count, self._last_final = self._final_count + len(final), (final[-1],)
        return tally

    def _running_score(self, motion: Motion) -> RunningScore | None:
        if not len(motion.times) or np.ptp(motion.times) < _MIN_SCORE_WINDOW_S:
            return None
        try:
            score = self._score_window(motion)
        except InputError:  # too little of the body is visible
            return None
        if score.matches:
            self._matched_count += 1
            self._matched_total += float(score.score)
        remarks = [moment.note for moment in score.moments] + list(score.advice if score.interval else ())
        return RunningScore(
            now=float(score.score),
            mean=self._matched_total / self._matched_count if self._matched_count else None,
            full_marks=score.full_marks,
            deviation_deg=score.deviation_deg,
            matches=bool(score.matches),
            parts={part.name: part.score for part in score.parts or score.bones},
            advice=remarks[0] if remarks else None,
            mirrored=score.mirrored,
            interval=score.interval,
        )

    def _score_window(self, motion: Motion) -> ScoreMetrics:
        if isinstance(self._reference, Routine):
            assert self._mirror
            measurement, routine = BoneMeasurement.from_motion(motion, VIDEO_SD_DEG), self._reference

            def score_with(mirror: bool) -> ScoreMetrics:
                return compare(measurement, routine, replace(self._criteria, mirror=mirror), level=False, excerpt=True)

            score = score_with(self._mirror.mirrored)
            self._mirror.update(motion, score)
            return score if score.mirrored == self._mirror.mirrored else score_with(self._mirror.mirrored)
        assert self._reference is not None
        if any(target.angle for target in self._reference.targets):  # joint angles need a fitted skeleton
            person = assemble_person(1, (), fit_motion(motion), len(motion.frames), foot_roll=False)
        else:
            person = Person(1, (), motion)
        return compare_with_targets(person, self._reference, self._criteria.rubric, VIDEO_SD_DEG)


class _MirrorDetector:
    """Accumulates evidence that the attempt mirrors the reference, and locks the choice once that is clear.

    If the choice were made anew each second, a move on the wrong side would never cost marks. Symmetric movements and
    chance give almost no evidence.
    """

    def __init__(self, routine: Routine, mirror: bool | None) -> None:
        self._routine = routine
        self._evidence = {None: 0.0, True: _LOCKED_EVIDENCE, False: -_LOCKED_EVIDENCE}[mirror]

    @property
    def mirrored(self) -> bool:
        return self._evidence > _MIRRORED_EVIDENCE

    def update(self, attempt: Motion, score: ScoreMetrics) -> None:
        """`score` is that of `attempt`, with the current choice."""
        if abs(self._evidence) >= _LOCKED_EVIDENCE:
            return
        other = match_routine(scorable_directions(attempt, "the attempt"), self._routine, not score.mirrored).similarity
        current = score.similarity or 0.0
        margin = current - other if score.mirrored else other - current
        if abs(margin) >= MIRROR_MARGIN:
            excess = max(max(current, other) - SIGNIFICANT_SIMILARITY, 0)
            self._evidence += margin * excess / (1 - SIGNIFICANT_SIMILARITY)
