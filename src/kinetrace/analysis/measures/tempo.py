"""Estimates from the swing of the legs how much a video of gait has been slowed, as a whole or in parts.

A leg swings like a pendulum. Its forward swing takes about 0.4 s in walking and running at almost any speed, and
people who walk slowly lengthen mainly the stance. A swing that takes much longer suggests slow motion.
"""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.measures.gait import WalkDetection, find_walks, walk_time_span, walking_direction
from kinetrace.analysis.measures.intervals import PELVIS_JOINTS, MotionInterval, split_into_intervals
from kinetrace.analysis.measures.results import GaitStep
from kinetrace.analysis.measures.signals import find_prominent_peaks
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import SIDES

_SWING_S = 0.43  # For a standard adult. It grows with the square root of the leg's length.
_MIN_SWING_M = 0.3  # For a standard adult. Shorter steps are not timed.
# The extremes of a swing are flat, so it is timed between the outer two of these fractions of its length. A half
# cosine spends `_TIMED_SHARE` of its time there.
_TIMED_FRACTIONS = np.array([0.1, 0.5, 0.9])
_TIMED_SHARE = float(np.ptp(np.arccos(1 - 2 * _TIMED_FRACTIONS)) / np.pi)
_MIN_COMPLETE_FRACTION = 0.75  # A swing that is shorter than this beside the next is cut off, or ends the walk.
_MIN_SLOWDOWN = 2.0  # Very slow walkers come close to this.
_MAX_UNEVENNESS = 1.3  # The ratio between two consecutive swings. People who creep are less regular.
_MAX_SKEW = 0.4  # A swing whose halves differ by more of its duration has a pause in it.
_MAX_STEP_SWINGS = 2.4  # Steps that are this many swings apart have pauses, which slow motion does not add.
_ORDINARY_SLOWDOWN = 1.4  # A swing under this, in a video that is slowed elsewhere, shows that the speed varies.


@dataclass(frozen=True, eq=False)
class _SlowedWalks:
    """Walks that are partly or wholly in slow motion, and their (N,) swings' middle times and slowdowns."""

    walks: list[tuple[GaitStep, ...]]
    times: np.ndarray
    slowdowns: np.ndarray


def find_walks_at_any_tempo(interval: MotionInterval) -> WalkDetection:
    """`gait.find_walks`, which looks at slow motion at its likely true speed. Times stay on the capture's clock."""
    slowed = _find_slowed_walks(interval)
    return WalkDetection(slowed.walks, []) if slowed else find_walks(interval)


def describe_slowed_gait(motion: Motion) -> str | None:
    """The note on walking or running in slow motion, if there is any. It continues a sentence about the person."""
    slowed = next(filter(None, map(_find_slowed_walks, split_into_intervals(motion))), None)
    if slowed is None:
        return None
    slow = slowed.slowdowns > _MIN_SLOWDOWN
    factor = float(np.median(slowed.slowdowns[slow]))
    subject = f"swings their legs about {factor:.{0 if factor > 3 else 1}f} times too slowly for walking or running"
    if slowed.slowdowns.min() > _ORDINARY_SLOWDOWN:
        return f"{subject}. If this is slow motion, give its true --fps, or times and speeds are off by that factor."
    first, last = slowed.times[slow][[0, -1]]
    return (
        f"{subject} from about {first:.1f} to {last:.1f} s. If that part is slow motion, times and speeds are off by "
        "that factor there: select one part with --start and --end, and give its true --fps."
    )


def _find_slowed_walks(interval: MotionInterval) -> _SlowedWalks | None:
    times, durations, sides, skews = _find_swings(interval)
    slowdowns = durations / (_SWING_S * np.sqrt(interval.body_scale))
    slow = slowdowns > _MIN_SLOWDOWN
    steps = (np.diff(sides) != 0) & (np.diff(times) < _MAX_STEP_SWINGS * np.maximum(durations[1:], durations[:-1]))
    steps &= np.abs(np.diff(np.log(durations))) < np.log(_MAX_UNEVENNESS)
    steps &= np.maximum(skews[1:], skews[:-1]) < _MAX_SKEW
    if not (steps & slow[1:] & slow[:-1]).any():
        return None
    rates = np.exp(-np.interp(interval.times, times, np.log(np.where(slow, slowdowns, 1))))
    if slowdowns.min() > _ORDINARY_SLOWDOWN:  # The tempo is even, and a treadmill's speed must stay even too.
        rates[:] = 1 / np.median(slowdowns)
    real_times = np.cumsum(rates) * interval.period
    walks = [_to_clock(walk, real_times, interval.times) for walk in find_walks(interval.retimed(real_times)).walks]
    walking = np.zeros(len(times), bool)
    for walk in walks:
        walking[slice(*np.searchsorted(times, walk_time_span(walk, lead_steps=1)))] = True
    return _SlowedWalks(walks, times[walking], slowdowns[walking]) if np.count_nonzero(walking & slow) > 1 else None


def _find_swings(interval: MotionInterval) -> np.ndarray:
    """(4, N) each forward swing's middle time and duration in seconds, its side's index, and its skew from 0 to 1."""
    pelvis, swings = interval.mean_position(*PELVIS_JOINTS), []
    direction = walking_direction(interval, np.nan_to_num(pelvis))
    for index, side in enumerate(SIDES):
        forward = np.nan_to_num(np.sum((interval.mean_position(f"{side}_ankle") - pelvis)[:, :2] * direction, axis=1))
        # The appended value lets a swing count although the recording ends before the foot has moved back again.
        for back, front, _ in find_prominent_peaks(np.append(forward, -np.inf), _MIN_SWING_M * interval.body_scale):
            rise = np.maximum.accumulate(forward[back : front + 1])
            start, middle, end = np.interp(
                rise[0] + np.ptp(rise) * _TIMED_FRACTIONS, rise, interval.times[back : front + 1]
            )
            swings.append(
                (
                    middle,
                    (end - start) / _TIMED_SHARE,
                    index,
                    abs(start + end - 2 * middle) / (end - start),
                    np.ptp(rise),
                )
            )
    table = np.reshape(sorted(swings), (-1, 5)).T
    neighbours = np.minimum(np.append(table[4, 1:], np.inf), np.append(np.inf, table[4, :-1]))[: len(swings)]
    return table[:4, table[4] > _MIN_COMPLETE_FRACTION * neighbours]


def _to_clock(walk: tuple[GaitStep, ...], real_times: np.ndarray, times: np.ndarray) -> tuple[GaitStep, ...]:
    """Moves a walk's events from the (T,) `real_times` of the samples to their `times` on the capture's clock."""

    def on_clock(seconds: float) -> float:
        return float(np.interp(seconds, real_times, times))

    return tuple(
        replace(
            step,
            strike_s=on_clock(step.strike_s),
            off_s=step.off_s and on_clock(step.off_s),
            duration_s=step.duration_s and on_clock(step.strike_s) - on_clock(step.strike_s - step.duration_s),
        )
        for step in walk
    )
