"""The one-camera path, from simulated keypoints to a body on the ground plane."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.bodies import CAMERA, project_keypoints, walking_poses
from support.dances import write_joints
from support.fitted_motions import motion_from_angles
from support.movements import gait_motion
from support.walkers import walk_over_ground

import kinetrace
from benchmarks.support import reference_metrics
from kinetrace import State
from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.body.monocular import slow_motion
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Recording
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, both_sides
from kinetrace.core.time_series import interpolate_gaps, true_runs
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.formats.capture.csv_writer import write_keypoints
from kinetrace.pipeline import networks, single_view
from kinetrace.pipeline.options import CaptureOptions

TIMES = np.arange(120) / 30
SOLES = BODY.indices(both_sides("heel", "toe"))
LOW_NOISE = virtual_cameras.KeypointNoise(white=0.002, drift=0.002)


def walk(times=TIMES):
    return walk_over_ground(times, heading=0.4)


def reconstruct_people(tracks, camera, **options):
    recording = Recording(tracks[0].frames, tracks[0].times, tracks, ids=tuple(range(1, len(tracks) + 1)))
    return single_view.people_from_keypoints(
        recording, camera, True, networks.load_lifter(None), CaptureOptions(**options)
    )


def simulate_and_reconstruct(*truths, seed=0, noise=LOW_NOISE, times=TIMES, calibrate=None, **options):
    """Returns the people, the scene and the true camera. Only the intrinsics are given, unless `calibrate` is."""
    rng = np.random.default_rng(seed)
    camera = virtual_cameras.place_camera(np.concatenate(truths), rng)
    tracks = tuple(virtual_cameras.simulate_keypoints(truth, times, camera, 1.7, rng, noise) for truth in truths)
    given = calibrate(camera) if calibrate else Camera.assume(camera.size, camera.matrix[0, 0])
    return *reconstruct_people(tracks, given, **options), camera


@pytest.mark.parametrize("seed", range(4))
def test_a_walk_has_the_right_distance_up_direction_ground_height_and_contacts(seed):
    truth = walk()
    (person,), scene, camera = simulate_and_reconstruct(
        truth, seed=seed, noise=virtual_cameras.KeypointNoise(), height=1.7
    )
    estimated, true = (
        reference_metrics.distance_travelled(positions[:, 0], TIMES) for positions in (person.motion.positions, truth)
    )
    assert true > 3 and estimated == pytest.approx(true, rel=0.1)
    assert np.degrees(np.arccos(scene.camera.rotation[:, 2] @ camera.rotation[:, 2])) < 5
    assert np.abs(np.nanmin(person.motion.positions[:, SOLES, 2], axis=1) - SOLE_HEIGHT_M).mean() < 0.03
    assert (
        reference_metrics.excess_foot_drift(interpolate_gaps(person.motion.positions, TIMES), truth, TIMES).mean()
        < 0.02
    )
    assert np.all((person.motion.contacts.mean(axis=0) > 0.3) & (person.motion.contacts.mean(axis=0) < 0.85))


def test_height_scales_the_motion_and_a_note_states_the_default():
    (tall,), given, _ = simulate_and_reconstruct(walk(), height=2.0)
    (usual,), assumed, _ = simulate_and_reconstruct(walk())
    assert given.notes == [] and "1.70 m" in assumed.notes[0] and tall.quality["stature_m"] == pytest.approx(2)
    assert np.nanmean(np.abs(tall.motion.positions - usual.motion.positions * 2 / 1.7)) < 0.02


def test_a_second_person_is_scaled_by_the_ground_plane():
    child = 0.7 * walk() + np.array([0.3, 1.2, 0])
    (_, second), _, _ = simulate_and_reconstruct(walk(), child, seed=1, height=1.7)
    assert second.quality["stature_m"] == pytest.approx(0.7 * 1.7, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_angles_are_stable_while_standing_still(seed):
    times = np.arange(300) / 30
    (person,), _, _ = simulate_and_reconstruct(
        np.repeat(walk()[:1], 300, axis=0), seed=seed, noise=virtual_cameras.KeypointNoise(), times=times
    )
    assert np.nanmax(np.std(person.angles.degrees, axis=0)) < 1


def test_a_short_part_of_a_clip_gives_the_same_up_direction():
    up = simulate_and_reconstruct(walk())[1].camera.rotation[:, 2]
    rng = np.random.default_rng(0)
    camera = virtual_cameras.place_camera(walk(), rng)
    part = virtual_cameras.simulate_keypoints(walk(), TIMES, camera, 1.7, rng, LOW_NOISE).take(slice(60, 105))
    intrinsics = Camera.assume(camera.size, camera.matrix[0, 0])
    _, scene = reconstruct_people((part,), intrinsics)
    assert np.degrees(np.arccos(up @ scene.camera.rotation[:, 2])) < 2


@pytest.mark.parametrize("seed", range(3))
def test_a_lunge_does_not_tilt_the_ground_plane(seed):
    pose = dict(zip(BODY.joints, walking_poses(np.zeros(1), heading=0)[0], strict=True))
    for side, knee, ankle in (("left", (0.29, -0.285), (0.6, -0.55)), ("right", (0.33, -0.235), (0.07, -0.55))):
        places = {
            "knee": knee,
            "ankle": ankle,
            "toe": np.add(ankle, (0.17, -0.053)),
            "heel": np.add(ankle, (-0.06, -0.053)),
        }
        pose |= {f"{side}_{part}": np.insert(place, 1, pose[f"{side}_hip"][1]) for part, place in places.items()}
    truth = np.tile([pose[joint] + [0, 0, 0.623] for joint in BODY.joints], (len(TIMES), 1, 1))
    _, scene, camera = simulate_and_reconstruct(truth, seed=seed)
    assert abs(np.degrees(scene.camera.rotation[0, 2] - camera.rotation[0, 2])) < 4


@pytest.mark.parametrize("slowed", [1, 4])
def test_the_slow_motion_factor_is_estimated_from_a_jump(slowed):
    height = np.maximum(0, 0.45 - 9.81 / 2 * ((TIMES - 2) / slowed) ** 2)
    (person,), _, _ = simulate_and_reconstruct(walk()[:1] + height[:, None, None] * [0, 0, 1], height=1.7)
    assert slow_motion.slow_motion_factor(person.motion) == pytest.approx(slowed, rel=0.2)
    assert slow_motion.slow_motion_factor(simulate_and_reconstruct(walk())[0][0].motion) is None


def test_a_jump_keeps_its_height_and_flight_time():
    height = np.maximum(0, 0.45 - 9.81 / 2 * (TIMES - 2) ** 2)
    (person,), _, _ = simulate_and_reconstruct(walk()[:1] + height[:, None, None] * [0, 0, 1], height=1.7)
    assert np.ptp(person.motion.positions[:, 0, 2]) == pytest.approx(0.45, abs=0.04)
    assert not person.motion.contacts[height > 0.05].any() and person.motion.contacts[:45].any(axis=1).all()


@pytest.mark.parametrize("up", ["z", "y"])
def test_a_calibrated_world_frame_is_kept_and_gives_the_stature(up):
    truth = 1.1 * walk() + np.array([2, -1, 0])
    to_calibration_axes = rotation_from_vector(np.array([-np.pi / 2 * (up == "y"), 0, 0]))
    (person,), _, _ = simulate_and_reconstruct(
        truth, seed=2, calibrate=lambda camera: replace(camera, rotation=camera.rotation @ to_calibration_axes.T)
    )
    assert np.nanmean(np.linalg.norm(person.motion.positions - truth, axis=-1)) < 0.2
    assert person.quality["stature_m"] == pytest.approx(1.87, rel=0.05)


def test_a_calibration_in_the_camera_frame_gives_only_the_intrinsics():
    (person,), scene, _ = simulate_and_reconstruct(
        walk(), calibrate=lambda camera: replace(camera, rotation=np.eye(3), translation=np.zeros(3))
    )
    assert "only its intrinsics" in scene.notes[-1]
    assert np.abs(np.nanmin(person.motion.positions[:, SOLES, 2], axis=1)).max() < 0.08
    assert person.motion.positions[:, BODY.index("head"), 2].min() > 1.35


def test_lens_distortion_is_removed():
    truth, rng = walk(), np.random.default_rng(0)
    camera = virtual_cameras.place_camera(truth, rng)
    undistorted = virtual_cameras.simulate_keypoints(truth, TIMES, camera, 1.7, rng, replace(LOW_NOISE, dropped=0))
    distorting_camera = replace(camera, distortion=np.array([-0.3, 0.05, 0, 0, 0]))
    rays = camera.rays(undistorted.points).reshape(-1, 3)
    distorted = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), camera.matrix, distorting_camera.distortion)[
        0
    ].reshape(undistorted.points.shape)
    (first,), _ = reconstruct_people((undistorted,), camera)
    (second,), _ = reconstruct_people((replace(undistorted, points=distorted),), distorting_camera)
    assert np.abs(distorted - undistorted.points).max() > 5
    np.testing.assert_allclose(second.motion.positions, first.motion.positions, atol=0.005)


def test_a_waist_up_shot_keeps_its_arm_angles_and_warns_about_the_ground_plane():
    joints = both_sides("shoulder", "elbow", "wrist", "hip")
    keypoints = project_keypoints(walking_poses(TIMES), TIMES, joints)
    camera = Camera.assume((1280, 720))
    (person,), scene = reconstruct_people((keypoints,), camera)
    assert np.abs(person.angles["left_elbow_flexion"] - np.degrees(0.5)).mean() < 10
    assert np.isnan(person.angles["left_knee_flexion"]).all() and "ground plane is a guess" in scene.notes[-1]
    assert np.all(person.motion.states[:, SOLES] == State.UNSEEN) and not person.motion.contacts.any()


def test_gait_speed_in_slow_motion_is_correct_when_fps_is_given(tmp_path):
    truth = walk(np.arange(720) / 240)
    gait = kinetrace.measure(kinetrace.capture(write_joints(tmp_path / "a.csv", truth), fps=240).people[0]).gait
    assert gait.cadence_per_min == pytest.approx(120, rel=0.02)
    assert gait.speed_m_s == pytest.approx(np.linalg.norm(truth[-1, 0, :2] - truth[0, 0, :2]) / 3, rel=0.1)


def test_slow_motion_gives_a_warning_unless_fps_is_given(tmp_path):
    jump = walk()[:1] + np.maximum(0, 0.45 - 9.81 / 2 * ((TIMES - 2) / 4) ** 2)[:, None, None] * [0, 0, 1]
    write_keypoints(tmp_path / "a.csv", {1: project_keypoints(jump, TIMES, LIMB_JOINTS, (0, 5, -1))})
    for fps, warned in ((None, True), (120, False)):
        assert any("too slowly" in note for note in kinetrace.capture(tmp_path / "a.csv", fps=fps).notes) == warned


@pytest.mark.parametrize("heading", [90, 270, 50])
def test_a_cartwheel_is_not_mistaken_for_a_swap(heading):
    """The left elbow is bent and the right is straight, all the way round."""
    times = np.arange(75) / 30
    roll = 180 * (1 - np.cos(np.pi * np.clip((times - 0.5) / 1.5, 0, 1)))
    spread = {
        f"{side}_{part}": ("X", sign * size)
        for side, sign in (("left", 1), ("right", -1))
        for part, size in (("shoulder", 150), ("hip", 30))
    }
    truth = motion_from_angles(
        times, spread | {"pelvis": ("ZX", heading, roll), "left_elbow": ("X", 60)}, (0, 0, 0)
    ).positions
    keypoints = project_keypoints(truth, times)
    jitter = np.random.default_rng(0).normal(0, 1.5, keypoints.points.shape)
    (person,), _ = reconstruct_people((replace(keypoints, points=keypoints.points + jitter),), CAMERA)
    wrists = BODY.indices(both_sides("wrist"))
    estimated, true = (positions[:, wrists] - positions[:, :1] for positions in (person.motion.positions, truth))
    error, error_if_swapped = (
        np.linalg.norm(estimated - positions, axis=-1).sum(axis=1) for positions in (true, true[:, ::-1])
    )
    assert person.repairs == () and np.all(error < error_if_swapped)


def test_a_toe_that_is_never_visible_does_not_prevent_angles_gait_or_exports(tmp_path):
    rng = np.random.default_rng(0)
    keypoints = virtual_cameras.simulate_keypoints(
        walk(), TIMES, virtual_cameras.place_camera(walk(), rng), 1.7, rng, LOW_NOISE
    )
    points, confidence, toe = keypoints.points.copy(), keypoints.confidence.copy(), keypoints.skeleton.index("left_toe")
    points[:, toe], confidence[:, toe] = np.nan, 0
    write_keypoints(tmp_path / "a.csv", {1: replace(keypoints, points=points, confidence=confidence)})
    capture = kinetrace.capture(tmp_path / "a.csv")
    (person,) = capture.people
    assert np.flatnonzero((person.motion.states == State.UNSEEN).all(axis=0)).tolist() == [BODY.index("left_toe")]
    assert np.isfinite(person.angles["left_knee_flexion"]).all() and kinetrace.measure(person).gait.step_count >= 6
    assert all(path.stat().st_size for path in capture.export(tmp_path / "out", "csv,trc,mot,bvh,glb"))


@pytest.mark.parametrize("seed", range(3))
def test_every_planted_foot_drifts_under_two_centimetres(seed):
    motion = simulate_and_reconstruct(walk(), seed=seed, noise=virtual_cameras.KeypointNoise(), height=1.7)[0][0].motion
    drifts = []
    for side, in_contact in enumerate(motion.contacts.T):
        for run in true_runs(in_contact):
            sole = motion.positions[run][:, [SOLES[side], SOLES[side + 2]], :2]
            drifts.append(np.linalg.norm(np.diff(sole, axis=0), axis=-1).min(axis=1, initial=9).sum())
    assert len(drifts) >= 7 and max(drifts) < 0.02, drifts


@pytest.mark.parametrize(("speed", "step_s"), [(0.25, 1.0), (0.5, 0.75)])
def test_a_slow_treadmill_carries_planted_feet_and_gives_the_belt_s_speed(speed, step_s):
    times = np.arange(200) / 25
    truth = gait_motion(times, step_s, (speed * step_s,) * 2, stance=0.65, belt=True).positions
    keypoints = project_keypoints(truth, times, BODY.joints, (0, 4, -1))
    (person,), _ = reconstruct_people((keypoints,), CAMERA, height=1.7)
    motion, gait = person.motion, kinetrace.measure(person).gait
    assert gait.cadence_per_min == pytest.approx(60 / step_s, rel=0.03)
    assert (gait.speed_m_s, gait.step_length_m) == pytest.approx((speed, speed * step_s), rel=0.1)
    sliding = np.gradient(motion.positions[:, SOLES[:2], 0], times, axis=0)[motion.contacts]
    assert np.median(sliding) == pytest.approx(-speed, rel=0.1) and np.ptp(motion.positions[:, 0, 0]) < 0.1


def test_a_moment_of_wrongly_large_keypoints_does_not_move_the_path_in_depth():
    truth = walk_over_ground(TIMES, heading=0) - [2, 0, 0]
    keypoints = project_keypoints(truth, TIMES, LIMB_JOINTS, (0, 7, -1))
    points = keypoints.points.copy()
    points[-3:] += 3 * (points[-3:] - np.nanmean(points[-3:], axis=1, keepdims=True))
    clean, spoilt = (
        reconstruct_people((track,), CAMERA)[0][0].motion.positions[:-10, 0, 1]
        for track in (keypoints, replace(keypoints, points=points))
    )
    assert np.abs(spoilt - clean).max() < 0.2
