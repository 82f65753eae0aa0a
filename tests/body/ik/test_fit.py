"""The body fit, on skeletons whose pose is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import TALL_OFFSETS, motion_from_local_rotations, random_motion, walking_poses

from kinetrace import Motion, State
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.fit import fit_body, fit_motion
from kinetrace.body.ik.observations import Direction, Points2D, Points3D
from kinetrace.body.model import joints
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core import geometry
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.evaluate.simulation.virtual_cameras import place_camera

seeds = pytest.mark.parametrize("seed", range(4))


def random_body(seed, frames=30):
    """A random, smooth motion within the joint limits, with knees and elbows flexed enough to show their axes."""
    rng = np.random.default_rng(seed)
    low, high = (
        np.maximum(joints.LOWER_LIMITS, -1.2 * joints.PRIOR_SIGMAS),
        np.minimum(joints.UPPER_LIMITS, 1.2 * joints.PRIOR_SIGMAS),
    )
    hinges = np.bincount(joints.DOF_JOINT)[joints.DOF_JOINT] == 1
    low[hinges & (high > 1)], high[hinges & (low < -1)] = 0.3, -0.3
    fraction = 0.5 + 0.35 * np.sin(np.arange(frames)[:, None] / 15 + rng.uniform(0, 7, len(low)))
    vectors = np.zeros((frames, len(BODY), 3))
    vectors[:, joints.DOF_JOINT, joints.DOF_AXIS] = low + fraction * (high - low)
    local = joints.PRE_ROTATIONS @ geometry.rotation_from_vector(vectors)
    return motion_from_local_rotations(
        {name: Rotation.from_matrix(local[:, n]) for n, name in enumerate(BODY.joints)}, rng.uniform(-3, 3)
    )


def unfitted(motion, **changes):
    return replace(motion, rotations=None, offsets=None, **changes)


@seeds
def test_fit_motion_recovers_the_skeleton_and_its_angles(seed):
    truth = random_body(seed)
    fitted = fit_motion(unfitted(truth))
    assert np.abs(fitted.positions - truth.positions).max() < 0.006
    np.testing.assert_allclose(list(fitted.bone_lengths.values()), list(truth.bone_lengths.values()), atol=0.003)
    assert np.nanmean(np.abs((joint_angles(fitted).degrees - joint_angles(truth).degrees + 180) % 360 - 180)) < 1
    assert estimate_stature(estimate_offsets(truth.positions)) == pytest.approx(1.8, abs=0.01)


@seeds
def test_keypoints_in_three_views_correct_a_noisy_initial_pose(seed):
    truth, rng = random_body(seed), np.random.default_rng(seed)
    cameras = [place_camera(truth.positions, rng) for _ in range(3)]
    projected = [(truth.positions @ c.rotation.T + c.translation) @ c.matrix.T for c in cameras]
    views = [
        Points2D(camera, points[..., :2] / points[..., 2:], np.full(truth.states.shape, 0.01**-2))
        for camera, points in zip(cameras, projected, strict=True)
    ]
    initial = unfitted(truth, positions=truth.positions + rng.normal(0, 0.025, (len(BODY), 3)))
    assert np.linalg.norm(fit_body(initial, TALL_OFFSETS, views).positions - truth.positions, axis=-1).mean() < 0.005


def test_a_direction_observation_places_an_otherwise_unobserved_limb():
    truth = random_body(0)
    elbow, wrist, hand = BODY.indices(("left_elbow", "left_wrist", "left_hand"))
    weights, initial = np.full(truth.states.shape, 0.005**-2), truth.positions.copy()
    weights[:, [wrist, hand]], initial[:, [wrist, hand]] = 0, initial[:, [wrist, hand]] + [0.04, -0.04, 0.04]
    forearm = Direction(
        "left_wrist", geometry.unit_vector(truth.positions[:, wrist] - truth.positions[:, elbow]), np.full(30, 0.03**-2)
    )
    fitted = fit_body(unfitted(truth, positions=initial), TALL_OFFSETS, [Points3D(initial, weights), forearm])
    assert np.abs(fitted.positions - truth.positions)[:, wrist].max() < 0.01


@seeds
def test_bones_stay_rigid_and_within_joint_limits_for_extreme_input(seed):
    extreme = random_motion(seed, spread=3)
    fitted = fit_motion(
        unfitted(
            extreme, positions=extreme.positions + np.random.default_rng(seed).normal(0, 0.05, extreme.positions.shape)
        )
    )
    lengths = np.linalg.norm(fitted.positions - fitted.positions[:, BODY.parents], axis=-1)
    assert np.ptp(lengths, axis=0).max() < 1e-9
    for name in both_sides("knee_flexion", "elbow_flexion"):
        assert np.all((joint_angles(fitted)[name] >= -10.01) & (joint_angles(fitted)[name] <= 165.01))


def test_short_gaps_are_filled_and_long_ones_and_absent_limbs_stay_unseen():
    times = np.arange(120) / 30
    truth = dict(zip(BODY.joints, walking_poses(times).swapaxes(0, 1), strict=True))
    measured = {name: truth[name].copy() for name in (*both_sides("shoulder", "hip", "knee", "ankle"), "left_elbow")}
    measured["left_ankle"][20:24] = measured["left_ankle"][60:100] = np.nan
    fitted = fit_motion(Motion.from_joints(measured, np.arange(120), times))
    ankle, pelvis, wrist = BODY.indices(("left_ankle", "pelvis", "left_wrist"))
    assert np.all(fitted.states[20:24, ankle] == State.FILLED) and np.all(fitted.states[:, pelvis] == State.FILLED)
    assert np.abs(fitted.positions[20:24, ankle] - truth["left_ankle"][20:24]).max() < 0.05
    assert np.all(fitted.states[60:100, ankle] == State.UNSEEN) and np.isnan(fitted.positions[:, wrist]).all()
    angles = joint_angles(fitted)
    assert np.flatnonzero(np.isnan(angles["left_knee_flexion"])).tolist() == list(range(60, 100))
    assert np.isnan(angles["left_elbow_flexion"]).all() and not np.isnan(angles["left_shoulder_elevation"]).any()


def test_a_knee_that_flexes_for_one_frame_is_interpolated():
    flexion = np.linspace(30, 60, 30)
    with_spike = flexion + 40 * (np.arange(30) == 12)
    motion = motion_from_local_rotations({"left_knee": Rotation.from_euler("y", with_spike[:, None], degrees=True)})
    np.testing.assert_allclose(joint_angles(fit_motion(motion))["left_knee_flexion"], flexion, atol=1)
