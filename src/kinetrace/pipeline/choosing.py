"""Who is scored, where several are in view and the user has named nobody."""

from collections.abc import Callable
from contextlib import suppress

from kinetrace.analysis.bones import Pointing, pointing
from kinetrace.analysis.matching import first_alike, match
from kinetrace.analysis.routine import Routine, active_span
from kinetrace.analysis.target_angles import Targets
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.report.performer import Performer

_FOREGROUND = 0.4  # of the most prominent person's box height, summed over frames
_MOST_TEACHERS = 3


def pair(attempts: list[Performer], references: list[Performer], mirror: bool | None) -> tuple[Performer, Performer]:
    """The most prominent two who do the same thing. If no two do, the likeliest of each."""
    teachers = performing_first(references)[:_MOST_TEACHERS]
    for teacher in teachers if attempts[1:] or teachers[1:] else ():
        with suppress(InputError):
            if pupil := _doing(attempts, Routine.of(teacher.person.motion), mirror):
                return pupil, teacher
    return performing_first(attempts)[0], teachers[0]


def _doing(people: list[Performer], routine: Routine, mirror: bool | None) -> Performer | None:
    return first_like(people, lambda motion: match(pointing(motion, "the attempt"), routine, mirror).similarity)


def first_like(people: list[Performer], similarity: Callable[[Motion], float]) -> Performer | None:
    def of(one: Performer) -> float:
        try:
            return similarity(one.person.motion)
        except InputError:  # too little of them is seen
            return 0.0

    found = first_alike(map(of, people))
    return None if found is None else people[found]


def for_targets(people: list[Performer], targets: Targets) -> Performer:
    """A pose that is held is not the spotter's. What is judged throughout, such as posture, may be a stander's."""
    return (people if targets.hold_s is None else performing_first(people))[0]


def performing_first(people: list[Performer]) -> list[Performer]:
    """Those in the foreground; whoever only stands or walks comes last."""
    if len(people) == 1:
        return people
    sizes = [float(one.person.keypoints.box_heights.sum()) if one.person.views else 0.0 for one in people]
    near = [one for one, size in zip(people, sizes, strict=True) if size >= _FOREGROUND * max(sizes)]
    return sorted(near, key=lambda one: _is_idle(one.person.motion))


def _is_idle(motion: Motion) -> bool:
    bones = Pointing.of(motion)
    return not len(bones.times) or active_span(motion, bones) is None
