"""The people whom a score compares, and their automatic selection when a recording shows several."""

import functools
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kinetrace.analysis.scoring.bones import BoneDirections, scorable_directions
from kinetrace.analysis.scoring.comparison import Criteria, compare
from kinetrace.analysis.scoring.matching import SIGNIFICANT_SIMILARITY, Recognition, match_routine, rank_references
from kinetrace.analysis.scoring.movement.measurement import BoneMeasurement
from kinetrace.analysis.scoring.routine import Routine, find_active_span
from kinetrace.analysis.scoring.similarity import MIN_MATCH_SIMILARITY
from kinetrace.analysis.scoring.target_angles import TargetAngleSet
from kinetrace.core.api.values import short_repr
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion

_MIN_FOREGROUND_FRACTION = 0.4  # Of the most prominent person's bounding box height, summed over frames.
_MAX_REFERENCE_CANDIDATES, _MAX_POSE_CANDIDATES = 3, 12
_MAX_POSE_DEVIATION_RATIO = 1.5
_EARLY_STOP_SIMILARITY = 0.6  # Once someone matches this well, less prominent people are not tried.


@dataclass(frozen=True)
class Performer:
    """The person in an attempt or a reference.

    Attributes:
        capture: the capture that the person is from. The score page needs it to show their video.
        cache_folder: the folder in which that capture is cached for later scores.
        auto_selected: whether they were selected from several people, so that the user may have meant someone else.
        video_cache: a folder that already holds their footage, in which the page's video may be cached.
    """

    name: str
    person: Person
    capture: CaptureData | None = None
    cache_folder: Path | None = None
    auto_selected: bool = False
    video_cache: Path | None = None

    @functools.cached_property
    def routine(self) -> Routine:
        """Their motion, prepared as a reference. Raises InputError if too little of the body is visible."""
        return Routine.from_motion(self.person.motion, measurement=BoneMeasurement.from_person(self.person))

    __repr__ = short_repr


def rank_performers(people: list[Performer]) -> list[Performer]:
    """Returns the people in the foreground in their given order, with those who only stand or walk moved to the end."""
    if len(people) == 1:
        return people
    sizes = [float(p.person.keypoints.box_heights.sum()) if p.person.views else 0.0 for p in people]
    foreground = [p for p, size in zip(people, sizes, strict=True) if size >= _MIN_FOREGROUND_FRACTION * max(sizes)]
    return sorted(foreground, key=lambda performer: _is_idle(performer.person.motion))


def _is_idle(motion: Motion) -> bool:
    bones = BoneDirections.from_motion(motion)
    return not len(bones.times) or find_active_span(motion, bones) is None


def select_pair(
    attempts: list[Performer], references: list[Performer], criteria: Criteria
) -> tuple[Performer, Performer]:
    """Selects the most prominent pair who perform the same movement, or else the best-ranked person on each side.

    A few noisy frames may have too little movement to recognise. The movement rubric then goes by the poses.
    """
    candidates = rank_performers(references)[:_MAX_REFERENCE_CANDIDATES]
    if len(attempts) > 1 or len(candidates) > 1:
        for reference in candidates:
            with suppress(InputError):  # Too little of this reference is visible.
                if attempt := _select_for_routine(attempts, reference.routine, criteria.mirror):
                    return attempt, reference
    ranked = rank_performers(attempts)
    if criteria.rubric == "movement" and len(attempts) > 1:
        others = [attempt for attempt in attempts if not any(attempt is each for each in ranked)]
        return _select_by_pose([*ranked, *others][:_MAX_POSE_CANDIDATES], candidates[0], criteria), candidates[0]
    return ranked[0], candidates[0]


def _select_by_pose(people: list[Performer], reference: Performer, criteria: Criteria) -> Performer:
    """The first person whose poses are about as close to the reference's as anyone's. If none match, the first."""
    deviations = [math.inf] * len(people)
    for index, performer in enumerate(people):
        with suppress(InputError):  # Too little of one of the two is visible.
            score = compare(BoneMeasurement.from_person(performer.person), reference.routine, criteria, level=False)
            deviations[index] = score.deviation_deg if score.matches else math.inf
    limit = _MAX_POSE_DEVIATION_RATIO * min(deviations)
    return next(performer for performer, deviation in zip(people, deviations, strict=True) if deviation <= limit)


def _select_for_routine(people: list[Performer], routine: Routine, mirror: bool | None) -> Performer | None:
    return _select_first_match(
        people, lambda motion: match_routine(scorable_directions(motion, "the attempt"), routine, mirror).similarity
    )


def select_and_recognise(people: list[Performer], routines: Mapping[str, Routine]) -> tuple[Performer, Recognition]:
    """Selects the most prominent person who performs any of the routines, and ranks the routines for that person.

    Raises:
        InputError: nobody matches, and too little of the first person is visible.
    """
    rank = functools.cache(lambda motion: rank_references(motion, routines))
    performer = _select_first_match(people, lambda motion: rank(motion).candidates[0].similarity) or people[0]
    return performer, rank(performer.person.motion)


def select_for_targets(people: list[Performer], targets: TargetAngleSet) -> Performer:
    """Selects the person to score against target angles.

    A held pose belongs to an active person, not a spotter. Targets for a whole recording, such as posture, may be meant
    for someone who only stands.
    """
    return (people if targets.hold_s is None else rank_performers(people))[0]


def _select_first_match(people: list[Performer], similarity_of: Callable[[Motion], float]) -> Performer | None:
    """Of people in order of prominence, returns the first who performs the routine, however poorly."""
    similarities: list[float] = []
    for performer in people:
        try:
            similarities.append(similarity_of(performer.person.motion))
        except InputError:  # Too little of this person is visible.
            similarities.append(0.0)
        if similarities[-1] >= _EARLY_STOP_SIMILARITY:
            break
    for index, similarity in enumerate(similarities):
        if similarity >= max(SIGNIFICANT_SIMILARITY if index else MIN_MATCH_SIMILARITY, max(similarities) / 2):
            return people[index]
    return None
