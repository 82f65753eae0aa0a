"""From one simulated camera's keypoints to a body on a floor.

What users expect of video, people and 3D, where no other test holds it to its figure.
"""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses
from support.dances import write_joints
from support.fitted_motions import motion_from_angles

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
from kinetrace.lift.swaps import correct_swaps
from kinetrace.pipeline import networks, people
from kinetrace.pipeline.options import CaptureOptions

TIMES = np.arange(120) / 30
SOLES = BODY.indices(both_sides("heel", "toe"))
CLEAN = virtual_cameras.KeypointNoise(white=0.002, drift=0.002)


def strolling(times=TIMES, heading=0.4):
    """The walker, carried along by whichever foot is lower, so that it stays where it was put."""
    poses = walking_poses(times, heading)
    lowest = np.array(SOLES)[poses[:, SOLES, 2].argmin(axis=1)]
    rows = np.arange(len(times) - 1)
    steps = poses[rows, lowest[:-1]] - poses[rows + 1, lowest[:-1]]
    roots = np.vstack([np.zeros(3), steps.cumsum(axis=0)])
    roots[:, 2] = SOLE_HEIGHT_M - poses[:, SOLES, 2].min(axis=1)
    return poses + roots[:, None]


def through_camera(*truths, seed=0, faults=CLEAN, times=TIMES, change=None, **options):
    """The people and the scene found, and the true camera. The lens is known, unless `change` gives a camera."""
    rng = np.random.default_rng(seed)
    camera = virtual_cameras.place_camera(np.concatenate(truths), rng)
    tracks = tuple(virtual_cameras.simulate_keypoints(truth, times, camera, 1.7, rng, faults) for truth in truths)
    given = change(camera) if change else Camera.assume(camera.size, camera.matrix[0, 0])
    recording = Recording(np.arange(len(times)), times, tracks, ids=tuple(range(1, len(tracks) + 1)))
    return *people.people_from_keypoints(
        recording, given, True, networks.load_lifter(None), CaptureOptions(**options)
    ), camera


@pytest.mark.parametrize("seed", range(4))
def test_a_walk_covers_its_distance_upright_on_the_floor_with_planted_feet(seed):
    truth = strolling()
    (person,), scene, camera = through_camera(truth, seed=seed, faults=virtual_cameras.KeypointNoise(), height=1.7)
    ours, true = (reference_metrics.distance_travelled(p[:, 0], TIMES) for p in (person.motion.positions, truth))
    assert true > 3 and ours == pytest.approx(true, rel=0.1)
    assert np.degrees(np.arccos(scene.camera.rotation[:, 2] @ camera.rotation[:, 2])) < 5
    assert np.abs(np.nanmin(person.motion.positions[:, SOLES, 2], axis=1) - SOLE_HEIGHT_M).mean() < 0.03
    assert (
        reference_metrics.excess_foot_drift(interpolate_gaps(person.motion.positions, TIMES), truth, TIMES).mean()
        < 0.02
    )
    assert np.all((person.motion.contacts.mean(axis=0) > 0.3) & (person.motion.contacts.mean(axis=0) < 0.85))


def test_height_scales_everything_and_its_absence_is_stated():
    (tall,), given, _ = through_camera(strolling(), height=2.0)
    (usual,), assumed, _ = through_camera(strolling())
    assert given.notes == [] and "1.70 m" in assumed.notes[0] and tall.quality["stature_m"] == pytest.approx(2)
    assert np.nanmean(np.abs(tall.motion.positions - usual.motion.positions * 2 / 1.7)) < 0.02


def test_a_second_person_is_sized_by_the_floor():
    child = 0.7 * strolling() + np.array([0.3, 1.2, 0])
    (_, second), _, _ = through_camera(strolling(), child, seed=1, height=1.7)
    assert second.quality["stature_m"] == pytest.approx(0.7 * 1.7, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_someone_standing_still_has_steady_angles(seed):
    times = np.arange(300) / 30
    (person,), _, _ = through_camera(
        np.repeat(strolling()[:1], 300, axis=0), seed=seed, faults=virtual_cameras.KeypointNoise(), times=times
    )
    assert np.nanmax(np.std(person.angles.degrees, axis=0)) < 1


def test_trimming_does_not_tilt_the_body():
    ups = [through_camera(strolling(), faults=CLEAN)[1].camera.rotation[:, 2]]
    rng = np.random.default_rng(0)
    camera = virtual_cameras.place_camera(strolling(), rng)
    part = virtual_cameras.simulate_keypoints(strolling(), TIMES, camera, 1.7, rng, CLEAN).take(slice(60, 105))
    lens = Camera.assume(camera.size, camera.matrix[0, 0])
    _, scene = people.people_from_keypoints(
        Recording(part.frames, part.times, (part,)), lens, True, networks.load_lifter(None), CaptureOptions()
    )
    assert np.degrees(np.arccos(ups[0] @ scene.camera.rotation[:, 2])) < 2


@pytest.mark.parametrize("seed", range(3))
def test_a_lunge_does_not_roll_the_world(seed):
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
    _, scene, camera = through_camera(truth, seed=seed)
    assert abs(np.degrees(scene.camera.rotation[0, 2] - camera.rotation[0, 2])) < 4


@pytest.mark.parametrize("slowed", [1, 4])
def test_slow_motion_is_told_from_how_a_leap_falls(slowed):
    height = np.maximum(0, 0.45 - 9.81 / 2 * ((TIMES - 2) / slowed) ** 2)
    (person,), _, _ = through_camera(strolling()[:1] + height[:, None, None] * [0, 0, 1], height=1.7)
    assert slow_motion.slow_motion_factor(person.motion) == pytest.approx(slowed, rel=0.2)
    assert slow_motion.slow_motion_factor(through_camera(strolling())[0][0].motion) is None


def test_a_jump_keeps_its_height_and_its_flight():
    height = np.maximum(0, 0.45 - 9.81 / 2 * (TIMES - 2) ** 2)
    (person,), _, _ = through_camera(strolling()[:1] + height[:, None, None] * [0, 0, 1], height=1.7)
    assert np.ptp(person.motion.positions[:, 0, 2]) == pytest.approx(0.45, abs=0.04)
    assert not person.motion.contacts[height > 0.05].any() and person.motion.contacts[:45].any(axis=1).all()


@pytest.mark.parametrize("up", ["z", "y"])
def test_a_calibrations_own_world_is_kept_and_gives_the_size(up):
    truth = 1.1 * strolling() + np.array([2, -1, 0])
    to_theirs = rotation_from_vector(np.array([-np.pi / 2 * (up == "y"), 0, 0]))
    (person,), _, _ = through_camera(truth, seed=2, change=lambda c: replace(c, rotation=c.rotation @ to_theirs.T))
    assert np.nanmean(np.linalg.norm(person.motion.positions - truth, axis=-1)) < 0.2
    assert person.quality["stature_m"] == pytest.approx(1.87, rel=0.05)


def test_a_calibration_whose_world_is_the_camera_gives_only_its_lens():
    (person,), scene, _ = through_camera(
        strolling(), change=lambda c: replace(c, rotation=np.eye(3), translation=np.zeros(3))
    )
    assert "only its intrinsics" in scene.notes[-1]
    assert np.abs(np.nanmin(person.motion.positions[:, SOLES, 2], axis=1)).max() < 0.08
    assert person.motion.positions[:, BODY.index("head"), 2].min() > 1.35


def test_a_lens_distortion_is_undone():
    truth, rng = strolling(), np.random.default_rng(0)
    camera = virtual_cameras.place_camera(truth, rng)
    straight = virtual_cameras.simulate_keypoints(truth, TIMES, camera, 1.7, rng, replace(CLEAN, dropped=0))
    bent_camera = replace(camera, distortion=np.array([-0.3, 0.05, 0, 0, 0]))
    rays = camera.rays(straight.points).reshape(-1, 3)
    bent = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), camera.matrix, bent_camera.distortion)[0].reshape(
        straight.points.shape
    )
    first, second = (
        people.people_from_keypoints(
            Recording(k.frames, TIMES, (k,)), c, True, networks.load_lifter(None), CaptureOptions()
        )[0][0]
        for k, c in ((straight, camera), (replace(straight, points=bent), bent_camera))
    )
    assert np.abs(bent - straight.points).max() > 5
    np.testing.assert_allclose(second.motion.positions, first.motion.positions, atol=0.005)


def test_a_waist_up_shot_keeps_its_arm_angles_and_says_that_the_floor_is_a_guess():
    joints = both_sides("shoulder", "elbow", "wrist", "hip")
    keypoints = project_keypoints(walking_poses(TIMES), TIMES, joints)
    camera = Camera.assume((1280, 720))
    (person,), scene = people.people_from_keypoints(
        Recording(keypoints.frames, TIMES, (keypoints,)), camera, True, networks.load_lifter(None), CaptureOptions()
    )
    assert np.abs(person.angles["left_elbow_flexion"] - np.degrees(0.5)).mean() < 10
    assert np.isnan(person.angles["left_knee_flexion"]).all() and "ground plane is a guess" in scene.notes[-1]
    assert np.all(person.motion.states[:, SOLES] == State.UNSEEN) and not person.motion.contacts.any()


def noisy(keypoints, seed):
    return replace(
        keypoints, points=keypoints.points + np.random.default_rng(seed).normal(0, 1.5, keypoints.points.shape)
    )


@pytest.mark.parametrize("length", [1, 2, 5, 10])
@pytest.mark.parametrize("start", [33, 38, 50])
def test_swapped_legs_in_a_side_on_run_are_restored_and_recorded(start, length):
    true = noisy(project_keypoints(walking_poses(1.4 * TIMES, heading=0), TIMES), start)
    legs, points = true.skeleton.indices(both_sides("knee", "ankle")), true.points.copy()
    points[start : start + length, legs] = points[start : start + length][:, np.array(true.skeleton.mirror)[legs]]
    result, (repair,) = correct_swaps(replace(true, points=points))
    np.testing.assert_array_equal(result.points, true.points)
    assert (repair.first_frame, repair.last_frame) == (start, start + length - 1) and "left_knee" in repair.joints


@pytest.mark.parametrize("turns_a_second", [0.5, 2, 3])
def test_a_pirouette_is_left_alone(turns_a_second):
    spin = rotation_from_vector(np.outer(2 * np.pi * turns_a_second * TIMES, [0, 0, 1]))
    keypoints = noisy(project_keypoints(walking_poses(np.array([0.1]))[0] @ spin.swapaxes(1, 2), TIMES, LIMB_JOINTS), 0)
    assert correct_swaps(keypoints)[1] == ()


def test_the_simulators_noise_is_as_stated():
    times = np.arange(6000) / 30
    truth = np.repeat(strolling()[:1], len(times), axis=0)
    camera = virtual_cameras.place_camera(truth, np.random.default_rng(0))
    knee = truth[0, BODY.index("left_knee")] @ camera.rotation.T + camera.translation
    for faults in (virtual_cameras.KeypointNoise(drift=0), virtual_cameras.KeypointNoise(white=0)):
        keypoints = virtual_cameras.simulate_keypoints(truth, times, camera, 1.7, np.random.default_rng(1), faults)
        metres = camera.rays(keypoints.points[:, keypoints.skeleton.index("left_knee")])[:, :2] * knee[2]
        np.testing.assert_allclose(np.nanstd(metres, axis=0), 0.017, rtol=0.2)
        np.testing.assert_allclose(np.nanmean(metres, axis=0), knee[:2], atol=0.004)
        assert np.mean(keypoints.confidence == 0) == pytest.approx(0.02, abs=0.003)


def person_of(keypoints):
    recording = Recording(keypoints.frames, keypoints.times, (keypoints,))
    return people.people_from_keypoints(
        recording, Camera.assume((1280, 720)), True, networks.load_lifter(None), CaptureOptions()
    )[0][0]


def test_speeds_in_slow_motion_are_real_once_the_rate_is_given(tmp_path):
    truth = strolling(np.arange(720) / 240)
    gait = kinetrace.measure(kinetrace.capture(write_joints(tmp_path / "a.csv", truth), fps=240).people[0]).gait
    assert gait.cadence_per_min == pytest.approx(120, rel=0.02)
    assert gait.speed_m_s == pytest.approx(np.linalg.norm(truth[-1, 0, :2] - truth[0, 0, :2]) / 3, rel=0.1)


def test_a_leap_that_falls_too_slowly_is_warned_of_until_the_rate_is_given(tmp_path):
    leap = strolling()[:1] + np.maximum(0, 0.45 - 9.81 / 2 * ((TIMES - 2) / 4) ** 2)[:, None, None] * [0, 0, 1]
    write_keypoints(tmp_path / "a.csv", {1: project_keypoints(leap, TIMES, LIMB_JOINTS, (0, 5, -1))})
    for fps, warned in ((None, True), (120, False)):
        assert any("too slowly" in note for note in kinetrace.capture(tmp_path / "a.csv", fps=fps).notes) == warned


@pytest.mark.parametrize("heading", [90, 270, 50])
def test_a_cartwheel_keeps_its_sides(heading):
    """The left elbow is bent and the right is straight, all the way round."""
    times = np.arange(75) / 30
    turn = 180 * (1 - np.cos(np.pi * np.clip((times - 0.5) / 1.5, 0, 1)))
    spread = {
        f"{side}_{part}": ("X", sign * size)
        for side, sign in (("left", 1), ("right", -1))
        for part, size in (("shoulder", 150), ("hip", 30))
    }
    truth = motion_from_angles(
        times, spread | {"pelvis": ("ZX", heading, turn), "left_elbow": ("X", 60)}, (0, 0, 0)
    ).positions
    keypoints = project_keypoints(truth, times)
    noise = np.random.default_rng(0).normal(0, 1.5, keypoints.points.shape)
    person = person_of(replace(keypoints, points=keypoints.points + noise))
    wrists = BODY.indices(both_sides("wrist"))
    ours, true = (one[:, wrists] - one[:, :1] for one in (person.motion.positions, truth))
    own, crossed = (np.linalg.norm(ours - one, axis=-1).sum(axis=1) for one in (true, true[:, ::-1]))
    assert person.repairs == () and np.all(own < crossed)


def test_one_hidden_toe_stops_nothing(tmp_path):
    rng = np.random.default_rng(0)
    whole = virtual_cameras.simulate_keypoints(
        strolling(), TIMES, virtual_cameras.place_camera(strolling(), rng), 1.7, rng, CLEAN
    )
    points, confidence, toe = whole.points.copy(), whole.confidence.copy(), whole.skeleton.index("left_toe")
    points[:, toe], confidence[:, toe] = np.nan, 0
    write_keypoints(tmp_path / "a.csv", {1: replace(whole, points=points, confidence=confidence)})
    capture = kinetrace.capture(tmp_path / "a.csv")
    (person,) = capture.people
    assert np.flatnonzero((person.motion.states == State.UNSEEN).all(axis=0)).tolist() == [BODY.index("left_toe")]
    assert np.isfinite(person.angles["left_knee_flexion"]).all() and kinetrace.measure(person).gait.step_count >= 6
    assert all(path.stat().st_size for path in capture.export(tmp_path / "out", "csv,trc,mot,bvh,glb"))


@pytest.mark.parametrize("seed", range(3))
def test_every_planted_foot_drifts_under_two_centimetres(seed):
    motion = through_camera(strolling(), seed=seed, faults=virtual_cameras.KeypointNoise(), height=1.7)[0][0].motion
    drifts = []
    for side, down in enumerate(motion.contacts.T):
        for run in true_runs(down):
            sole = motion.positions[run][:, [SOLES[side], SOLES[side + 2]], :2]
            drifts.append(np.linalg.norm(np.diff(sole, axis=0), axis=-1).min(axis=1, initial=9).sum())
    assert len(drifts) >= 7 and max(drifts) < 0.02, drifts
