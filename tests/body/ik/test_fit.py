"""The fit and the angles, against skeletons whose pose is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import random_motion, walking_poses

from kinetrace import Motion, State
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik import foot_contacts
from kinetrace.body.ik.fit import fit_body, fit_motion
from kinetrace.body.ik.observations import Direction, Points2D, Points3D
from kinetrace.body.ik.smoothing import BandedLeastSquares, apply_stencils, difference_stencils, smooth_positions
from kinetrace.body.model import joints
from kinetrace.body.model.shape import estimate_offsets, estimate_stature, standard_offsets
from kinetrace.core import geometry
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.evaluate.simulation.virtual_cameras import place_camera

seeds = pytest.mark.parametrize("seed", range(4))
OFFSETS = standard_offsets(1.8)


def body_of(local, heading=0.0):
    """A fitted motion from each joint's Rotation in its parent, for however many frames those have."""
    count = max(len(np.atleast_2d(turn.as_quat())) for turn in local.values())
    world = []
    for name, parent in zip(BODY.joints, BODY.parents, strict=True):
        base = world[parent] if world else Rotation.from_euler("z", np.full((count, 1), heading))
        world.append(base * local.get(name, Rotation.identity()))
    rotations = np.stack([turn.as_matrix() for turn in world], axis=1)
    positions = forward_kinematics(BODY, OFFSETS, rotations) + np.array([0, 0, 1])
    states, frames = np.full((count, len(BODY)), State.MEASURED, np.uint8), np.arange(count)
    return Motion(
        BODY, frames, frames / 30, positions, states, "world", geometry.quaternion_from_rotation(rotations), OFFSETS
    )


def random_body(seed, frames=30):
    """Any heading and lean, with every joint moving smoothly, and knees and elbows bent enough to show their axes."""
    rng = np.random.default_rng(seed)
    low, high = (
        np.maximum(joints.LOWER_LIMITS, -1.2 * joints.PRIOR_SIGMAS),
        np.minimum(joints.UPPER_LIMITS, 1.2 * joints.PRIOR_SIGMAS),
    )
    hinges = np.bincount(joints.DOF_JOINT)[joints.DOF_JOINT] == 1
    low[hinges & (high > 1)], high[hinges & (low < -1)] = 0.3, -0.3
    share = 0.5 + 0.35 * np.sin(np.arange(frames)[:, None] / 15 + rng.uniform(0, 7, len(low)))
    vectors = np.zeros((frames, len(BODY), 3))
    vectors[:, joints.DOF_JOINT, joints.DOF_AXIS] = low + share * (high - low)
    local = joints.PRE_ROTATIONS @ geometry.rotation_from_vector(vectors)
    return body_of({name: Rotation.from_matrix(local[:, n]) for n, name in enumerate(BODY.joints)}, rng.uniform(-3, 3))


def unfitted(motion, **changes):
    return replace(motion, rotations=None, offsets=None, **changes)


@seeds
def test_quaternions_and_angles_agree_with_scipy(seed):
    turns = Rotation.concatenate([Rotation.random(30, rng=seed), Rotation.from_rotvec(np.pi * np.eye(3))])
    matrices = turns.as_matrix()
    np.testing.assert_allclose(
        geometry.rotation_from_quaternion(-3 * turns.as_quat(scalar_first=True)), matrices, atol=1e-9
    )
    np.testing.assert_allclose(
        Rotation.from_rotvec(geometry.vector_from_rotation(matrices)).as_matrix(), matrices, atol=1e-9
    )
    np.testing.assert_allclose(geometry.zxy_angles(matrices[:30]), turns[:30].as_euler("ZXY"), atol=1e-9)
    np.testing.assert_allclose(geometry.rotation_from_quaternion(np.array([-1, 5e-13, 0, 0])), np.eye(3), atol=1e-9)


@seeds
def test_a_chain_solves_what_dense_least_squares_does(seed):
    rng = np.random.default_rng(seed)
    times, targets = np.cumsum(rng.uniform(0.5, 2, 9)), rng.normal(size=(9, 3))
    stencils, root = difference_stencils(times, 2), rng.normal(size=(3, 3))
    np.testing.assert_allclose(apply_stencils(stencils, times**2), 2)
    chain = BandedLeastSquares(9, 3, 2)
    chain.add(np.ones((9, 1)), np.tile(np.eye(3), (9, 1, 1)), targets[..., None])
    chain.add(stencils, np.tile(root.T @ root, (7, 1, 1)))
    design = np.vstack([np.eye(27), np.kron(apply_stencils(stencils, np.eye(9)), root)])
    np.testing.assert_allclose(
        chain.solve().ravel(), np.linalg.lstsq(design, np.pad(targets.ravel(), (0, 21)))[0], atol=1e-9
    )


@pytest.mark.parametrize("rate", [30, 240])
def test_smoothing_lessens_noise_and_keeps_a_landing(rate):
    times = np.arange(2 * rate) / rate
    truth = np.zeros((len(times), 1, 3))
    truth[:, 0, 2] = np.maximum(0, 0.5 - 9.81 / 2 * (times - 1) ** 2)
    noisy = truth + np.random.default_rng(0).normal(0, 0.008, truth.shape)
    errors = np.abs(smooth_positions(noisy, times) - truth)
    assert errors.mean() < 0.75 * np.abs(noisy - truth).mean() and errors.max() < 0.03


@seeds
def test_joint_positions_give_back_the_skeleton_and_its_angles(seed):
    truth = random_body(seed)
    fitted = fit_motion(unfitted(truth))
    assert np.abs(fitted.positions - truth.positions).max() < 0.006
    np.testing.assert_allclose(list(fitted.bone_lengths.values()), list(truth.bone_lengths.values()), atol=0.003)
    assert np.nanmean(np.abs((joint_angles(fitted).degrees - joint_angles(truth).degrees + 180) % 360 - 180)) < 1
    assert estimate_stature(estimate_offsets(truth.positions)) == pytest.approx(1.8, abs=0.01)


@seeds
def test_three_views_alone_pull_a_rough_guess_into_place(seed):
    truth, rng = random_body(seed), np.random.default_rng(seed)
    cameras = [place_camera(truth.positions, rng) for _ in range(3)]
    seen = [(truth.positions @ c.rotation.T + c.translation) @ c.matrix.T for c in cameras]
    views = [
        Points2D(c, s[..., :2] / s[..., 2:], np.full(truth.states.shape, 0.01**-2))
        for c, s in zip(cameras, seen, strict=True)
    ]
    rough = unfitted(truth, positions=truth.positions + rng.normal(0, 0.025, (len(BODY), 3)))
    assert np.linalg.norm(fit_body(rough, OFFSETS, views).positions - truth.positions, axis=-1).mean() < 0.005


def test_a_limbs_direction_places_a_limb_that_nothing_else_sees():
    truth = random_body(0)
    elbow, wrist, hand = BODY.indices(("left_elbow", "left_wrist", "left_hand"))
    weights, rough = np.full(truth.states.shape, 0.005**-2), truth.positions.copy()
    weights[:, [wrist, hand]], rough[:, [wrist, hand]] = 0, rough[:, [wrist, hand]] + [0.04, -0.04, 0.04]
    forearm = Direction(
        "left_wrist", geometry.unit_vector(truth.positions[:, wrist] - truth.positions[:, elbow]), np.full(30, 0.03**-2)
    )
    fitted = fit_body(unfitted(truth, positions=rough), OFFSETS, [Points3D(rough, weights), forearm])
    assert np.abs(fitted.positions - truth.positions)[:, wrist].max() < 0.01


@seeds
def test_bones_stay_rigid_and_joints_within_their_limits_whatever_is_given(seed):
    wild = random_motion(seed, spread=3)
    fitted = fit_motion(
        unfitted(wild, positions=wild.positions + np.random.default_rng(seed).normal(0, 0.05, wild.positions.shape))
    )
    lengths = np.linalg.norm(fitted.positions - fitted.positions[:, BODY.parents], axis=-1)
    assert np.ptp(lengths, axis=0).max() < 1e-9
    for name in both_sides("knee_flexion", "elbow_flexion"):
        assert np.all((joint_angles(fitted)[name] >= -10.01) & (joint_angles(fitted)[name] <= 165.01))


def test_short_gaps_are_filled_and_long_ones_and_absent_limbs_stay_unseen():
    times = np.arange(120) / 30
    truth = dict(zip(BODY.joints, walking_poses(times).swapaxes(0, 1), strict=True))
    given = {name: truth[name].copy() for name in (*both_sides("shoulder", "hip", "knee", "ankle"), "left_elbow")}
    given["left_ankle"][20:24] = given["left_ankle"][60:100] = np.nan
    fitted = fit_motion(Motion.from_joints(given, np.arange(120), times))
    ankle, pelvis, wrist = BODY.indices(("left_ankle", "pelvis", "left_wrist"))
    assert np.all(fitted.states[20:24, ankle] == State.FILLED) and np.all(fitted.states[:, pelvis] == State.FILLED)
    assert np.abs(fitted.positions[20:24, ankle] - truth["left_ankle"][20:24]).max() < 0.05
    assert np.all(fitted.states[60:100, ankle] == State.UNSEEN) and np.isnan(fitted.positions[:, wrist]).all()
    angles = joint_angles(fitted)
    assert np.flatnonzero(np.isnan(angles["left_knee_flexion"])).tolist() == list(range(60, 100))
    assert np.isnan(angles["left_elbow_flexion"]).all() and not np.isnan(angles["left_shoulder_elevation"]).any()


def turn(axes, *degrees):
    return Rotation.from_euler(axes, [degrees], degrees=True)


# Our axes are X forward, Y left and Z up, so a limb swings forwards about -Y.
@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        ({"pelvis": turn("Y", 10)}, {"pelvis_tilt": 10, "pelvis_obliquity": 0, "left_hip_flexion": 0}),
        ({"pelvis": turn("X", 5)}, {"pelvis_obliquity": 5}),
        ({"spine": turn("Y", 20), "neck": turn("X", 15)}, {"trunk_flexion": 20, "neck_bend": 15}),
        ({"spine": turn("Z", 20)}, {"trunk_rotation": 20, "trunk_bend": 0}),
        ({"left_hip": turn("Y", -30), "right_hip": turn("Y", 15)}, {"left_hip_flexion": 30, "right_hip_flexion": -15}),
        (
            {"left_hip": turn("X", 20), "right_hip": turn("X", 20)},
            {"left_hip_adduction": -20, "right_hip_adduction": 20},
        ),
        ({"left_hip": turn("Z", -25), "left_knee": turn("Y", 60)}, {"left_hip_rotation": 25, "left_knee_flexion": 60}),
        (
            {"right_hip": turn("Z", 25), "right_knee": turn("Y", 130)},
            {"right_hip_rotation": 25, "right_knee_flexion": 130},
        ),
        (
            {"left_hip": turn("Z", -25)},
            {"left_hip_rotation": np.nan, "left_knee_flexion": 0, "left_shoulder_plane": np.nan},
        ),
        (
            {"left_ankle": turn("Y", -15), "right_ankle": turn("X", 10)},
            {"left_ankle_dorsiflexion": 15, "right_ankle_inversion": 10},
        ),
        (
            {"left_shoulder": turn("Y", -70)},
            {"left_shoulder_plane": 90, "left_shoulder_elevation": 70, "left_shoulder_rotation": np.nan},
        ),
        (
            {"right_shoulder": turn("XZ", -90, -40), "right_elbow": turn("Y", -90)},
            {
                "right_shoulder_plane": 0,
                "right_shoulder_rotation": -40,
                "right_elbow_flexion": 90,
                "right_elbow_pronation": np.nan,
            },
        ),
    ],
)
def test_angles_have_the_isbs_signs_at_any_heading(pose, expected):
    angles = joint_angles(body_of(pose, heading=2.0))
    assert {name: angles[name][0] for name in expected} == pytest.approx(expected, abs=1e-6, nan_ok=True)
    assert angles["pelvis_rotation"][0] == pytest.approx(np.degrees(2))


def test_the_top_of_a_jump_is_no_contact():
    times = np.arange(60) / 30
    height = np.maximum(0, 0.4 - 9.81 / 2 * (times - 1) ** 2)
    positions = body_of({"pelvis": turn("Z", 0)}).positions + height[:, None, None] * [0, 0, 1]
    contacts = foot_contacts.detect_foot_contacts(positions, times, np.ones((60, len(BODY)), bool)).per_foot
    assert not contacts[height > 0].any() and contacts[:18].all() and contacts[42:].all()
