"""Which calibrated camera filmed which view, by the person whom they show. Phones' file names do not tell."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.rig.sync.epipolar import EpipolarPair
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.sync.motion_correlation import MotionCorrelation
from kinetrace.rig.sync.pairwise import FITS_POSED, TrackMatch, turned_otherwise

_WRONG, _IMPOSSIBLE = 2 * FITS_POSED, 1e3  # every wrong camera costs alike
_NEARLY = 0.25  # more error in the views that fit, with which another pairing is as good


class _CameraAssignment(NamedTuple):
    """`error` is the part of the `cost` that comes from views which fit the `anchor`."""

    cost: float
    error: float
    anchor: int
    names: list[str]


def assign_cameras(links: Mapping[int, TrackMatch], choices: Sequence[Mapping[str, Camera]]) -> list[str] | None:
    """The name of each view's camera, from the posed `choices` that each has.

    `links` are by view, and their trails have had no distortion taken out. The other views take what is left.
    None if no two views fit any; or if the rig is so symmetric that the given order is one of several that fit.

    Raises InputError if several pairings fit, and the given order is not among them.
    """
    names = list(dict.fromkeys(name for own in choices for name in own))
    found: list[_CameraAssignment] = []
    possible = np.array([[name in own for name in names] for own in choices])

    @functools.cache
    def through(view: int, name: str) -> LiftedTrack:
        camera, trail = choices[view][name], links[view].trail
        return replace(trail, camera=camera, pixels=camera.undistort(trail.pixels))

    for anchor in list(links)[:2]:  # one of which may have been knocked
        offsets = {view: one.offset - links[anchor].offset for view, one in links.items() if view != anchor}
        turns = {
            view: likeness.turn
            for view, offset in offsets.items()
            for likeness in MotionCorrelation(links[anchor].trail, links[view].trail).at(offset)
        }
        for own in choices[anchor]:
            costs = np.where(possible, _WRONG, _IMPOSSIBLE)
            costs[anchor], costs[:, names.index(own)] = _IMPOSSIBLE, _IMPOSSIBLE
            costs[anchor, names.index(own)] = _WRONG
            for view, (at, name) in itertools.product(turns, enumerate(names)):
                if costs[view, at] == _WRONG and not turned_otherwise(
                    turns[view], choices[anchor][own], choices[view][name]
                ):
                    pair = EpipolarPair(through(anchor, own), through(view, name), True, offsets[view])
                    costs[view, at] = min(pair.error(offsets[view]), _WRONG)
            views, best = linear_sum_assignment(costs)
            # Two cameras side by side may be exchanged for next to nothing, so the given order is always tried.
            for chosen in (best, *[views] * (len(names) == len(choices))):
                each = costs[views, chosen]
                if len(chosen) == len(choices) and each.min() < FITS_POSED and each.max() < _IMPOSSIBLE:
                    found.append(
                        _CameraAssignment(each.sum(), each[each < _WRONG].sum(), anchor, [names[at] for at in chosen])
                    )
    return _plainly_best(found, choices) if found else None


def _plainly_best(found: list[_CameraAssignment], choices: Sequence[Mapping[str, Camera]]) -> list[str] | None:
    best = min(found)
    close = [one.names for one in found if one.anchor == best.anchor and one.cost <= best.cost + _NEARLY * best.error]
    rival = next((names for names in close if names != best.names), None)
    if rival is None:
        return best.names
    # Each view's choices are in the calibration's order.
    if any(all([name for name in names if name in own] == list(own) for own in choices) for names in close):
        return None
    raise InputError(
        f"the calibration's cameras stand so symmetrically that the views may be {', '.join(best.names)}, or as well "
        f"{', '.join(rival)}. Put its camera's name in the name of each view, or give all in the calibration's order."
    )
