import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.fitted_motions import motion_from_angles
from support.imu_recordings import (
    SMALL_ERRORS,
    limb_positions,
    simulate_sensors,
    twisting_motion,
    write_sensors,
    write_views,
)

import kinetrace
from kinetrace import InputError, State
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.imu_fit import ImuFit
from kinetrace.body.ik.observations import Orientation
from kinetrace.body.model.swing_twist import decompose_swing_twist
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.sensors import LIMBS, SEGMENTS
from kinetrace.core.skeleton import BODY
from kinetrace.evaluate.imu_ablation import fit_from_cameras
from kinetrace.evaluate.metrics.errors3d import aligned_joint_errors, joint_errors
from kinetrace.evaluate.simulation.imu_scenes import CLEAN, ImuScene, simulate_views
from kinetrace.rig.imu import assignment, association, calibration, reliability, slips, time_alignment
from kinetrace.rig.imu.segments import SAMPLE_RATE_HZ, SEGMENT_NAMES, SegmentOrientations

TIMES = np.arange(210) / 30
TRUTH = twisting_motion(TIMES)
STRAPPED = simulate_sensors(twisting_motion(np.arange(-40, 230) / 30), [*LIMBS, "head"])
HIDDEN, MISPLACED = slice(60, 110), slice(130, 175)
WRIST, ANKLE = BODY.indices(("left_wrist", "right_ankle"))


def spoiled(view, keypoints):
    """No camera sees the left arm for a while, and later the first has the right shank and foot 25 cm out."""
    points, confidence, skeleton = keypoints.points.copy(), keypoints.confidence.copy(), keypoints.skeleton
    arm = skeleton.indices(("left_elbow", "left_wrist", "left_hand"))
    points[HIDDEN, arm], confidence[HIDDEN, arm] = np.nan, 0
    if view == 0:
        points[MISPLACED, skeleton.indices(("right_ankle", "right_heel", "right_toe")), 0] += (
            0.14 * keypoints.extents.max()
        )
    return replace(keypoints, points=points, confidence=confidence)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worn")
    return *write_views(folder, [TRUTH], 2, spoiled), write_sensors(folder / "sensors.csv", STRAPPED.sensors)


@pytest.fixture(scope="module")
def fused(trial):
    views, rig, _ = trial
    return kinetrace.fuse(views, calibration=rig, imu="sensors.csv")  # found beside the views


def test_sensors_place_a_hidden_limb_and_overrule_a_misplaced_one(fused):
    motion = fused.people[0].motion
    errors = joint_errors(motion.positions, TRUTH.positions)
    assert errors[HIDDEN, WRIST].mean() < 0.04 and errors[MISPLACED, ANKLE].mean() < 0.04
    assert joint_errors(*limb_positions(motion, TRUTH)).mean() < 0.013
    assert np.all(motion.states[HIDDEN, WRIST] == State.FILLED) and np.all(motion.states[:50, WRIST] == State.MEASURED)
    assert np.all(motion.states[MISPLACED, ANKLE] == State.FILLED)


def test_clock_heading_and_mounting_are_found_with_no_calibration_pose(fused):
    worn = {one.name: one for one in fused.people[0].sensors}
    for sensor, headings, mounting in zip(STRAPPED.sensors, STRAPPED.headings, STRAPPED.mountings, strict=True):
        one = worn[sensor.name]
        assert one.segment == sensor.name and one.named and one.weight > 0.9 and not one.doubted
        assert one.clock_offset == pytest.approx(STRAPPED.clock_offset, abs=0.01)
        assert abs((one.heading_deg - np.degrees(headings.mean()) + 180) % 360 - 180) < 5 or sensor.name == "head"
        apart = Rotation.from_quat(one.mounting, scalar_first=True).inv() * Rotation.from_matrix(mounting)
        assert np.degrees(np.arccos(apart.as_matrix()[2, 2])) < 5
        assert np.degrees(apart.magnitude()) < 5 or sensor.name.endswith(("forearm", "head"))


def test_twists_that_no_camera_shows_reach_the_files(fused, tmp_path):
    fused.export(tmp_path, "csv,mot,report")
    true = joint_angles(replace(TRUTH, sensed=np.ones(TRUTH.states.shape, bool)))
    with (tmp_path / "angles.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name in ("right_hip_rotation", "left_elbow_pronation", "right_elbow_pronation", "neck_rotation"):
        misses = np.array([float(row[f"{name}_deg"]) for row in rows]) - true[name]
        assert misses.std() < 4 < true[name].std() and abs(misses.mean()) < (4 if "hip" in name else 12)
    table = np.genfromtxt(tmp_path / "person1.mot", skip_header=6, names=True)
    for side in ("left", "right"):
        np.testing.assert_allclose(
            table[f"pro_sup_{side[0]}"] - 90, fused.people[0].angles[f"{side}_elbow_pronation"], atol=0.1
        )
    assert kinetrace.load(tmp_path).people[0].sensors == fused.people[0].sensors
    assert "Left forearm<br>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_merging_keeps_the_sensors_and_their_twists(fused):
    (person,) = fused.people

    def part(id_, rows, **findings):
        views, sensors = tuple(view.take(rows) for view in person.views), person.sensors[: 9 * bool(findings)]
        motion = replace(person.motion.take(rows), sensed=person.motion.sensed[rows] if sensors else None)
        sensors = tuple(replace(one, **findings) for one in sensors)
        return replace(person, id=id_, views=views, motion=motion, angles=None, sensors=sensors)

    late = part(1, slice(60, 180), clock_offset=2.01, clock_drift=0.02, weight=1.0, error_deg=3.0)
    early = part(2, slice(0, 60), clock_offset=2.0, weight=0.4, error_deg=9.0, doubted=(0.5, 1.5))
    (whole,) = replace(fused, people=(late, early, part(3, slice(180, None)))).merged(1, 2, 3).people
    assert [one.name for one in whole.sensors] == [one.name for one in person.sensors]
    one = whole.sensors[0]
    assert (one.clock_offset, one.clock_drift, one.weight, one.error_deg) == pytest.approx((2, 0.03, 0.8, 3))
    assert one.doubted == (0.5, 1.5)
    after, before = (own.angles["left_elbow_pronation"] for own in (whole, person))
    assert np.abs(after - before)[:180].mean() < 1 and np.isnan(after[180:]).all()


def test_turning_a_right_forearm_inwards_is_pronation():
    motion = motion_from_angles(np.zeros(1), {"right_elbow": ("YZ", -90, 30), "left_elbow": ("YZ", -90, -20)})
    angles = joint_angles(replace(motion, sensed=np.ones(motion.states.shape, bool)))
    assert [
        angles[name][0] for name in ("right_elbow_pronation", "left_elbow_pronation", "left_elbow_flexion")
    ] == pytest.approx([30, 20, 90])


def test_one_camera_gains_its_depth_from_sensors(trial):
    views, _, sensors = trial
    alone, sensed = (kinetrace.capture(views[0], imu=imu).people[0].motion for imu in (None, sensors))
    before, after = (aligned_joint_errors(*limb_positions(motion, TRUTH)).mean() for motion in (alone, sensed))
    assert after < 0.6 * before


@pytest.mark.parametrize("cameras", [1, 2])
def test_where_every_sensor_is_rejected_the_result_is_the_cameras_own(cameras):
    sights = simulate_views(TRUTH.positions, 30, cameras, 0, CLEAN)
    seen = fit_from_cameras(ImuScene("", TRUTH.positions, sights, []))[0]
    rotations, weights = rotation_from_quaternion(TRUTH.rotations[:, BODY.index("left_knee")]), 100.0 * (TIMES < 3)

    def fitted(weights):
        turned = [Orientation("left_knee", rotations, weights, weights)]
        return ImuFit(seen, turned).finish(turned)

    assert fitted(0 * weights) is seen.motion
    motion, silent = fitted(weights), TIMES >= 3
    apart = np.linalg.norm(motion.positions - seen.motion.positions, axis=-1)
    assert np.nanmean(apart[silent]) < min(0.002, np.nanmean(apart[~silent]) / 2)
    assert np.array_equal(motion.states[silent], seen.motion.states[silent])
    assert np.array_equal(motion.contacts[silent], seen.motion.contacts[silent])


def test_the_wearer_and_the_limbs_are_found_and_a_slipped_sensor_is_named(tmp_path):
    other = twisting_motion(TIMES, seed=5, place=(0.0, 1.6))
    views, rig = write_views(tmp_path, [TRUTH, other], 2)
    segments = ["left_thigh", "right_forearm", "left_shank", "right_thigh", "right_upper_arm"]
    sensors = simulate_sensors(other, segments, replace(SMALL_ERRORS, slip=45.0), seed=3).sensors
    names = ["femur_l", "00B4227C", "<b>tibia_r", "imu 7", "RF-2"]  # the third is on the wrong leg
    capture = kinetrace.fuse(views, calibration=rig, imu=write_sensors(tmp_path / "imu.csv", sensors, names))
    (wearer,) = (person for person in capture.people if person.sensors)
    assert joint_errors(*limb_positions(wearer.motion, other)).mean() < 0.012
    assert {one.name: one.segment for one in wearer.sensors} == dict(zip(names, segments, strict=True))
    assert [one.name for one in wearer.sensors if one.doubted or one.weight < 0.8] == ["femur_l"]
    assert any("femur_l" in note and "slipped" in note for note in capture.notes)
    assert any("tibia_r moves with the left shank" in note for note in capture.notes)
    capture.export(tmp_path / "out", "report")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<small>disagrees" in page and "<b>tibia_r" not in page


def test_another_takes_sensors_are_refused(trial, tmp_path):
    views, rig, _ = trial
    sensors = write_sensors(
        tmp_path / "other.csv", simulate_sensors(twisting_motion(TIMES, seed=9), LIMBS[::2]).sensors
    )
    with pytest.raises(InputError, match=r"other\.csv: these sensors do not match"):
        kinetrace.fuse(views, calibration=rig, imu=sensors)


def test_a_glimpse_of_someone_is_not_matched_to_a_long_recording_by_chance(tmp_path):
    (view,), _ = write_views(tmp_path, [twisting_motion(TIMES[:50])], 1)
    long = simulate_sensors(
        twisting_motion(np.arange(0, 120, 1 / SAMPLE_RATE_HZ), seed=9),
        LIMBS[:1],
        replace(SMALL_ERRORS, rate=SAMPLE_RATE_HZ),
    ).sensors
    with pytest.raises(InputError, match="do not match"):
        kinetrace.capture(view, imu=write_sensors(tmp_path / "long.csv", long, ["RF-2"]))


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (2, {"fusion": "orn+"}, "needs sensors"),
        (1, {"fusion": "psm"}, "two or more views"),
        (2, {"imu": "no.csv"}, "no such file"),
    ],
)
def test_what_cannot_be_fused_is_refused_before_the_work(trial, count, options, message):
    with pytest.raises(InputError, match=message):
        kinetrace.fuse(trial[0], **options) if count > 1 else kinetrace.capture(trial[0][0], **options)


def exact_limbs(motion):
    rotations = Rotation.from_quat(motion.rotations[:, BODY.indices(SEGMENTS.values())], scalar_first=True).as_matrix()
    doubts = np.broadcast_to(0.05**2 * np.eye(3), rotations.shape)
    return SegmentOrientations(motion.times, rotations, doubts, np.ones(len(rotations), bool))


def test_a_long_take_follows_a_fast_clock_and_headings_that_wander_apart():
    motion = twisting_motion(np.arange(0, 240, 1 / SAMPLE_RATE_HZ))
    strapped = simulate_sensors(motion, LIMBS[:2], replace(SMALL_ERRORS, heading=90.0, drift=40.0, rate=30.0), seed=2)
    sensors, limbs = [replace(one, times=one.times * 1.001) for one in strapped.sensors], exact_limbs(motion)
    found = calibrated(limbs, sensors)
    true_offsets = motion.times - (motion.times - strapped.clock_offset) * 1.001
    assert np.abs(found.offsets(motion.times) - true_offsets).max() < 0.01
    assert np.degrees(np.ptp(strapped.headings, axis=1)).max() > 90
    for at in range(2):
        _, there, misses = found.against(limbs, at)
        assert np.degrees(np.linalg.norm(misses[there], axis=1)).mean() < 3


def calibrated(limbs, sensors):
    return calibration.calibrate_sensors(
        limbs, assignment.assign_segments(time_alignment.align_sensors(limbs, sensors))
    )


def test_a_slip_too_small_to_name_is_mostly_taken_out():
    motion = twisting_motion(np.arange(0, 12, 1 / SAMPLE_RATE_HZ))
    limbs = exact_limbs(motion)
    found = calibrated(
        limbs, simulate_sensors(motion, ["left_forearm"], replace(SMALL_ERRORS, noise=0.0, slip=11.0)).sensors
    )
    eased = slips.correct_slips(limbs, found, fixed=True)
    before, after = (np.linalg.norm(one.compare(limbs, 0)[2][1:-1], axis=1).mean() for one in (found, eased))
    assert not eased.slips and after < 0.6 * before


def test_a_forearm_is_calibrated_however_the_cameras_guess_its_twist():
    motion, forearm = twisting_motion(np.arange(0, 12, 1 / SAMPLE_RATE_HZ)), SEGMENT_NAMES.index("left_forearm")
    limbs, strapped = exact_limbs(motion), simulate_sensors(motion, ["left_forearm"], replace(SMALL_ERRORS, noise=0.0))
    found = calibrated(limbs, strapped.sensors)
    rotations, doubts = limbs.rotations.copy(), limbs.doubts.copy()
    rotations[:, forearm] = rotations[:, forearm] @ Rotation.from_euler("z", 120, degrees=True).as_matrix()
    doubts[:, forearm, 2, 2] = 1e6
    askew = replace(found, mountings=found.mountings @ Rotation.from_euler("x", 8, degrees=True).as_matrix())
    again = calibration.optimize_calibration(replace(limbs, rotations=rotations, doubts=doubts), askew, fixed=True)
    assert np.degrees(np.arccos(again.mountings[0, :, 2] @ strapped.mountings[0, :, 2])) < 2


def test_one_cameras_depth_is_no_evidence_against_a_sensor():
    motion, thigh = twisting_motion(np.arange(0, 8, 1 / SAMPLE_RATE_HZ)), SEGMENT_NAMES.index("left_thigh")
    limbs = exact_limbs(motion)
    found, doubts = calibrated(limbs, simulate_sensors(motion, ["left_thigh"]).sensors), limbs.doubts.copy()
    doubts[:, thigh, 1, 1] *= 4
    tipped = limbs.rotations @ Rotation.from_euler("y", 40, degrees=True).as_matrix()
    limbs = replace(limbs, rotations=tipped, doubts=doubts)
    assert reliability.assess_sensor(found, limbs, 0).weight < 0.1
    assert reliability.assess_sensor(found, replace(limbs, lifted=True), 0).weight > 0.9


@pytest.mark.parametrize("sway", [0.0, 0.1])
def test_another_try_at_the_same_steps_is_told_by_its_tempo(sway):
    times = np.arange(0, 8, 1 / SAMPLE_RATE_HZ)
    limbs, again = (
        exact_limbs(twisting_motion(times)),
        replace(twisting_motion(times + sway * np.sin(2 * times)), times=times),
    )
    assert association.has_uneven_tempo(calibrated(limbs, simulate_sensors(again).sensors), limbs) == bool(sway)


def test_the_rate_of_bare_packets_is_found():
    motion = twisting_motion(np.arange(0, 5, 1 / SAMPLE_RATE_HZ))
    sensors = simulate_sensors(motion, LIMBS[:1], replace(SMALL_ERRORS, rate=75.0)).sensors
    counted = [replace(one, times=np.arange(len(one.times)) * 1.0, rate_known=False) for one in sensors]
    assert np.diff(time_alignment.align_sensors(exact_limbs(motion), counted).sensors[0].times) == pytest.approx(1 / 75)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_swing_and_then_a_twist_make_the_whole_turn(axis):
    start, end = Rotation.random(50, rng=axis), Rotation.random(50, rng=7)
    swings, twists = decompose_swing_twist(start.as_matrix(), end.as_matrix(), axis)
    whole = Rotation.from_rotvec(swings) * start * Rotation.from_rotvec(np.outer(twists, np.eye(3)[axis]))
    assert (whole.inv() * end).magnitude().max() < 1e-8
