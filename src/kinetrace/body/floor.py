"""Which way is up and where the floor is, from how a person stands and where their feet come down."""

import numpy as np

from kinetrace.body import feet
from kinetrace.body.shape import SOLE, centre_of_mass
from kinetrace.core.geometry import frame_from_axes, unit
from kinetrace.core.timeline import frame_period

LEVEL = np.array([0.0, -1, 0])  # up, in the axes of a level camera
_ROLL, _PITCH, _BALANCE = np.radians([4.0, 15.0, 3.0])  # how far a camera is from level, and a lifted body from plumb
_MOST_LEAN = np.cos(np.radians(50))
_ROUGHNESS = 0.04  # metres of error in where a foot comes down
_STEP_S, _MOMENT_S = 0.5, 0.25
_DROP = 0.4  # metres under the feet's level, which is more than error


def level_axes(up: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation to a camera from a world with this up, X to the camera's right and Y away from it."""
    return frame_from_axes(np.cross(up, [1.0, 0, 0]), up)


def up_from_balance(poses: np.ndarray, times: np.ndarray, standing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On average, someone on their feet has their centre of mass above them, however they bend.

    Takes (T, J, 3) poses in camera axes and (T,) frames to go by. Returns the (3,) up, and its (3, 3) information.
    """
    plumb = centre_of_mass(poses) - poses[:, feet.POINTS].mean(axis=1)
    # Someone who lies, sits or is upside down shows nothing, and then the camera is taken to be level.
    standing = standing & (unit(plumb) @ LEVEL > _MOST_LEAN) & (np.linalg.norm(plumb, axis=1) > 0.45)
    seconds = standing.sum() * min(frame_period(times), 0.2)
    weight = min(seconds, 1.0) / _BALANCE**2
    level = np.diag([_ROLL**-2, 0, _PITCH**-2])
    measured = unit(plumb[standing].sum(axis=0)) if weight else LEVEL
    # A camera that is plainly not level says nothing by being one.
    level = level / (1 + measured @ level @ measured / 4)
    information = level + weight * np.eye(3)
    tilt = measured * weight / np.maximum(np.diag(information), 1e-9) * [1, 0, 1]
    return tilt + LEVEL * np.sqrt(1 - tilt @ tilt), information


def level_floor(soles: np.ndarray, period: float, up: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Refines `up` by the plane of (N, 3) planted points, each seen for `period` seconds.

    Points that are off the commonest level, such as those on a box, count for little.
    """
    sideways = np.linalg.svd(up[None])[2][1:]
    heights, places = soles @ up, (soles - soles.mean(axis=0)) @ sideways.T
    design = np.column_stack([places, -np.ones(len(soles))])
    prior = np.zeros((3, 3))
    prior[:2, :2] = sideways @ information @ sideways.T
    solution = np.array([0, 0, np.median(heights)])
    for reach in (0.3, 0.15, 0.08, 0.08):
        weights = min(period / _STEP_S / 4, 1) / _ROUGHNESS**2 / (1 + ((heights + design @ solution) / reach) ** 2) ** 2
        solution = -np.linalg.solve(design.T @ (design * weights[:, None]) + prior, design.T @ (weights * heights))
    return unit(up + solution[:2] @ sideways)


def floor_height(heights: np.ndarray, planted: np.ndarray, period: float) -> float:
    """The floor under joints at (T, J) heights: the lowest level that is stood on for a moment.

    With no planted point, as on a treadmill, it is just under where the body is usually lowest.
    """
    soles, lowest = np.sort(heights[:, feet.POINTS][planted]), heights.min(axis=1)
    if not len(soles):
        return float(np.percentile(lowest, 25)) - SOLE
    level = np.median(soles[soles < soles[min(round(_MOMENT_S / period), len(soles) // 4)] + 0.2])
    # Someone who leaps off a ledge and runs on may never be seen to stand down there.
    under = lowest[lowest < level - _DROP]
    return float(np.percentile(under, 40) if len(under) * period > 2 * _MOMENT_S else level) - SOLE
