"""The orientation of each body segment according to the cameras, with its covariance. IMUs are compared with these."""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit, BodyPose
from kinetrace.body.ik.observations import NormalEquations
from kinetrace.body.model.swing_twist import decompose_swing_twist, long_axis
from kinetrace.core.geometry import (
    cross_matrix,
    rotation_from_quaternion,
    rotation_from_vector,
    unit_vector,
    unroll_quaternions,
)
from kinetrace.core.sensors import SEGMENTS
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate, is_covered, nearest_rows

SAMPLE_RATE_HZ = 15.0
CORRELATED_SAMPLES = 0.7 * SAMPLE_RATE_HZ  # errors persist for this many samples, which therefore count as about one
SEGMENT_NAMES = tuple(SEGMENTS)
LONG_AXES = [long_axis(joint) for joint in SEGMENTS.values()]
# (B, 2) two local axes of each segment; the cameras observe the first one better.
REFERENCE_AXES = np.array(
    [(1, 2) if joint in ("pelvis", "thorax") else (long_axis(joint), 1) for joint in SEGMENTS.values()]
)
# The joints that are rigid with each segment; and then any joint that a hinge keeps in the segment's plane, which
# shows its twist. An asterisk stands for the segment's side.
_SEGMENT_JOINTS = {
    "pelvis": ("left_hip right_hip spine", ""),
    "thorax": ("left_shoulder right_shoulder spine", ""),
    "head": ("thorax head", ""),
    "upper_arm": ("*shoulder *elbow", "*wrist"),
    "forearm": ("*elbow *wrist", ""),
    "hand": ("*wrist *hand", ""),
    "thigh": ("*hip *knee", "*ankle"),
    "shank": ("*knee *ankle", "*hip"),
    "foot": ("*ankle *heel *toe", ""),
}
_UNOBSERVED_SIGMA_M, _UNOBSERVED_SIGMA_RAD = 0.4, 1.5
_OUTLIER_THRESHOLD_SIGMAS = 4.0  # for keypoints
_SENSOR_SIGMA_RAD = np.radians(4.0)  # of a good sensor, about each axis
_LIFTED_DEPTH_SIGMA_RAD = np.radians(20.0)  # of a lifted limb in depth, where the lifter can be biased for a whole clip
_NOMINAL_SIGMA_RAD = np.radians(6.0)  # an axis that is observed better than this gains little more weight
_CHUNK_SAMPLES = 1024


@dataclass(frozen=True, eq=False)
class SegmentOrientations:
    """One person's B segments, in the order of `SEGMENT_NAMES`.

    Attributes:
        times: (T,) seconds on the capture's clock, at `SAMPLE_RATE_HZ`.
        rotations: (T, B, 3, 3) from segment to world.
        covariances: (T, B, 3, 3) of the error in those rotations, in radians about the segment's own axes.
        visible: (T,) whether the person was in view.
        monocular: whether there is only one camera, so that depth comes from the lifter.
    """

    times: np.ndarray
    rotations: np.ndarray
    covariances: np.ndarray
    visible: np.ndarray
    monocular: bool = False

    @classmethod
    def from_fit(cls, body_fit: BodyFit, pose: BodyPose | None = None) -> "SegmentOrientations":
        """Uses the keypoints that agree with `pose`, which is by default that of the camera-only fit."""
        positions, quaternions = pose or body_fit.pose
        motion, segments = body_fit.motion, BODY.indices(SEGMENTS.values())
        times = motion.times[0] + np.arange(int(np.ptp(motion.times) * SAMPLE_RATE_HZ + 1e-6) + 1) / SAMPLE_RATE_HZ
        rotations = rotation_from_quaternion(
            interpolate(times, motion.times, unroll_quaternions(quaternions[:, segments]))
        )
        rows = nearest_rows(times, motion.times)
        views = body_fit.reweight_views(positions, _OUTLIER_THRESHOLD_SIGMAS * body_fit.keypoint_noise_m)
        covariances = np.empty(rotations.shape, np.float32)
        for chunk in (slice(start, start + _CHUNK_SAMPLES) for start in range(0, len(times), _CHUNK_SAMPLES)):
            equations = NormalEquations(positions[rows[chunk]], rotations[chunk])
            body_fit.prior.linearize(equations, rows[chunk])
            for view in views:
                view.linearize(equations, rows[chunk])
            equations.position_hessian += np.eye(3) / _UNOBSERVED_SIGMA_M**2
            for segment, name in enumerate(SEGMENT_NAMES):
                covariances[chunk, segment], step = _solve_segment(name, equations, rotations[chunk, segment])
                if pose:
                    rotations[chunk, segment] = rotations[chunk, segment] @ rotation_from_vector(step)
            if len(views) == 1:
                rays = positions[rows[chunk], 0] - views[0].camera.centre
                covariances[chunk] += _depth_covariances(rays, rotations[chunk])
        return cls(times, rotations, covariances, is_covered(times, motion.frames, motion.times), len(views) == 1)

    def take(self, rows: slice) -> "SegmentOrientations":
        return SegmentOrientations(
            self.times[rows], self.rotations[rows], self.covariances[rows], self.visible[rows], self.monocular
        )

    def information(self, segment: int) -> np.ndarray:
        """(T, 3, 3) the inverse covariance of a good sensor's `orientation_residuals`."""
        return np.linalg.inv(self.covariances[:, segment] + _SENSOR_SIGMA_RAD**2 * np.eye(3))

    def reference_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The (T, B, 2, 3) world directions of `REFERENCE_AXES`, and their (T, B, 2) weights from 0 to 1."""
        segments = np.arange(len(SEGMENT_NAMES))[:, None]
        variances = np.diagonal(self.covariances, axis1=2, axis2=3)
        direction_variances = (variances.sum(axis=-1, keepdims=True) - variances[:, segments, REFERENCE_AXES]) / 2
        weights = self.visible[:, None, None] / (1 + direction_variances / _NOMINAL_SIGMA_RAD**2)
        return self.rotations.swapaxes(2, 3)[:, segments, REFERENCE_AXES], weights


def orientation_residuals(by_sensor: np.ndarray, by_cameras: np.ndarray, segment: int) -> np.ndarray:
    """The (..., 3) swing and twist between (..., 3, 3) rotations of a segment, in the axes of `by_cameras`."""
    swings, twists = decompose_swing_twist(by_sensor, by_cameras, LONG_AXES[segment])
    residuals = np.einsum("...i,...ij->...j", swings, by_cameras)
    residuals[..., LONG_AXES[segment]] = twists
    return residuals


def _depth_covariances(rays: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """(T, B, 3, 3) covariance of the rotation that moves each segment's far end along the (T, 3) rays."""
    axes = unit_vector(np.cross(np.einsum("ti,tbij->tbj", rays, rotations), np.eye(3)[LONG_AXES]))
    return _LIFTED_DEPTH_SIGMA_RAD**2 * axes[..., None] * axes[..., None, :]


def _solve_segment(name: str, equations: NormalEquations, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (T, 3, 3) covariance and the (T, 3) Gauss-Newton step of one segment's rotation, as a free rigid body."""
    side, _, part = name.partition("_") if "_" in name else ("", "", name)
    rigid, hinged = (BODY.indices(joints.replace("*", f"{side}_").split()) for joints in _SEGMENT_JOINTS[part])
    hessians, rhs = equations.position_hessian[:, rigid + hinged], equations.position_rhs[:, rigid + hinged, :, None]
    if hinged:  # that joint constrains the segment only along the hinge's axis
        axis = rotations[..., 1:2]
        projected = np.linalg.solve(hessians[:, -1], axis).swapaxes(1, 2)
        hessians[:, -1] = axis @ axis.swapaxes(1, 2) / (projected @ axis)
        rhs[:, -1] = axis * (projected @ rhs[:, -1]) / (projected @ axis)
    lever_arms = equations.positions[:, rigid + hinged] - equations.positions[:, rigid[:1]]
    jacobians = -cross_matrix(lever_arms) @ rotations[:, None]
    # Eliminate the translation by a Schur complement.
    coupling = (hessians @ jacobians).sum(axis=1)
    gain = np.linalg.solve(hessians.sum(axis=1), coupling).swapaxes(1, 2)
    information = (jacobians.swapaxes(2, 3) @ hessians @ jacobians).sum(axis=1) - gain @ coupling
    covariances = np.linalg.inv(information + np.eye(3) / _UNOBSERVED_SIGMA_RAD**2)
    return covariances, (covariances @ ((jacobians.swapaxes(2, 3) @ rhs).sum(axis=1) - gain @ rhs.sum(axis=1)))[..., 0]
