"""Which way is up and where the floor is, from how a person stands and where their feet come down.

Chooses the world's axes and origin for one camera.
"""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.ik import foot_contacts
from kinetrace.body.model.shape import SOLE_HEIGHT_M, centre_of_mass
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import frame_from_axes, rotation_between, unit_vector
from kinetrace.core.time_series import frame_period

LEVEL_CAMERA_UP = np.array([0.0, -1, 0])  # up, in the axes of a level camera
_ROLL, _PITCH, _BALANCE = np.radians([2.5, 15.0, 3.5])  # how far a camera is from level, and a lifted body from plumb
_HELD_LEVEL = np.diag([_ROLL**-2, 0, _PITCH**-2])
_PLAINLY = 3.0  # standard deviations
_MOST_LEAN = np.cos(np.radians(50))
_ROUGHNESS = 0.04  # metres of error in where a foot comes down
_STEP_S, _MOMENT_S = 0.5, 0.25
_DROP = 0.4  # metres under the feet's level, which is more than error


def world_to_camera_rotation(up: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation to a camera from a world with this up, X to the camera's right and Y away from it."""
    return frame_from_axes(np.cross(up, [1.0, 0, 0]), up)


def level_camera_prior(rotation: np.ndarray) -> np.ndarray:
    """The (..., 3, 3) cost of each direction as up, in axes that a rotation turns into a nearly level camera's."""
    return rotation.swapaxes(-1, -2) @ _HELD_LEVEL @ rotation


def up_from_balance(
    poses: np.ndarray, times: np.ndarray, standing: np.ndarray, level: np.ndarray = _HELD_LEVEL
) -> tuple[np.ndarray, np.ndarray]:
    """Someone who stands has their centre of mass over their feet, however they bend, and both feet level.

    Takes (T, J, 3) poses in camera axes and (T,) frames to go by. `level` is what the cameras' attitudes say.
    Returns the (3,) up, and its (3, 3) information.
    """
    mass, soles = centre_of_mass(poses), poses[:, foot_contacts.CONTACT_POINTS]
    left, right = soles[:, ::2].mean(axis=1), soles[:, 1::2].mean(axis=1)
    # Someone who lies, sits or is upside down shows nothing, and then the camera is taken to be level.
    plumb = mass - (left + right) / 2
    standing = standing & (unit_vector(plumb) @ LEVEL_CAMERA_UP > _MOST_LEAN) & (np.linalg.norm(plumb, axis=1) > 0.45)
    if not standing.any():
        return LEVEL_CAMERA_UP, level
    share = min(standing.sum() * min(frame_period(times), 0.2), 1.0)
    up = unit_vector(plumb[standing].sum(axis=0) / standing.sum() + LEVEL_CAMERA_UP)
    for _ in range(2):
        stance = share * _stance_information(mass[standing], left[standing], right[standing], up)
        # A camera that is plainly not level says nothing by being one.
        alone = most_likely_up(stance + 0.01 * level)
        tilt = np.ix_((0, 2), (0, 2))
        at_odds = alone[::2] @ level[tilt] @ np.linalg.solve((level + stance)[tilt], stance[tilt] @ alone[::2])
        information = stance + level / (1 + (at_odds / _PLAINLY**2) ** 3)
        up = most_likely_up(information)
    return up, information


def _stance_information(mass: np.ndarray, left: np.ndarray, right: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The mean (3, 3) cost of each direction as up, from (T, 3) centres of mass and of the feet."""
    stride = left - right
    width, rise = np.linalg.norm(stride, axis=1, keepdims=True), (stride @ up)[:, None]
    both = np.abs(rise) < 0.12 + 0.3 * width
    plumb = mass - np.where(both, (left + right) / 2, np.where(rise > 0, right, left))
    across = unit_vector(np.cross(plumb, stride + 1e-6))
    # In a lunge the weight can be anywhere between the feet.
    doubt = np.hypot(_BALANCE, 0.4 * both * width / np.linalg.norm(plumb, axis=1, keepdims=True))
    rows = np.vstack(
        [across / _BALANCE, np.cross(across, unit_vector(plumb)) / doubt, both * stride / (2 * _ROUGHNESS)]
    )
    return rows.T @ rows / len(mass)


def most_likely_up(information: np.ndarray) -> np.ndarray:
    """The (3,) up of least cost."""
    up = np.linalg.eigh(information)[1][:, 0]
    return up if up @ LEVEL_CAMERA_UP > 0 else -up


def refine_up_from_contacts(soles: np.ndarray, period: float, up: np.ndarray, information: np.ndarray) -> np.ndarray:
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
    return unit_vector(up + solution[:2] @ sideways)


def estimate_ground_height(heights: np.ndarray, planted: np.ndarray, period: float) -> float:
    """The floor under joints at (T, J) heights: the lowest level that is stood on for a moment.

    With no planted point, as on a treadmill, it is just under where the body is usually lowest.
    """
    soles, lowest = np.sort(heights[:, foot_contacts.CONTACT_POINTS][planted]), heights.min(axis=1)
    if not len(soles):
        return float(np.percentile(lowest, 25)) - SOLE_HEIGHT_M
    level = np.median(soles[soles < soles[min(round(_MOMENT_S / period), len(soles) // 4)] + 0.2])
    # Someone who leaps off a ledge and runs on may never be seen to stand down there.
    under = lowest[lowest < level - _DROP]
    return float(np.percentile(under, 40) if len(under) * period > 2 * _MOMENT_S else level) - SOLE_HEIGHT_M


@dataclass(frozen=True, eq=False)
class GroundPlane:
    """In camera axes: the (3,) unit vector `up`, and how many metres below the camera the floor is, if known."""

    up: np.ndarray
    camera_height: float | None = None
    estimated: bool = True  # from the motion, and not given by a calibration


_SAME_UP = np.cos(np.radians(25))
_SAME_FLOOR = 1.35  # the most that the camera's height by a calibration and by a person may differ, as a ratio


def rotation_to_z_up(up: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation that makes an axis of a world its Z."""
    return np.diag([1.0, -1, -1]) if up[2] < 0 else rotation_between(up, np.array([0.0, 0, 1]))


def choose_world_frame(
    camera: Camera, found: GroundPlane, path: np.ndarray, size_known: bool
) -> tuple[Camera, GroundPlane, float]:
    """The camera in a world with Z up and the floor at 0, that floor, and a factor for the person's size.

    A calibration's own world is kept as far as it agrees with the floor that was found. Otherwise X is to the
    camera's right, Y is away from it, and the origin is under the start of `path`, the (T, 3) pelvis in camera axes.
    """
    assert found.camera_height is not None
    up = found.up
    footprints = path - np.outer(path @ up + found.camera_height, up)
    if camera.assumed:
        rotation = world_to_camera_rotation(up)
    else:
        axes = np.vstack([np.eye(3), -np.eye(3)])
        their_up = axes[np.argmax(axes @ camera.rotation.T @ up)]
        # A calibration whose world is its first camera has no floor, though one of its axes is near the vertical.
        height = float(their_up @ camera.centre)
        drop = -float(footprints.mean(axis=0) @ camera.rotation @ their_up)  # by the person's size
        agrees = camera.rotation @ their_up @ up > _SAME_UP and drop / _SAME_FLOOR < height < drop * _SAME_FLOOR
        rotation = camera.rotation @ rotation_to_z_up(their_up).T
        if agrees:
            scale = 1.0 if size_known else height / drop
            return replace(camera, rotation=rotation), GroundPlane(rotation[:, 2], height, estimated=False), scale
        rotation = rotation_between(rotation[:, 2], up) @ rotation
    return replace(camera, rotation=rotation, translation=footprints[0]), found, 1.0
