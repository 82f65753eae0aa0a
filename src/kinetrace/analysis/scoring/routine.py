"""A reference's routine, apart from the walking on and standing about at either end of its take."""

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
from kinetrace.core.motion import Motion
from kinetrace.core.time_series import in_short_gap, interpolate, moving_average, true_runs

# Degrees from straight up, within which each bone stays in someone who stands or walks.
_IDLE_RANGES_DEG = {"back": (0, 25), "upper_arm": (135, 180), "thigh": (138, 180), "shin": (105, 180)}
_IDLE_MIN_DEG, _IDLE_MAX_DEG = np.array(
    [next((_IDLE_RANGES_DEG[end] for end in _IDLE_RANGES_DEG if name.endswith(end)), (0, 180)) for name in BONE_NAMES]
).T
_FAST_WINDOW_S, _FAST_ROTATION_DEG = 0.2, 9.0  # degrees that a limb turns in that time
_TRAVEL_WINDOW_S, _MIN_TRAVEL_M = 1.0, 0.4  # metres that the pelvis goes between that long before and after
_MAX_PAUSE_S, _MIN_ACTIVE_S = 2.0, 0.6  # within a bout of activity, and of all the activity in one
_CAMERA_REACH_S = 1.5  # for the camera's button, at the very start or end
_MIN_TRIM_S = 1.0
_SLOW_ROTATIONS = ((0.5, 4.0), (1.5, 12.0))  # seconds, and the degrees that a limb turns in them, as in tai chi
_MIN_SLOW_MOVEMENT_S = 3.0  # for which that must go on, to be more than a shift of weight
_MAX_TRIMMED_WALK_FRACTION = 0.75  # of what is kept. A longer one is part of the routine
# Activity this brief, and this small a share of the take, is a gesture or a wobble in a pose that is held.
_MAX_GESTURE_S, _MAX_GESTURE_FRACTION, _MAX_WOBBLE_FRACTION = 3.0, 0.2, 0.08
_ARMS = np.array([name.endswith("arm") for name in BONE_NAMES])


@dataclass(frozen=True, eq=False)
class Routine:
    """`pointing` is the part of the `whole` take that counts."""

    bones: BoneDirections
    repetitions: tuple[Repetition, ...]
    untrimmed_bones: BoneDirections

    @classmethod
    def from_motion(cls, motion: Motion, label: str = "the reference") -> "Routine":
        """A take that is nothing but standing or walking counts whole. Raises InputError if too little is seen."""
        whole, repetitions = scorable_directions(motion, label), find_repetitions(motion, ranges=False)
        part = whole.between(*(find_active_span(motion, whole, repetitions) or (whole.times[0], whole.times[-1])))
        return cls(part, repetitions, whole)

    @property
    def trimmed(self) -> bool:
        return self.bones.duration < self.untrimmed_bones.duration

    def mirror(self) -> "Routine":
        return replace(self, bones=self.bones.mirror(), untrimmed_bones=self.untrimmed_bones.mirror())


def find_active_span(
    motion: Motion, bones: BoneDirections, repetitions: tuple[Repetition, ...] = ()
) -> tuple[float, float] | None:
    """The seconds between which the person does more than stand or walk, if they ever do.

    Standing or walking is included where it is too long, beside the rest, to be only the way in or out.
    """
    times, posed = bones.times, _outside_idle_range(bones)
    brisk, strolling = _limb_rotates(bones, _FAST_WINDOW_S, _FAST_ROTATION_DEG), _is_travelling(motion, times)
    active = moving_average(posed.any(axis=1) | (brisk & ~strolling), times, _FAST_WINDOW_S) > 0.5
    walking = strolling & (moving_average(brisk, times, _TRAVEL_WINDOW_S) > 0.25)
    active |= _moves_slowly(bones, ~active & ~walking)
    for one in repetitions:
        active[slice(*np.searchsorted(times, [one.start_s, one.end_s]))] = True
    first, last = times[[0, -1]].tolist()
    periods = np.diff(times, append=last).clip(max=_MIN_ACTIVE_S / 2)
    bouts = [
        times[run][[0, -1]].tolist()
        for run in _find_bouts(active, times)
        if periods[run] @ active[run] >= _MIN_ACTIVE_S
    ]
    if not bouts:
        return (first, last) if active.all() else None
    inner = [(a, b) for a, b in bouts if first + _CAMERA_REACH_S < b and a < last - _CAMERA_REACH_S]
    start, end = (inner or bouts)[0][0], (inner or bouts)[-1][1]
    before, after, kept = times < start, times > end, end - start
    if max(periods @ (walking & side) for side in (before, after)) > max(
        _MAX_TRIMMED_WALK_FRACTION * kept, _MIN_TRIM_S
    ):
        start, end = min(start, float(times[walking][0])), max(end, float(times[walking][-1]))
    elif kept < _MAX_GESTURE_S:
        whole_body = bool(inner) and posed[~before & ~after][:, ~_ARMS].any()
        if kept < (_MAX_WOBBLE_FRACTION if whole_body else _MAX_GESTURE_FRACTION) * (last - first):
            return first, last
    return start if start - first > _MIN_TRIM_S else first, end if last - end > _MIN_TRIM_S else last


def _find_bouts(active: np.ndarray, times: np.ndarray) -> list[slice]:
    return true_runs(active | in_short_gap(active[:, None], times, _MAX_PAUSE_S)[:, 0])


def _outside_idle_range(bones: BoneDirections) -> np.ndarray:
    """(T, 16) whether each bone points as no stander's or walker's does."""
    from_up = np.degrees(np.arccos(bones.directions[..., 2].clip(-1, 1)))
    return ((from_up < _IDLE_MIN_DEG) | (from_up > _IDLE_MAX_DEG)) & is_seen(bones.directions)


def _limb_rotates(bones: BoneDirections, seconds: float, degrees: float) -> np.ndarray:
    """(T,) whether a limb turns that far, both in the seconds before and in those after."""
    times, limbs = bones.times, bones.directions[:, LIMB_BONES]
    before, after = (np.searchsorted(times, times + way * seconds).clip(max=len(times) - 1) for way in (-1, 1))
    return (np.minimum(angular_deviation(limbs[before], limbs), angular_deviation(limbs, limbs[after])) > degrees).any(
        axis=1
    )


def _moves_slowly(bones: BoneDirections, among: np.ndarray) -> np.ndarray:
    """(T,) where, among these rows, the limbs move slowly but on and on."""
    times, flowing = bones.times, np.zeros_like(among)
    slow = among & np.all([_limb_rotates(bones, *pace) for pace in _SLOW_ROTATIONS], axis=0)
    for run in _find_bouts(slow, times):
        if np.ptp(times[run]) >= _MIN_SLOW_MOVEMENT_S and slow[run].mean() > 0.4:
            # A turn shows only from some way into it, and until some way before its end.
            flowing |= (
                among & (times >= times[run][0] - _TRAVEL_WINDOW_S) & (times <= times[run][-1] + _TRAVEL_WINDOW_S)
            )
    return flowing


def _is_travelling(motion: Motion, times: np.ndarray) -> np.ndarray:
    """(T,) at these times. With a moving camera anyone may be."""
    known = ~np.isnan(motion.positions[:, 0, 0])
    if motion.origin != "world" or not known.any():
        return np.ones(len(times), bool)
    path = motion.times[known], motion.positions[known, 0, :2]
    before, after = (interpolate(times + way * _TRAVEL_WINDOW_S, *path) for way in (-1, 1))
    return np.linalg.norm(after - before, axis=1) > _MIN_TRAVEL_M
