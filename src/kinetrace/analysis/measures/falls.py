"""Fall detection. The trunk descends faster than in lying down on purpose, reaches the ground, and stays there."""

import numpy as np

from kinetrace.analysis.measures.intervals import CHEST_JOINTS, PELVIS_JOINTS, MotionInterval
from kinetrace.analysis.measures.results import Fall
from kinetrace.analysis.measures.signals import first_crossing_below
from kinetrace.core.skeleton import both_sides
from kinetrace.core.time_series import true_runs

# Distances and speeds are for a standard adult, and are scaled to the person.
_MIN_DROP_M = 0.4
_MIN_FALL_SPEED_M_S = 1.0  # Sitting or lying down on purpose is slower than this.
_STOPPED_SPEED_M_S = 0.3
_MAX_SEATED_PELVIS_M = 0.22  # The pelvis's height when on the ground, which is lower than in the deepest squat.
_MAX_LYING_TRUNK_M = 0.25  # The mid-trunk's height when lying.
_GETTING_UP_RISE_M = 0.2
# The limits of sitting down abruptly.
_MAX_SITTING_FOOT_SHIFT_M = 0.3
_MAX_SITTING_SPEED_M_S = 2.0

_MAX_DESCENT_S = 1.5
_MIN_TIME_DOWN_S = 0.6  # In a roll, the body is rising again within this time.
_SMOOTHING_S = 0.04


def find_falls(interval: MotionInterval) -> list[Fall]:
    """The ground is taken to be the body's lowest point, so a mat or a landing counts too. The legs must be visible."""
    seen = interval.any_seen(*PELVIS_JOINTS) & interval.any_seen(*both_sides("knee", "ankle"))
    if not seen.any():
        return []
    pelvis, ground = interval.mean_position(*PELVIS_JOINTS)[:, 2], interval.min_height()
    has_chest = interval.any_seen(*CHEST_JOINTS).any()
    trunk = (pelvis + interval.mean_position(*CHEST_JOINTS)[:, 2]) / 2 if has_chest else pelvis
    heights = np.stack([pelvis, trunk])
    downward_speed = -interval.derivative(heights.T, _SMOOTHING_S).min(axis=1)
    scale = interval.body_scale
    speed_scale = np.sqrt(scale)  # Speeds under gravity scale with the square root of length.
    lying = trunk - ground < _MAX_LYING_TRUNK_M * scale
    on_ground = seen & (lying | (pelvis - ground < _MAX_SEATED_PELVIS_M * scale))
    max_descent, min_fall_speed = interval.to_samples(_MAX_DESCENT_S), _MIN_FALL_SPEED_M_S * speed_scale
    ankles = np.stack([interval.mean_position(ankle) for ankle in both_sides("ankle")], axis=1)

    falls: list[Fall] = []
    for run in true_runs(downward_speed > min_fall_speed):
        fastest = run.start + int(np.argmax(downward_speed[run]))
        first, last = (
            round(first_crossing_below(downward_speed, _STOPPED_SPEED_M_S * speed_scale, fastest, limit) or limit)
            for limit in (max(fastest - max_descent, 0), min(fastest + max_descent, len(pelvis) - 1))
        )
        drop = float(np.max(heights[:, first] - heights[:, last]))
        speed = float(downward_speed[first : last + 1].max())
        after = slice(last, last + interval.to_samples(_MIN_TIME_DOWN_S))
        lands = on_ground[last] and seen[first:last].all() and drop >= _MIN_DROP_M * scale
        rise_after = trunk[after].max() - trunk[last]
        stays_down = rise_after < _GETTING_UP_RISE_M * scale and downward_speed[after].max() < min_fall_speed
        sits_down = (
            speed < _MAX_SITTING_SPEED_M_S * speed_scale
            and not lying[after].any()
            and _feet_stay_in_place(ankles[first : last + 1], interval)
        )
        if lands and stays_down and not sits_down and not (falls and interval.time_at(first) < falls[-1].impact_s):
            impact = first_crossing_below(-downward_speed, -speed / 2, last, first) or last
            falls.append(Fall(interval.time_at(first), interval.time_at(impact), drop, speed))
    return falls


def _feet_stay_in_place(ankles: np.ndarray, interval: MotionInterval) -> bool:
    """Whether (N, 2, 3) ankles stay near their first position. Without global translation, only height is compared."""
    shifts = (ankles - ankles[0]) * [interval.has_translation, interval.has_translation, 1]
    return not np.any(np.linalg.norm(shifts, axis=-1) > _MAX_SITTING_FOOT_SHIFT_M * interval.body_scale)
