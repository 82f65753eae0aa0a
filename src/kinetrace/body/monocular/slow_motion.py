"""Detects slow-motion video, by comparing the flight of a jump with gravity."""

import numpy as np

from kinetrace.body.model.shape import centre_of_mass
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import interpolate_gaps, true_runs

_GRAVITY_M_S2 = 9.81
_ARC_HEIGHT_M = 0.2  # the parabola is fitted to this much of the top of the jump
_MIN_ARC_FRAMES = 7
_WRISTS = BODY.indices(both_sides("wrist"))
_REQUIRED_JOINTS = BODY.indices(("pelvis", *both_sides("wrist", "ankle")))


def slow_motion_factor(motion: Motion) -> float | None:
    """How many times slower than free fall the highest jump is. None if there is no clear jump."""
    never_seen = np.isnan(motion.positions).all(axis=(0, 2))
    if motion.origin != "world" or len(motion.times) < _MIN_ARC_FRAMES or never_seen[_REQUIRED_JOINTS].any():
        return None
    positions = interpolate_gaps(motion.positions, motion.times)
    positions[:, never_seen] = positions[:, :1]  # such as the toes, if the 2D model has none
    mass_height, heights = centre_of_mass(positions)[:, 2], positions[..., 2]
    apex = int(mass_height.argmax())
    arc = next(
        run for run in true_runs(mass_height > mass_height[apex] - _ARC_HEIGHT_M) if run.start <= apex < run.stop
    )
    if arc.start == 0 or arc.stop == len(mass_height) or arc.stop - arc.start < _MIN_ARC_FRAMES:
        return None
    # Rule out a squat, in which the feet stay down, and a pull-up, in which the hands stay still.
    if heights[apex].min() < _ARC_HEIGHT_M or np.ptp(heights[arc, _WRISTS], axis=0).min() < _ARC_HEIGHT_M / 2:
        return None
    seconds = motion.times[arc] - motion.times[apex]
    parabola = np.polyfit(seconds, mass_height[arc], 2)
    if parabola[0] >= 0 or np.std(np.polyval(parabola, seconds) - mass_height[arc]) > _ARC_HEIGHT_M / 12:
        return None
    return float(np.sqrt(_GRAVITY_M_S2 / (-2 * parabola[0])))
