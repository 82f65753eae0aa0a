"""Prepares a reference for scoring: finds its repetitions, and trims standing and walking from both ends."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.measures.repetitions import find_repetitions
from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.bones import (
    BONE_NAMES,
    LIMB_BONES,
    BoneDirections,
    angular_deviation,
    is_seen,
    scorable_directions,
)
from kinetrace.analysis.scoring.movement.measurement import BoneMeasurement
from kinetrace.analysis.scoring.similarity import motion_magnitude
from kinetrace.core.motion import Motion
from kinetrace.core.time_series import in_short_gap, interpolate, moving_average, true_runs

# The range of each bone's angle from straight up while a person is idle, that is, standing or walking.
_IDLE_RANGES_DEG = {"back": (0, 25), "upper_arm": (135, 180), "thigh": (138, 180), "shin": (105, 180)}
_IDLE_MIN_DEG, _IDLE_MAX_DEG = np.array(
    [
        next((span for suffix, span in _IDLE_RANGES_DEG.items() if name.endswith(suffix)), (0, 180))
        for name in BONE_NAMES
    ]
).T
_ARMS = np.array([name.endswith("arm") for name in BONE_NAMES])

# What counts as activity.
_FAST_WINDOW_S, _FAST_ROTATION_DEG = 0.2, 9.0  # A fast limb rotates this far in this time.
_SLOW_ROTATIONS = ((0.5, 4.0), (1.5, 12.0))  # The (seconds, degrees) that a slow limb reaches, as in tai chi.
_MIN_SLOW_MOVEMENT_S = 3.0  # A shorter slow movement is only a shift of weight.
_TRAVEL_WINDOW_S, _MIN_TRAVEL_M = 1.0, 0.4  # A walker's pelvis moves this far from one window before to one after.
_MAX_PAUSE_S = 2.0  # Within one bout of activity.
_MIN_ACTIVE_S = 0.6  # The total activity in one bout.

# What is trimmed.
_CAMERA_REACH_S = 1.5  # Activity only this close to either end is a reach for the camera's button.
_MIN_TRIM_S = 1.0
_MAX_TRIMMED_WALK_FRACTION = 0.75  # Relative to the active span. A longer walk is part of the routine.
# Activity this short, and this small a fraction of the recording, is a gesture or a wobble in a static pose.
_MAX_GESTURE_S, _MAX_GESTURE_FRACTION, _MAX_WOBBLE_FRACTION = 3.0, 0.2, 0.08

_MIN_EXERCISE_FRACTION = 0.65  # A reference is an exercise if one set has this much of its movement.


@dataclass(frozen=True, eq=False)
class Routine:
    """A reference that is ready for scoring. Build it once, and reuse it for any number of attempts.

    Attributes:
        motion: the reference's original motion, which is never mirrored.
        bones: the part of the recording that is scored.
        untrimmed_bones: the whole recording.
        measurement: what the movement rubric grades, which is never mirrored.
    """

    motion: Motion
    bones: BoneDirections
    untrimmed_bones: BoneDirections
    repetitions: tuple[Repetition, ...]
    measurement: BoneMeasurement

    @classmethod
    def from_motion(
        cls, motion: Motion, label: str = "the reference", measurement: BoneMeasurement | None = None
    ) -> "Routine":
        """A recording of only standing or walking is not trimmed. `measurement` defaults to a motion file's.

        Raises:
            InputError: too little of the body is visible. The message names `label`.
        """
        bones, repetitions = scorable_directions(motion, label), find_repetitions(motion, ranges=False)
        span = find_active_span(motion, bones, repetitions) or (bones.times[0], bones.times[-1])
        return cls(motion, bones.between(*span), bones, repetitions, measurement or BoneMeasurement.from_motion(motion))

    @property
    def exercise(self) -> tuple[Repetition, ...]:
        """The repetitions of the set that makes up most of the movement, if any does."""
        cumulative = np.cumsum(motion_magnitude(self.bones.directions))
        for number in {repetition.set for repetition in self.repetitions}:
            in_set = tuple(repetition for repetition in self.repetitions if repetition.set == number)
            start, end = np.interp([in_set[0].start_s, in_set[-1].end_s], self.bones.times, cumulative)
            if end - start > _MIN_EXERCISE_FRACTION * cumulative[-1]:
                return in_set
        return ()

    @property
    def trimmed(self) -> bool:
        return self.bones.duration < self.untrimmed_bones.duration

    def mirror(self) -> "Routine":
        return replace(self, bones=self.bones.mirror(), untrimmed_bones=self.untrimmed_bones.mirror())


def find_active_span(
    motion: Motion, bones: BoneDirections, repetitions: tuple[Repetition, ...] = ()
) -> tuple[float, float] | None:
    """The first and last second in which the person does more than stand or walk, or None if they never do.

    Standing or walking is included if it is too long, relative to the activity, to be only a lead-in or an exit.
    """
    times, not_idle = bones.times, _outside_idle_range(bones)
    fast, travelling = _limb_rotates(bones, _FAST_WINDOW_S, _FAST_ROTATION_DEG), _is_travelling(motion, times)
    active = moving_average(not_idle.any(axis=1) | (fast & ~travelling), times, _FAST_WINDOW_S) > 0.5
    walking = travelling & (moving_average(fast, times, _TRAVEL_WINDOW_S) > 0.25)
    active |= _moves_slowly(bones, ~active & ~walking)
    for repetition in repetitions:
        active[slice(*np.searchsorted(times, [repetition.start_s, repetition.end_s]))] = True

    first, last = times[[0, -1]].tolist()
    periods = np.diff(times, append=last).clip(max=_MIN_ACTIVE_S / 2)
    runs = [run for run in _find_bouts(active, times) if periods[run] @ active[run] >= _MIN_ACTIVE_S]
    bouts = [times[run][[0, -1]].tolist() for run in runs]
    if not bouts:
        return (first, last) if active.all() else None
    inner_bouts = [bout for bout in bouts if first + _CAMERA_REACH_S < bout[1] and bout[0] < last - _CAMERA_REACH_S]
    start, end = (inner_bouts or bouts)[0][0], (inner_bouts or bouts)[-1][1]

    before, after, duration = times < start, times > end, end - start
    longest_walk_s = max(periods @ (walking & outside) for outside in (before, after))
    if longest_walk_s > max(_MAX_TRIMMED_WALK_FRACTION * duration, _MIN_TRIM_S):
        start, end = min(start, float(times[walking][0])), max(end, float(times[walking][-1]))
    elif duration < _MAX_GESTURE_S:
        whole_body = bool(inner_bouts) and not_idle[~before & ~after][:, ~_ARMS].any()
        if duration < (_MAX_WOBBLE_FRACTION if whole_body else _MAX_GESTURE_FRACTION) * (last - first):
            return first, last
    return start if start - first > _MIN_TRIM_S else first, end if last - end > _MIN_TRIM_S else last


def _find_bouts(active: np.ndarray, times: np.ndarray) -> list[slice]:
    """The runs of (T,) active rows, joined across short pauses."""
    return true_runs(active | in_short_gap(active[:, None], times, _MAX_PAUSE_S)[:, 0])


def _outside_idle_range(bones: BoneDirections) -> np.ndarray:
    """(T, 16) whether each bone points in a direction that does not occur in standing or walking."""
    from_up_deg = np.degrees(np.arccos(bones.directions[..., 2].clip(-1, 1)))
    return ((from_up_deg < _IDLE_MIN_DEG) | (from_up_deg > _IDLE_MAX_DEG)) & is_seen(bones.directions)


def _limb_rotates(bones: BoneDirections, seconds: float, degrees: float) -> np.ndarray:
    """(T,) whether a limb rotates by more than `degrees` in both the preceding and the following `seconds`."""
    times, limbs = bones.times, bones.directions[:, LIMB_BONES]
    before, after = (np.searchsorted(times, times + sign * seconds).clip(max=len(times) - 1) for sign in (-1, 1))
    rotation = np.minimum(angular_deviation(limbs[before], limbs), angular_deviation(limbs, limbs[after]))
    return (rotation > degrees).any(axis=1)


def _moves_slowly(bones: BoneDirections, candidates: np.ndarray) -> np.ndarray:
    """(T,) which of the (T,) candidate rows belong to a slow but sustained movement of the limbs."""
    times, sustained = bones.times, np.zeros_like(candidates)
    slow = candidates & np.all([_limb_rotates(bones, seconds, degrees) for seconds, degrees in _SLOW_ROTATIONS], axis=0)
    for run in _find_bouts(slow, times):
        if np.ptp(times[run]) >= _MIN_SLOW_MOVEMENT_S and slow[run].mean() > 0.4:
            # A rotation is detected only some time after it starts, and until some time before it ends.
            start, end = times[run][0] - _TRAVEL_WINDOW_S, times[run][-1] + _TRAVEL_WINDOW_S
            sustained |= candidates & (times >= start) & (times <= end)
    return sustained


def _is_travelling(motion: Motion, times: np.ndarray) -> np.ndarray:
    """(N,) whether the pelvis travels at these times. With a moving camera this is unknown, and assumed to be true."""
    seen = ~np.isnan(motion.positions[:, 0, 0])
    if motion.origin != "world" or not seen.any():
        return np.ones(len(times), bool)
    trajectory = motion.times[seen], motion.positions[seen, 0, :2]
    before, after = (interpolate(times + sign * _TRAVEL_WINDOW_S, *trajectory) for sign in (-1, 1))
    return np.linalg.norm(after - before, axis=1) > _MIN_TRAVEL_M
