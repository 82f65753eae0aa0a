"""A reference's routine, apart from the walking on and standing about at either end of its take."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.bones import LIMBS, NAMES, Pointing, deviations, pointing, seen
from kinetrace.analysis.measures import Repetition
from kinetrace.analysis.repetitions import find_repetitions
from kinetrace.core.motion import Motion
from kinetrace.core.timeline import in_short_gap, interpolate, runs, window_means

# Degrees from straight up, within which each bone stays in someone who stands or walks.
_EASY = {"back": (0, 25), "upper_arm": (135, 180), "thigh": (138, 180), "shin": (105, 180)}
_LEAST, _MOST = np.array([next((_EASY[end] for end in _EASY if name.endswith(end)), (0, 180)) for name in NAMES]).T
_GLANCE_S, _BRISK = 0.2, 9.0  # degrees that a limb turns in that time
_STROLL_S, _STROLLING = 1.0, 0.4  # metres that the pelvis goes between that long before and after
_PAUSE_S, _BRIEFEST_S = 2.0, 0.6  # within a bout of activity, and of all the activity in one
_REACHING_S = 1.5  # for the camera's button, at the very start or end
_WORTH_CUTTING_S = 1.0
_SLOWLY = ((0.5, 4.0), (1.5, 12.0))  # seconds, and the degrees that a limb turns in them, as in tai chi
_FLOWING_S = 3.0  # for which that must go on, to be more than a shift of weight
_SHORT_WALK = 0.75  # of what is kept. A longer one is part of the routine
# Activity this brief, and this small a share of the take, is a gesture or a wobble in a pose that is held.
_SLIGHT_S, _GESTURE, _WOBBLE = 3.0, 0.2, 0.08
_ARMS = np.array([name.endswith("arm") for name in NAMES])


@dataclass(frozen=True, eq=False)
class Routine:
    """`pointing` is the part of the `whole` take that counts."""

    pointing: Pointing
    repetitions: tuple[Repetition, ...]
    whole: Pointing

    @classmethod
    def of(cls, motion: Motion, who: str = "the reference") -> "Routine":
        """A take that is nothing but standing or walking counts whole. Raises InputError if too little is seen."""
        whole, repetitions = pointing(motion, who), find_repetitions(motion, ranges=False)
        part = whole.between(*(active_span(motion, whole, repetitions) or (whole.times[0], whole.times[-1])))
        return cls(part, repetitions, whole)

    @property
    def trimmed(self) -> bool:
        return self.pointing.duration < self.whole.duration

    def mirrored(self) -> "Routine":
        return replace(self, pointing=self.pointing.mirrored(), whole=self.whole.mirrored())


def active_span(
    motion: Motion, bones: Pointing, repetitions: tuple[Repetition, ...] = ()
) -> tuple[float, float] | None:
    """The seconds between which the person does more than stand or walk, if they ever do.

    Standing or walking is included where it is too long, beside the rest, to be only the way in or out.
    """
    times, posed = bones.times, _posed(bones)
    brisk, strolling = _turning(bones, _GLANCE_S, _BRISK), _strolling(motion, times)
    active = window_means(posed.any(axis=1) | (brisk & ~strolling), times, _GLANCE_S) > 0.5
    walking = strolling & (window_means(brisk, times, _STROLL_S) > 0.25)
    active |= _flowing(bones, ~active & ~walking)
    for one in repetitions:
        active[slice(*np.searchsorted(times, [one.start_s, one.end_s]))] = True
    first, last = times[[0, -1]].tolist()
    periods = np.diff(times, append=last).clip(max=_BRIEFEST_S / 2)
    bouts = [times[run][[0, -1]].tolist() for run in _bouts(active, times) if periods[run] @ active[run] >= _BRIEFEST_S]
    if not bouts:
        return (first, last) if active.all() else None
    inner = [(a, b) for a, b in bouts if first + _REACHING_S < b and a < last - _REACHING_S]
    start, end = (inner or bouts)[0][0], (inner or bouts)[-1][1]
    before, after, kept = times < start, times > end, end - start
    if max(periods @ (walking & side) for side in (before, after)) > max(_SHORT_WALK * kept, _WORTH_CUTTING_S):
        start, end = min(start, float(times[walking][0])), max(end, float(times[walking][-1]))
    elif kept < _SLIGHT_S:
        whole_body = bool(inner) and posed[~before & ~after][:, ~_ARMS].any()
        if kept < (_WOBBLE if whole_body else _GESTURE) * (last - first):
            return first, last
    return start if start - first > _WORTH_CUTTING_S else first, end if last - end > _WORTH_CUTTING_S else last


def _bouts(active: np.ndarray, times: np.ndarray) -> list[slice]:
    return runs(active | in_short_gap(active[:, None], times, _PAUSE_S)[:, 0])


def _posed(bones: Pointing) -> np.ndarray:
    """(T, 16) whether each bone points as no stander's or walker's does."""
    from_up = np.degrees(np.arccos(bones.directions[..., 2].clip(-1, 1)))
    return ((from_up < _LEAST) | (from_up > _MOST)) & seen(bones.directions)


def _turning(bones: Pointing, seconds: float, degrees: float) -> np.ndarray:
    """(T,) whether a limb turns that far, both in the seconds before and in those after."""
    times, limbs = bones.times, bones.directions[:, LIMBS]
    before, after = (np.searchsorted(times, times + way * seconds).clip(max=len(times) - 1) for way in (-1, 1))
    return (np.minimum(deviations(limbs[before], limbs), deviations(limbs, limbs[after])) > degrees).any(axis=1)


def _flowing(bones: Pointing, among: np.ndarray) -> np.ndarray:
    """(T,) where, among these rows, the limbs move slowly but on and on."""
    times, flowing = bones.times, np.zeros_like(among)
    slow = among & np.all([_turning(bones, *pace) for pace in _SLOWLY], axis=0)
    for run in _bouts(slow, times):
        if np.ptp(times[run]) >= _FLOWING_S and slow[run].mean() > 0.4:
            # A turn shows only from some way into it, and until some way before its end.
            flowing |= among & (times >= times[run][0] - _STROLL_S) & (times <= times[run][-1] + _STROLL_S)
    return flowing


def _strolling(motion: Motion, times: np.ndarray) -> np.ndarray:
    """(T,) at these times. With a moving camera anyone may be."""
    known = ~np.isnan(motion.positions[:, 0, 0])
    if motion.origin != "world" or not known.any():
        return np.ones(len(times), bool)
    path = motion.times[known], motion.positions[known, 0, :2]
    before, after = (interpolate(times + way * _STROLL_S, *path) for way in (-1, 1))
    return np.linalg.norm(after - before, axis=1) > _STROLLING
