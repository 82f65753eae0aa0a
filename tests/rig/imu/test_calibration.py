"""IMU time alignment and calibration, against exact segment orientations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.imu_recordings import (
    SMALL_ERRORS,
    simulate_sensors,
    twisting_motion,
)

from kinetrace.core.sensors import LIMBS, SEGMENTS
from kinetrace.core.skeleton import BODY
from kinetrace.rig.imu import assignment, association, calibration, reliability, slips, time_alignment
from kinetrace.rig.imu.segments import SAMPLE_RATE_HZ, SEGMENT_NAMES, SegmentOrientations


def exact_orientations(motion):
    rotations = Rotation.from_quat(motion.rotations[:, BODY.indices(SEGMENTS.values())], scalar_first=True).as_matrix()
    covariances = np.broadcast_to(0.05**2 * np.eye(3), rotations.shape)
    return SegmentOrientations(motion.times, rotations, covariances, np.ones(len(rotations), bool))


def test_calibration_follows_clock_skew_and_heading_drift_in_a_long_recording():
    motion = twisting_motion(np.arange(0, 240, 1 / SAMPLE_RATE_HZ))
    simulated = simulate_sensors(motion, LIMBS[:2], replace(SMALL_ERRORS, heading=90.0, drift=40.0, rate=30.0), seed=2)
    sensors, camera_segments = (
        [replace(sensor, times=sensor.times * 1.001) for sensor in simulated.sensors],
        exact_orientations(motion),
    )
    found = calibrate(camera_segments, sensors)
    true_offsets = motion.times - (motion.times - simulated.clock_offset) * 1.001
    assert np.abs(found.offsets(motion.times) - true_offsets).max() < 0.01
    assert np.degrees(np.ptp(simulated.headings, axis=1)).max() > 90
    for index in range(2):
        _, valid, errors = found.compare(camera_segments, index)
        assert np.degrees(np.linalg.norm(errors[valid], axis=1)).mean() < 3


def calibrate(camera_segments, sensors):
    return calibration.calibrate_sensors(
        camera_segments, assignment.assign_segments(time_alignment.align_sensors(camera_segments, sensors))
    )


def test_a_slip_too_small_to_report_is_mostly_corrected():
    motion = twisting_motion(np.arange(0, 12, 1 / SAMPLE_RATE_HZ))
    camera_segments = exact_orientations(motion)
    found = calibrate(
        camera_segments, simulate_sensors(motion, ["left_forearm"], replace(SMALL_ERRORS, noise=0.0, slip=11.0)).sensors
    )
    corrected = slips.correct_slips(camera_segments, found, static_camera=True)
    before, after = (
        np.linalg.norm(result.compare(camera_segments, 0)[2][1:-1], axis=1).mean() for result in (found, corrected)
    )
    assert not corrected.slips and after < 0.6 * before


def test_a_forearm_is_calibrated_when_the_cameras_cannot_observe_its_twist():
    motion, forearm = twisting_motion(np.arange(0, 12, 1 / SAMPLE_RATE_HZ)), SEGMENT_NAMES.index("left_forearm")
    camera_segments, simulated = (
        exact_orientations(motion),
        simulate_sensors(motion, ["left_forearm"], replace(SMALL_ERRORS, noise=0.0)),
    )
    found = calibrate(camera_segments, simulated.sensors)
    rotations, covariances = camera_segments.rotations.copy(), camera_segments.covariances.copy()
    rotations[:, forearm] = rotations[:, forearm] @ Rotation.from_euler("z", 120, degrees=True).as_matrix()
    covariances[:, forearm, 2, 2] = 1e6
    perturbed = replace(found, mountings=found.mountings @ Rotation.from_euler("x", 8, degrees=True).as_matrix())
    repeated = calibration.optimize_calibration(
        replace(camera_segments, rotations=rotations, covariances=covariances), perturbed, static_camera=True
    )
    assert np.degrees(np.arccos(repeated.mountings[0, :, 2] @ simulated.mountings[0, :, 2])) < 2


def test_a_monocular_depth_error_does_not_down_weight_a_sensor():
    motion, thigh = twisting_motion(np.arange(0, 8, 1 / SAMPLE_RATE_HZ)), SEGMENT_NAMES.index("left_thigh")
    camera_segments = exact_orientations(motion)
    found, covariances = (
        calibrate(camera_segments, simulate_sensors(motion, ["left_thigh"]).sensors),
        camera_segments.covariances.copy(),
    )
    covariances[:, thigh, 1, 1] *= 4
    tilted = camera_segments.rotations @ Rotation.from_euler("y", 40, degrees=True).as_matrix()
    camera_segments = replace(camera_segments, rotations=tilted, covariances=covariances)
    assert reliability.assess_sensor(found, camera_segments, 0).weight < 0.1
    assert reliability.assess_sensor(found, replace(camera_segments, monocular=True), 0).weight > 0.9


@pytest.mark.parametrize("sway", [0.0, 0.1])
def test_another_trial_of_the_same_routine_is_detected_by_its_tempo(sway):
    times = np.arange(0, 8, 1 / SAMPLE_RATE_HZ)
    camera_segments, repeated = (
        exact_orientations(twisting_motion(times)),
        replace(twisting_motion(times + sway * np.sin(2 * times)), times=times),
    )
    assert association.has_uneven_tempo(
        calibrate(camera_segments, simulate_sensors(repeated).sensors), camera_segments
    ) == bool(sway)


def test_the_sample_rate_is_estimated_from_packet_numbers():
    motion = twisting_motion(np.arange(0, 5, 1 / SAMPLE_RATE_HZ))
    sensors = simulate_sensors(motion, LIMBS[:1], replace(SMALL_ERRORS, rate=75.0)).sensors
    packet_numbered = [
        replace(sensor, times=np.arange(len(sensor.times)) * 1.0, rate_known=False) for sensor in sensors
    ]
    assert np.diff(
        time_alignment.align_sensors(exact_orientations(motion), packet_numbered).sensors[0].times
    ) == pytest.approx(1 / 75)
