"""IMUs as the only input, and through frames in which no camera sees their wearer."""

from dataclasses import replace

import numpy as np
import pytest
from support.fitted_motions import motion_from_angles
from support.imu_recordings import simulate_sensors, twisting_motion, write_sensors, write_views
from support.page_data import capture_from_motions
from support.rigs import STATURE

import kinetrace
from kinetrace import InputError, State
from kinetrace.batch.discovery import find_inputs
from kinetrace.body.angles import joint_angles
from kinetrace.core.sensors import LIMBS
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, both_sides
from kinetrace.evaluate.simulation.virtual_imus import ImuNoise
from kinetrace.formats import readers
from kinetrace.rig.imu.standalone import reconstruct_from_sensors

TIMES = np.arange(240) / 30
LEGS = ("pelvis", *both_sides("thigh", "shank"))
WHOLE_BODY = ("pelvis", "thorax", *LIMBS)
LIMB_COLUMNS = BODY.indices(LIMB_JOINTS)
GOOD_SENSORS = ImuNoise(noise=1.0, heading=2.0, drift=2.0, rate=30.0)


def march(standing_s=1.0, arms_out=False, size=1.0):
    """Stands, and then marches on the spot while turning."""
    moving = size * np.clip(TIMES - standing_s, 0, 1)
    degrees = {"pelvis": ("Z", 40 * moving * np.sin(TIMES))}
    for side, sign in (("left", 1), ("right", -1)):
        swing = moving * (1 + sign * np.sin(5 * TIMES)) / 2
        degrees[f"{side}_shoulder"] = ("XY", sign * (3 + 70 * arms_out * (1 - moving)), 5 - 30 * swing)
        degrees[f"{side}_elbow"] = ("Y", -22 - 60 * swing)
        degrees[f"{side}_hip"], degrees[f"{side}_knee"] = ("Y", -50 * swing), ("Y", 4 + 70 * swing)
    return motion_from_angles(TIMES, degrees, np.tile([0, 0, 0.9], (len(TIMES), 1)), STATURE)


def sensors_on(motion, segments, noise=GOOD_SENSORS, seed=0):
    return simulate_sensors(motion, segments, noise, seed).sensors


def about_pelvis(positions):
    return positions[:, LIMB_COLUMNS] - positions[:, :1]


@pytest.mark.parametrize("arms_out", [False, True])
def test_randomly_mounted_sensors_give_the_pose_from_a_standing_start(tmp_path, arms_out):
    truth = march(arms_out=arms_out)
    path = write_sensors(tmp_path / "take.csv", sensors_on(truth, WHOLE_BODY, seed=arms_out))
    capture = kinetrace.capture(path, height=STATURE)
    motion = capture.people[0].motion
    errors = np.linalg.norm(about_pelvis(motion.positions) - about_pelvis(truth.positions[motion.frames]), axis=-1)
    assert errors.mean() < 0.045
    assert motion.origin == "pelvis" and motion.states.max() == State.FILLED
    assert ("arms out to the sides" if arms_out else "arms hanging") in " ".join(capture.notes)


def test_segments_without_sensors_have_no_angles(tmp_path):
    truth = march()
    (folder := tmp_path / "sensors").mkdir()
    write_sensors(folder / "take.csv", sensors_on(truth, (*LEGS, "left_forearm")))
    assert [found.source for found in find_inputs([folder], tmp_path / "out")] == [folder]
    capture = kinetrace.capture(folder, imu=folder)
    person, expected = capture.people[0], joint_angles(truth)
    for name in ("left_knee_flexion", "right_hip_flexion"):
        assert np.abs(person.angles[name] - expected[name][person.motion.frames]).mean() < 5
    for name in ("trunk_flexion", "left_elbow_flexion", "left_ankle_dorsiflexion"):
        assert np.isnan(person.angles[name]).all()
    assert any("not used" in note and "left_forearm" in note for note in capture.notes)


@pytest.mark.parametrize("name", ["sensors", "sensors/take.csv"])
def test_sensors_can_be_scored_and_compared_like_any_recording(tmp_path, name):
    (tmp_path / "sensors").mkdir()
    write_sensors(tmp_path / "sensors/take.csv", sensors_on(march(), WHOLE_BODY))
    assert kinetrace.score(tmp_path / name, capture_from_motions(march())).deviation_deg < 10
    assert not any(change.exceeds_error for change in kinetrace.compare(tmp_path / name, tmp_path / name).changes)


def test_sensor_files_beside_other_inputs_are_not_inputs_themselves(tmp_path):
    write_sensors(tmp_path / "take.csv", sensors_on(march(), LEGS))
    (tmp_path / "clip.mp4").touch()
    assert [found.name for found in find_inputs([tmp_path], tmp_path / "out")] == ["clip.mp4"]


def test_keypoints_of_a_squat_beside_their_capture_are_not_taken_for_quaternions(tmp_path):
    (table := tmp_path / "clip.csv").write_text("scorer,DLC_squat,DLC_squat\nbodyparts,nose,nose\ncoords,x,y\n0,1,2\n")
    (tmp_path / "capture.npz").touch()
    assert not readers.is_imu_data(table)


@pytest.mark.parametrize(
    ("make_sensors", "cause"),
    [
        (lambda: sensors_on(march(standing_s=-1), LEGS), "does not stand still"),
        (lambda: sensors_on(march(size=0.02), LEGS), "which way the wearer faces"),
        (lambda: sensors_on(march(), LEGS, replace(GOOD_SENSORS, heading=120.0)), "compass"),
        (lambda: [replace(sensor, segment=None) for sensor in sensors_on(march(), LEGS)], "must be named"),
        (lambda: [replace(sensor, clock=n) for n, sensor in enumerate(sensors_on(march(), LEGS))], "share a clock"),
    ],
)
def test_sensors_that_cannot_be_calibrated_are_refused_with_the_cause(make_sensors, cause):
    with pytest.raises(InputError, match=cause):
        reconstruct_from_sensors(make_sensors())


@pytest.mark.parametrize("cameras", [1, 2])
def test_sensors_continue_the_motion_while_the_wearer_is_out_of_view(tmp_path, cameras):
    truth, hidden = twisting_motion(TIMES), np.arange(100, 150)
    views, rig = write_views(tmp_path, [truth], cameras, lambda _, track: track.take(~np.isin(track.frames, hidden)))
    imu = write_sensors(tmp_path / "sensors.csv", sensors_on(truth, WHOLE_BODY))
    run = kinetrace.fuse if cameras > 1 else lambda paths, **options: kinetrace.capture(paths[0], **options)
    capture = run(views, calibration=rig, imu=imu, height=STATURE)
    person = capture.people[0]
    rows = np.isin(person.motion.frames, hidden)
    assert rows.sum() == len(hidden) and person.motion.states[rows].max() == State.FILLED
    for name in both_sides("knee_flexion", "elbow_flexion"):
        assert np.abs(person.angles[name][rows] - joint_angles(truth)[name][hidden]).mean() < 12 / cameras
    assert np.linalg.norm(np.diff(person.motion.positions[95:155, 0], axis=0), axis=1).max() < 0.12
    assert any("sensors alone" in note for note in capture.notes)
    capture.export(tmp_path / "out", "csv")
    assert len(kinetrace.load(tmp_path / "out").people[0].motion.frames) == len(person.motion.frames)
