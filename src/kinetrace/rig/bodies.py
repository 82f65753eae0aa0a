"""Fits the body model to a triangulated person by inverse kinematics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.fit import add_implied_joints, smooth_and_refit
from kinetrace.body.ik.foot_contacts import CONTACT_POINTS, FootContacts, detect_foot_contacts
from kinetrace.body.ik.initial_pose import rotations_from_positions
from kinetrace.body.ik.observations import Direction, Observation, Points2D, Points3D
from kinetrace.body.ik.smoothing import smooth_positions
from kinetrace.body.ik.solver import IkSolver
from kinetrace.body.model.shape import (
    apply_bone_lengths,
    estimate_midline,
    estimate_offsets,
    estimate_stature,
    face_points,
)
from kinetrace.core.geometry import unit_vector
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, LIMB_JOINTS, TORSO_JOINTS, both_sides
from kinetrace.core.time_series import frame_period, in_short_gap, interpolate_gaps, nearest_rows
from kinetrace.lift.lifter import Lifter
from kinetrace.lift.preprocessing import source_keypoints
from kinetrace.rig.association.detections import row_medians
from kinetrace.rig.joint_centres import has_known_offsets, remove_hip_slide, remove_keypoint_offsets
from kinetrace.rig.person import TriangulatedPerson
from kinetrace.rig.pose_prior import depth_information, mean_lifted_poses, needs_pose_prior, prior_weights
from kinetrace.rig.triangulation import INLIER_THRESHOLD_STATURES
from kinetrace.rig.view import CameraView

_KEYPOINT_SIGMA_M = 0.025
_FILLED_SIGMA_M = 0.1
_MIDLINE_SIGMAS_M = {"spine": 0.02, "thorax": 0.04, "neck": 0.04, "head": 0.015}  # joints that no 2D model detects
_MIDLINE_WEIGHTS = np.array([_MIDLINE_SIGMAS_M.get(joint, np.inf) for joint in BODY.joints]) ** -2
_TILT_SIGMA_RAD = 0.02  # of the direction from the pelvis to the spine, the only evidence of pelvic tilt
_SYMMETRY_PRIOR_S = 2.0  # a bone seen for this long gets half its own length and half the mean of both sides
_SPINE, _HEAD = BODY.indices(("spine", "head"))
_LIMBS = BODY.indices(LIMB_JOINTS)
_IS_MIDLINE = np.isin(BODY.joints, ("pelvis", *_MIDLINE_SIGMAS_M))
_CONTACT_POINT_ANKLES = BODY.indices(both_sides("ankle", "ankle"))


@dataclass(frozen=True, eq=False)
class _JointObservations:
    """The fields of `TriangulatedPerson` for the joints of `BODY`, with rows added for short gaps."""

    frames: np.ndarray
    times: np.ndarray
    points: np.ndarray
    rays: np.ndarray
    weights: np.ndarray
    raw_weights: np.ndarray
    states: np.ndarray


def seen_of(person: TriangulatedPerson, views: Sequence[CameraView], lifter: Lifter | None = None) -> BodyFit:
    """Fits the body to the person's inlier rays. Returns the motion, and the observations that IMU fusion needs.

    The person and the cameras must be in metres, with Z up and the floor at Z = 0. `lifter`, which defaults to the
    shipped one, gives a prior on the pose if the cameras constrain depth weakly.
    """
    joints, lifted = _observe_joints(person, views[0]), None
    information = depth_information(person, views)
    if needs_pose_prior(information) and not np.isnan(joints.points).all():
        lifted = mean_lifted_poses(person, views, joints.times, lifter or _shipped_lifter())
    joints = _observe_joints(_to_joint_centres(person, views, joints, lifted), views[0])
    offsets = _estimate_bones(joints)
    inlier_views, raw_views = [], []
    for n, view in enumerate(views):
        rays, weights = joints.rays[:, :, n], joints.weights[..., n]
        pixels = (rays / np.maximum(rays[..., 2:], 1e-6) @ view.camera.matrix.T)[..., :2]
        raw_views.append(Points2D(view.camera, pixels, joints.raw_weights[..., n]))
        if weights.any():
            inlier_views.append(Points2D(view.camera, pixels, weights / _KEYPOINT_SIGMA_M**2))

    times, located = joints.times, ~np.isnan(joints.points[..., 0])
    observations: list[Observation] = [*inlier_views]
    if lifted is None:
        initial, states = _fill_missing_joints(joints, views, offsets), joints.states
        weights = np.where(located, _MIDLINE_WEIGHTS, _FILLED_SIGMA_M**-2 * ~np.isnan(initial[..., 0]))
        solver, steps = IkSolver(offsets, initial), 4
        observations.append(Points3D(initial, weights))
    else:
        # The prior decides between rays that disagree, so any ray locates its joint.
        states = _joint_states(located, joints.states == State.MEASURED, joints.weights.max(axis=-1) > 0, times)
        prior = _place_poses(lifted, joints, offsets)
        solver, steps = IkSolver(offsets, prior), 2
        completeness = joints.weights[:, _LIMBS].any(axis=-1).mean(axis=1)
        weights = prior_weights(np.interp(joints.frames, person.frames, information), completeness)
        weights = np.broadcast_to(weights[:, None], located.shape)
        observations += [Points3D(prior, weights), *_head_rays(joints, views)]
        solver.solve(observations, steps=3)
        initial = _with_inferred_spine(solver.positions)
    lumbar = unit_vector(initial[:, _SPINE] - initial[:, BODY.parents[_SPINE]])
    tilt = Direction("spine", lumbar, located[:, _SPINE] / _TILT_SIGMA_RAD**2)
    solver.solve([*observations, tilt], steps)

    contacts = _detect_contacts(initial, times, states)
    motion = smooth_and_refit(
        solver, Motion(BODY, joints.frames, times, initial, states, "world"), offsets, contacts, []
    )
    motion = _demote_unconfirmed(motion, inlier_views)
    return BodyFit(motion, tuple(raw_views), Points3D(initial, located * _MIDLINE_WEIGHTS), tilt)


@cache
def _shipped_lifter() -> Lifter:
    return Lifter()


def _to_joint_centres(
    person: TriangulatedPerson, views: Sequence[CameraView], joints: _JointObservations, lifted: np.ndarray | None
) -> TriangulatedPerson:
    """Removes the keypoints' offsets from the joint centres. They depend on the pose, so that is estimated first."""
    if has_known_offsets(person) and not np.isnan(joints.points).all():
        offsets = estimate_offsets(joints.points)
        if lifted is None:
            filled = _fill_missing_joints(joints, views, offsets)
            poses = forward_kinematics(BODY, offsets, rotations_from_positions(filled, offsets))
            poses += np.nanmean(filled - poses, axis=1, keepdims=True)
        else:
            poses = _place_poses(lifted, joints, offsets)
        poses = poses[nearest_rows(person.frames, joints.frames)]
        person = remove_keypoint_offsets(person, views, poses, estimate_stature(offsets) / DEFAULT_STATURE_M)
    return remove_hip_slide(person, views)


def _place_poses(poses: np.ndarray, joints: _JointObservations, offsets: np.ndarray) -> np.ndarray:
    """Gives (T, J, 3) poses the person's bone lengths, and moves each onto the triangulated joints."""
    poses = apply_bone_lengths(poses, offsets)
    roots = row_medians((joints.points - poses).swapaxes(1, 2))[:, None]
    return poses + smooth_positions(interpolate_gaps(roots, joints.times), joints.times)


def _head_rays(joints: _JointObservations, views: Sequence[CameraView]) -> list[Points2D]:
    """The triangulated head as a keypoint in each view, so that its depth counts only as far as the views show it."""
    located = ~np.isnan(joints.points[..., 0]) & (np.arange(len(BODY)) == _HEAD)
    weights = located[..., None] * joints.weights.any(axis=1, keepdims=True) / _KEYPOINT_SIGMA_M**2
    cameras = (replace(view.camera, distortion=np.zeros(5)) for view in views)
    return [Points2D(camera, camera.project(joints.points), weights[..., n]) for n, camera in enumerate(cameras)]


def _with_inferred_spine(positions: np.ndarray) -> np.ndarray:
    """(T, J, 3) fitted joints with the spine where the limbs imply it. Left free, it would buckle to fit the trunk."""
    points, result = dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True)), positions.copy()
    result[:, _SPINE] = estimate_midline(points | face_points(points))["spine"]
    return result


def _detect_contacts(positions: np.ndarray, times: np.ndarray, states: np.ndarray) -> FootContacts:
    smooth = _smooth_known(positions, times)
    soles = smooth[:, CONTACT_POINTS]
    smooth[:, CONTACT_POINTS] = np.where(np.isnan(soles), smooth[:, _CONTACT_POINT_ANKLES], soles)
    return detect_foot_contacts(smooth, times, states != State.UNSEEN)


def _demote_unconfirmed(motion: Motion, views: Sequence[Points2D]) -> Motion:
    """A joint that has a keypoint stays measured only if its fitted position is near the rays of two views."""
    assert motion.offsets is not None
    threshold = INLIER_THRESHOLD_STATURES * estimate_stature(motion.offsets)
    confirming = np.zeros(motion.states.shape, int)
    for view in views:
        confirming += (view.weights > 0) & (np.linalg.norm(view.residuals(motion.positions)[0], axis=-1) < threshold)
    unconfirmed = (motion.states == State.MEASURED) & (confirming < 2) & ~_IS_MIDLINE
    return replace(motion, states=np.where(unconfirmed, State.FILLED, motion.states).astype(np.uint8))


def triangulated_motion(person: TriangulatedPerson, reference: CameraView) -> Motion:
    """The person's triangulated points as the joints of `BODY`, before any skeleton is fitted."""
    joints = _observe_joints(person, reference)
    states = np.where(np.isnan(joints.points[..., 0]), State.UNSEEN, joints.states).astype(np.uint8)
    return Motion(BODY, joints.frames, joints.times, joints.points, states, "world")


def _observe_joints(person: TriangulatedPerson, reference: CameraView) -> _JointObservations:
    """Maps the person's keypoints to the joints of `BODY`, and infers the midline joints."""
    times, present = reference.times + reference.offset, np.isin(reference.frames, person.frames)
    included = present | in_short_gap(present[:, None], times, MAX_FILLED_GAP_S)[:, 0]
    rows, shape = np.flatnonzero(present[included]), (included.sum(), len(BODY), len(person.views))
    points, rays, weights = np.full((*shape[:2], 3), np.nan), np.zeros((*shape, 3)), np.zeros(shape)
    raw_weights = np.zeros(shape, np.float32)
    person_raw_weights = person.weights if person.raw_weights is None else person.raw_weights
    for joint, name in enumerate(BODY.joints):
        if sources := source_keypoints(name, person.skeleton):
            points[rows, joint] = person.points[:, sources].mean(axis=1)
            rays[rows, joint] = person.rays[:, sources].mean(axis=1)
            weights[rows, joint] = person.weights[:, sources].min(axis=1)
            raw_weights[rows, joint] = person_raw_weights[:, sources].min(axis=1)
    confident = weights.max(axis=-1) >= CONFIDENCE_THRESHOLD**2
    by_name = dict(zip(person.skeleton.joints, person.points.swapaxes(0, 1), strict=True))
    for name, positions in estimate_midline(by_name).items():
        points[rows, BODY.index(name)], confident[:, BODY.index(name)] = positions, True

    frames, times = reference.frames[included], times[included]
    states = _joint_states(~np.isnan(points[..., 0]), confident, np.count_nonzero(weights, axis=-1) == 1, times)
    known = states.any(axis=1) | ~states.any()
    return _JointObservations(
        *(values[known] for values in (frames, times, points, rays, weights, raw_weights, states))
    )


def _joint_states(located: np.ndarray, confident: np.ndarray, single_ray: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, J) `State` values. A single ray has no depth, so it locates a joint only if the joint's parent is known."""
    known = add_implied_joints(located | in_short_gap(located, times, MAX_FILLED_GAP_S))
    has_torso = known[:, BODY.indices(TORSO_JOINTS)].sum(axis=1) >= 2
    for joint, parent in enumerate(BODY.parents):
        anchored = has_torso if BODY.joints[joint] in TORSO_JOINTS else known[:, parent]
        known[:, joint] |= single_ray[:, joint] & anchored
    known = add_implied_joints(known | in_short_gap(known, times, MAX_FILLED_GAP_S))
    return np.select([located & confident, known], [State.MEASURED, State.FILLED], State.UNSEEN).astype(np.uint8)


def _estimate_bones(joints: _JointObservations) -> np.ndarray:
    """(J, 3) each joint's offset from its parent in metres. A bone that is seen briefly leans on its mirror bone."""
    times, missing = joints.times, np.isnan(joints.points)
    offsets = estimate_offsets(np.where(missing, np.nan, _smooth_known(interpolate_gaps(joints.points, times), times)))
    seconds = (~missing[..., :1]).sum(axis=0) * frame_period(times)
    mirror_fraction = (seconds[BODY.mirror] + 1e-6) / (seconds + seconds[BODY.mirror] + 2e-6)
    mirror_weights = mirror_fraction * _SYMMETRY_PRIOR_S / (_SYMMETRY_PRIOR_S + seconds)
    offsets += mirror_weights * (offsets[BODY.mirror] * [1, -1, 1] - offsets)
    return offsets


def _smooth_known(positions: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(positions), np.nan, smooth_positions(np.nan_to_num(positions), times))


def _fill_missing_joints(joints: _JointObservations, views: Sequence[CameraView], offsets: np.ndarray) -> np.ndarray:
    """(T, J, 3) the fit's initial positions. A missing joint follows its parent, and lies on its ray if it has one."""
    points, times = joints.points, joints.times
    filled, bones = interpolate_gaps(points, times), interpolate_gaps(points - points[:, BODY.parents], times)
    origins = np.array([view.camera.centre for view in views])
    rotations = np.array([view.camera.rotation for view in views])
    for joint, parent in list(enumerate(BODY.parents))[1:]:
        rows = np.flatnonzero(np.isnan(points[:, joint, 0]) & ~np.isnan(filled[:, parent, 0]))
        start, length = filled[rows, parent], np.linalg.norm(offsets[joint])
        guesses = start + bones[rows, joint]
        best = joints.weights[rows, joint].argmax(axis=-1)
        rays = unit_vector((joints.rays[rows, joint, best][:, None] @ rotations[best])[:, 0])
        # The ray crosses the sphere of the bone's length twice, and the bone's interpolated direction decides which.
        # A bone that was never triangulated is assumed to continue its parent bone.
        nearest = origins[best] + rays * ((start - origins[best]) * rays).sum(axis=-1, keepdims=True)
        half_chord = np.sqrt(np.maximum(length**2 - ((nearest - start) ** 2).sum(axis=-1, keepdims=True), 0))
        direction = np.where(np.isnan(guesses), start - filled[rows, BODY.parents[parent]], guesses - start)
        side = np.clip(3 * (unit_vector(np.nan_to_num(direction)) * rays).sum(axis=-1), -1, 1)
        on_ray = nearest + rays * half_chord * side[:, None]
        single_ray = np.count_nonzero(joints.weights[rows, joint], axis=-1) == 1
        single_ray &= ~in_short_gap(~np.isnan(points[:, joint, :1]), times, MAX_FILLED_GAP_S)[rows, 0]
        guesses = np.where(single_ray[:, None], on_ray, guesses)
        filled[rows, joint] = np.where(np.isnan(guesses), filled[rows, joint], guesses)
        filled[:, joint] = interpolate_gaps(filled[:, [joint]], times)[:, 0]
    return filled
