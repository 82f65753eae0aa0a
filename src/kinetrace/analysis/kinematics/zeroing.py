"""Zeroes the joint angles on a standing trial."""

from dataclasses import replace

import numpy as np

from kinetrace.analysis.kinematics.segments import compute_segments
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import both_sides
from kinetrace.core.time_series import moving_average

# The arms are held in various poses during a standing trial, and the pelvis's heading has no zero.
_ZEROED_ANGLES = (
    *("pelvis_tilt", "pelvis_obliquity", "trunk_flexion", "trunk_bend", "trunk_rotation", "neck_flexion", "neck_bend"),
    *both_sides("hip_flexion", "hip_adduction", "knee_flexion", "ankle_dorsiflexion", "ankle_inversion"),
)
_LEG_INCLINATIONS = tuple(f"{name}_inclination_deg" for name in both_sides("thigh", "shank"))
_WINDOW_RADIUS_S = 0.25
_MAX_INCLINATION_DEG = 25.0  # of the trunk, the thighs and the shanks, in standing
_MAX_SWAY_DEG = 3.0  # the root mean square of the legs' standard deviations within the window


def standing_angles(person: Person, name: str) -> np.ndarray:
    """(A,) the mean angles in the stillest half second of standing; 0 for those that are not zeroed or not seen.

    Raises InputError, which names the trial by `name`, if the person never stands still.
    """
    angles, times = person.angles, person.motion.times
    segments = compute_segments(person.motion, None)
    legs = np.column_stack([segments[inclination] for inclination in _LEG_INCLINATIONS])
    upright = (np.abs(legs) < _MAX_INCLINATION_DEG).all(axis=1)
    upright &= ~(segments["trunk_inclination_deg"] > _MAX_INCLINATION_DEG)  # A marker set may have no trunk.
    legs = np.nan_to_num(legs)
    mean, mean_square = (moving_average(values, times, _WINDOW_RADIUS_S) for values in (legs, legs**2))
    sway = np.sqrt(np.maximum(mean_square - mean**2, 0).mean(axis=1))
    # A window at either end holds fewer frames, and so would seem stiller. A photo has only that one.
    margin = min(_WINDOW_RADIUS_S, np.ptp(times) / 4)
    whole = (times >= times[0] + margin) & (times <= times[-1] - margin)
    sway[~whole | (moving_average(~upright, times, _WINDOW_RADIUS_S) > 0)] = np.inf
    if angles is None or sway.min() > _MAX_SWAY_DEG:
        raise InputError(
            f"{name}: the person never stands upright and still for half a second with both legs in view, "
            "so it cannot be the `standing` trial."
        )
    degrees = angles.degrees[np.abs(times - times[sway.argmin()]) <= _WINDOW_RADIUS_S]
    offsets = np.nansum(degrees, axis=0) / np.maximum(np.isfinite(degrees).sum(axis=0), 1)
    return np.where(np.isin(angles.names, _ZEROED_ANGLES), offsets + _offsets_of(person), 0)


def zero_person(person: Person, offsets: np.ndarray) -> Person:
    """Subtracts (A,) degrees from the person's joint angles, in place of any that were subtracted before."""
    if person.angles is None:
        return person
    degrees = person.angles.degrees + _offsets_of(person) - offsets
    return replace(person, angles=replace(person.angles, degrees=degrees, standing=offsets))


def _offsets_of(person: Person) -> np.ndarray | float:
    return 0.0 if person.angles is None or person.angles.standing is None else person.angles.standing
