"""From joint positions that another program measured, to the same rigid body as a camera's."""

from dataclasses import replace

import numpy as np

from kinetrace.body import feet
from kinetrace.body.fit import fit_body
from kinetrace.body.observations import Orientation, Points3D
from kinetrace.body.shape import measured_offsets
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.motion import LONGEST_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.core.timeline import bridged, in_short_gap

_MEASURED, _BRIDGED = 0.005, 0.02  # metres of error
_TWIST = 0.02  # radians of error
_HIPS, _SHOULDERS = both_sides("hip"), both_sides("shoulder")
# Joints that the skeleton places well enough once these others are known.
_IMPLIED_BY = {"pelvis": _HIPS, "spine": _HIPS + _SHOULDERS, "thorax": _SHOULDERS, "neck": _SHOULDERS}
_IMPLIED_BY |= {f"{side}_heel": (f"{side}_knee", f"{side}_ankle", f"{side}_toe") for side in SIDES}


def with_implied(known: np.ndarray) -> np.ndarray:
    """(T, J) which joints are known, with those that follow from them."""
    known = known.copy()
    for joint, others in _IMPLIED_BY.items():
        known[:, BODY.index(joint)] |= known[:, BODY.indices(others)].all(axis=1)
    return known


def fit_given(motion: Motion) -> Motion:
    """The file's world is kept, and its feet are left to move as they were measured."""
    given = motion.states != State.UNSEEN
    known = given | in_short_gap(given, motion.times, LONGEST_FILLED_GAP_S)
    whole = bridged(motion.positions, motion.times)
    weights = np.where(given, _MEASURED**-2, known * _BRIDGED**-2)
    known = with_implied(known)
    states = np.where(given, motion.states, np.where(known, State.FILLED, State.UNSEEN)).astype(np.uint8)
    rough = replace(motion, positions=whole, states=states)
    fitted = fit_body(rough, measured_offsets(motion.positions), [Points3D(whole, weights), *_sensed_twists(motion)])
    footing = feet.find_footing(bridged(fitted.positions, motion.times), motion.times, known)
    return replace(fitted, contacts=footing.contacts if motion.origin == "world" else None).without_empty_rows()


def _sensed_twists(motion: Motion) -> list[Orientation]:
    """What worn sensors gave an earlier fit, which its joints alone would not give again."""
    if motion.sensed is None or motion.rotations is None:
        return []
    return [
        Orientation(joint, rotation_from_quaternion(motion.rotations[:, at]), np.zeros(len(sensed)), sensed / _TWIST**2)
        for at, (joint, sensed) in enumerate(zip(BODY.joints, motion.sensed.T, strict=True))
        if sensed.any()
    ]
