"""Scores a performance against target angles, without a reference performer."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.scoring.aggregation import find_worst_moments, score_frames, score_part, total_marks
from kinetrace.analysis.scoring.bones import BONES, BoneDirections, angular_deviation, body_heading, hidden_joints
from kinetrace.analysis.scoring.feedback import format_time, unseen_note
from kinetrace.analysis.scoring.movement.grading import grade_targets
from kinetrace.analysis.scoring.movement.measurement import BoneMeasurement
from kinetrace.analysis.scoring.results import FrameDeviations, ScoreMetrics, score_interval
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unit_vector
from kinetrace.core.options import Rubric
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import frame_period, moving_sum

AXES = ("up", "vertical", "forward", "sideways", "x", "y", "z")


@dataclass(frozen=True)
class TargetAngle:
    """One angle and its target value.

    Attributes:
        joints: three joints for the angle at the middle one, where straight is 180°; two joints for a line; or, with
            `angle`, the joints that the angle refers to.
        against: for a line, "floor" or one of `AXES`. "forward" and "sideways" are relative to the body. Only "up"
            distinguishes the line's ends: the angle is 0° with the second joint on top, and 180° with the first.
        angle: the name of a joint angle in `Angles`.
    """

    name: str
    degrees: float
    joints: tuple[str, ...]
    against: str | None = None
    angle: str | None = None

    @property
    def required_joints(self) -> list[int]:
        """The joints that must be visible. A joint angle also needs the next joint down the limb."""
        indices = BODY.indices(self.joints)
        return [*indices, *(joint for joint, parent in enumerate(BODY.parents) if self.angle and parent in indices)]

    def measure(self, person: Person) -> np.ndarray:
        """(T,) the person's angle in degrees; NaN where unseen."""
        if self.angle is not None:
            if person.angles is None:
                raise InputError(
                    f"{self.angle} needs a person with joint angles. Pass one from kinetrace.capture or kinetrace.load."
                )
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

    def sd(self, person: Person, bones: np.ndarray) -> np.ndarray:
        """(T,) the SD of the measured angle in degrees, given the (T, 16) SDs of the person's bones."""
        if self.angle and person.angles is not None and person.angles.sd is not None:
            return person.angles.sd[:, person.angles.names.index(self.angle)]
        shared = np.array([len({*bone[:2]} & {*self.joints}) for bone in BONES.values()])
        nearest = bones[:, shared == shared.max()].mean(axis=1)
        return nearest if self.against else nearest * np.sqrt(2)  # An angle between two lines has the errors of both.


@dataclass(frozen=True)
class TargetAngleSet:
    """Named target angles. With `hold_s`, only the best interval of that length is scored, not the whole recording."""

    name: str
    targets: tuple[TargetAngle, ...]
    hold_s: float | None = None


def compare_with_targets(
    person: Person, target_set: TargetAngleSet, rubric: Rubric, sd: float | None = None
) -> ScoreMetrics:
    """Scores each angle's distance from its target. Raises InputError if none of the angles is visible.

    `sd` is a bone's SD in degrees, in place of the person's own.
    """
    times, targets, hold_s = person.motion.times, target_set.targets, target_set.hold_s
    measured = np.column_stack([target.measure(person) for target in targets])
    errors = (measured - np.array([target.degrees for target in targets]) + 180) % 360 - 180
    if np.isnan(errors).all():
        names = ", ".join(target.name for target in targets)
        raise InputError(f"too little is visible to score: none of {names} can be measured. Film more of the body.")
    rows = slice(None) if hold_s is None else _find_best_hold(np.abs(errors), times, hold_s)
    errors, occluded = errors[rows], hidden_joints(person.motion)[rows]
    hidden = np.column_stack([occluded[:, target.required_joints].any(axis=1) for target in targets])
    joints = tuple(target.joints for target in targets)
    frames = FrameDeviations(times[rows], np.abs(errors), np.ones(len(errors)), joints, hidden=hidden)
    if rubric == "movement":
        bones = BoneMeasurement.from_person(person).sd if sd is None else np.full((len(times), len(BONES)), sd)
        sds = np.column_stack([target.sd(person, bones) for target in targets])[rows]
        frames = replace(frames, graded=grade_targets(frames.deviations, sds, hidden, frames.times))

    def explain(row: int, column: int) -> tuple[str, tuple[str, ...]]:
        target = targets[column]
        return f"{target.name} is {target.degrees + errors[row, column]:.0f}°, not {target.degrees:g}°", target.joints

    scores = tuple(score_part(target.name, frames, [column], rubric) for column, target in enumerate(targets))
    notes = []
    if hold_s is not None and len(times) > 1:
        notes.append(f"The best {hold_s:g} s hold is scored, starting at {format_time(frames.times[0])}.")
        if np.ptp(frames.times) + 2 * frame_period(times) < hold_s:
            notes.append(f"Only {np.ptp(frames.times):.1f} s of the hold is visible.")
    if unseen := [part.name for part in scores if part.deviation_deg is None]:
        notes.append(unseen_note(unseen))
    points, deviation = score_frames(frames, rubric)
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
        bones=scores,
        repetitions=(),
        moments=find_worst_moments(frames, explain),
        notes=tuple(notes),
        frames=frames,
        interval=score_interval(total_marks(frames.graded)) if frames.graded else None,
    )


def _axis(name: str, person: Person) -> np.ndarray:
    """A unit vector in the world frame: (3,) for a fixed axis, or (T, 3) for one that turns with the body."""
    if name not in ("forward", "sideways"):
        return np.eye(3)["xyz".index(name) if name in "xyz" else 2]
    directions = BoneDirections.from_motion(person.motion).at(person.motion.times)
    heading = body_heading(directions) + (np.pi / 2 if name == "sideways" else 0)
    return np.column_stack([np.cos(heading), np.sin(heading), np.zeros_like(heading)])


def _find_best_hold(errors: np.ndarray, times: np.ndarray, hold_s: float) -> slice:
    """The rows of the interval with the smallest (T, B) errors.

    Unseen angles count as the worst possible error. Otherwise the best hold would be the one that hides the most.
    """
    ever_seen = ~np.isnan(errors).all(axis=0)
    closeness = (180 - np.nan_to_num(errors[:, ever_seen], nan=180)).sum(axis=1)
    counts = np.maximum(moving_sum(np.ones(len(times)), times, hold_s / 2), hold_s / frame_period(times))
    centre = times[(moving_sum(closeness, times, hold_s / 2) / counts).argmax()]
    return slice(np.searchsorted(times, centre - hold_s / 2), np.searchsorted(times, centre + hold_s / 2, "right"))
