"""A prior on a person's pose from the lifter, for cameras that constrain depth too weakly by themselves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.capture import Recording
from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate, is_covered
from kinetrace.lift.lifter import Lifter, lift_in_blocks
from kinetrace.rig.person import TriangulatedPerson
from kinetrace.rig.view import CameraView

_MIN_SIGMA_M, _MAX_SIGMA_M = 0.06, 0.15  # of a lifted joint: with no depth from the views, and with good depth
_MIN_INFORMATION = 1.05  # just over the most that two views can give
_MAX_LIFTED_VIEWS = 3
_UP = np.array([0.0, 0, 1])


def depth_information(person: TriangulatedPerson, views: Sequence[CameraView]) -> np.ndarray:
    """(T,) how well the views constrain the person's worst direction: the least eigenvalue of their information matrix.

    It is in views. Two give 1 at a right angle and 0.13 at 30° or 150°, and three evenly spaced ones give 1.5.
    """
    sums = np.einsum("tjc,tjca->tca", person.weights, np.nan_to_num(person.rays))
    rays = np.stack([unit_vector(sums[:, n]) @ view.camera.rotation for n, view in enumerate(views)], axis=1)
    return (rays**2).sum(axis=(1, 2)) - np.linalg.eigvalsh(rays.swapaxes(1, 2) @ rays)[:, -1]


def needs_pose_prior(information: np.ndarray) -> bool:
    """Whether the (T,) `depth_information` is mostly that of two views, or of views that are nearly in line."""
    return bool(np.median(information) < _MIN_INFORMATION)


def prior_weights(information: np.ndarray, completeness: np.ndarray) -> np.ndarray:
    """(T,) inverse variances of the lifted joints. They make up for the `depth_information` that the views lack.

    `completeness` is the (T,) share of the limb joints that are seen. The lifter is less accurate without them.
    """
    lacking = np.clip(1 - information, 0, 1)
    return ((lacking / _MIN_SIGMA_M) ** 2 + _MAX_SIGMA_M**-2) * np.maximum(completeness, 0.5) ** 4


def mean_lifted_poses(
    person: TriangulatedPerson, views: Sequence[CameraView], times: np.ndarray, lifter: Lifter
) -> np.ndarray:
    """(T, J, 3) metres about the pelvis in world axes: the mean of the views' lifted poses at these reference times."""
    total, total_weight = np.zeros((len(times), len(BODY), 3)), np.zeros((len(times), 1, 1))
    coverage = person.weights.sum(axis=(0, 1))
    for n in np.argsort(-coverage)[: min(_MAX_LIFTED_VIEWS, np.count_nonzero(coverage))]:
        view, (keypoints, camera) = views[n], _remove_roll(person.views[n], views[n].camera)
        if not len(keypoints.frames):
            continue
        lifted = lift_in_blocks(lifter.lift, keypoints, Recording(view.frames, view.times, (keypoints,)), camera)
        own_times = times - view.offset
        confidence = interpolate(own_times, lifted.times, lifted.confidence.mean(axis=1))
        weights = (confidence**2 * is_covered(own_times, lifted.frames, lifted.times) + 1e-6)[:, None, None]
        total += weights * interpolate(own_times, lifted.times, lifted.in_camera_axes(camera) @ camera.rotation)
        total_weight += weights
    return total / np.maximum(total_weight, 1e-9)


def _remove_roll(keypoints: Keypoints, camera: Camera) -> tuple[Keypoints, Camera]:
    """The undistorted keypoints of an upright camera with the same optical axis, which is what the lifter expects."""
    axis = camera.rotation[2]
    # The image's own horizontal breaks the tie for a camera that looks straight down.
    right = unit_vector(np.cross(axis, _UP) + 1e-6 * camera.rotation[0])
    rotation = frame_from_axes(np.cross(axis, right), axis).T
    upright = replace(camera, rotation=rotation, translation=-rotation @ camera.centre, distortion=np.zeros(5))
    rays = camera.world_rays(camera.undistort(keypoints.points)) @ rotation.T
    return replace(keypoints, points=(rays @ camera.matrix.T)[..., :2]), upright
