"""Which calibrated camera filmed which view, by the person whom they show. Phones' file names do not tell."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.core.camera import Camera
from kinetrace.rig.epipolar import Epipolar
from kinetrace.rig.links import FITS_POSED, Link, turned_otherwise
from kinetrace.rig.motion_match import MotionMatch
from kinetrace.rig.trails import Trail

_WRONG, _IMPOSSIBLE = 2 * FITS_POSED, 1e3  # every wrong camera costs alike


def cameras_of(links: Mapping[int, Link], choices: Sequence[Mapping[str, Camera]]) -> list[str] | None:
    """The name of each view's camera, from the posed `choices` that each has. None if no two views fit any.

    `links` are by view, and their trails have had no distortion taken out. The other views take what is left.
    """
    names, best = list(dict.fromkeys(name for own in choices for name in own)), None
    possible = np.array([[name in own for name in names] for own in choices])

    @functools.cache
    def through(view: int, name: str) -> Trail:
        camera, trail = choices[view][name], links[view].trail
        return replace(trail, camera=camera, pixels=camera.undistorted(trail.pixels))

    for anchor in list(links)[:2]:  # one of which may have been knocked
        offsets = {view: one.offset - links[anchor].offset for view, one in links.items() if view != anchor}
        turns = {
            view: likeness.turn
            for view, offset in offsets.items()
            for likeness in MotionMatch(links[anchor].trail, links[view].trail).at(offset)
        }
        for own in choices[anchor]:
            costs = np.where(possible, _WRONG, _IMPOSSIBLE)
            costs[anchor], costs[:, names.index(own)] = _IMPOSSIBLE, _IMPOSSIBLE
            costs[anchor, names.index(own)] = _WRONG
            for view, (at, name) in itertools.product(turns, enumerate(names)):
                if costs[view, at] == _WRONG and not turned_otherwise(
                    turns[view], choices[anchor][own], choices[view][name]
                ):
                    pair = Epipolar(through(anchor, own), through(view, name), True, offsets[view])
                    costs[view, at] = min(pair.error(offsets[view]), _WRONG)
            chosen = linear_sum_assignment(costs)
            found = float(costs[chosen].sum()), [names[at] for at in chosen[1]]
            if costs[chosen].min() < FITS_POSED and costs[chosen].max() < _IMPOSSIBLE:
                best = min(best or found, found)
    return best[1] if best and len(best[1]) == len(choices) else None
