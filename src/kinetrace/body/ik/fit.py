"""The body fit. One camera, several cameras, IMUs and motion files all end in it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.ik.foot_contacts import CONTACT_POINTS, FootContacts, detect_foot_contacts, remove_foot_sliding
from kinetrace.body.ik.observations import Observation, Orientation, Points3D
from kinetrace.body.ik.smoothing import smooth_positions
from kinetrace.body.ik.solver import IkSolver
from kinetrace.body.model.shape import estimate_offsets
from kinetrace.body.model.swing_twist import FREE_TWIST_SEGMENTS, apply_twist
from kinetrace.core.geometry import rotation_from_quaternion, unroll_quaternions
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.core.time_series import in_short_gap, interpolate_gaps

_SMOOTHED_SIGMA_M, _PINNED_SIGMA_M = 0.003, 0.0006  # of a smoothed joint and of a pinned contact point, in the refit
_MEASURED_SIGMA_M, _INTERPOLATED_SIGMA_M = 0.005, 0.02  # of the joints that `fit_motion` is given
_TWIST_SIGMA_RAD = 0.02
_CUT_GAP_S = 10.0  # shots are moved this far apart in time, so that nothing is smoothed or filled across a cut
_HIPS, _SHOULDERS = both_sides("hip"), both_sides("shoulder")
# The skeleton places each of these joints well enough once the listed joints are known.
_IMPLIED_BY = {"pelvis": _HIPS, "spine": _HIPS + _SHOULDERS, "thorax": _SHOULDERS, "neck": _SHOULDERS}
_IMPLIED_BY |= {f"{side}_heel": (f"{side}_knee", f"{side}_ankle", f"{side}_toe") for side in SIDES}


def fit_body(
    initial: Motion, offsets: np.ndarray, observations: Sequence[Observation], contacts: FootContacts | None = None
) -> Motion:
    """Finds the motion of a skeleton with these (J, 3) offsets that best fits the observations, within joint limits.

    The fitted joints are smoothed and the skeleton is fitted to them again, so the result is both smooth and rigid.

    Args:
        initial: gives the frames, the states and the positions to start from. A joint is NaN in all frames or in none.
        contacts: the foot contacts, during which the feet are kept from sliding.
    """
    solver = IkSolver(offsets, initial.positions)
    solver.solve(observations, steps=4)
    orientations = [observation for observation in observations if isinstance(observation, Orientation)]
    return smooth_and_refit(solver, initial, offsets, contacts, orientations)


def smooth_and_refit(
    solver: IkSolver,
    initial: Motion,
    offsets: np.ndarray,
    contacts: FootContacts | None,
    orientations: Sequence[Orientation],
    blend: tuple[np.ndarray, np.ndarray] | None = None,
) -> Motion:
    """Smooths the solver's joints, removes foot sliding, and fits the skeleton again. The solver cannot be reused.

    Args:
        orientations: only their twist is used, which joint positions do not show.
        blend: the (T, J, 3) joints of another fit, and their (T, J) share of the result.
    """
    # One copy of an hour's joints is 120 MB, so the solver's own array serves as both the target and the result.
    positions, weights = solver.positions, np.full(initial.states.shape, _SMOOTHED_SIGMA_M**-2)
    positions[:] = smooth_positions(positions, initial.times)
    if contacts is not None and len(positions) > 1:
        positions[:], holds = remove_foot_sliding(positions, initial.times, contacts)
        weights[:, CONTACT_POINTS] += holds * _PINNED_SIGMA_M**-2
    if blend is not None:
        other_positions, share = blend
        positions += share[..., None] * (other_positions - positions)
    twists = [replace(imu, swing_weights=np.zeros_like(imu.swing_weights)) for imu in orientations]
    if len(positions) > 1 or blend is not None:  # nothing has moved the joints of a photo
        solver.solve([Points3D(positions, weights, robust=False), *twists], steps=2)
    solver.remove_spikes(initial.times)

    positions[initial.states == State.UNSEEN] = np.nan
    rotations, sensed = solver.rotations, np.zeros(initial.states.shape, bool)
    for imu in orientations:
        sensed[:, BODY.index(imu.joint)] = imu.twist_weights > 0
        if imu.joint in FREE_TWIST_SEGMENTS and imu.twist_weights.any():
            rotations = apply_twist(rotations, imu.joint, imu.rotations, imu.twist_weights > 0, initial.times)
    for joint in range(len(BODY)) if len(rotations) > 1 else ():
        rotations[:, joint] = unroll_quaternions(rotations[:, joint])
    return replace(
        initial,
        positions=positions,
        rotations=rotations,
        offsets=offsets,
        contacts=contacts.per_foot if contacts else None,
        sensed=sensed if orientations else None,
    )


def fit_motion(motion: Motion) -> Motion:
    """Fits the skeleton to joint positions that were measured elsewhere, such as those of a motion file.

    The world frame is kept. Foot contacts are detected, but the feet move as they were measured.
    """
    if motion.cuts:
        spaced = motion.times + _CUT_GAP_S * np.searchsorted(motion.cuts, motion.times + 1e-6)
        fitted = fit_motion(replace(motion, times=spaced, cuts=()))
        return replace(fitted, times=motion.times[np.searchsorted(motion.frames, fitted.frames)], cuts=motion.cuts)
    measured = motion.states != State.UNSEEN
    known = measured | in_short_gap(measured, motion.times, MAX_FILLED_GAP_S)
    positions = interpolate_gaps(motion.positions, motion.times)
    weights = np.where(measured, _MEASURED_SIGMA_M**-2, known * _INTERPOLATED_SIGMA_M**-2)
    known = add_implied_joints(known)
    states = np.where(measured, motion.states, np.where(known, State.FILLED, State.UNSEEN)).astype(np.uint8)
    initial = replace(motion, positions=positions, states=states)
    observations: list[Observation] = [Points3D(positions, weights), *_twist_observations(motion)]
    fitted = fit_body(initial, estimate_offsets(motion.positions), observations)
    contacts = detect_foot_contacts(interpolate_gaps(fitted.positions, motion.times), motion.times, known)
    return replace(fitted, contacts=contacts.per_foot if motion.origin == "world" else None).without_empty_rows()


def add_implied_joints(known: np.ndarray) -> np.ndarray:
    """Extends a (T, J) mask of known joints with the joints that follow from them."""
    known = known.copy()
    for joint, required in _IMPLIED_BY.items():
        known[:, BODY.index(joint)] |= known[:, BODY.indices(required)].all(axis=1)
    return known


def _twist_observations(motion: Motion) -> list[Orientation]:
    """The twists that IMUs gave an earlier fit, which a fit to its joint positions alone would lose."""
    if motion.sensed is None or motion.rotations is None:
        return []
    return [
        Orientation(
            name,
            rotation_from_quaternion(motion.rotations[:, joint]),
            np.zeros(len(sensed)),
            sensed / _TWIST_SIGMA_RAD**2,
        )
        for joint, (name, sensed) in enumerate(zip(BODY.joints, motion.sensed.T, strict=True))
        if sensed.any()
    ]
