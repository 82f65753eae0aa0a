"""Estimates the up direction and the ground plane from how a person stands and steps, and sets the world frame.

Knowledge of the up direction is a (3, 3) information matrix A: a unit vector u costs u'Au.
"""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.ik.foot_contacts import CONTACT_POINTS
from kinetrace.body.model.shape import SOLE_HEIGHT_M, centre_of_mass
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import cross_product, frame_from_axes, rotation_between, unit_vector, vector_length
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import frame_period, median

NO_FEET_NOTE = "No feet are visible, so the ground plane is a guess."
LEVEL_CAMERA_UP = np.array([0.0, -1, 0])
# How far a camera usually is from level, and a lifted standing body from vertical.
_ROLL_SIGMA_RAD, _PITCH_SIGMA_RAD, _BALANCE_SIGMA_RAD = np.radians([2.5, 15.0, 3.5])
_LEVEL_CAMERA_PRIOR = np.diag([_ROLL_SIGMA_RAD**-2, 0, _PITCH_SIGMA_RAD**-2])
_PRIOR_REJECTION_SIGMAS = 3.0
_MAX_LEAN_COSINE = np.cos(np.radians(50))
_MAX_BEND_RAD = np.radians(30)  # of the knee and the trunk in a straight body, and of any standing trunk backwards
_MAX_STATIONARY_ROLL_RAD, _MAX_BENT_LEAN_RAD = np.radians([25.0, 12.0])
_MIN_STEPPING_SD_M = 0.1  # of the vector between the ankles
_BALANCE_PARTS = ("hip", "knee", "ankle", "shoulder")
_CONTACT_SIGMA_M = 0.04  # of the height of a planted point
_STEP_S, _MIN_STANCE_S = 0.5, 0.25
_MIN_LEDGE_M = 0.4  # a body this far below the level of its contacts is really lower
# A calibration's ground plane agrees with the estimated one within this angle and this ratio of camera heights.
_MAX_TILT_COSINE, _MAX_HEIGHT_RATIO = np.cos(np.radians(25)), 1.35


@dataclass(frozen=True, eq=False)
class GroundPlane:
    """The ground plane in camera axes.

    Attributes:
        up: (3,) its unit normal.
        camera_height: metres from the plane up to the camera, if known.
        estimated: whether it was estimated from the motion, and not given by a calibration.
    """

    up: np.ndarray
    camera_height: float | None = None
    estimated: bool = True


def up_from_balance(
    poses: np.ndarray, times: np.ndarray, standing: np.ndarray, prior: np.ndarray = _LEVEL_CAMERA_PRIOR
) -> tuple[np.ndarray, np.ndarray]:
    """Estimates up from balance: a standing person's centre of mass is above their feet, and both feet are level.

    Args:
        poses: (T, J, 3) metres in camera axes.
        standing: (T,) the frames to use.
        prior: (3, 3) information from how cameras are usually held.

    Returns:
        The (3,) up direction, and its (3, 3) information.
    """
    mass, soles = centre_of_mass(poses), poses[:, CONTACT_POINTS]
    left, right = soles[:, ::2].mean(axis=1), soles[:, 1::2].mean(axis=1)
    # Lying, sitting and upside-down poses give no information. If there are no others, the camera is assumed level.
    body_axis = mass - (left + right) / 2
    upright = unit_vector(body_axis) @ LEVEL_CAMERA_UP > _MAX_LEAN_COSINE
    standing = standing & upright & (vector_length(body_axis) > 0.45)
    standing[standing] = _is_unsupported(poses[standing], unit_vector(body_axis[standing]))
    if not standing.any():
        return LEVEL_CAMERA_UP, prior
    weight = min(standing.sum() * min(frame_period(times), 0.2), 1.0)
    up = unit_vector(body_axis[standing].sum(axis=0) / standing.sum() + LEVEL_CAMERA_UP)
    for _ in range(2):
        stance = weight * _stance_information(mass[standing], left[standing], right[standing], up)
        # The prior is down-weighted if the camera is clearly not level.
        tilt, xz = most_likely_up(stance + 0.01 * prior)[::2], np.ix_((0, 2), (0, 2))
        chi_squared = tilt @ prior[xz] @ np.linalg.solve((prior + stance)[xz], stance[xz] @ tilt)
        information = stance + prior / (1 + (chi_squared / _PRIOR_REJECTION_SIGMAS**2) ** 3)
        up = most_likely_up(information)
    return up, information


def _is_unsupported(poses: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(T,) whether the feet alone carry each of the (T, J, 3) poses, and not a bench, a chair or a wall.

    `axes` are (T, 3) unit vectors from the feet to the centre of mass. If they lean in the image, either the camera is
    rolled or the body is supported. Only a straight body is evidence of a roll, and only a walking one of a large roll.
    """
    hips, knees, ankles, shoulders = (poses[:, BODY.indices(both_sides(part))] for part in _BALANCE_PARTS)
    trunks = unit_vector((shoulders - hips).sum(axis=1))
    reclined = (trunks * unit_vector(cross_product(hips[:, 0] - hips[:, 1], axes))).sum(axis=1) < -np.sin(_MAX_BEND_RAD)
    knee_cosines = (unit_vector(knees - hips) * unit_vector(ankles - knees)).sum(axis=-1).max(axis=1)
    straight = np.minimum(knee_cosines, (trunks * axes).sum(axis=1)) > np.cos(_MAX_BEND_RAD)
    leans = np.arctan2(axes[:, 0], -axes[:, 1])
    if len(poses) and np.linalg.norm((ankles[:, 0] - ankles[:, 1]).std(axis=0)) < _MIN_STEPPING_SD_M:
        straight &= np.abs(leans) < _MAX_STATIONARY_ROLL_RAD
    roll = float(median(leans[straight])) if straight.any() else 0
    return ~reclined & (straight | (np.abs(leans - roll) < _MAX_BENT_LEAN_RAD))


def _stance_information(mass: np.ndarray, left: np.ndarray, right: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The mean (3, 3) information about up, from the (T, 3) centre of mass and the (T, 3) centre of each foot."""
    stride = left - right
    width, rise = vector_length(stride)[..., None], (stride @ up)[:, None]
    double_support = np.abs(rise) < 0.12 + 0.3 * width
    body_axis = mass - np.where(double_support, (left + right) / 2, np.where(rise > 0, right, left))
    across = unit_vector(cross_product(body_axis, stride + 1e-6))
    along = cross_product(across, unit_vector(body_axis))
    # In a lunge, the centre of mass can be anywhere between the feet.
    along_sigma = np.hypot(_BALANCE_SIGMA_RAD, 0.4 * double_support * width / vector_length(body_axis)[..., None])
    rows = np.vstack(
        [across / _BALANCE_SIGMA_RAD, along / along_sigma, double_support * stride / (2 * _CONTACT_SIGMA_M)]
    )
    return rows.T @ rows / len(mass)


def level_camera_prior(rotation: np.ndarray) -> np.ndarray:
    """(..., 3, 3) information about up, in the axes that `rotation` takes to those of a nearly level camera."""
    return rotation.swapaxes(-1, -2) @ _LEVEL_CAMERA_PRIOR @ rotation


def most_likely_up(information: np.ndarray) -> np.ndarray:
    """The (3,) direction of least cost."""
    up = np.linalg.eigh(information)[1][:, 0]
    return up if up @ LEVEL_CAMERA_UP > 0 else -up


def refine_up_from_contacts(points: np.ndarray, period: float, up: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Refines `up` by a robust plane fit to (N, 3) planted points, each of which was seen for `period` seconds.

    Points away from the commonest level, such as those on a box, count for little.
    """
    horizontal_axes = np.linalg.svd(up[None])[2][1:]
    heights, horizontal = points @ up, (points - points.mean(axis=0)) @ horizontal_axes.T
    design = np.column_stack([horizontal, -np.ones(len(points))])
    prior = np.zeros((3, 3))
    prior[:2, :2] = horizontal_axes @ information @ horizontal_axes.T
    solution = np.array([0, 0, median(heights)])
    for threshold_m in (0.3, 0.15, 0.08, 0.08):
        residuals = heights + design @ solution
        weights = min(period / _STEP_S / 4, 1) / _CONTACT_SIGMA_M**2 / (1 + (residuals / threshold_m) ** 2) ** 2
        solution = -np.linalg.solve(design.T @ (design * weights[:, None]) + prior, design.T @ (weights * heights))
    return unit_vector(up + solution[:2] @ horizontal_axes)


def estimate_ground_height(heights: np.ndarray, planted: np.ndarray, period: float) -> float:
    """The height of the ground under joints at (T, J) heights: the lowest level that the person stands on.

    If no point is ever planted, as on a treadmill, the ground is just under the body's usual lowest point.
    """
    contacts, lowest = np.sort(heights[:, CONTACT_POINTS][planted]), heights.min(axis=1)
    if not len(contacts):
        return float(np.percentile(lowest, 25)) - SOLE_HEIGHT_M
    level = median(contacts[contacts < contacts[min(round(_MIN_STANCE_S / period), len(contacts) // 4)] + 0.2])
    # Someone who jumps off a ledge and runs on may never have a detected contact at the lower level.
    below = lowest[lowest < level - _MIN_LEDGE_M]
    return float(np.percentile(below, 40) if len(below) * period > 2 * _MIN_STANCE_S else level) - SOLE_HEIGHT_M


def world_to_camera_rotation(up: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation from a world with Z along `up`, X to the camera's right and Y away from the camera."""
    return frame_from_axes(cross_product(up, np.array([1.0, 0, 0])), up)


def rotation_to_z_up(up: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation that takes the axis `up` of a world frame to +Z."""
    return np.diag([1.0, -1, -1]) if up[2] < 0 else rotation_between(up, np.array([0.0, 0, 1]))


def choose_world_frame(
    camera: Camera, ground: GroundPlane, roots: np.ndarray, size_known: bool
) -> tuple[Camera, GroundPlane, float]:
    """Sets the camera's extrinsics, in a world with Z up and the ground at Z = 0.

    A calibration's world frame is kept as far as it agrees with the estimated `ground`. Otherwise X is to the camera's
    right, Y is away from it, and the origin is under the start of `roots`, the (T, 3) pelvis in camera axes.

    Returns:
        The camera, the ground plane that was chosen, and the factor by which to scale the person.
    """
    assert ground.camera_height is not None
    up = ground.up
    on_ground = roots - np.outer(roots @ up + ground.camera_height, up)
    if camera.assumed:
        rotation = world_to_camera_rotation(up)
    else:
        axes = np.vstack([np.eye(3), -np.eye(3)])
        calibrated_up = axes[np.argmax(axes @ camera.rotation.T @ up)]
        # If a calibration's world frame is that of its first camera, one axis is near vertical but there is no ground.
        calibrated_height = float(calibrated_up @ camera.centre)
        estimated_height = -float(on_ground.mean(axis=0) @ camera.rotation @ calibrated_up)  # by the person's size
        same_up = camera.rotation @ calibrated_up @ up > _MAX_TILT_COSINE
        same_height = estimated_height / _MAX_HEIGHT_RATIO < calibrated_height < estimated_height * _MAX_HEIGHT_RATIO
        rotation = camera.rotation @ rotation_to_z_up(calibrated_up).T
        if same_up and same_height:
            scale = 1.0 if size_known else calibrated_height / estimated_height
            calibrated = GroundPlane(rotation[:, 2], calibrated_height, estimated=False)
            return replace(camera, rotation=rotation), calibrated, scale
        rotation = rotation_between(rotation[:, 2], up) @ rotation
    return replace(camera, rotation=rotation, translation=on_ground[0]), ground, 1.0
