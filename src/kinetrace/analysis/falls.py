"""Falls: the trunk comes down faster than a person lowers it, meets the ground, and stays there a moment."""

import numpy as np

from kinetrace.analysis.measures import Fall
from kinetrace.analysis.signals import first_below
from kinetrace.analysis.stretches import Stretch
from kinetrace.core.skeleton import both_sides
from kinetrace.core.timeline import in_short_gap, runs

# Metres and m/s for a standard adult.
_SEATED, _LYING = 0.22, 0.3  # the pelvis's height on the ground, under the deepest squat's; and the mid-trunk's
_LEAST_DROP = 0.4
_FAST, _STOPPED = 1.5, 0.3  # free fall is that fast after 11 cm
_LONGEST_S, _DOWN_S, _BOUNCE_S, _SMOOTHING_S = 1.5, 0.4, 0.3, 0.04


def find_falls(stretch: Stretch) -> list[Fall]:
    """The ground is the body's lowest point, so a mat or a landing counts as the floor does. Legs must be seen."""
    hips, chest = ("pelvis", *both_sides("hip")), ("thorax", *both_sides("shoulder"))
    seen = stretch.sees(*hips) & stretch.sees(*both_sides("knee", "ankle"))
    if not seen.any():
        return []
    pelvis, ground = stretch.middle(*hips)[:, 2], stretch.lowest()
    trunk = (pelvis + stretch.middle(*chest)[:, 2]) / 2 if stretch.sees(*chest).any() else pelvis
    sinking = -stretch.slope(trunk, _SMOOTHING_S)
    pace = np.sqrt(stretch.size)  # speeds under gravity go with the root of length
    down = seen & ((pelvis - ground < _SEATED * stretch.size) | (trunk - ground < _LYING * stretch.size))
    down |= in_short_gap(down[:, None], stretch.times, _BOUNCE_S)[:, 0]

    falls: list[Fall] = []
    for run in runs(sinking > _FAST * pace):
        fastest, longest = run.start + int(np.argmax(sinking[run])), stretch.samples(_LONGEST_S)
        start = first_below(sinking, _STOPPED * pace, fastest, max(fastest - longest, 0))
        stop = first_below(sinking, _STOPPED * pace, fastest, min(fastest + longest, len(trunk) - 1))
        first = max(fastest - longest, 0) if start is None else round(start)
        last = min(fastest + longest, len(trunk) - 1) if stop is None else round(stop)
        drop, after = float(trunk[first] - trunk[last]), slice(last, last + stretch.samples(_DOWN_S))
        stays = down[after].all() and sinking[after].max() < _FAST * pace
        again = falls and stretch.time_at(first) < falls[-1].impact_s
        if drop >= _LEAST_DROP * stretch.size and stays and seen[first:last].all() and not again:
            # The impact is where the last fast descent has lost half its speed.
            impact = first_below(sinking, sinking[fastest] / 2, fastest, last) or last
            falls.append(Fall(stretch.time_at(first), stretch.time_at(impact), drop, float(sinking[fastest])))
    return falls
