"""Falls: the trunk comes down faster than a person lowers it, meets the ground, and stays there a moment."""

import numpy as np

from kinetrace.analysis.measures.intervals import MotionInterval
from kinetrace.analysis.measures.results import Fall
from kinetrace.analysis.measures.signals import first_crossing_below
from kinetrace.core.skeleton import both_sides
from kinetrace.core.time_series import true_runs

# Metres and m/s for a standard adult.
_MAX_SEATED_PELVIS_M, _MAX_LYING_TRUNK_M = (
    0.22,
    0.25,
)  # the pelvis's height on the ground, under the deepest squat's; and the mid-trunk's
_GETTING_UP_RISE_M = 0.2  # by the trunk, once a person is getting up
_MAX_SITTING_FOOT_SHIFT_M, _MAX_SITTING_SPEED_M_S = (
    0.3,
    2.0,
)  # how far the feet move, and how fast the hips drop, at most, in sitting down hard
_MIN_DROP_M = 0.4
_MIN_FALL_SPEED_M_S, _STOPPED_SPEED_M_S = (
    1.0,
    0.3,
)  # a person who sits or lies down comes down more slowly than the first
_MAX_DESCENT_S, _MIN_TIME_DOWN_S, _SMOOTHING_S = 1.5, 0.6, 0.04  # a roll is on its way up again within the second


def find_falls(stretch: MotionInterval) -> list[Fall]:
    """The ground is the body's lowest point, so a mat or a landing counts as the floor does. Legs must be seen."""
    hips, chest = ("pelvis", *both_sides("hip")), ("thorax", *both_sides("shoulder"))
    seen = stretch.any_seen(*hips) & stretch.any_seen(*both_sides("knee", "ankle"))
    if not seen.any():
        return []
    pelvis, ground = stretch.mean_position(*hips)[:, 2], stretch.min_height()
    trunk = (pelvis + stretch.mean_position(*chest)[:, 2]) / 2 if stretch.any_seen(*chest).any() else pelvis
    heights = np.stack([pelvis, trunk])
    sinking = -stretch.derivative(heights.T, _SMOOTHING_S).min(axis=1)
    pace = np.sqrt(stretch.body_scale)  # speeds under gravity go with the root of length
    lying = trunk - ground < _MAX_LYING_TRUNK_M * stretch.body_scale
    down = seen & (lying | (pelvis - ground < _MAX_SEATED_PELVIS_M * stretch.body_scale))
    longest, end = stretch.to_samples(_MAX_DESCENT_S), len(pelvis) - 1
    ankles = np.stack([stretch.mean_position(ankle) for ankle in both_sides("ankle")], axis=1)

    falls: list[Fall] = []
    for run in true_runs(sinking > _MIN_FALL_SPEED_M_S * pace):
        fastest = run.start + int(np.argmax(sinking[run]))
        first, last = (
            round(first_crossing_below(sinking, _STOPPED_SPEED_M_S * pace, fastest, limit) or limit)
            for limit in (max(fastest - longest, 0), min(fastest + longest, end))
        )
        drop, after = (
            float(np.max(heights[:, first] - heights[:, last])),
            slice(last, last + stretch.to_samples(_MIN_TIME_DOWN_S)),
        )
        lands = down[last] and seen[first:last].all() and drop >= _MIN_DROP_M * stretch.body_scale
        stays = (
            trunk[after].max() - trunk[last] < _GETTING_UP_RISE_M * stretch.body_scale
            and sinking[after].max() < _MIN_FALL_SPEED_M_S * pace
        )
        speed = float(sinking[first : last + 1].max())
        sits = (
            speed < _MAX_SITTING_SPEED_M_S * pace
            and not lying[after].any()
            and _feet_stay_in_place(ankles[first : last + 1], stretch)
        )
        if lands and stays and not sits and not (falls and stretch.time_at(first) < falls[-1].impact_s):
            impact = first_crossing_below(-sinking, -speed / 2, last, first) or last
            falls.append(Fall(stretch.time_at(first), stretch.time_at(impact), drop, speed))
    return falls


def _feet_stay_in_place(ankles: np.ndarray, stretch: MotionInterval) -> bool:
    """Whether (N, 2, 3) ankles stay where they were. If travel is unknown, only their height can tell."""
    moved = (ankles - ankles[0]) * [stretch.has_translation, stretch.has_translation, 1]
    return not np.any(np.linalg.norm(moved, axis=-1) > _MAX_SITTING_FOOT_SHIFT_M * stretch.body_scale)
