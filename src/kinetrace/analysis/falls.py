"""Falls: the trunk comes down faster than a person lowers it, meets the ground, and stays there a moment."""

import numpy as np

from kinetrace.analysis.measures import Fall
from kinetrace.analysis.signals import first_below
from kinetrace.analysis.stretches import Stretch
from kinetrace.core.skeleton import both_sides
from kinetrace.core.timeline import runs

# Metres and m/s for a standard adult.
_SEATED, _LYING = 0.22, 0.25  # the pelvis's height on the ground, under the deepest squat's; and the mid-trunk's
_RISEN = 0.2  # by the trunk, once a person is getting up
_SHUFFLE, _FASTEST_SIT = 0.3, 2.0  # how far the feet move, and how fast the hips drop, at most, in sitting down hard
_LEAST_DROP = 0.4
_FAST, _STOPPED = 1.0, 0.3  # a person who sits or lies down comes down more slowly than the first
_LONGEST_S, _DOWN_S, _SMOOTHING_S = 1.5, 0.6, 0.04  # a roll is on its way up again within the second


def find_falls(stretch: Stretch) -> list[Fall]:
    """The ground is the body's lowest point, so a mat or a landing counts as the floor does. Legs must be seen."""
    hips, chest = ("pelvis", *both_sides("hip")), ("thorax", *both_sides("shoulder"))
    seen = stretch.sees(*hips) & stretch.sees(*both_sides("knee", "ankle"))
    if not seen.any():
        return []
    pelvis, ground = stretch.middle(*hips)[:, 2], stretch.lowest()
    trunk = (pelvis + stretch.middle(*chest)[:, 2]) / 2 if stretch.sees(*chest).any() else pelvis
    heights = np.stack([pelvis, trunk])
    sinking = -stretch.slope(heights.T, _SMOOTHING_S).min(axis=1)
    pace = np.sqrt(stretch.size)  # speeds under gravity go with the root of length
    lying = trunk - ground < _LYING * stretch.size
    down = seen & (lying | (pelvis - ground < _SEATED * stretch.size))
    longest, end = stretch.samples(_LONGEST_S), len(pelvis) - 1
    ankles = np.stack([stretch.middle(ankle) for ankle in both_sides("ankle")], axis=1)

    falls: list[Fall] = []
    for run in runs(sinking > _FAST * pace):
        fastest = run.start + int(np.argmax(sinking[run]))
        first, last = (
            round(first_below(sinking, _STOPPED * pace, fastest, limit) or limit)
            for limit in (max(fastest - longest, 0), min(fastest + longest, end))
        )
        drop, after = float(np.max(heights[:, first] - heights[:, last])), slice(last, last + stretch.samples(_DOWN_S))
        lands = down[last] and seen[first:last].all() and drop >= _LEAST_DROP * stretch.size
        stays = trunk[after].max() - trunk[last] < _RISEN * stretch.size and sinking[after].max() < _FAST * pace
        speed = float(sinking[first : last + 1].max())
        sits = (
            speed < _FASTEST_SIT * pace and not lying[after].any() and _keeps_footing(ankles[first : last + 1], stretch)
        )
        if lands and stays and not sits and not (falls and stretch.time_at(first) < falls[-1].impact_s):
            impact = first_below(-sinking, -speed / 2, last, first) or last
            falls.append(Fall(stretch.time_at(first), stretch.time_at(impact), drop, speed))
    return falls


def _keeps_footing(ankles: np.ndarray, stretch: Stretch) -> bool:
    """Whether (N, 2, 3) ankles stay where they were. If travel is unknown, only their height can tell."""
    moved = (ankles - ankles[0]) * [stretch.travels, stretch.travels, 1]
    return not np.any(np.linalg.norm(moved, axis=-1) > _SHUFFLE * stretch.size)
