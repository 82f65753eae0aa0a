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
    """The seconds between which the person does more than stand or walk, if they ever do."""
    times, active = bones.times, _active(motion, bones)
    for one in repetitions:
        active[slice(*np.searchsorted(times, [one.start_s, one.end_s]))] = True
    first, last = times[[0, -1]].tolist()
    seconds = active * np.diff(times, append=last).clip(max=_BRIEFEST_S / 2)
    joined = active | in_short_gap(active[:, None], times, _PAUSE_S)[:, 0]
    bouts = [times[run][[0, -1]].tolist() for run in runs(joined) if seconds[run].sum() >= _BRIEFEST_S]
    bouts = [(a, b) for a, b in bouts if first + _REACHING_S < b and a < last - _REACHING_S] or bouts
    if not bouts:
        return (first, last) if active.all() else None
    start, end = bouts[0][0], bouts[-1][1]
    return start if start - first > _WORTH_CUTTING_S else first, end if last - end > _WORTH_CUTTING_S else last


def _active(motion: Motion, bones: Pointing) -> np.ndarray:
    """(T,) whether the pose is not a stander's or a walker's, or the limbs move briskly on the spot."""
    times, directions = bones.times, bones.directions
    from_up = np.degrees(np.arccos(directions[..., 2].clip(-1, 1)))
    posed = (((from_up < _LEAST) | (from_up > _MOST)) & seen(directions)).any(axis=1)
    before, after = (np.searchsorted(times, times + way * _GLANCE_S).clip(max=len(times) - 1) for way in (-1, 1))
    limbs = directions[:, LIMBS]
    brisk = (np.minimum(deviations(limbs[before], limbs), deviations(limbs, limbs[after])) > _BRISK).any(axis=1)
    return window_means(posed | (brisk & ~_strolling(motion, times)), times, _GLANCE_S) > 0.5


def _strolling(motion: Motion, times: np.ndarray) -> np.ndarray:
    """(T,) at these times. With a moving camera anyone may be."""
    known = ~np.isnan(motion.positions[:, 0, 0])
    if motion.origin != "world" or not known.any():
        return np.ones(len(times), bool)
    path = motion.times[known], motion.positions[known, 0, :2]
    before, after = (interpolate(times + way * _STROLL_S, *path) for way in (-1, 1))
    return np.linalg.norm(after - before, axis=1) > _STROLLING
