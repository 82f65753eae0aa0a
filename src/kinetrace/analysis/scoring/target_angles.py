"""Scores a performance against angles that it should make, with no reference performer."""

from dataclasses import dataclass

import numpy as np

from kinetrace.analysis.scoring import aggregation, feedback
from kinetrace.analysis.scoring.bones import BoneDirections, angular_deviation, body_heading, hidden_joints
from kinetrace.analysis.scoring.results import FrameDeviations, ScoreMetrics
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unit_vector
from kinetrace.core.options import Rubric
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import frame_period, moving_sum

AXES = ("up", "vertical", "forward", "sideways", "x", "y", "z")


@dataclass(frozen=True)
class TargetAngle:
    """One angle to make.

    Attributes:
        joints: three for the angle at the middle one, where straight is 180; two for a line; or, with `angle`,
            those that it is about.
        against: for a line, "floor" or one of `AXES`. Forward and sideways are the body's own. Only "up" tells
            the line's ends apart: it is 0 with the second joint on top, and 180 with the first.
        angle: a name from `Angles`.
    """

    name: str
    degrees: float
    joints: tuple[str, ...]
    against: str | None = None
    angle: str | None = None

    @property
    def required_joints(self) -> list[int]:
        """The joints that show it. A joint's angle needs the next one down the limb too."""
        own = BODY.indices(self.joints)
        return [*own, *(joint for joint, parent in enumerate(BODY.parents) if self.angle and parent in own)]

    def measure(self, person: Person) -> np.ndarray:
        """(T,) degrees; NaN where unseen."""
        if self.angle is not None:
            if person.angles is None:
                raise InputError(f"{self.angle} needs a fitted person. Give one from `capture` or `load`.")
            return person.angles[self.angle]
        points = person.motion.positions[:, BODY.indices(self.joints)]
        lines = unit_vector(np.nan_to_num(points[:, ::2] - points[:, 1:2]))
        if self.against is None:
            return angular_deviation(lines[:, 0], lines[:, 1])
        to_axis = angular_deviation(lines[:, 0], _axis(self.against, person))
        if self.against == "up":
            return 180 - to_axis
        acute = np.minimum(to_axis, 180 - to_axis)
        return 90 - acute if self.against == "floor" else acute


@dataclass(frozen=True)
class TargetAngleSet:
    """With `hold_s`, only the best stretch of that length is scored; otherwise the whole take is."""

    name: str
    targets: tuple[TargetAngle, ...]
    hold_s: float | None = None


def compare_with_targets(person: Person, wanted: TargetAngleSet, rubric: Rubric) -> ScoreMetrics:
    """Raises InputError if none of the angles is seen."""
    times, goals = person.motion.times, np.array([target.degrees for target in wanted.targets])
    errors = (np.column_stack([target.measure(person) for target in wanted.targets]) - goals + 180) % 360 - 180
    if np.isnan(errors).all():
        names = ", ".join(target.name for target in wanted.targets)
        raise InputError(f"too little is seen to score: none of {names}. Get more of the body in the picture.")
    rows = slice(None) if wanted.hold_s is None else _find_best_hold(np.abs(errors), times, wanted.hold_s)
    errors = errors[rows]
    joints, hidden = tuple(target.joints for target in wanted.targets), hidden_joints(person.motion)[rows]
    hidden = np.column_stack([hidden[:, target.required_joints].any(axis=1) for target in wanted.targets])
    frames = FrameDeviations(times[rows], np.abs(errors), np.ones(len(errors)), joints, hidden=hidden)

    def explain(row: int, column: int) -> tuple[str, tuple[str, ...]]:
        target = wanted.targets[column]
        words = f"{target.name} is {target.degrees + errors[row, column]:.0f}°, not {target.degrees:g}°"
        return words, target.joints

    each = tuple(aggregation.score_part(one.name, frames, [n], rubric) for n, one in enumerate(wanted.targets))
    notes = []
    if wanted.hold_s is not None and len(times) > 1:
        notes.append(f"The best hold of {wanted.hold_s:g} s is scored, from {feedback.format_time(frames.times[0])}.")
        if np.ptp(frames.times) + 2 * frame_period(times) < wanted.hold_s:
            notes.append(f"Only {np.ptp(frames.times):.1f} s of it is seen.")
    if unseen := [one.name for one in each if one.deviation_deg is None]:
        notes.append(f"Not seen, and so not scored: {', '.join(unseen)}.")
    points, deviation = aggregation.score_deviations(frames.deviations, frames.weights, rubric)
    return ScoreMetrics(
        rubric=rubric,
        score=points,
        deviation_deg=deviation,
        matches=True,
        similarity=None,
        mirrored=False,
        seen=float(np.mean(~np.isnan(errors))),
        covered=1.0,
        timing=None,
        parts=(),
        bones=each,
        repetitions=(),
        moments=aggregation.find_worst_moments(frames, explain),
        notes=tuple(notes),
        frames=frames,
    )


def _axis(name: str, person: Person) -> np.ndarray:
    """(T, 3), or (3,) if it is fixed."""
    if name not in ("forward", "sideways"):
        return np.eye(3)["xyz".index(name) if name in "xyz" else 2]
    pointing = BoneDirections.from_motion(person.motion)
    heading = body_heading(pointing.at(person.motion.times)) + (np.pi / 2 if name == "sideways" else 0)
    return np.column_stack([np.cos(heading), np.sin(heading), np.zeros_like(heading)])


def _find_best_hold(errors: np.ndarray, times: np.ndarray, seconds: float) -> slice:
    """What is unseen counts as the worst here, or the best hold would be the one that hides the most."""
    seen_at_all = ~np.isnan(errors).all(axis=0)
    merit = (180 - np.nan_to_num(errors[:, seen_at_all], nan=180)).sum(axis=1)
    full = seconds / frame_period(times)
    means = moving_sum(merit, times, seconds / 2) / np.maximum(
        moving_sum(np.ones(len(times)), times, seconds / 2), full
    )
    middle = times[means.argmax()]
    return slice(np.searchsorted(times, middle - seconds / 2), np.searchsorted(times, middle + seconds / 2, "right"))
