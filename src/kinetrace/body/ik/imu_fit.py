"""The body fit with IMU orientations among its observations.

The IMUs also expose wrong keypoints. The fit starts with the limbs pointing as the IMUs say, and a keypoint that is far
from that pose is down-weighted, however confident the 2D model was.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit, BodyPose
from kinetrace.body.ik.fit import add_implied_joints, smooth_and_refit
from kinetrace.body.ik.foot_contacts import detect_foot_contacts
from kinetrace.body.ik.observations import NormalEquations, Observation, Orientation, Points2D, Points3D
from kinetrace.body.ik.smoothing import smooth_positions
from kinetrace.body.ik.solver import IkSolver
from kinetrace.body.model.shape import estimate_stature
from kinetrace.core.geometry import unit_vector
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import frame_period, moving_average

_CAMERA_LIMB_SIGMA_RAD = np.radians(20)  # of a limb's direction by the cameras alone, outliers included
_INITIAL_SIGMA_M, _PRIOR_SIGMA_M = 0.02, 0.15  # of the IMU-guided pose: as the starting point, and later as a prior
# The outlier threshold for keypoints in each round is one of these, plus a multiple of the keypoint noise.
_FIRST_THRESHOLDS_M, _FINAL_THRESHOLDS_M, _THRESHOLD_SIGMAS = (0.05, 0.03), (0.03, 0.02), 3.0
_STEPS_PER_ROUND = 2
_BLEND_S = 0.3  # over which the result fades into the camera-only fit, before the last IMU's readings end
_MIN_INLIER_WEIGHT = 0.02  # out of 1
_TRUNK_JOINTS = BODY.indices(("pelvis", "spine", "thorax", "neck", "head", *both_sides("shoulder", "hip")))

# For the estimate of limb lengths.
_LIMB_ENDS = BODY.indices(both_sides("elbow", "wrist", "knee", "ankle"))
_MAX_LENGTH_FRAMES = 2000
_LENGTH_THRESHOLD_SIGMAS = 6.0
_UNOBSERVED_SIGMA_M = 1.0  # of a joint that no view shows
_LENGTH_SIGMA_M, _SYMMETRY_SIGMA_M = 0.03, 0.01  # of the cameras' length, and of left minus right
_TRIANGULATED_TOLERANCE_M = 0.015  # several views measure a length at least this well, unless outliers misled them
_CORRELATION_TIME_S = 0.7  # of the errors


class ImuFit:
    """Refits a camera-only fit in two passes, so that the IMUs can be calibrated again in between.

    The constructor runs the first pass, and `finish` runs the second.
    """

    def __init__(self, body_fit: BodyFit, orientations: Sequence[Orientation]) -> None:
        self._body_fit, self._offsets = body_fit, body_fit.offsets
        self._solver = IkSolver(self._offsets, *body_fit.pose)
        guided = _imu_guided_positions(body_fit, self._offsets, orientations)
        initial = Points3D(guided, np.full(guided.shape[:2], _INITIAL_SIGMA_M**-2), robust=False)
        self._solver.solve([initial, *orientations], _STEPS_PER_ROUND)
        self._solve_rounds(orientations, _FIRST_THRESHOLDS_M)

    @property
    def pose(self) -> BodyPose:
        return self._solver.positions, self._solver.rotations

    def finish(self, orientations: Sequence[Orientation]) -> Motion:
        """The final motion. It has the rows of the camera-only motion, and equals it wherever no IMU has any weight."""
        body_fit, camera_motion = self._body_fit, self._body_fit.motion
        share = _imu_share(body_fit, orientations)
        if not share.any():
            return camera_motion
        self._offsets = _estimate_limb_lengths(body_fit, self.pose, orientations)
        self._solver = IkSolver(self._offsets, *self.pose)
        positions = self.pose[0]
        states = _joint_states(body_fit, self._solve_rounds(orientations, _FINAL_THRESHOLDS_M), orientations)
        initial = replace(camera_motion, states=np.where(share > 0, states, camera_motion.states))
        contacts = None
        if body_fit.travel_known:
            views = body_fit.views
            view_direction = unit_vector(positions[:, 0] - views[0].centres) if len(views) == 1 else None
            contacts = detect_foot_contacts(
                smooth_positions(positions, initial.times),
                initial.times,
                initial.states != State.UNSEEN,
                view_direction,
            )
        blend = body_fit.all_positions, 1 - share
        fitted = smooth_and_refit(self._solver, initial, self._offsets, contacts, orientations, blend)
        if fitted.contacts is None or camera_motion.contacts is None:
            return fitted
        return replace(fitted, contacts=np.where(share[:, :1] > 0, fitted.contacts, camera_motion.contacts))

    def _solve_rounds(self, orientations: Sequence[Orientation], thresholds_m: Sequence[float]) -> list[Points2D]:
        """Reweights the keypoints and solves, once for each threshold. Returns the views with their last weights."""
        body_fit = self._body_fit
        guided = _imu_guided_positions(body_fit, self._offsets, orientations)
        prior = Points3D(guided, np.full(guided.shape[:2], _PRIOR_SIGMA_M**-2))
        observations: list[Observation] = [*orientations, prior, body_fit.prior]
        observations += [body_fit.pelvis_tilt] if body_fit.pelvis_tilt else []
        for threshold in thresholds_m:
            views = body_fit.reweight_views(self.pose[0], threshold + _THRESHOLD_SIGMAS * body_fit.keypoint_noise_m)
            self._solver.solve([*observations, *views], _STEPS_PER_ROUND)
        return views


def _imu_share(body_fit: BodyFit, orientations: Sequence[Orientation]) -> np.ndarray:
    """(T, J) from 0 to 1: the share of the result that comes from the fit with IMUs, and not from the cameras alone.

    The fit with IMUs relies on keypoints more than on the lifted pose, so with one view it needs IMUs to resolve
    depth. A single IMU resolves too little, and the joints that the camera measured then keep half their share.
    """
    times = body_fit.motion.times
    imu_count = sum((imu.swing_weights > 0 for imu in orientations), np.zeros(len(times)))
    active = np.clip(2 * moving_average(np.minimum(imu_count, 1), times, _BLEND_S) - 1, 0, 1)
    halved = (len(body_fit.views) == 1) & (imu_count < 2)[:, None] & (body_fit.motion.states == State.MEASURED)
    return active[:, None] * moving_average(1 - halved / 2, times, _BLEND_S)


def _imu_guided_positions(body_fit: BodyFit, offsets: np.ndarray, orientations: Sequence[Orientation]) -> np.ndarray:
    """(T, J, 3) the cameras' trunk, with each limb along the weighted mean of the IMU's and the cameras' direction."""
    camera_positions = body_fit.all_positions
    by_segment, positions = {BODY.index(imu.joint): imu for imu in orientations}, camera_positions.copy()
    for joint, parent in enumerate(BODY.parents):
        if joint not in _TRUNK_JOINTS:
            bone = camera_positions[:, joint] - camera_positions[:, parent]
            if imu := by_segment.get(parent):
                bone = imu.swing_weights[:, None] * (imu.rotations @ offsets[joint]) + bone / _CAMERA_LIMB_SIGMA_RAD**2
            positions[:, joint] = positions[:, parent] + unit_vector(bone) * np.linalg.norm(offsets[joint])
    return positions


def _joint_states(body_fit: BodyFit, reweighted: Sequence[Points2D], orientations: Sequence[Orientation]) -> np.ndarray:
    """(T, J) states, in which a joint is no longer measured if its keypoints turned out to be outliers."""
    states, variance = body_fit.motion.states, body_fit.keypoint_noise_m**2
    detected = np.count_nonzero([view.weights for view in body_fit.views], axis=0)
    inliers = np.count_nonzero([view.weights * variance > _MIN_INLIER_WEIGHT for view in reweighted], axis=0)
    rejected = inliers < np.minimum(detected, 2)
    return add_sensed_joints(np.where(rejected, np.minimum(states, State.FILLED), states), orientations)


def add_sensed_joints(states: np.ndarray, orientations: Sequence[Orientation]) -> np.ndarray:
    """Marks an unseen joint in (T, J) states as filled if its parent is known and an IMU gives the bone's direction."""
    known, by_segment = states != State.UNSEEN, {BODY.index(imu.joint): imu for imu in orientations}
    for joint, parent in enumerate(BODY.parents):
        if imu := by_segment.get(parent):
            known[:, joint] |= known[:, parent] & (imu.swing_weights > 0)
    known |= add_implied_joints(known) & ~add_implied_joints(states != State.UNSEEN)
    return np.maximum(states, known * State.FILLED).astype(np.uint8)


def _estimate_limb_lengths(body_fit: BodyFit, pose: BodyPose, orientations: Sequence[Orientation]) -> np.ndarray:
    """(J, 3) offsets, with the length of each limb that has an IMU estimated again from the keypoints near `pose`.

    Once an IMU gives a limb's direction, even one view shows its length, however foreshortened the limb is.
    """
    stride = len(pose[0]) // _MAX_LENGTH_FRAMES + 1
    rows, offsets = slice(None, None, stride), body_fit.offsets
    equations = NormalEquations(pose[0][rows], pose[1][rows])
    for view in body_fit.reweight_views(pose[0], _LENGTH_THRESHOLD_SIGMAS * body_fit.keypoint_noise_m):
        view.linearize(equations, rows)
    covariances = np.linalg.inv(equations.position_hessian + np.eye(3) / _UNOBSERVED_SIGMA_M**2)
    observed = equations.positions + (covariances @ equations.position_rhs[..., None])[..., 0]

    lengths = np.linalg.norm(offsets, axis=1)
    sample_weight = min(stride * frame_period(body_fit.motion.times) / _CORRELATION_TIME_S, 1)
    information, rhs = np.zeros((2, len(BODY)))
    for imu in orientations:
        start = BODY.index(imu.joint)
        for end in (end for end in _LIMB_ENDS if BODY.parents[end] == start):
            along, weights = imu.rotations[rows] @ unit_vector(offsets[end]), imu.swing_weights[rows, None, None]
            across = (np.eye(3) - along[..., None] * along[:, None]) * lengths[end] ** 2 / np.maximum(weights, 1e-6)
            weighted = np.linalg.solve(covariances[:, start] + covariances[:, end] + across, along[..., None])[..., 0]
            weighted *= sample_weight * (weights[:, 0] > 0)
            information[end] = (weighted * along).sum()
            rhs[end] = (weighted * (observed[:, end] - observed[:, start] - lengths[end] * along)).sum()

    # Several views measure a limb with no IMU by themselves, so they do not tie it to the other side.
    multi_view, has_imu, opposite_has_imu = len(body_fit.views) > 1, information > 0, information[BODY.mirror] > 0
    tied = has_imu & opposite_has_imu if multi_view else has_imu | opposite_has_imu
    symmetry = (np.eye(len(BODY)) - np.eye(len(BODY))[BODY.mirror]) * tied / _SYMMETRY_SIGMA_M**2
    changes = np.linalg.solve(np.diag(information + _LENGTH_SIGMA_M**-2) + symmetry, rhs - symmetry @ lengths)
    if multi_view:
        changes = changes - np.clip(changes, -_TRIANGULATED_TOLERANCE_M, _TRIANGULATED_TOLERANCE_M)
        return offsets + unit_vector(offsets) * changes[:, None]
    estimated = offsets + unit_vector(offsets) * changes[:, None]
    return estimated * estimate_stature(offsets) / estimate_stature(estimated)  # one camera cannot observe scale
