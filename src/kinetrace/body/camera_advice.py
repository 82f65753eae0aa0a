"""Tells the user when another camera position would give more accurate angles."""

from collections.abc import Sequence

import numpy as np

from kinetrace.body.uncertainty import UNSIDED_NAMES, Sightlines, bone_directions, rotation_axes
from kinetrace.core.capture import Person, View

_MAIN_MOVEMENTS = np.isin(UNSIDED_NAMES, ("knee_flexion", "hip_flexion", "hip_adduction", "shoulder_elevation"))
_MIN_MOVEMENT_SD_DEG = 10.0  # over time; below this, the person hardly moves
_MIN_ANGLE_TO_PLANE_DEG = 25.0  # between the line of sight and the plane of a movement
_MIN_SEPARATION_DEG = 35.0  # between two lines of sight
_MAX_ROWS = 500


def advise_on_cameras(people: Sequence[Person], views: Sequence[View]) -> list[str]:
    """At most one note, for the first person."""
    if not people or (angles := people[0].angles) is None or angles.sd is None or people[0].sensors:
        return []
    if len(views) == 1 and len(angles.degrees) == 1:  # a photo shows no movement
        return []
    motion, rays = people[0].motion, Sightlines.of(people[0], views).rays
    assert motion.rotations is not None
    rows = slice(None, None, len(rays) // _MAX_ROWS + 1)
    if rays.shape[1] > 1:
        return _advise_on_separation(rays[rows])
    axes = rotation_axes(motion.rotations[rows], bone_directions(motion.positions[rows]))
    return _advise_on_viewpoint(angles.degrees[rows], axes, rays[rows, 0])


def _advise_on_separation(rays: np.ndarray) -> list[str]:
    """From (T, V, 3) lines of sight. Opposite cameras share a line, so they measure depth no better than close ones."""
    cosines = np.median(rays @ rays.swapaxes(1, 2), axis=0)[np.triu_indices(rays.shape[1], 1)]
    separation = float(np.degrees(np.arccos(cosines[np.abs(cosines).argmin()].clip(-1, 1))))
    if _MIN_SEPARATION_DEG <= separation <= 180 - _MIN_SEPARATION_DEG:
        return []
    position = f"only {separation:.0f}° apart" if separation < 90 else "almost opposite each other"
    return [
        f"Seen from the person, the cameras are {position}, so they measure depth poorly. "
        "Place two of them 60° to 120° apart."
    ]


def _advise_on_viewpoint(degrees: np.ndarray, axes: np.ndarray, rays: np.ndarray) -> list[str]:
    """From (T, A) angles, their (T, A, 3) axes and one camera's (T, 3) lines of sight."""
    columns = np.flatnonzero(_MAIN_MOVEMENTS & (np.isfinite(degrees).mean(axis=0) > 0.5))
    variation = np.nanstd(degrees[:, columns], axis=0)
    if variation.max(initial=0) < _MIN_MOVEMENT_SD_DEG:
        return []
    column = columns[variation.argmax()]
    known = np.isfinite(degrees[:, column])
    sines = np.abs((axes[known, column] * rays[known]).sum(axis=1))
    if np.percentile(sines, 75) >= np.sin(np.radians(_MIN_ANGLE_TO_PLANE_DEG)):
        return []
    return [
        f"The main movement, {UNSIDED_NAMES[column].replace('_', ' ')}, is towards and away from the camera, where "
        "depth is estimated. For more accurate angles, move the camera 45° to 90° around the person, or add a second."
    ]
