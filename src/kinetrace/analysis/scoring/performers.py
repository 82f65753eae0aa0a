"""One side of a score.

Who is scored, where several are in view and the user has named nobody.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kinetrace.analysis.scoring.bones import BoneDirections, scorable_directions
from kinetrace.analysis.scoring.matching import first_matching_index, match_routine
from kinetrace.analysis.scoring.routine import Routine, find_active_span
from kinetrace.analysis.scoring.target_angles import TargetAngleSet
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion


@dataclass(frozen=True)
class Performer:
    """With the `capture` that the person is from, the page can show their video.

    Attributes:
        cache_folder: the folder in which that capture is kept for the next score.
        picked: whether they were picked from several people for the user, who may have meant another.
        video_cache: a folder that holds their footage anyway, where the page's video may be kept for other pages.
    """

    name: str
    person: Person
    capture: CaptureData | None = None
    cache_folder: Path | None = None
    picked: bool = False
    video_cache: Path | None = None


_MIN_FOREGROUND_FRACTION = 0.4  # of the most prominent person's box height, summed over frames
_MAX_REFERENCE_CANDIDATES = 3


def select_pair(
    attempts: list[Performer], references: list[Performer], mirror: bool | None
) -> tuple[Performer, Performer]:
    """The most prominent two who do the same thing. If no two do, the likeliest of each."""
    teachers = rank_performers(references)[:_MAX_REFERENCE_CANDIDATES]
    for teacher in teachers if attempts[1:] or teachers[1:] else ():
        with suppress(InputError):
            if pupil := _select_for_routine(attempts, Routine.from_motion(teacher.person.motion), mirror):
                return pupil, teacher
    return rank_performers(attempts)[0], teachers[0]


def _select_for_routine(people: list[Performer], routine: Routine, mirror: bool | None) -> Performer | None:
    return select_first_match(
        people, lambda motion: match_routine(scorable_directions(motion, "the attempt"), routine, mirror).similarity
    )


def select_first_match(people: list[Performer], similarity: Callable[[Motion], float]) -> Performer | None:
    def of(one: Performer) -> float:
        try:
            return similarity(one.person.motion)
        except InputError:  # too little of them is seen
            return 0.0

    found = first_matching_index(map(of, people))
    return None if found is None else people[found]


def select_for_targets(people: list[Performer], targets: TargetAngleSet) -> Performer:
    """A pose that is held is not the spotter's. What is judged throughout, such as posture, may be a stander's."""
    return (people if targets.hold_s is None else rank_performers(people))[0]


def rank_performers(people: list[Performer]) -> list[Performer]:
    """Those in the foreground; whoever only stands or walks comes last."""
    if len(people) == 1:
        return people
    sizes = [float(one.person.keypoints.box_heights.sum()) if one.person.views else 0.0 for one in people]
    near = [one for one, size in zip(people, sizes, strict=True) if size >= _MIN_FOREGROUND_FRACTION * max(sizes)]
    return sorted(near, key=lambda one: _is_idle(one.person.motion))


def _is_idle(motion: Motion) -> bool:
    bones = BoneDirections.from_motion(motion)
    return not len(bones.times) or find_active_span(motion, bones) is None
