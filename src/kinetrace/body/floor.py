"""Which way is up and where the floor is, from how a person stands and where their feet come down."""

import numpy as np

from kinetrace.body import feet
from kinetrace.body.shape import SOLE, centre_of_mass
from kinetrace.core.geometry import frame_from_axes, unit
from kinetrace.core.timeline import frame_period

LEVEL = np.array([0.0, -1, 0])  # up, in the axes of a level camera
_ROLL, _PITCH, _BALANCE = np.radians([2.5, 15.0, 3.5])  # how far a camera is from level, and a lifted body from plumb
_HELD_LEVEL = np.diag([_ROLL**-2, 0, _PITCH**-2])
_PLAINLY = 3.0  # standard deviations
_MOST_LEAN = np.cos(np.radians(50))
_ROUGHNESS = 0.04  # metres of error in where a foot comes down
_STEP_S, _MOMENT_S = 0.5, 0.25
_DROP = 0.4  # metres under the feet's level, which is more than error


def level_axes(up: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation to a camera from a world with this up, X to the camera's right and Y away from it."""
    return frame_from_axes(np.cross(up, [1.0, 0, 0]), up)


def held_level(rotation: np.ndarray) -> np.ndarray:
    """The (..., 3, 3) cost of each direction as up, in axes that a rotation turns into a nearly level camera's."""
    return rotation.swapaxes(-1, -2) @ _HELD_LEVEL @ rotation


def up_from_balance(
    poses: np.ndarray, times: np.ndarray, standing: np.ndarray, level: np.ndarray = _HELD_LEVEL
) -> tuple[np.ndarray, np.ndarray]:
    """Someone who stands has their centre of mass over their feet, however they bend, and both feet level.

    Takes (T, J, 3) poses in camera axes and (T,) frames to go by. `level` is what the cameras' attitudes say.
    Returns the (3,) up, and its (3, 3) information.
    """
    mass, soles = centre_of_mass(poses), poses[:, feet.POINTS]
    left, right = soles[:, ::2].mean(axis=1), soles[:, 1::2].mean(axis=1)
    # Someone who lies, sits or is upside down shows nothing, and then the camera is taken to be level.
    plumb = mass - (left + right) / 2
    standing = standing & (unit(plumb) @ LEVEL > _MOST_LEAN) & (np.linalg.norm(plumb, axis=1) > 0.45)
    if not standing.any():
        return LEVEL, level
    share = min(standing.sum() * min(frame_period(times), 0.2), 1.0)
    up = unit(plumb[standing].sum(axis=0) / standing.sum() + LEVEL)
    for _ in range(2):
        stance = share * _stance_information(mass[standing], left[standing], right[standing], up)
        # A camera that is plainly not level says nothing by being one.
        alone = likeliest(stance + 0.01 * level)
        tilt = np.ix_((0, 2), (0, 2))
        at_odds = alone[::2] @ level[tilt] @ np.linalg.solve((level + stance)[tilt], stance[tilt] @ alone[::2])
        information = stance + level / (1 + (at_odds / _PLAINLY**2) ** 3)
        up = likeliest(information)
    return up, information


def _stance_information(mass: np.ndarray, left: np.ndarray, right: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The mean (3, 3) cost of each direction as up, from (T, 3) centres of mass and of the feet."""
    stride = left - right
    width, rise = np.linalg.norm(stride, axis=1, keepdims=True), (stride @ up)[:, None]
    both = np.abs(rise) < 0.12 + 0.3 * width
    plumb = mass - np.where(both, (left + right) / 2, np.where(rise > 0, right, left))
    across = unit(np.cross(plumb, stride + 1e-6))
    # In a lunge the weight can be anywhere between the feet.
    doubt = np.hypot(_BALANCE, 0.4 * both * width / np.linalg.norm(plumb, axis=1, keepdims=True))
    rows = np.vstack([across / _BALANCE, np.cross(across, unit(plumb)) / doubt, both * stride / (2 * _ROUGHNESS)])
    return rows.T @ rows / len(mass)


def likeliest(information: np.ndarray) -> np.ndarray:
    """The (3,) up of least cost."""
    up = np.linalg.eigh(information)[1][:, 0]
    return up if up @ LEVEL > 0 else -up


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
