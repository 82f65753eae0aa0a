"""The one body fit, in which a camera, several cameras, IMUs and motion files all end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body import feet
from kinetrace.body.observations import Observation, Orientation, Points3D
from kinetrace.body.smoothing import smoothed
from kinetrace.body.solver import Solver
from kinetrace.body.twists import LOOSE, twisted
from kinetrace.core.geometry import continuous
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY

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
    return settled(solver, rough, offsets, footing, [one for one in observations if isinstance(one, Orientation)])


def settled(
    solver: Solver,
    rough: Motion,
    offsets: np.ndarray,
    footing: feet.Footing | None,
    turned: Sequence[Orientation],
    earlier: tuple[np.ndarray, np.ndarray] | None = None,
) -> Motion:
    """The solver's poses made smooth, with planted feet held, which uses the solver up.

    Joints do not show a twist, so `turned` still count. `earlier` is another fit's (T, J, 3) joints, and the (T, J)
    share of the result that is to be theirs.
    """
    # Of an hour, each copy of the joints is 120 MB, so the solver's own arrays become the targets and the result.
    positions, weights = solver.positions, np.full(rough.states.shape, _HOLD**-2)
    positions[:] = smoothed(positions, rough.times)
    if footing is not None:
        positions[:], pinned = feet.held_still(positions, rough.times, footing)
        weights[:, feet.POINTS] += pinned * _PIN**-2
    if earlier is not None:
        positions += earlier[1][..., None] * (earlier[0] - positions)
    twists = [replace(one, swing=np.zeros_like(one.swing)) for one in turned]
    solver.solve([Points3D(positions, weights, robust=False), *twists], steps=2)

    positions[rough.states == State.UNSEEN] = np.nan
    rotations, sensed = solver.rotations, np.zeros(rough.states.shape, bool)
    for one in turned:
        sensed[:, BODY.index(one.joint)] = one.twist > 0
        if one.joint in LOOSE and one.twist.any():
            rotations = twisted(rotations, one.joint, one.rotations, one.twist > 0, rough.times)
    for joint in range(len(BODY)):
        rotations[:, joint] = continuous(rotations[:, joint])
    fitted = replace(rough, positions=positions, rotations=rotations, offsets=offsets)
    return replace(fitted, contacts=footing.contacts if footing else None, sensed=sensed if turned else None)
