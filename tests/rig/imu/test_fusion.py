"""Fusion of cameras and IMUs, from simulated files to the exports."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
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
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.sensors import LIMBS
from kinetrace.core.skeleton import BODY
from kinetrace.evaluate.imu_ablation import fit_from_cameras
from kinetrace.evaluate.metrics.errors3d import aligned_joint_errors, joint_errors
from kinetrace.evaluate.simulation.imu_scenes import ImuScene, simulate_views
from kinetrace.evaluate.simulation.keypoint_noise import OcclusionConfig
from kinetrace.rig.imu.segments import SAMPLE_RATE_HZ

TIMES = np.arange(210) / 30
TRUTH = twisting_motion(TIMES)
SIMULATED = simulate_sensors(twisting_motion(np.arange(-40, 230) / 30), [*LIMBS, "head"])
HIDDEN, MISPLACED = slice(60, 110), slice(130, 175)
WRIST, ANKLE = BODY.indices(("left_wrist", "right_ankle"))


def corrupt_keypoints(view, keypoints):
    """Hides the left arm from every camera for a while. Later, shifts the right foot by 25 cm in the first view."""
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
    folder = tmp_path_factory.mktemp("imu")
    return *write_views(folder, [TRUTH], 2, corrupt_keypoints), write_sensors(folder / "sensors.csv", SIMULATED.sensors)


@pytest.fixture(scope="module")
def fused(trial):
    views, rig, _ = trial
    return kinetrace.fuse(views, calibration=rig, imu="sensors.csv")  # the file is found beside the views


def test_sensors_recover_a_hidden_limb_and_correct_a_misplaced_one(fused):
    motion = fused.people[0].motion
    errors = joint_errors(motion.positions, TRUTH.positions)
    assert errors[HIDDEN, WRIST].mean() < 0.04 and errors[MISPLACED, ANKLE].mean() < 0.04
    assert joint_errors(*limb_positions(motion, TRUTH)).mean() < 0.013
    assert np.all(motion.states[HIDDEN, WRIST] == State.FILLED) and np.all(motion.states[:50, WRIST] == State.MEASURED)
    assert np.all(motion.states[MISPLACED, ANKLE] == State.FILLED)


def test_clock_heading_and_mounting_are_found_with_no_calibration_pose(fused):
    by_name = {sensor.name: sensor for sensor in fused.people[0].sensors}
    for sensor, headings, mounting in zip(SIMULATED.sensors, SIMULATED.headings, SIMULATED.mountings, strict=True):
        found = by_name[sensor.name]
        assert found.segment == sensor.name and found.named and found.weight > 0.9 and not found.doubted
        assert found.clock_offset == pytest.approx(SIMULATED.clock_offset, abs=0.01)
        assert abs((found.heading_deg - np.degrees(headings.mean()) + 180) % 360 - 180) < 5 or sensor.name == "head"
        difference = Rotation.from_quat(found.mounting, scalar_first=True).inv() * Rotation.from_matrix(mounting)
        assert np.degrees(np.arccos(difference.as_matrix()[2, 2])) < 5
        assert np.degrees(difference.magnitude()) < 5 or sensor.name.endswith(("forearm", "head"))


def test_twists_measured_by_sensors_are_exported(fused, tmp_path):
    fused.export(tmp_path, "csv,mot,report")
    true = joint_angles(replace(TRUTH, sensed=np.ones(TRUTH.states.shape, bool)))
    with (tmp_path / "angles.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name in ("right_hip_rotation", "left_elbow_pronation", "right_elbow_pronation", "neck_rotation"):
        errors = np.array([float(row[f"{name}_deg"]) for row in rows]) - true[name]
        assert errors.std() < 4 < true[name].std() and abs(errors.mean()) < (4 if "hip" in name else 12)
    table = np.genfromtxt(tmp_path / "person1.mot", skip_header=6, names=True)
    for side in ("left", "right"):
        np.testing.assert_allclose(
            table[f"pro_sup_{side[0]}"] - 90, fused.people[0].angles[f"{side}_elbow_pronation"], atol=0.1
        )
    assert kinetrace.load(tmp_path).people[0].sensors == fused.people[0].sensors
    assert "Left forearm<br>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_merging_keeps_the_sensors_and_their_twists(fused):
    (person,) = fused.people

    def part(id_, rows, **fields):
        views, sensors = tuple(view.take(rows) for view in person.views), person.sensors[: 9 * bool(fields)]
        motion = replace(person.motion.take(rows), sensed=person.motion.sensed[rows] if sensors else None)
        sensors = tuple(replace(sensor, **fields) for sensor in sensors)
        return replace(person, id=id_, views=views, motion=motion, angles=None, sensors=sensors)

    late = part(1, slice(60, 180), clock_offset=2.01, clock_drift=0.02, weight=1.0, error_deg=3.0)
    early = part(2, slice(0, 60), clock_offset=2.0, weight=0.4, error_deg=9.0, doubted=(0.5, 1.5))
    (merged,) = replace(fused, people=(late, early, part(3, slice(180, None)))).merged(1, 2, 3).people
    assert [sensor.name for sensor in merged.sensors] == [sensor.name for sensor in person.sensors]
    sensor = merged.sensors[0]
    assert (sensor.clock_offset, sensor.clock_drift, sensor.weight, sensor.error_deg) == pytest.approx(
        (2, 0.03, 0.8, 3)
    )
    assert sensor.doubted == (0.5, 1.5)
    after, before = (candidate.angles["left_elbow_pronation"] for candidate in (merged, person))
    assert np.abs(after - before)[:180].mean() < 1 and np.isnan(after[180:]).all()


def test_sensors_improve_the_depth_from_one_camera(trial):
    views, _, sensors = trial
    camera_only, sensed = (kinetrace.capture(views[0], imu=imu).people[0].motion for imu in (None, sensors))
    before, after = (aligned_joint_errors(*limb_positions(motion, TRUTH)).mean() for motion in (camera_only, sensed))
    assert after < 0.6 * before


@pytest.mark.parametrize("cameras", [1, 2])
def test_frames_with_no_usable_sensor_keep_the_camera_only_fit(cameras):
    views = simulate_views(TRUTH.positions, 30, cameras, 0, OcclusionConfig(0, 0))
    body_fit = fit_from_cameras(ImuScene("", TRUTH.positions, views, []))[0]
    rotations, weights = rotation_from_quaternion(TRUTH.rotations[:, BODY.index("left_knee")]), 100.0 * (TIMES < 3)

    def fitted(weights):
        orientations = [Orientation("left_knee", rotations, weights, weights)]
        return ImuFit(body_fit, orientations).finish(orientations)

    assert fitted(0 * weights) is body_fit.motion
    motion, without_imu = fitted(weights), TIMES >= 3
    difference = np.linalg.norm(motion.positions - body_fit.motion.positions, axis=-1)
    assert np.nanmean(difference[without_imu]) < min(0.002, np.nanmean(difference[~without_imu]) / 2)
    assert np.array_equal(motion.states[without_imu], body_fit.motion.states[without_imu])
    assert np.array_equal(motion.contacts[without_imu], body_fit.motion.contacts[without_imu])


def test_the_wearer_and_segments_are_found_and_a_slipped_sensor_is_reported(tmp_path):
    other = twisting_motion(TIMES, seed=5, place=(0.0, 1.6))
    views, rig = write_views(tmp_path, [TRUTH, other], 2)
    segments = ["left_thigh", "right_forearm", "left_shank", "right_thigh", "right_upper_arm"]
    sensors = simulate_sensors(other, segments, replace(SMALL_ERRORS, slip=45.0), seed=3).sensors
    names = ["femur_l", "00B4227C", "<b>tibia_r", "imu 7", "RF-2"]  # the third is on the wrong leg
    capture = kinetrace.fuse(views, calibration=rig, imu=write_sensors(tmp_path / "imu.csv", sensors, names))
    (wearer,) = (person for person in capture.people if person.sensors)
    assert joint_errors(*limb_positions(wearer.motion, other)).mean() < 0.012
    assert {sensor.name: sensor.segment for sensor in wearer.sensors} == dict(zip(names, segments, strict=True))
    assert [sensor.name for sensor in wearer.sensors if sensor.doubted or sensor.weight < 0.8] == ["femur_l"]
    assert any("femur_l" in note and "slipped" in note for note in capture.notes)
    assert any("tibia_r moves with the left shank" in note for note in capture.notes)
    capture.export(tmp_path / "out", "report")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<small>disagrees" in page and "<b>tibia_r" not in page


def test_sensors_from_another_recording_are_refused(trial, tmp_path):
    views, rig, _ = trial
    sensors = write_sensors(
        tmp_path / "other.csv", simulate_sensors(twisting_motion(TIMES, seed=9), LIMBS[::2]).sensors
    )
    with pytest.raises(InputError, match=r"other\.csv: these sensors do not match"):
        kinetrace.fuse(views, calibration=rig, imu=sensors)


def test_a_short_track_is_not_matched_to_a_long_recording_by_chance(tmp_path):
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
def test_invalid_fusion_options_are_refused(trial, count, options, message):
    with pytest.raises(InputError, match=message):
        kinetrace.fuse(trial[0], **options) if count > 1 else kinetrace.capture(trial[0][0], **options)
