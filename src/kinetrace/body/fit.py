"""The one body fit, in which a camera, several cameras, IMUs and motion files all end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body import feet
from kinetrace.body.observations import Observation, Points3D
from kinetrace.body.smoothing import smoothed
from kinetrace.body.solver import Solver
from kinetrace.core.geometry import continuous
from kinetrace.core.motion import Motion, State

_HOLD, _PIN = 0.003, 0.0006  # metres: how closely the smoothed joints are kept to, and planted ones


def fit_body(
    rough: Motion, offsets: np.ndarray, observations: Sequence[Observation], footing: feet.Footing | None = None
) -> Motion:
    """A skeleton with these (J, 3) offsets, within its joints' limits, that agrees best with the observations.

    The fitted joints are smoothed, and the skeleton is fitted again to those, so that it ends smooth and rigid.

    Args:
        rough: gives the frames, the states, and positions to start from; a joint is NaN in all frames or in none.
        footing: the feet that stand still, and are to be kept so.
    """
    solver = Solver(offsets, rough.positions)
    solver.solve(observations, steps=4)

    targets, weights = smoothed(solver.positions, rough.times), np.full(rough.states.shape, _HOLD**-2)
    if footing is not None:
        targets, pinned = feet.held_still(targets, rough.times, footing)
        weights[:, feet.POINTS] += pinned * _PIN**-2
    solver.solve([Points3D(targets, weights, robust=False)], steps=2)

    positions = np.where((rough.states != State.UNSEEN)[..., None], solver.positions, np.nan)
    rotations = continuous(solver.rotations)
    return replace(
        rough, positions=positions, rotations=rotations, offsets=offsets, contacts=footing.contacts if footing else None
    )
