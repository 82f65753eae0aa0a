"""Checks a clip's clock against gravity."""

import numpy as np

from kinetrace.body.model.shape import centre_of_mass
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import interpolate_gaps, true_runs

_GRAVITY = 9.81
_ARC = 0.2  # metres under the top of a leap that are measured
_WRISTS = BODY.indices(both_sides("wrist"))
_NEEDED = BODY.indices(("pelvis", *both_sides("wrist", "ankle")))


def slow_motion_factor(motion: Motion) -> float | None:
    """How many times slower than gravity allows the highest leap falls; None if there is no clear leap."""
    never = np.isnan(motion.positions).all(axis=(0, 2))
    if motion.origin != "world" or len(motion.times) < 7 or never[_NEEDED].any():
        return None
    positions = interpolate_gaps(motion.positions, motion.times)
    positions[:, never] = positions[:, :1]  # as the toes are, to a 2D model that has none
    mass, heights = centre_of_mass(positions)[:, 2], positions[..., 2]
    top = int(mass.argmax())
    arc = next(run for run in true_runs(mass > mass[top] - _ARC) if run.start <= top < run.stop)
    if arc.start == 0 or arc.stop == len(mass) or arc.stop - arc.start < 7:
        return None
    # In a squat the feet stay down, and in a pull-up the hands stay put.
    if heights[top].min() < _ARC or np.ptp(heights[arc, _WRISTS], axis=0).min() < _ARC / 2:
        return None
    seconds = motion.times[arc] - motion.times[top]
    curve = np.polyfit(seconds, mass[arc], 2)
    if curve[0] >= 0 or np.std(np.polyval(curve, seconds) - mass[arc]) > _ARC / 12:
        return None
    return float(np.sqrt(_GRAVITY / (-2 * curve[0])))
