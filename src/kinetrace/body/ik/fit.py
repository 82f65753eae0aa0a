"""The one body fit, in which a camera, several cameras, IMUs and motion files all end.

From joint positions that another program measured, to the same rigid body as a camera's.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.ik import foot_contacts
from kinetrace.body.ik.observations import Observation, Orientation, Points3D
from kinetrace.body.ik.smoothing import smooth_positions
from kinetrace.body.ik.solver import IkSolver
from kinetrace.body.model.shape import estimate_offsets
from kinetrace.body.model.swing_twist import FREE_TWIST_SEGMENTS, apply_twist
from kinetrace.core.geometry import rotation_from_quaternion, unroll_quaternions
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.core.time_series import in_short_gap, interpolate_gaps

_HOLD, _PIN = 0.003, 0.0006  # metres: how closely the smoothed joints are kept to, and planted ones


def fit_body(
    rough: Motion,
    offsets: np.ndarray,
    observations: Sequence[Observation],
    footing: foot_contacts.FootContacts | None = None,
) -> Motion:
    """A skeleton with these (J, 3) offsets, within its joints' limits, that agrees best with the observations.

    The fitted joints are smoothed, and the skeleton is fitted again to those, so that it ends smooth and rigid.

    Args:
        rough: gives the frames, the states, and positions to start from; a joint is NaN in all frames or in none.
        footing: the feet that stand still, and are to be kept so.
    """
    solver = IkSolver(offsets, rough.positions)
    solver.solve(observations, steps=4)
    return smooth_and_refit(
        solver, rough, offsets, footing, [one for one in observations if isinstance(one, Orientation)]
    )


def smooth_and_refit(
    solver: IkSolver,
    rough: Motion,
    offsets: np.ndarray,
    footing: foot_contacts.FootContacts | None,
    turned: Sequence[Orientation],
    earlier: tuple[np.ndarray, np.ndarray] | None = None,
) -> Motion:
    """The solver's poses made smooth, with planted feet held, which uses the solver up.

    Joints do not show a twist, so `turned` still count. `earlier` is another fit's (T, J, 3) joints, and the (T, J)
    share of the result that is to be theirs.
    """
    # Of an hour, each copy of the joints is 120 MB, so the solver's own arrays become the targets and the result.
    positions, weights = solver.positions, np.full(rough.states.shape, _HOLD**-2)
    positions[:] = smooth_positions(positions, rough.times)
    if footing is not None:
        positions[:], pinned = foot_contacts.remove_foot_sliding(positions, rough.times, footing)
        weights[:, foot_contacts.CONTACT_POINTS] += pinned * _PIN**-2
    if earlier is not None:
        positions += earlier[1][..., None] * (earlier[0] - positions)
    twists = [replace(one, swing_weights=np.zeros_like(one.swing_weights)) for one in turned]
    solver.solve([Points3D(positions, weights, robust=False), *twists], steps=2)

    positions[rough.states == State.UNSEEN] = np.nan
    rotations, sensed = solver.rotations, np.zeros(rough.states.shape, bool)
    for one in turned:
        sensed[:, BODY.index(one.joint)] = one.twist_weights > 0
        if one.joint in FREE_TWIST_SEGMENTS and one.twist_weights.any():
            rotations = apply_twist(rotations, one.joint, one.rotations, one.twist_weights > 0, rough.times)
    for joint in range(len(BODY)):
        rotations[:, joint] = unroll_quaternions(rotations[:, joint])
    fitted = replace(rough, positions=positions, rotations=rotations, offsets=offsets)
    return replace(fitted, contacts=footing.per_foot if footing else None, sensed=sensed if turned else None)


_MEASURED, _BRIDGED = 0.005, 0.02  # metres of error
_TWIST = 0.02  # radians of error
_HIPS, _SHOULDERS = both_sides("hip"), both_sides("shoulder")
# Joints that the skeleton places well enough once these others are known.
_IMPLIED_BY = {"pelvis": _HIPS, "spine": _HIPS + _SHOULDERS, "thorax": _SHOULDERS, "neck": _SHOULDERS}
_IMPLIED_BY |= {f"{side}_heel": (f"{side}_knee", f"{side}_ankle", f"{side}_toe") for side in SIDES}


def add_implied_joints(known: np.ndarray) -> np.ndarray:
    """(T, J) which joints are known, with those that follow from them."""
    known = known.copy()
    for joint, others in _IMPLIED_BY.items():
        known[:, BODY.index(joint)] |= known[:, BODY.indices(others)].all(axis=1)
    return known


def fit_motion(motion: Motion) -> Motion:
    """The file's world is kept, and its feet are left to move as they were measured."""
    given = motion.states != State.UNSEEN
    known = given | in_short_gap(given, motion.times, MAX_FILLED_GAP_S)
    whole = interpolate_gaps(motion.positions, motion.times)
    weights = np.where(given, _MEASURED**-2, known * _BRIDGED**-2)
    known = add_implied_joints(known)
    states = np.where(given, motion.states, np.where(known, State.FILLED, State.UNSEEN)).astype(np.uint8)
    rough = replace(motion, positions=whole, states=states)
    fitted = fit_body(rough, estimate_offsets(motion.positions), [Points3D(whole, weights), *_sensed_twists(motion)])
    footing = foot_contacts.detect_foot_contacts(interpolate_gaps(fitted.positions, motion.times), motion.times, known)
    return replace(fitted, contacts=footing.per_foot if motion.origin == "world" else None).without_empty_rows()


def _sensed_twists(motion: Motion) -> list[Orientation]:
    """What worn sensors gave an earlier fit, which its joints alone would not give again."""
    if motion.sensed is None or motion.rotations is None:
        return []
    return [
        Orientation(joint, rotation_from_quaternion(motion.rotations[:, at]), np.zeros(len(sensed)), sensed / _TWIST**2)
        for at, (joint, sensed) in enumerate(zip(BODY.joints, motion.sensed.T, strict=True))
        if sensed.any()
    ]
